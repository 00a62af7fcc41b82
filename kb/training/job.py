"""What a worker is asked to run, and what comes back."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from kb.model.reading import Reading
from kb.model.runs import Limits, Measurement
from kb.model.table import Task
from kb.training.calls import Call

Fold = tuple[np.ndarray, np.ndarray]  # the places of the rows to train on, and of those to test on


@dataclass(frozen=True, eq=False)
class Problem:
    """`split` names the folds. With no folds, the job is to train on all rows and hand the model over.

    `positive` is the place of the class that matters, and `copies` counts the rows that were kept with their originals.
    """

    reading: Reading
    attributes: pd.DataFrame
    labels: np.ndarray
    folds: list[Fold]
    split: str = ""
    positive: int | None = None
    copies: int = 0

    @property
    def n_classes(self) -> int:
        return len(self.reading.target.levels)

    @property
    def task(self) -> Task:
        return "classification" if self.n_classes else "regression"


@dataclass(frozen=True)
class Job:
    """The protocol takes each metric as the algorithm would be trained for it: `for_mae` is that recipe, if it has one,
    and `balances` says that it would weigh all classes alike for balanced accuracy.
    """

    algorithm: str
    recipe: Call
    limits: Limits
    for_mae: Call | None = None
    balances: bool = False


@dataclass(frozen=True, eq=False)
class Outcome:
    """`model` is the pickled pipeline, if one was asked for, and `held_out` the answers on the tested rows.

    A failure that `is_blameless` was the machine's or the installation's, and says nothing about the algorithm.
    """

    measurement: Measurement
    environment: Mapping[str, str] = field(default_factory=dict)
    model: bytes = b""
    held_out: np.ndarray | None = None
    is_blameless: bool = False
