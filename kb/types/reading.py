"""How a table was read, as plain data that can be stored and applied to another file."""

from dataclasses import dataclass
from typing import Literal

ONE_HOT_LEVELS = 32  # above this, a symbolic attribute is encoded by its target means

UTC = "UTC"
NO_ZONE = ""  # the times are as a clock shows them
SEVERAL_ZONES = "several"

Label = str | int | float | bool
Format = Literal["delimited", "workbook", "parquet", "feather", "stata", "jsonl", "arff", "sqlite", "sample", "frame"]


@dataclass(frozen=True)
class Origin:
    """Where in which kind of file the rows are."""

    format: Format
    location: str = ""  # empty where there is no file to come back to
    encoding: str = "utf-8"
    gzipped: bool = False
    separator: str = ","
    sheet: str = ""  # or the table of a database
    has_header: bool = True
    member: str = ""  # the file inside a zip archive
    units_row: tuple[tuple[str, str], ...] = ()  # heading and unit, from a row of units below the header


@dataclass(frozen=True)
class CellFormat:
    """How the cells of one column become values."""

    kind: Literal["number", "date", "duration", "text"]
    decimal: str = "."
    units: tuple[str, ...] = ()  # those accepted; empty when every number is written plainly
    date_formats: tuple[str, ...] = ()  # empty when the file stores dates as dates
    folded: bool = False  # spellings that differ in case or spacing are one level
    marks: str = ""  # those of "." and "," that the column's numbers were written with
    mostly_unread: bool = False  # the user asked for numbers, though most cells held none
    zone: str = UTC  # of the column's times: an offset, a zone's name, NO_ZONE or SEVERAL_ZONES
    first_year: int = 1969  # of the hundred that a year of two digits can mean
    is_yes_or_no: bool = False  # so yes, true and 1 are one value, and no, false and 0 another
    at_midnight: bool = False  # its times have several offsets, and each is a midnight on its own clock
    is_share: bool = False  # all were percentages of at most 100%, so a bare 45 cannot be a fraction


@dataclass(frozen=True)
class ColumnReading:
    """How one column was read. `position` counts the file's columns from 0, and only a symbolic one has `levels`."""

    name: str
    position: int
    format: CellFormat
    levels: tuple[str, ...] = ()
    has_gaps: bool = True  # whether training had missing values
    # It is filled in for a missing value where training had none: a level, a number, or a date in days since 1970.
    typical: float | str | None = None
    # For a date that is joined from several columns: each unit, such as year, with its column.
    parts: tuple[tuple[str, str], ...] = ()

    @property
    def is_text(self) -> bool:
        return self.format.kind == "text" and not self.levels

    @property
    def has_words(self) -> bool:
        """Whether it is text, or has many levels that are mostly phrases."""
        is_many = len(self.levels) > ONE_HOT_LEVELS and self.format.kind == "text"
        return self.is_text or (is_many and 2 * sum(" " in level for level in self.levels) > len(self.levels))


@dataclass(frozen=True)
class Reading:
    """How a whole table was read.

    The target's levels are its classes as they were typed, and `labels` are the same as a Python program holds them.
    """

    origin: Origin
    attributes: tuple[ColumnReading, ...]
    target: ColumnReading
    labels: tuple[Label, ...] = ()
    names: tuple[str, ...] = ()  # of all the file's columns, the ignored ones too
    goal_columns: tuple[ColumnReading, ...] = ()  # the weight, group or time that is no attribute; without levels
    person_columns: tuple[str, ...] = ()  # those that only name a person, which no model gets
    person_key: str | None = None  # the column that tells the people apart
    group: ColumnReading | None = None  # with the groups that a model has an effect for; new rows may lack it

    @property
    def input_names(self) -> list[str]:
        """The columns that new rows need: the attributes, with its parts in the place of a joined date."""
        return [name for column in self.attributes for name in dict(column.parts).values() or [column.name]]
