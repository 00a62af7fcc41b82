"""How long a race's steps will take by the clock."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from kb.racing.leaderboard import Leaderboard
from kb.trials.job import REFIT_FOLDS
from kb.types.criteria import BATCH_ROWS
from kb.types.races import Budget

_UNKNOWN_SECONDS = 1.0  # for a fit that has no forecast
_STEADY_SECONDS = 3.0  # the pace is taken as 1 for so long, so that one slow start does not set it


@dataclass(frozen=True)
class Workload:
    """What a candidate's forecast leaves unsaid.

    Its model is the mean of `n_fold_models`, or with 0 is trained on all rows. `guess` is the seconds of a fit, should
    that have no forecast.
    """

    package: str = ""
    n_fold_models: int = 0
    guess: float = _UNKNOWN_SECONDS


class Timing:
    """The forecast CPU times, brought to the clock's pace. In a race that `delivers`, a step also makes the model."""

    def __init__(
        self,
        leaderboard: Leaderboard,
        budget: Budget,
        workloads: Mapping[str, Workload] | None = None,
        *,
        delivers: bool = False,
    ) -> None:
        self.budget = budget
        self._leaderboard = leaderboard
        self._settings = leaderboard.before.settings
        self._workloads = dict.fromkeys(leaderboard.candidates, Workload()) | dict(workloads or {})
        self._delivers = delivers
        self._imported: set[str] = set()
        self._by_the_clock = _STEADY_SECONDS
        self._by_the_forecast = _STEADY_SECONDS

    @property
    def pace(self) -> float:
        """How much longer than its CPU time a step takes here, as on a busy machine."""
        return self._by_the_clock / self._by_the_forecast

    def step_seconds(self, name: str, size: int, n_folds: int) -> float:
        """The time for so many folds, and for the model if one is wanted."""
        n_fold_models = self._workloads[name].n_fold_models
        training = self._training_seconds(name, size) * (REFIT_FOLDS / n_fold_models if n_fold_models else 1)
        testing = (self._leaderboard.layout.tested_rows / BATCH_ROWS + 1) * self._cost("test_time", name, size, 0.0)
        refit = REFIT_FOLDS * training if self._delivers and not n_fold_models else 0.0
        return (self._settings.step_seconds + n_folds * (training + testing) + refit) * self.pace

    def fit_seconds(self, name: str, rows: int) -> float:
        """The time to train on all of so many rows. A cost is that of a fold, which leaves a part out."""
        return (self._settings.step_seconds + REFIT_FOLDS * self._training_seconds(name, rows)) * self.pace

    def closing_seconds(self, model_bytes: float) -> float:
        """The time to blend, rank and print, and to write a model file of this size."""
        settings = self._settings
        writing = min(model_bytes / settings.saved_bytes_per_second, settings.long_share * self.budget.seconds)
        return (settings.closing_seconds + writing) * max(self.pace, 1)

    def memory(self, name: str, rows: int) -> float:
        return self._cost("train_memory", name, rows, 0.0)

    def note_step(self, name: str, size: int, n_folds: int, seconds: float) -> None:
        """Learn the pace from a step that has ended, unless it had a library to import."""
        package = self._workloads[name].package
        if package in self._imported:
            self._by_the_forecast += self.step_seconds(name, size, n_folds) / self.pace
            self._by_the_clock += seconds
        self._imported.add(package)

    def _training_seconds(self, name: str, rows: int) -> float:
        return self._cost("train_time", name, rows, self._workloads[name].guess)

    def _cost(self, cost: str, name: str, rows: int, default: float) -> float:
        evidence = self._leaderboard.evidence
        value = float(evidence.costs(rows)[cost][evidence.place[name]])
        return default if np.isnan(value) else value
