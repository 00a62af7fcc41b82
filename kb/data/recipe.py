"""A record of how a file was read, complete enough for a generated script to read it in the same way."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Origin:
    """Where in which kind of file the rows are."""

    format: Literal["delimited", "workbook", "parquet", "arff", "sample", "frame"]
    location: str = ""
    encoding: str = "utf-8"
    gzipped: bool = False
    separator: str = ","
    regular: bool = True  # every record has the same fields, unpadded
    sheet: str = ""
    decimal: str = "."  # the mark that a workbook's numeric cells are written with
    rows_above: int = 0
    rows_below: int = 0  # totals and footnotes, not counting empty rows


@dataclass(frozen=True)
class Reading:
    """How the cells of one column become values."""

    kind: Literal["number", "date", "duration", "text"]
    decimal: str = "."
    units: tuple[str, ...] = ()  # those accepted; empty when every number is written plainly
    date_formats: tuple[str, ...] = ()  # empty when the file stores dates as dates
    folded: bool = False  # spellings that differ in case or spacing are one level


@dataclass(frozen=True)
class Step:
    position: int  # of the column in the file, from 0
    reading: Reading


@dataclass(frozen=True)
class Recipe:
    origin: Origin
    attributes: tuple[Step, ...]  # in the order of `Dataset.attributes`
    target: Step
