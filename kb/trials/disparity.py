"""Compare a model's errors between the groups of protected columns, with ranges that keep noise from passing for it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import permutations
from typing import Any

import numpy as np
from scipy.special import ndtri

from kb.steps.features import number_people
from kb.trials.held_out import HeldOut
from kb.trials.problem import Problem
from kb.trials.protected import find_stand_ins
from kb.trials.scoring import ScoredRows
from kb.types.fairness import (
    CONFIDENCE,
    LEAST_COUNTED,
    LEAST_SHOWN,
    Difference,
    Fairness,
    Grouping,
    GroupResult,
    Measure,
)
from kb.types.metrics import Metric

_NOISE_DRAWS = 400


@dataclass(frozen=True)
class _Figure:
    """One measure of one group. It rests on so many `people`, who tell as much as `size` independent rows would.

    `variance` is that of one row among all groups, or for numbers the group's own if that is more.
    """

    column: str
    group: str
    measure: Measure
    value: float
    people: int
    size: float
    variance: float

    @property
    def is_counted(self) -> bool:
        return self.people >= LEAST_COUNTED

    def find_ends(self, z: float) -> tuple[float, float]:
        """The confidence interval at `z` standard errors. For a rate it is Wilson's."""
        if self.measure == "mean_error":
            margin = z * (self.variance / self.size) ** 0.5
            return self.value - margin, self.value + margin
        pull = z**2 / self.size
        centre = (self.value + pull / 2) / (1 + pull)
        margin = (pull * self.value * (1 - self.value) + pull**2 / 4) ** 0.5 / (1 + pull)
        return max(centre - margin, 0.0), min(centre + margin, 1.0)


@dataclass(frozen=True)
class _Pair:
    """Two figures of a column, and the confidence interval of the first less the second."""

    higher: _Figure
    lower: _Figure
    low: float
    high: float

    @property
    def difference(self) -> float:
        return self.higher.value - self.lower.value


def compare_held_out(problem: Problem, held_out: Sequence[HeldOut], metric: Metric) -> Fairness:
    """The comparison on the first folds, under the decision rule of a model for this metric; with the stand-ins."""
    rows = problem.rows
    assert rows.relation.protected is not None
    stand_ins = find_stand_ins(rows.attributes, rows.groupings, rows.relation.protected)
    return replace(compare_scored(problem, problem.scored_rows(held_out, metric)), stand_ins=tuple(stand_ins))


def compare_scored(problem: Problem, scored: ScoredRows) -> Fairness:
    """The comparison on the problem's first test rows. A small table's rows are tested twice, and count once."""
    places, first = np.unique(problem.test_places[: len(scored)], return_index=True)
    relation = problem.rows.relation.of_rows(places)
    assert relation.protected is not None
    people = relation.people if relation.groups is None else relation.groups
    return compare_groups(scored.take(first), problem.rows.groupings, relation.protected, people)


def compare_groups(
    scored: ScoredRows, groupings: Sequence[Grouping], groups: np.ndarray, people: np.ndarray | None
) -> Fairness:
    """The comparison of `groups`, of shape (rows, groupings). Rows of the same one of `people` share their noise."""
    persons = None if people is None else number_people(people, len(scored))
    errors = _list_errors(scored)
    is_flagged = None if scored.kind == "numbers" or scored.positive is None else scored.classes == scored.positive
    results = []
    figures: list[_Figure] = []
    for grouping, of_rows in zip(groupings, groups.T, strict=True):
        for number in np.unique(of_rows):
            is_member = (of_rows == number) & (scored.weights > 0)
            name = (grouping.column.name, grouping.names[number])
            own = [
                _measure_group(*name, measure, of_each, is_judged, is_member, scored.weights, persons)
                for measure, (is_judged, of_each) in errors.items()
            ]
            shown = [each for each in own if each]
            flagged = None
            if shown and is_flagged is not None:
                flagged = float(np.average(is_flagged[is_member], weights=scored.weights[is_member]))
            counted = [each.measure for each in shown if each.is_counted]
            result = GroupResult(
                column=name[0],
                group=name[1],
                rows=int((of_rows == number).sum()),
                flagged=flagged,
                ranges={each.measure: each.find_ends(float(ndtri((1 + CONFIDENCE) / 2))) for each in shown},
                uncounted=tuple(measure for measure in errors if measure not in counted),
            )
            values: dict[str, Any] = {each.measure: each.value for each in shown}
            results.append(replace(result, **values))
            figures += shown
    unit = 1.0
    if "mean_error" in errors:
        unit = float(np.average(np.abs(errors["mean_error"][1]), weights=scored.weights)) or 1.0
    return _summarise(tuple(results), figures, unit)


