"""Train a race's winner on as many rows as the budget allows."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np

from kb.advice.evidence import BeforeTrials
from kb.racing.jobs import Jobs
from kb.racing.timing import Timing
from kb.recipes.algorithm import Members
from kb.trials.job import Outcome
from kb.trials.problem import Problem
from kb.trials.rows import Rows
from kb.types.runs import Progress
from kb.workers.workers import Workers

_TOO_LATE = 1e-6
_LONGER_HISTORY = 1.25  # the most that a panel's final fit takes over its forecast, if time grows with the rows
_FAR_BEYOND = 2  # times the rows that a candidate was timed on: from there, its time is a forecast again


@dataclass(frozen=True)
class TrainedModel:
    """A pickled pipeline, the number of rows that it learned from, and the environment of the worker that did so."""

    rows: int
    pickled: bytes
    environment: Mapping[str, str]


class FinalTraining:
    def __init__(self, all_rows: Rows, workers: Workers, timing: Timing, before: BeforeTrials) -> None:
        self._rows = all_rows
        self._workers = workers
        self._n_workers = workers.size
        self._timing = timing
        self._budget = timing.budget
        self._settings = before.settings
        self._dataset = before.advice.dataset
        self._models: dict[str, TrainedModel] = {}

    def keep(self, name: str, learned_labels: np.ndarray, outcome: Outcome) -> None:
        """Keep a fold's model to fall back on, if it has learned every class."""
        if not self._rows.n_classes or len(np.unique(learned_labels)) == self._rows.n_classes:
            self._models[name] = TrainedModel(len(learned_labels), outcome.model, outcome.environment)

    def seconds(self, names: Collection[str], rows: int | None = None) -> float:
        """The seconds to train the named algorithms on so many rows, by default all."""
        each = [self._timing.fit_seconds(name, rows or len(self._rows)) for name in names]
        return max(*each, sum(each) / self._n_workers)

    def saving_seconds(self, names: Collection[str]) -> float:
        return self._timing.saving_seconds(names, len(self._rows))

    def can_train(self, names: Collection[str]) -> bool:
        """Whether the named algorithms could all be trained on all rows in the time that is left."""
        left = self._budget.left - self._timing.closing_seconds - self.saving_seconds(names)
        quickening = min(self._timing.pace, 1)  # backtests seem quick where they learn from a short history
        return _LONGER_HISTORY * self.seconds(names) / quickening <= left

    def share_of_rows(self, tested: Problem, names: Collection[str]) -> float:
        """The share of the table that the named algorithms could all be trained on in the time that is left.

        It is next to none if they would pass the budget even on the `tested` rows, and less with each member.
        """
        left = self._budget.left - self._timing.closing_seconds - self.saving_seconds(names)
        if self._unavoidable_seconds(names, tested.most_training_rows) > max(left + self._timing.grace, 0):
            return _TOO_LATE ** len(names)
        return min(max(left / self.seconds(names), tested.size / len(self._rows)), 1)

    def train(self, members: Members, least_rows: int) -> dict[str, TrainedModel | Outcome | None]:
        """Each member's model, or why there is none. The heaviest is trained first."""
        algorithms = {member.id: member for member, _ in members}
        waiting = {member.id: weight for member, weight in members}
        saving = self.saving_seconds(algorithms)
        failures: dict[str, Outcome | None] = {}
        with Jobs(self._workers, self._budget, self._settings.starting_seconds) as jobs:
            while (waiting or jobs.names) and not self._workers.stop.is_set():
                while waiting and jobs.has_room:
                    name = max(waiting, key=waiting.__getitem__)
                    count = self._rows_for(name, waiting, self._budget.left - saving, least_rows)
                    del waiting[name]
                    at_hand = self._models.get(name)
                    if at_hand is None:
                        jobs.start(algorithms[name], self._sample(name, max(count, least_rows)))
                    elif at_hand.rows < count and self._timing.fit_seconds(name, count) <= self._budget.left:
                        deadline = self._budget.seconds - saving + self._timing.grace
                        jobs.start(algorithms[name], self._sample(name, count), deadline)
                for job, outcome in jobs.finished():
                    assert isinstance(job.material, Rows)
                    if outcome and outcome.model:
                        self._models[job.name] = TrainedModel(len(job.material), outcome.model, outcome.environment)
                        self._timing.note_fit(job.name, len(job.material), self._budget.spent - job.started)
                    else:
                        failures[job.name] = outcome
        if self._workers.stop.is_set():
            return dict.fromkeys(algorithms)
        return {name: self._models.get(name) or failures.get(name) for name in algorithms}

    def _sample(self, name: str, count: int) -> Rows:
        rows = self._rows
        if count < len(rows) and not rows.cells:
            rows = rows.take(rows.sample_of(np.arange(len(rows)), count))
        how_many = f"all {len(rows):,}" if rows is self._rows else f"{len(rows):,}"
        self._workers.on_progress(Progress(self._dataset, f"{name} on {how_many} rows", None))
        return rows

    def _unavoidable_seconds(self, names: Collection[str], least_rows: int) -> float:
        """The seconds to allow for the algorithms that have no model to fall back on, and so cannot be given up."""
        lacking = [name for name in names if name not in self._models]
        rows = max(least_rows, min(len(self._rows), self._settings.least_final_rows))
        return self._settings.caution * self.seconds(lacking, rows) if lacking else 0.0

    def _rows_for(self, name: str, waiting: Mapping[str, float], left: float, least_rows: int) -> int:
        """The rows for one member: as many as all waiting members can have, or more if its weight earns the time."""
        if math.isinf(left):
            return len(self._rows)
        own_time = left * waiting[name] / sum(waiting.values())
        rows = max(self._affordable_rows([name], own_time), self._affordable_rows(waiting, left))
        for_the_others = self._unavoidable_seconds(waiting.keys() - {name}, least_rows)
        return min(rows, self._affordable_rows([name], left - for_the_others))

    def _affordable_rows(self, names: Collection[str], seconds: float) -> int:
        """All rows if they fit, or else the most that do. Those must be clearly more than the models at hand had."""
        settings = self._settings
        at_hand = min(self._models[name].rows if name in self._models else 0 for name in names)
        least = max(at_hand * settings.rows_factor, settings.least_final_rows)
        rows = len(self._rows)
        while rows / settings.rows_factor >= least:
            caution = settings.caution if rows > _FAR_BEYOND * self._timing.largest_sample else 1
            has_memory = all(self._timing.memory(name, rows) <= self._workers.limits.memory for name in names)
            if has_memory and caution * self.seconds(names, rows) <= seconds:
                break
            rows = round(rows / settings.rows_factor)
        return rows
