"""What the user asked to have read. Plain values only, so that a request can be stored and repeated."""

from dataclasses import dataclass, replace
from typing import Literal

from kb.types.table import Task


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
    """

    kind: Literal["independent", "group", "time"] = "independent"
    column: str | None = None
    horizon: float | None = None
    unit: str = ""
    is_dated: bool = False

    @property
    def ahead(self) -> str:
        """The horizon in words."""
        return span_text(self.horizon or 0, self.unit)

    def __str__(self) -> str:
        phrases = {"group": f"grouped by {self.column}", "time": f"in the order of {self.column}"}
        if self.horizon:
            phrases["time"] += f", up to {self.ahead} ahead"
        return phrases.get(self.kind, "at random")


@dataclass(frozen=True)
class Goal:
    """How a model of this dataset is tested. None leaves a setting as it is stored, and an empty text drops it."""

    group: str | None = None  # the column whose value says which rows belong together
    time: str | None = None  # the column that puts the rows in time order
    positive: str | None = None  # the class that matters
    horizon: str | None = None  # how far ahead a model in time order is to hold, as it was typed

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
            stored = replace(stored, horizon=None)
        return replace(stored, **given | {"group": split.group, "time": split.time})


NO_GOAL = Goal()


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
