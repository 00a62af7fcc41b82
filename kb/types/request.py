"""What the user asked to have read. Plain values only, so that a request can be stored and repeated."""

from dataclasses import dataclass, field, replace
from typing import Literal

from kb.types.table import Task
from solver.names import listed, quoted


@dataclass(frozen=True)
class ReadOptions:
    """Settings that overrule the reader's guesses. None leaves a setting to the reader."""

    encoding: str | None = None
    separator: str | None = None
    header_row: int | None = None  # counted from 1; 0 means that there is no header
    sheet: str | None = None
    decimal: str | None = None  # "." or ","
    date_order: str | None = None  # "dmy" or "mdy"
    table: str | None = None  # of a SQLite file


NO_OPTIONS = ReadOptions()
STANDARD_INPUT = "-"


DAYS_IN = {"hour": 1 / 24, "day": 1, "week": 7, "month": 30.5, "quarter": 91.5, "year": 366}
_LEAST_COUNT = 3  # of a unit, below which a smaller one is clearer


def span_text(amount: float, unit: str) -> str:
    """A span of time as people say it. Days become the largest unit of which there are a few."""
    if unit == "day":
        units = [each for each in ("year", "month", "day") if amount >= _LEAST_COUNT * DAYS_IN[each]]
        unit = units[0] if units else "day" if amount == round(amount) else "hour"
        amount = round(amount / DAYS_IN[unit], 0 if amount >= DAYS_IN["hour"] else 2)
    return f"{amount:g} {unit}{'' if amount == 1 else 's'}" if unit else f"{amount:g}"


@dataclass(frozen=True)
class Split:
    """How rows are kept apart for a test: at random, by the groups of a column, or by its time order.

    `horizon` is how far ahead they were tested. Its `unit` is a day for dates, and else the column's own, if known.
    An outcome is known only `delay` after its row's time, in the same unit.
    """

    kind: Literal["independent", "group", "time"] = "independent"
    column: str | None = None
    horizon: float | None = None
    unit: str = ""
    is_dated: bool = False
    delay: float = 0.0

    @property
    def ahead(self) -> str:
        """The horizon in words."""
        return span_text(self.horizon or 0, self.unit)

    def __str__(self) -> str:
        phrases = {"group": f"grouped by {self.column}", "time": f"in the order of {self.column}"}
        if self.horizon:
            phrases["time"] += f", up to {self.ahead} ahead"
        if self.delay:
            phrases["time"] += f", with a delay of {span_text(self.delay, self.unit)}"
        return phrases.get(self.kind, "at random")


