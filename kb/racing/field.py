"""The runners of a race, and all that is known of them so far."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from kb.advice.evidence import Evidence, Start
from kb.recipes.algorithm import Algorithm
from kb.recipes.blends import other_settings
from kb.trials.folds import first_folds, sample_sizes
from kb.trials.held_out import FoldResult, measurement_of
from kb.trials.job import Outcome, Problem
from kb.types.runs import Measurement

Heat = tuple[str, int]  # a runner, and the rows of the sample that it runs on


class Field:
    """`earlier` holds the runs before this race. With `is_open`, other settings of the algorithms may join."""

    def __init__(
        self,
        start: Start,
        problem: Problem,
        algorithms: Sequence[Algorithm],
        earlier: Sequence[Measurement] = (),
        *,
        is_open: bool = True,
    ) -> None:
        runners = [*algorithms, *(other for each in algorithms if is_open for other in other_settings(each))]
        self.runners = {each.id: each.suited_to(start.advice.preferences.metric) for each in runners}
        relatives = {each.id: each.parent for each in runners if each.parent}
        levels = {each.id: each.understandability for each in algorithms} | dict(start.levels)
        self.start = replace(start, levels=levels, relatives=relatives, newcomers=list(self.runners))
        self.problem = problem
        self.samples = sample_sizes(problem)
        self.results: dict[Heat, Sequence[FoldResult]] = {}
        self.models: dict[str, tuple[int, bytes]] = {}  # each one's last fold's, with the rows that it learned from
        self.withdrawn: set[str] = set()  # through no fault of their own
        self._taken = {(taken.algorithm, taken.rows): taken for taken in earlier}
        self._limits = start.advice.preferences.parsed_limits()
        self._evidence: Evidence | None = None

    @property
    def evidence(self) -> Evidence:
        self._evidence = self._evidence or Evidence(self.start, list(self._taken.values()))
        return self._evidence

    def problem_of(self, rows: int, folds: int | None = None) -> Problem:
        return first_folds(self.problem, folds or len(self.problem.folds), rows)

    def restore(self, kept: Mapping[tuple[str, str, str], bytes]) -> None:
        """Go on from the results of earlier races and trials, which are kept by algorithm, recipe and fold."""
        for rows in self.samples if kept else ():
            problem = self.problem_of(rows)
            for name, runner in self.runners.items():
                results = problem.results_among(kept, name, runner.recipe_on(problem.reading))
                if results and name not in self.evidence.faults:
                    self._keep(measurement_of(name, rows, results), results)
        self._evidence = None

    def add(self, problem: Problem, outcome: Outcome) -> None:
        name, learned = outcome.measurement.algorithm, problem.labels[problem.folds[-1][0]]
        if outcome.is_blameless:
            self.withdrawn.add(name)
            return
        self._keep(outcome.measurement, outcome.results)
        self._evidence = None
        if outcome.model and (not problem.n_classes or len(np.unique(learned)) == problem.n_classes):
            self.models[name] = len(learned), outcome.model

    def progress(self, name: str) -> tuple[int, int]:
        """The rows of its largest sample so far, and its folds there."""
        done = [(rows, len(self.results[name, rows])) for rows in self.samples if (name, rows) in self.results]
        return max(done, default=(0, 0))

    @property
    def finishers(self) -> list[str]:
        """Those that have a result, and have not failed since."""
        return [name for name in self.runners if self.progress(name)[0] and name not in self.evidence.faults]

    @property
    def worths(self) -> np.ndarray:
        """By draw of the belief and by name: the quality, less what the costs are worth under the profile."""
        return self.evidence.belief.draws - self.evidence.handicaps

    @property
    def leader(self) -> str | None:
        """The best finisher, if possible among those that keep the limits."""
        means, place, is_allowed = self.worths.mean(axis=0), self.evidence.place, self.evidence.is_allowed
        return max(self.finishers, key=lambda name: (is_allowed[place[name]], means[place[name]]), default=None)

    def handicap(self, values: Mapping[str, float]) -> float:
        """What these costs and this understandability are worth in quality. Infinite if they break a limit."""
        if not all(limit.admits(values[limit.criterion]) for limit in self._limits if limit.criterion in values):
            return np.inf
        prices = [(t, (t.low + t.high) / 200) for t in self.evidence.ranker.trade_offs if t.criterion in values]
        return sum(
            price * (-values[t.criterion] if t.floor is None else np.log10(values[t.criterion] + t.floor))
            for t, price in prices
        )

    def price_of_blending(self, name: str) -> float:
        """What it is worth that one can read this runner, as one cannot read a blend."""
        if len(self.runners) == 1:
            return np.inf
        level = self.evidence.levels[self.evidence.place[name]] or 0
        opaque, own = (self.handicap({"understandability": each}) for each in (0, level))
        return opaque if np.isinf(opaque) else opaque - own

    def _keep(self, taken: Measurement, results: Sequence[FoldResult]) -> None:
        self._taken.pop(key := (taken.algorithm, taken.rows), None)  # so that it comes last, as the newest
        self._taken[key] = taken
        if results:
            self.results[taken.algorithm, taken.rows or 0] = results
