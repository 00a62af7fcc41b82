"""What a worker is asked to run, and what comes back."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from kb.forecasting.shards import Shard
from kb.recipes.calls import Call
from kb.trials.held_out import HeldOut
from kb.trials.problem import Problem
from kb.trials.rows import Rows
from kb.types.runs import PARTS, Limits, Measurement

Material = Problem | Rows  # a problem is cross-validated; bare rows are all trained on

COSTED_FOLDS = 2  # costs vary little between folds, and measuring them takes time
REFIT_FOLDS = PARTS / (PARTS - 1)  # training on all rows takes as long as so many folds


@dataclass(frozen=True)
class Job:
    """An algorithm's pipeline to train, within limits.

    `earlier` holds the predictions on the first folds, which are not run again. No further fold is begun that would
    pass `seconds`. `keeps_model` asks for the model too: the fold models, or else one that is trained on all the rows.

    The measuring protocol `is_nested`: it trains a whole model within each fold, so that no test row stops a booster.
    It scores each metric on a pipeline that was trained for that metric's loss: `for_other_losses` has those, by name.
    """

    algorithm: str
    pipeline: Call
    limits: Limits
    earlier: Sequence[HeldOut] = ()
    shard: Shard | None = None  # the series that it fits, where a job is spread over workers
    seconds: float = math.inf
    keeps_model: bool = False
    is_nested: bool = False
    costed_folds: int = COSTED_FOLDS
    for_other_losses: Mapping[str, Call] = field(default_factory=dict)
    module_folders: Sequence[str] = ()  # where an own algorithm may lie, which a worker that has started cannot know
    imports: Sequence[str] = ()  # slow ones that the pipeline would make only in its fit, which is timed


@dataclass(frozen=True, eq=False)
class Outcome:
    """The result of a job. `model` is the pickled pipeline, if one was asked for, which learned from `model_rows`.

    A failure that `is_blameless` was the machine's or the installation's, and says nothing about the algorithm.
    """

    measurement: Measurement
    environment: Mapping[str, str] = field(default_factory=dict)
    model: bytes = b""
    model_rows: int = 0
    held_out: Sequence[HeldOut] = ()
    is_blameless: bool = False
    shard: Shard | None = None  # that of its job
