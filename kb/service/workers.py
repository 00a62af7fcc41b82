"""The workers, for the faces. They are apart so that a command can start them before it loads anything else."""

from kb.workers.workers import Workers

__all__ = ["Workers"]
