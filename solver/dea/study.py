"""A whole study: each period's ranking with its plain meaning, and on request scale, intervals and change."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from numbers import Integral

import numpy as np

from solver.dea.cautions import caution_on_own_falls
from solver.dea.checks import check_unit_names, check_values
from solver.dea.cross_section import CrossSection
from solver.dea.malmquist import measure_changes
from solver.dea.progress import Meter, Progress
from solver.dea.radial import radial_ranker, why_no_radial_score, why_no_rescaling
from solver.dea.ranker import Ranker
from solver.dea.results import Change, Ranking
from solver.errors import MetalError, Note, Remedy
from solver.names import counted, listed, loose

LEAST_DRAWS = 2
STEADY_DRAWS = 1000
# Draws times rows
MOST_DRAWN_SCORES = 5_000_000


@dataclass(frozen=True)
class Analyses:
    """What is wanted beside the scores. `bootstrap` is the number of draws, or 0 for none."""

    scale: bool = False
    bootstrap: int = 0
    seed: int = 0

    def __post_init__(self) -> None:
        draws = self.bootstrap
        if not isinstance(draws, Integral) or (draws != 0 and draws < LEAST_DRAWS):
            remedy = Remedy("Give a whole number of draws", "bootstrap", "2000")
            raise MetalError(f"A bootstrap needs at least {LEAST_DRAWS} draws, not {draws!r}.", remedy)
        if not isinstance(self.seed, Integral) or self.seed < 0:
            raise MetalError(f"The seed is {self.seed!r}.", Remedy("Give a whole number, 0 or more", "seed"))


@dataclass(frozen=True)
class Panel:
    """A row for each unit in each of its periods. `periods` are in order of time, and empty for a plain table."""

    units: Sequence[str]
    table: np.ndarray
    row_periods: Sequence[str] = ()
    periods: tuple[str, ...] = ()

    def rows_by_period(self) -> dict[str | None, list[int]]:
        if not self.periods:
            return {None: list(range(len(self.units)))}
        rows: dict[str | None, list[int]] = {period: [] for period in self.periods}
        for row, period in enumerate(self.row_periods):
            rows[period].append(row)
        return rows


def run_study(ranker: Ranker, panel: Panel, analyses: Analyses, progress: Progress | None = None) -> Ranking:
    """The ranking of each period on its own, and each unit's change from one period to the next."""
    rows_by_period = panel.rows_by_period()
    _check(ranker, panel, rows_by_period, analyses)
    has_radial_scores = why_no_radial_score(ranker, panel.table) is None
    obstacle_to_change = why_no_rescaling(ranker, panel.table, ranker.criteria)
    measures_change = len(panel.periods) > 1 and obstacle_to_change is None
    meter = Meter(len(panel.units) * (1 + analyses.bootstrap), progress)
    sections = []
    for period, rows in rows_by_period.items():
        section = CrossSection(ranker, period, [panel.units[row] for row in rows], panel.table[rows], meter)
        if has_radial_scores:
            section.add_savings()
        section.add_cautions()
        if analyses.scale or measures_change:
            section.find_frontier()
        if analyses.scale:
            section.add_scale()
        if analyses.bootstrap:
            section.add_intervals(analyses.bootstrap, analyses.seed)
        sections.append(section)
    results = {section.period: section.ranking() for section in sections}

    notes = _merged_notes(sections)
    if 0 < analyses.bootstrap < STEADY_DRAWS:
        more = Remedy("For a report, take more", "bootstrap", "2000")
        notes.append(Note(f"With {analyses.bootstrap} draws, the intervals move with the seed.", more))
    changes: list[Change] = []
    if measures_change:
        for before, after in pairwise(sections):
            assert before.frontier is not None and after.frontier is not None
            change_of = measure_changes(before.frontier, after.frontier, meter.pass_on_stops)
            changes += [change_of[result.unit] for result in results[after.period] if result.unit in change_of]
            after.cautions += caution_on_own_falls(before.frontier, after.frontier, list(change_of.values()))
        notes += _change_notes(sections, changes)
    elif len(panel.periods) > 1 and obstacle_to_change:
        notes.append(obstacle_to_change.after("Change over time is not measured: "))
    meter.finish()
    ranking = tuple(result for period_results in results.values() for result in period_results)
    cautions = tuple(caution for section in sections for caution in section.cautions)
    return Ranking(
        ranker.model, ranker.rts, ranker.orientation, ranking, tuple(notes), panel.periods, tuple(changes), cautions
    )


def _check(ranker: Ranker, panel: Panel, rows_by_period: dict[str | None, list[int]], analyses: Analyses) -> None:
    """Every refusal that needs no programme comes before any is solved."""
    for period, rows in rows_by_period.items():
        units = [panel.units[row] for row in rows]
        try:
            check_values(ranker, panel.table[rows], units)
        except MetalError as error:
            if period is None:
                raise
            raise MetalError(error.note.after(f"Period {listed([period])}. ")) from error
        check_unit_names(units, period)
    if analyses.scale and (obstacle := why_no_rescaling(ranker, panel.table, ranker.criteria)):
        raise MetalError(obstacle.after("Scale cannot be measured: "))
    if not analyses.bootstrap:
        return
    rescaled = () if ranker.is_universal else radial_ranker(ranker).oriented_criteria
    if obstacle := why_no_rescaling(ranker, panel.table, rescaled):
        raise MetalError(obstacle.after("The scores cannot be bootstrapped: "))
    most_draws = MOST_DRAWN_SCORES // len(panel.units)
    if analyses.bootstrap > most_draws:
        raise MetalError(
            f"{analyses.bootstrap:,} draws on {counted(len(panel.units), 'row')} are more than the limit of "
            f"{MOST_DRAWN_SCORES:,} scores.",
            Remedy("Take fewer", "bootstrap", str(most_draws)),
        )


def _merged_notes(sections: list[CrossSection]) -> list[Note]:
    """Each note once, and after its periods unless it holds in all of them."""
    periods_of = defaultdict(list)
    for section in sections:
        for note in section.notes:
            periods_of[note].append(section.period or "")
    return [
        note if len(periods) == len(sections) else note.after(f"In {listed(periods)}: ")
        for note, periods in periods_of.items()
    ]


def _change_notes(sections: list[CrossSection], changes: list[Change]) -> list[Note]:
    if not changes:
        remedy = Remedy("Name the units by a column that repeats", "unit")
        return [Note("Change over time is not measured: no unit is in two periods in a row.", remedy)]
    notes: list[Note] = []
    arrivals: set[str] = set()
    departures: set[str] = set()
    for before, after in pairwise(sections):
        arrivals |= set(after.units) - set(before.units)
        departures |= set(before.units) - set(after.units)
    if passing := sorted(arrivals | departures):
        notes.append(Note(f"Not in every period: {listed(passing)}. A change needs two periods in a row."))
    spellings = defaultdict(list)
    for unit in passing:
        spellings[loose(unit)].append(unit)
    for alike in spellings.values():
        if len(alike) > 1:
            notes.append(Note(f"{listed(alike)} count as different units.", "If they are one, spell them alike"))
    if failures := sum(change.status != "ok" for change in changes):
        notes.append(Note(f"{failures:,} of {counted(len(changes), 'change')} could not be measured in full."))
    return notes