@dataclass(frozen=True)
class Goal:
    """What a model of this dataset must do, and how it is tested.

    None leaves a setting as it is stored. An empty text or tuple drops it, and so does a gain or a quantile of 0.
    """

    group: str | None = None  # the column whose value says which rows belong together
    time: str | None = None  # the column that puts the rows in time order
    positive: str | None = None  # the class that matters
    horizon: str | None = None  # how far ahead a model in time order is to hold, as it was typed
    weight: str | None = None  # the column that says how much each row counts
    exposure: str | None = None  # the column that the target is proportional to
    increasing: tuple[str, ...] | None = None  # the columns whose rise never lowers the prediction
    decreasing: tuple[str, ...] | None = None
    gain: float | None = None  # from acting on a row of the positive class
    cost: float | None = None  # of acting on any row
    quantile: float | None = None  # of the outcome, to predict in place of its mean
    series: tuple[str, ...] | None = None  # the columns that tell a panel's series apart; else they are proposed
    every: str | None = None  # the period by which the rows are added up, as it was typed
    known_ahead: tuple[str, ...] | None = None  # the columns that a forecast may use, or None for all. It is not kept.
    panel_series: tuple[str, ...] | None = None  # the series' columns, once the table is found to be a panel
    delay: str | None = None  # how long after its row's time an outcome is known, as it was typed
    protected: tuple[str, ...] | None = None  # the columns that no model gets, and whose groups are compared
    proposed_split: Split | None = field(default=None, compare=False)  # what METAL took where the user named none

    @property
    def amount_columns(self) -> list[str]:
        """Those that are read as amounts, whatever else they might seem."""
        return [name for name in (self.weight, self.exposure) if name]

    @property
    def monotone_columns(self) -> tuple[str, ...]:
        return (*(self.increasing or ()), *(self.decreasing or ()))

    @property
    def is_plain(self) -> bool:
        """Whether it asks for nothing beyond a split and a class, as the standard measurements do."""
        has_columns = self.amount_columns or self.monotone_columns or self.protected
        return not (has_columns or self.gain or self.quantile or self.delay)

    @property
    def is_panel(self) -> bool:
        return self.panel_series is not None

    @property
    def is_split_settled(self) -> bool:
        return self.group is not None or self.time is not None

    @property
    def split(self) -> Split:
        if self.time:
            return Split("time", self.time)
        return Split("group", self.group) if self.group else Split()

    def over(self, stored: "Goal") -> "Goal":
        """This goal, with the stored one's settings where it has none."""
        split = self if self.is_split_settled else stored
        given = {name: value for name, value in vars(self).items() if value is not None}
        if (split.time or "").casefold() != (stored.time or "").casefold():
            stored = replace(stored, horizon=None, delay=None, series=None, every=None)
        turned = {name.casefold() for name in self.monotone_columns}
        for side in ("increasing", "decreasing"):
            if turned and side not in given:
                given[side] = tuple(name for name in getattr(stored, side) or () if name.casefold() not in turned)
        if self.gain == 0:
            given["cost"] = None
        given |= {"group": split.group, "time": split.time, "proposed_split": split.proposed_split}
        given["known_ahead"] = self.known_ahead
        return replace(stored, **given)


NO_GOAL = Goal()


def weight_sentence(weight: str) -> str:
    """What a column of weights means for every score, in a client's words."""
    return f"Each row counts as much as its {quoted(weight)}. A score per row is one per unit of that weight."


def goal_sentences(goal: Goal) -> list[str]:
    """What the goal asks for beyond its split, in a client's words."""
    sentences = []
    if goal.gain and goal.cost:
        sentences.append(f"Acting on a row costs {goal.cost:,.15g}, and gains {goal.gain:,.15g} if it is a real case.")
    if goal.every:
        sentences.append(f"The rows are added up by period: {goal.every}.")
    if goal.delay:
        sentences.append(f"An outcome is known only {goal.delay} after its row, and no test uses it sooner.")
    if goal.weight:
        sentences.append(weight_sentence(goal.weight))
    if goal.quantile:
        sentences.append(
            f"The prediction is a quantile: {100 * goal.quantile:g}% of outcomes should be at or below it."
        )
    if goal.exposure:  # a quantile is not in proportion, since a longer exposure also evens the outcomes out
        what = "average outcome" if goal.quantile else "prediction"
        sentences.append(f"The {what} is in proportion to {quoted(goal.exposure)}.")
    for names, never in ((goal.increasing, "falls"), (goal.decreasing, "rises")):
        if names:
            sentences.append(f"The prediction never {never} as {listed(names, len(names), conjunction='or')} rises.")
    if names := goal.protected:
        sentences.append(f"No model gets {listed(names, len(names), conjunction='or')}, whose groups are compared.")
    return sentences


@dataclass(frozen=True)
class DataRequest:
    """A file, `-` for standard input or `sample:NAME`, and what to make of its columns."""

    source: str
    target: str | None = None
    task: Task | None = None
    name: str | None = None
    ignore: tuple[str, ...] = ()
    numeric: tuple[str, ...] = ()
    symbolic: tuple[str, ...] = ()
    options: ReadOptions = NO_OPTIONS
    goal: Goal = NO_GOAL
    text: tuple[str, ...] = ()
