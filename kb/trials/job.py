"""What a worker is asked to run, and what comes back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from kb.forecasting.shards import Shard
from kb.recipes.calls import Call
from kb.trials.held_out import HeldOut
from kb.trials.problem import Problem
from kb.trials.rows import Rows
from kb.types.runs import Limits, Measurement

Material = Problem | Rows  # a problem is cross-validated; bare rows are all trained on

COSTED_FOLDS = 2  # costs vary little between folds, and measuring them takes time


@dataclass(frozen=True)
class Job:
    """An algorithm's pipeline to train, within limits.

    `earlier` holds the predictions on the first folds, which are not run again. `keeps_model` asks for the last fold's
    model. The measuring protocol scores each metric on a pipeline that was trained for that metric's loss:
    `for_other_losses` has those pipelines, by the loss's name.
    """

    algorithm: str
    pipeline: Call
    limits: Limits
    earlier: Sequence[HeldOut] = ()
    shard: Shard | None = None  # the series that it fits, where a job is spread over workers
    keeps_model: bool = False
    costed_folds: int = COSTED_FOLDS
    for_other_losses: Mapping[str, Call] = field(default_factory=dict)
    module_folders: Sequence[str] = ()  # where an own algorithm may lie, which a worker that has started cannot know
    imports: Sequence[str] = ()  # slow ones that the pipeline would make only in its fit, which is timed


@dataclass(frozen=True, eq=False)
class Outcome:
    """The result of a job. `model` is the pickled pipeline, if one was asked for.

    A failure that `is_blameless` was the machine's or the installation's, and says nothing about the algorithm.
    """

    measurement: Measurement
    environment: Mapping[str, str] = field(default_factory=dict)
    model: bytes = b""
    held_out: Sequence[HeldOut] = ()
    is_blameless: bool = False
    shard: Shard | None = None  # that of its job
