"""What a worker is asked to run, and what comes back."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import takewhile

import numpy as np
import pandas as pd

from kb.recipes.calls import Call
from kb.trials.held_out import FoldResult
from kb.types.reading import Reading
from kb.types.runs import Limits, Measurement
from kb.types.table import Task

Fold = tuple[np.ndarray, np.ndarray]  # the places of the rows to train on, and of those to test on


@dataclass(frozen=True, eq=False)
class Problem:
    """`split` names the folds. With no folds, the job is to train on all rows and hand the model over.

    `positive` is the place of the class that matters, and `copies` counts the rows that were kept with their originals.
    With `sample_rows`, the folds train on as few rows as those of a table of that size would.
    It caches nothing, since one thread may be pickling it while another reads it.
    """

    reading: Reading
    attributes: pd.DataFrame
    labels: np.ndarray
    folds: list[Fold]
    split: str = ""
    positive: int | None = None
    copies: int = 0
    sample_rows: int | None = None

    @property
    def rows(self) -> int:
        return self.sample_rows or len(self.labels)

    def digests(self) -> Iterator[str]:
        """Of each fold. Equal only for the same rows in the same order, so a file that was sorted anew has others."""
        shared = self.labels.tobytes() + np.array(self.positive or 0).tobytes()
        return (hashlib.blake2b(a.tobytes() + b.tobytes() + shared, digest_size=12).hexdigest() for a, b in self.folds)

    def results_among(
        self, kept: Mapping[tuple[str, str, str], bytes], algorithm: str, recipe: str
    ) -> list[FoldResult]:
        """Those of the first folds, up to one that is lacking. They are kept by algorithm, recipe and digest."""
        keys = takewhile(kept.__contains__, ((algorithm, recipe, digest) for digest in self.digests()))
        return [FoldResult.unpacked(kept[key]) for key in keys]

    def split_text(self, all_rows: int) -> str:
        return self.split + (f", of {self.rows:,} rows" if self.rows < all_rows else "")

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

    `earlier` holds the results of first folds, which are not run again. `keeps_model` asks for the last fold's model.
    """

    algorithm: str
    recipe: Call
    limits: Limits
    for_mae: Call | None = None
    balances: bool = False
    earlier: Sequence[FoldResult] = ()
    keeps_model: bool = False


@dataclass(frozen=True, eq=False)
class Outcome:
    """`model` is the pickled pipeline, if one was asked for, and `results` has each fold's.

    A failure that `is_blameless` was the machine's or the installation's, and says nothing about the algorithm.
    """

    measurement: Measurement
    environment: Mapping[str, str] = field(default_factory=dict)
    model: bytes = b""
    results: Sequence[FoldResult] = ()
    is_blameless: bool = False
