"""What the user asked to have read. Plain values only, so that a request can be stored and repeated."""

from dataclasses import dataclass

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
class Goal:
    """How a model of this dataset is tested. None leaves a setting as it is stored, and an empty text drops it."""

    group: str | None = None  # the column whose value says which rows belong together
    time: str | None = None  # the column that puts the rows in time order
    positive: str | None = None  # the class that matters

    def over(self, stored: "Goal") -> "Goal":
        split = stored if self.group is self.time is None else self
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
