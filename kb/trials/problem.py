"""What a trial is tested on: rows and their folds."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from kb.steps.splitting import Fold
from kb.trials.held_out import HeldOut, join_folds
from kb.trials.rows import Rows
from kb.trials.scoring import ScoredRows
from kb.types.metrics import Metric, Worth, metrics_for
from kb.types.recipes import Recipe
from kb.types.request import Split
from solver.names import counted

_LEAST_SAMPLE = 1_500
_SAMPLE_SHARES = (1 / 16, 1 / 4)


@dataclass(frozen=True, eq=False)
class Problem:
    """The rows and the folds on which all algorithms of a trial are compared.

    An equal `rows_digest` means the same rows, groups, times, weights and constraints. `blocks`, of shape (rows,),
    numbers the sets of rows that are tested together and share their noise. `positive` is the index of the positive
    class, and `class_sizes` are the classes' counts or weights in the whole table. Without a race, `usual_folds` are
    run. The folds train on as many rows as those of a table of `size` would.

    It caches nothing, since threads pickle it.
    """

    rows: Rows
    folds: list[Fold]
    usual_folds: int
    size: int
    blocks: np.ndarray
    split: Split
    rows_digest: str
    worth: Worth | None
    positive: int | None
    class_sizes: tuple[float, ...]
    copies: int
    remarks: tuple[str, ...]
    naive: list[list[np.ndarray]]  # in time order, each fold's forecasts that need no model
    quantile: float | None = None
    times_onnx: bool = False  # whether a trial also times each model's ONNX file

    @property
    def digest(self) -> str:
        """A digest that runs must share to be comparable. It adds the worth or the quantile to `rows_digest`."""
        if self.quantile:
            return _digest(self.rows_digest, self.quantile)
        if self.worth is None:
            return self.rows_digest
        return _digest(self.rows_digest, float(self.worth.gain), float(self.worth.cost))

    @property
    def metrics(self) -> list[Metric]:
        least = float(self.rows.labels.min())
        return metrics_for(self.rows.task, self.worth, least, self.quantile, is_panel=self.rows.cells is not None)

    @property
    def description(self) -> str:
        """The folds in words, for people to read."""
        return ", ".join([counted(len(self.folds), "fold"), str(self.split), *self.remarks])

    @property
    def n_folds(self) -> int:
        return len(self.folds)

    @property
    def most_training_rows(self) -> int:
        return max(len(fold.train) for fold in self.folds)

    @property
    def sample_sizes(self) -> list[int]:
        """The sizes that a race may train on, the smallest first."""
        smaller = (int(share * self.size) for share in _SAMPLE_SHARES if not self.rows.cells)
        return [*(size for size in smaller if size >= _LEAST_SAMPLE), self.size]

    @property
    def test_places(self) -> np.ndarray:
        """The indices of the rows that the folds test, one fold after the other."""
        return np.concatenate([fold.test for fold in self.folds])

    def scored_rows(self, held_out: Sequence[HeldOut], goal: Metric | None = None) -> ScoredRows:
        """The test rows of the first folds with these predictions, under the rule of a model for the metric `goal`."""
        folds = self.folds[: len(held_out)]
        scored = join_folds(held_out, folds, self.rows.labels, self.rows.relation, self.positive)
        places = self.test_places[: len(scored)]
        scored = replace(scored, blocks=self.blocks[places])
        if cells := self.rows.cells:
            scored = scored.with_series(cells.series[places], cells.panel.naive_errors)
        return scored.with_rule_for(goal, self.class_sizes) if goal else scored

    def part(self, n_folds: int | None, size: int | None = None) -> "Problem":
        """The problem with only its first `n_folds`, whose training rows are cut down as for a table of `size`."""
        size = size or self.size
        folds = [
            Fold(self.rows.sample_of(train, round(len(train) * size / self.size)), test)
            for train, test in self.folds[:n_folds]
        ]
        return replace(self, folds=folds, size=size)

    def trial_digest(self, algorithm: str, recipe: Recipe) -> str:
        """A digest of all that a trial's predictions depend on. Stored ones are reused only if it is equal."""
        return _digest(self.rows_digest, self.size, algorithm, recipe)


def _digest(*parts: object) -> str:
    return hashlib.blake2b(repr(parts).encode(), digest_size=16).hexdigest()
