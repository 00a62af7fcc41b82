"""How a model's errors differ between the groups of the protected columns, and that in a client's words."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from kb.types.reading import ColumnReading
from solver.errors import Note, Remedy
from solver.names import joined, listed, quoted

Measure = Literal["false_alarms", "misses", "mean_error"]

CONFIDENCE = 0.95  # of every range here: calling a model unfair needs more than four times in five
LEAST_SHOWN = 10  # people, for a group to be named, or for a figure of it to be given
LEAST_COUNTED = 30  # people, for a figure to count in the disparity
OTHER = "(other)"
MISSING = "(missing)"
_NEAR_COPY = 0.9  # the strength from which a stand-in is the protected column in all but name


@dataclass(frozen=True)
class Grouping:
    """How a protected column is cut into groups: one for each of `levels`, or bands that begin at the `edges`.

    `names` has a name for each of those, and then `OTHER` and `MISSING`.
    """

    column: ColumnReading
    names: tuple[str, ...]
    levels: tuple[str | float, ...] = ()
    edges: tuple[float, ...] = ()


@dataclass(frozen=True)
class GroupResult:
    """One group on rows that the model had not seen. A figure is None if it does not apply, or has too few rows.

    `flagged` is the share that got the positive class. `false_alarms` is that share among the rows of other classes,
    and `misses` the share of the positive rows that did not get it; with no positive class, of all rows that got a
    wrong one. `mean_error` is the prediction less the outcome. The `uncounted` figures are no part of the disparity.
    """

    column: str
    group: str
    rows: int
    flagged: float | None = None
    false_alarms: float | None = None
    misses: float | None = None
    mean_error: float | None = None
    ranges: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    uncounted: Sequence[str] = ()


@dataclass(frozen=True)
class Difference:
    """The two groups of a column that differ most surely. It `is_clear` if noise does not explain it."""

    column: str
    measure: Measure
    higher: str
    lower: str
    is_clear: bool


@dataclass(frozen=True)
class StandIn:
    """A column that tells the groups of a `protected` one apart. `strength` is Cramér's V, from 0 to 1."""

    column: str
    protected: str
    strength: float


@dataclass(frozen=True)
class Fairness:
    """`disparity` is the largest difference between two groups of a column; None if too few rows count.

    For numbers it is a share of the MAE. Its range allows for the many pairs that were compared. `disparity_noise`
    is the median that a model which treats all groups alike would show on so many rows.
    """

    disparity: float | None = None
    disparity_range: tuple[float, float] | None = None
    disparity_noise: float | None = None
    groups: Sequence[GroupResult] = ()
    differences: Sequence[Difference] = ()
    stand_ins: Sequence[StandIn] = ()

    def find_group(self, column: str, name: str) -> GroupResult:
        return next(each for each in self.groups if (each.column, each.group) == (column, name))


def describe_disparity(fairness: Fairness) -> str:
    """The disparity with its range, as a phrase; and with its noise, if that may be all that it is."""
    if fairness.disparity is None or fairness.disparity_range is None:
        return f"not known: it takes two groups with {LEAST_COUNTED} rows to judge by"
    low, high = fairness.disparity_range
    noise = "" if low else f", where noise alone would give about {fairness.disparity_noise:.3f}"
    return f"{fairness.disparity:.3f} (range {low:.3f} to {high:.3f}){noise}"


def describe_difference(fairness: Fairness, difference: Difference, positive: str | None) -> str:
    """Who is treated worse in one protected column, if noise does not explain that."""
    column = quoted(difference.column)
    if not difference.is_clear:
        return f"By {column}, no difference is beyond what noise explains."
    higher = quoted(difference.higher)
    lower = quoted(difference.lower)
    high, low = (
        getattr(fairness.find_group(difference.column, name), difference.measure)
        for name in (difference.higher, difference.lower)
    )
    if difference.measure == "mean_error":
        fact = f"the model is {_describe_error(high)} on average for {higher}, and {_describe_error(low)} for {lower}"
    else:
        against = f"in the group {higher}, against {_percent(low)} in {lower}"
        if positive is None:
            fact = f"the model is wrong for {_percent(high)} of the rows {against}"
        elif difference.measure == "misses":
            fact = f"the model misses {_percent(high)} of the real {quoted(positive)} rows {against}"
        else:
            fact = f"the model wrongly flags {_percent(high)} of the rows that are not {quoted(positive)} {against}"
    return f"By {column}, {fact}. That is more than noise explains."


def describe_stand_ins(fairness: Fairness) -> list[str]:
    """A sentence for each protected column that others stand in for."""
    sentences = []
    for protected in dict.fromkeys(each.protected for each in fairness.stand_ins):
        found = [each for each in fairness.stand_ins if each.protected == protected]
        names = joined([f"{quoted(each.column)} ({each.strength:.2f})" for each in found])
        sentences.append(f"{names} can stand in for {quoted(protected)}, where 1 would tell its groups exactly.")
    return sentences


def describe_small_groups(fairness: Fairness) -> list[str]:
    """A sentence for each column that has groups with a figure that does not count."""
    sentences = []
    for column in dict.fromkeys(each.column for each in fairness.groups if each.uncounted):
        names = [each.group for each in fairness.groups if each.column == column and each.uncounted]
        sentences.append(
            f"By {quoted(column)}, the disparity leaves out figures of {listed(names, len(names))}, "
            f"which rest on fewer than {LEAST_COUNTED} rows or people."
        )
    return sentences


def warn_of_near_copies(fairness: Fairness) -> list[Note]:
    """A warning for each column that gives a protected one away."""
    return [
        Note(
            f"{quoted(each.column)} all but gives away the protected {quoted(each.protected)}, and the model has it.",
            Remedy("Leave it out too", "ignore", each.column),
            level="warning",
        )
        for each in fairness.stand_ins
        if each.strength >= _NEAR_COPY
    ]


def _percent(share: float) -> str:
    return f"{share:.1%}" if share < 0.1 else f"{share:.0%}"


def _describe_error(error: float) -> str:
    size = f"{abs(error):,.0f}" if abs(error) >= 100 else f"{abs(error):.3g}"
    return f"{size} too {'high' if error >= 0 else 'low'}"
