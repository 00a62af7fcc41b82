"""The models that a race has made along the way, and the training of those that its winner still lacks."""

import pickle
from collections.abc import Mapping
from typing import Any

from kb.racing.jobs import Jobs
from kb.racing.timing import Timing
from kb.recipes.algorithm import Algorithm, Members
from kb.steps.fold_models import FoldMean
from kb.trials.job import Outcome
from kb.trials.rows import Rows
from kb.types.runs import Progress
from kb.workers.workers import Workers

_ROWS_FACTOR = 1.3  # between the numbers of rows that are considered; fewer further rows are not worth a training


class Models:
    """`outcomes` has, by candidate, the last one that came with a model."""

    def __init__(self, all_rows: Rows, workers: Workers, timing: Timing, dataset: str) -> None:
        self.all_rows = all_rows
        self.outcomes: dict[str, Outcome] = {}
        self._workers = workers
        self._timing = timing
        self._dataset = dataset

    def complete(self, members: Members, least_rows: int, seconds: float) -> dict[str, Outcome | None]:
        """Each member's outcome with its model, or else its failure; None if it was stopped.

        One that lacks a model is trained on at least `least_rows`. One that has a model is trained again only if the
        `seconds` allow clearly more rows.
        """
        budget = self._timing.budget
        deadline = budget.spent + seconds
        rows = self._affordable_rows([member.id for member, _ in members], least_rows, seconds)
        waiting = [member for member, _ in members if self._gains_from(member.id, rows)]
        failures = {}
        with Jobs(self._workers, budget) as jobs:
            while (waiting or jobs.names) and not self._workers.stop.is_set():
                while waiting and jobs.has_room:
                    member = waiting.pop(0)
                    given_up = {"deadline": deadline} if member.id in self.outcomes else {}
                    jobs.start(member, self._sample(member.id, rows), **given_up)
                for job, outcome in jobs.finished():
                    if outcome and outcome.model:
                        self.outcomes[job.name] = outcome
                    else:
                        failures[job.name] = outcome
        found: Mapping[str, Outcome | None] = {} if self._workers.stop.is_set() else failures | self.outcomes
        return {member.id: found.get(member.id) for member, _ in members}

    def unpack(self, member: Algorithm) -> Any:
        """The member's pipeline, with only as many fold models as its recipe has."""
        pipeline = pickle.loads(self.outcomes[member.id].model)  # the pickle is our own worker's
        if isinstance(pipeline, FoldMean):
            rows = self.all_rows.first(self.outcomes[member.id].model_rows)
            pipeline.set_params(n_models=self.all_rows.count_fold_models(member))
            pipeline.adopt(pipeline.pipelines_, rows.labels)
            pipeline.balance(rows.attributes, rows.labels, rows.relation.weights)
        return pipeline

    def _gains_from(self, name: str, rows: int) -> bool:
        learned = self.outcomes[name].model_rows if name in self.outcomes else 0
        return rows > learned and (rows == len(self.all_rows) or rows >= _ROWS_FACTOR * learned)

    def _affordable_rows(self, names: list[str], least_rows: int, seconds: float) -> int:
        """All rows if the named can learn from them in this time, or else the most that they can."""
        timing = self._timing
        rows = len(self.all_rows)
        while rows > least_rows and not self.all_rows.cells:
            each = [timing.fit_seconds(name, rows) for name in names if self._gains_from(name, rows)]
            has_memory = all(timing.memory(name, rows) <= self._workers.limits.memory for name in names)
            if has_memory and max([sum(each) / self._workers.size, *each]) <= seconds:
                break
            rows = max(round(rows / _ROWS_FACTOR), least_rows)
        return rows

    def _sample(self, name: str, count: int) -> Rows:
        rows = self.all_rows.first(count)
        how_many = f"all {len(rows):,}" if rows is self.all_rows else f"{len(rows):,}"
        self._workers.on_progress(Progress(self._dataset, f"{name} on {how_many} rows", None))
        return rows
