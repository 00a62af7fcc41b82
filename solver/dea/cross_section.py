"""The units of one period, and all that a study finds about each."""

from dataclasses import replace

import numpy as np

from solver.dea.bootstrap import bootstrap_scores
from solver.dea.cautions import caution_on_few_units, caution_on_hardest_lots, caution_on_ignored
from solver.dea.clashes import refuse_clashes
from solver.dea.malmquist import Frontier
from solver.dea.meanings import meaning_of
from solver.dea.models import ScoredTable, evaluate
from solver.dea.progress import Meter
from solver.dea.radial import evaluate_radially, under_both_returns
from solver.dea.ranker import Ranker
from solver.dea.results import Caution, UnitResult, is_on_frontier, number_or_none
from solver.dea.savings import split_savings, without_noise
from solver.dea.scale import measure_scale
from solver.dea.scoring import best_first, ranking_notes, solving_order, unit_results
from solver.dea.targets import find_targets
from solver.dea.weak_points import find_ignored
from solver.errors import Note
from solver.names import listed


class CrossSection:
    """Making one ranks the units. `add_savings` comes before the other steps, and `find_frontier` before the scale."""

    def __init__(self, ranker: Ranker, period: str | None, units: list[str], table: np.ndarray, meter: Meter) -> None:
        self.period = period
        self._ranker = ranker
        self._meter = meter
        self._order = solving_order(units, table)
        self.units = [units[row] for row in self._order]
        self._table = table[self._order]
        solves_per_unit = 2 if ranker.model == "universal-additive" else 1
        self._evaluation = evaluate(ranker, self._table, lambda solved: meter.advance(solved / solves_per_unit))
        refuse_clashes(self._evaluation)
        self._results = unit_results(self._evaluation, self.units, self._table)
        # A unit with no target keeps its values.
        pairs = zip(self._results, self._table.tolist(), strict=True)
        self._targets = np.array([list(result.target.values()) or values for result, values in pairs])
        self.notes = list(ranking_notes(self._evaluation, self._results))
        self.cautions: list[Caution] = []
        self._radial: ScoredTable | None = None
        self.frontier: Frontier | None = None

    def add_savings(self) -> None:
        criteria = self._ranker.criteria
        self._radial = evaluate_radially(self._evaluation, self._table, self._meter.pass_on_stops)
        # In a ratio model the parts add up to the very target that is shown.
        targets = find_targets(self._radial, self._table)[1] if self._ranker.is_universal else self._targets
        savings = split_savings(self._radial, self._table, targets)
        for row in np.flatnonzero(~np.isnan(savings.scores)).tolist():
            self._results[row] = replace(
                self._results[row],
                radial_score=savings.scores.item(row),
                proportional=dict(zip(criteria, savings.proportional[row].tolist(), strict=True)),
                slack=dict(zip(criteria, savings.slack[row].tolist(), strict=True)),
            )

    def add_cautions(self) -> None:
        ranker = self._ranker
        leaders = [row for row, result in enumerate(self._results) if is_on_frontier(ranker, result)]
        ignored = find_ignored(self._evaluation, self._table, leaders, self._meter.pass_on_stops)
        for point in ignored:
            result = self._results[point.row]
            self._results[point.row] = replace(result, ignored=(*result.ignored, point.criterion))
        self.cautions += caution_on_few_units(ranker, self.period, len(self.units), len(leaders))
        self.cautions += caution_on_ignored(ranker, self.period, self.units, ignored)
        self.cautions += caution_on_hardest_lots(ranker, self.period, self.units, self._table, leaders)

    def find_frontier(self) -> None:
        assert self._radial is not None
        constant, variable = under_both_returns(self._radial, self._table, self._meter.pass_on_stops)
        self.frontier = Frontier(self.period or "", self.units, self._table, constant, variable)

    def add_scale(self) -> None:
        assert self.frontier is not None
        ratios, directions = measure_scale(self.frontier.constant, self.frontier.variable)
        for row, result in enumerate(self._results):
            self._results[row] = replace(result, scale_efficiency=number_or_none(ratios[row]), returns=directions[row])
        self._note_gaps(ratios, "scale efficiency")

    def add_intervals(self, draws: int, seed: int) -> None:
        assert self._radial is not None
        intervals = bootstrap_scores(self._radial, draws, seed, self._meter.advance)
        if intervals is None:
            cause = "No unit is behind the frontier, so the bootstrap has nothing to draw from."
            self.notes.append(Note(cause, "Add units, or use fewer criteria"))
            return
        for row, result in enumerate(self._results):
            self._results[row] = replace(
                result,
                corrected=number_or_none(intervals.corrected[row]),
                low=number_or_none(intervals.low[row]),
                high=number_or_none(intervals.high[row]),
            )
        self._note_gaps(intervals.corrected, "interval")

    def ranking(self) -> tuple[UnitResult, ...]:
        """The results with their period and their meaning, best first."""
        is_restricted = self._radial is not None and bool(self._radial.restrictions.sources)
        all_moves = without_noise(self._targets - self._table, self._table)
        results = []
        for result, actual, moves in zip(self._results, self._table.tolist(), all_moves.tolist(), strict=True):
            meaning = meaning_of(self._ranker, result, actual, moves, is_restricted)
            results.append(replace(result, period=self.period, meaning=meaning))
        return best_first(results, self._order)

    def _note_gaps(self, numbers: np.ndarray, what: str) -> None:
        if lacking := [self.units[row] for row in np.flatnonzero(np.isnan(numbers))]:
            self.notes.append(Note(f"There is no {what} for {listed(lacking)}, for want of a radial score above 0."))
