"""What the user asked to have read. Plain values only, so that a request can be stored and repeated."""

from dataclasses import dataclass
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


@dataclass(frozen=True)
class Split:
    """How rows are kept apart for a test: at random, by the groups of a column, or by its time order."""

    kind: Literal["independent", "group", "time"] = "independent"
    column: str | None = None
    horizon: float | None = None

    def __str__(self) -> str:
        phrases = {"group": f"grouped by {self.column}", "time": f"in the order of {self.column}"}
        return phrases.get(self.kind, "at random")


@dataclass(frozen=True)
class Goal:
    """How a model of this dataset is tested. None leaves a setting as it is stored, and an empty text drops it."""

    group: str | None = None  # the column whose value says which rows belong together
    time: str | None = None  # the column that puts the rows in time order
    positive: str | None = None  # the class that matters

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
        return Goal(split.group, split.time, stored.positive if self.positive is None else self.positive)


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