def _list_errors(scored: ScoredRows) -> dict[Measure, tuple[np.ndarray, np.ndarray]]:
    """For each measure, a mask of the rows that it is about, and each row's error. Both have the shape (rows,)."""
    everyone = np.ones(len(scored), dtype=bool)
    if scored.kind == "numbers":
        return {"mean_error": (everyone, scored.predictions - scored.truth)}
    if scored.positive is None:
        return {"misses": (everyone, (scored.classes != scored.truth).astype(float))}
    is_case = scored.truth == scored.positive
    is_wrong = ((scored.classes == scored.positive) != is_case).astype(float)
    return {"false_alarms": (~is_case, is_wrong), "misses": (is_case, is_wrong)}


def _measure_group(
    column: str,
    group: str,
    measure: Measure,
    errors: np.ndarray,
    is_judged: np.ndarray,
    is_member: np.ndarray,
    weights: np.ndarray,
    persons: np.ndarray | None,
) -> _Figure | None:
    """The group's mean error among the judged rows; None if it has too few people to show."""
    chosen = is_judged & is_member
    n_people = int(chosen.sum() if persons is None else np.count_nonzero(np.bincount(persons[chosen])))
    if n_people < LEAST_SHOWN:
        return None
    shares = weights[chosen] / weights[chosen].sum()
    mean = float(np.average(errors[chosen], weights=weights[chosen]))
    deviations = errors[chosen] - mean
    own_variance = float(shares @ deviations**2)
    size = 1 / float(shares @ shares)  # Kish's
    if persons is not None:
        variance_of_mean = float((np.bincount(persons[chosen], shares * deviations) ** 2).sum())
        size = min(size, own_variance / variance_of_mean if variance_of_mean else n_people)
    variance = float(np.cov(errors[is_judged], aweights=weights[is_judged], ddof=0))
    if measure == "mean_error":  # a small group may lack the rare large error, and seem less noisy than it is
        variance = max(variance, own_variance)
    return _Figure(column, group, measure, mean, n_people, size, variance)


def _summarise(results: Sequence[GroupResult], figures: Sequence[_Figure], unit: float) -> Fairness:
    """The disparity and the surest differences, with Bonferroni's allowance for all pairs. `unit` divides errors."""
    alike = [(a, b) for a, b in permutations(figures, 2) if (a.column, a.measure) == (b.column, b.measure)]
    z = float(-ndtri((1 - CONFIDENCE) / max(len(alike), 1)))
    pairs = [_compare_figures(higher, lower, z) for higher, lower in alike if higher.value >= lower.value]
    differences = []
    for column in dict.fromkeys(pair.higher.column for pair in pairs):
        surest = max((pair for pair in pairs if pair.higher.column == column), key=lambda pair: pair.low)
        higher = surest.higher
        differences.append(Difference(column, higher.measure, higher.group, surest.lower.group, surest.low > 0))
    counted = [pair for pair in pairs if pair.higher.is_counted and pair.lower.is_counted]
    if not counted:
        return Fairness(groups=results, differences=tuple(differences))
    low = max(0.0, *(pair.low for pair in counted))
    high = max(max(pair.high, -pair.low) for pair in counted)
    return Fairness(
        disparity=max(pair.difference for pair in counted) / unit,
        disparity_range=(low / unit, high / unit),
        disparity_noise=_simulate_noise([each for each in figures if each.is_counted]) / unit,
        groups=results,
        differences=tuple(differences),
    )


def _compare_figures(higher: _Figure, lower: _Figure, z: float) -> _Pair:
    """The pair with Newcombe's interval, which joins the two figures' own."""
    higher_low, higher_high = higher.find_ends(z)
    lower_low, lower_high = lower.find_ends(z)
    difference = higher.value - lower.value
    below = float(np.hypot(higher.value - higher_low, lower_high - lower.value))
    above = float(np.hypot(higher_high - higher.value, lower.value - lower_low))
    return _Pair(higher, lower, difference - below, difference + above)


def _simulate_noise(figures: Sequence[_Figure]) -> float:
    """The median of the largest difference, if all groups had the same mean error."""
    errors = np.sqrt([each.variance / each.size for each in figures])
    draws = errors * np.random.RandomState(0).standard_normal((_NOISE_DRAWS, len(figures)))
    kinds = [(each.column, each.measure) for each in figures]
    spans = [np.ptp(draws[:, [each == kind for each in kinds]], axis=1) for kind in set(kinds)]
    return float(np.median(np.max(spans, axis=0)))
