"""How long a race's steps will take by the clock."""

from collections.abc import Collection, Mapping

import numpy as np

from kb.racing.leaderboard import Leaderboard
from kb.types.criteria import BATCH_ROWS
from kb.types.races import Budget
from kb.types.runs import PARTS


class Timing:
    """The forecast CPU times, brought to the clock's pace. `libraries` has the package that each candidate imports.

    `guesses` are the seconds of a fit, for candidates whose time may have no forecast.
    """

    def __init__(
        self,
        leaderboard: Leaderboard,
        budget: Budget,
        libraries: Mapping[str, str] | None = None,
        guesses: Mapping[str, float] | None = None,
    ) -> None:
        self.budget = budget
        self.largest_sample = leaderboard.layout.size
        self._leaderboard = leaderboard
        self._settings = leaderboard.before.settings
        self._libraries = libraries or {}
        self._guesses = guesses or {}
        self._imported: set[str | None] = set()
        self._by_the_clock = self._settings.steady_seconds
        self._by_the_forecast = self._settings.steady_seconds

    @property
    def pace(self) -> float:
        """How much longer than its CPU time a step takes here, as on a busy machine."""
        return self._by_the_clock / self._by_the_forecast

    @property
    def grace(self) -> float:
        """The seconds by which work that is nearly done may pass the budget."""
        return max(self._settings.grace_share * self.budget.seconds, self._settings.grace_seconds)

    def step_seconds(self, name: str, size: int, n_folds: int) -> float:
        return (self._settings.step_seconds + n_folds * self.fold_seconds(name, size)) * self.pace

    def fold_seconds(self, name: str, size: int) -> float:
        """The CPU time to train and test one fold."""
        batches = self._leaderboard.layout.tested_rows / BATCH_ROWS + 1
        testing = batches * self._cost("test_time", name, size, 0.0)
        training = self._training_seconds(name, size)
        return self._settings.fold_seconds + training + testing

    def fit_seconds(self, name: str, rows: int) -> float:
        """The time to train on all of so many rows. A cost is that of a fold, which leaves a part out."""
        training = self._training_seconds(name, round(rows * PARTS / (PARTS - 1)))
        return (self._settings.step_seconds + training) * self.pace

    def saving_seconds(self, names: Collection[str], rows: int) -> float:
        """The time to write the file of a model with these members."""
        settings = self._settings
        size = sum(self._cost("model_size", name, rows, 0.0) for name in names)
        writing = min(size / settings.saved_bytes_per_second, settings.long_share * self.budget.seconds)
        return (settings.saving_seconds + writing) * max(self.pace, 1)

    @property
    def closing_seconds(self) -> float:
        return self._settings.closing_seconds * max(self.pace, 1)

    def memory(self, name: str, rows: int) -> float:
        return self._cost("train_memory", name, rows, 0.0)

    def note_step(self, name: str, size: int, n_folds: int, seconds: float) -> None:
        """Learn the pace from a step that has ended, unless it had a library to import."""
        library = self._libraries.get(name)
        if library in self._imported:
            self._note(self.step_seconds(name, size, n_folds), seconds)
        self._imported.add(library)

    def note_fit(self, name: str, rows: int, seconds: float) -> None:
        self._note(self.fit_seconds(name, rows), seconds)

    def _note(self, foreseen: float, seconds: float) -> None:
        self._by_the_forecast += foreseen / self.pace
        self._by_the_clock += seconds

    def _training_seconds(self, name: str, rows: int) -> float:
        return self._cost("train_time", name, rows, self._guesses.get(name, self._settings.unknown_seconds))

    def _cost(self, cost: str, name: str, rows: int, default: float) -> float:
        evidence = self._leaderboard.evidence
        value = float(evidence.costs(rows)[cost][evidence.place[name]])
        return default if np.isnan(value) else value
