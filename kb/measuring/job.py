"""What a worker is asked to run, and what comes back."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    import numpy as np

    from kb.data.model import Task
    from kb.measuring.catalogue import Call
    from kb.measuring.folds import Fold

Status = Literal["ok", "failed", "time_limit", "memory_limit"]


@dataclass(frozen=True)
class Limits:
    """CPU seconds for one fit or one round of predictions, and resident bytes of the worker."""

    seconds: float = 40.0
    memory: float = 4e9


@dataclass(frozen=True, eq=False)
class Problem:
    task: Task
    values: np.ndarray
    labels: np.ndarray
    folds: list[Fold]


@dataclass(frozen=True)
class Job:
    algorithm: str
    recipe: Call
    limits: Limits


@dataclass(frozen=True)
class Measurement:
    """One algorithm on one dataset. `spread` is the standard deviation over folds."""

    algorithm: str
    status: Status
    values: Mapping[str, float] = field(default_factory=dict)
    spread: Mapping[str, float] = field(default_factory=dict)
    rows: int | None = None
    folds: int | None = None
    detail: str = ""
