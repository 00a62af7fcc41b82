"""Join a column of years and one of months, weeks or quarters into a column of dates, with any days and hours."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from kb.reading.cells import DistinctCells
from kb.reading.date_keys import NOT_A_TIME, WEEK_WORDS, calendar_dates, week_starts
from kb.reading.raw import Columns, RawTable
from kb.reading.spelling import split_words

YEAR_WORDS = {"year", "yr", "fy", "jahr", "année", "annee", "año", "ano", "anno"}
YEARS = (1800, 2100)

_UNIT_WORDS = {
    "year": YEAR_WORDS - {"fy"},  # the months of a fiscal year may lie in two calendar years
    "quarter": {"quarter", "qtr", "quartal", "trimestre"},
    "month": {"month", "mo", "mon", "mth", "mnth", "monat", "mois", "mes", "mese"},
    "week": WEEK_WORDS,
    "day": {"day", "tag", "jour", "dia", "día"},
    "hour": {"hour", "hr", "stunde", "heure", "hora"},
}
_FILLER_WORDS = {"of", "no", "nr", "num", "number", "name", "iso", "calendar"}
_RANGES = {"year": YEARS, "quarter": (1, 4), "month": (1, 12), "week": (0, 53), "day": (1, 31), "hour": (0, 24)}
# A column that stays below these counts the days of a week, or the weeks of a month.
_LEAST_LARGEST = {"day": 8, "week": 7}
_COMBINATIONS = (("month", "day", "hour"), ("month", "day"), ("week",), ("month",), ("quarter",))  # the finest first
_MONTH_NAMES = ("jan", "feb", "m[aä]r", "apr", "ma[yi]", "jun", "jul", "aug", "sep", "o[ck]t", "nov", "de[cz]")
_NUMBERED = re.compile(r"(?i)(?:q|k?w|m)? ?(\d{1,4})(?:\.0)?", re.ASCII)
_LEAST_VALID_SHARE = 0.95

Parts = Mapping[str, str]  # from a unit, such as "year", to the name of its column


def find_date_parts(raw: RawTable, names: Sequence[str]) -> Parts:
    """The columns among `names` that make one date, or none. Their names agree but for the unit: YrSold, MoSold."""
    families: dict[frozenset[str], dict[str, str]] = {}
    for name in names:
        if found := _unit_and_family(name):
            families.setdefault(found[1], {}).setdefault(found[0], name)
    for family in families.values():
        if "year" not in family or len(family) == 1:
            continue
        usable = {unit: name for unit, name in family.items() if _holds_unit(raw.column(name), unit)}
        for units in _COMBINATIONS:
            if usable.keys() >= {"year", *units}:
                return {unit: usable[unit] for unit in ("year", *units)}
    return {}


def joined_name(parts: Parts) -> str:
    return "-".join(parts.values())


def with_joined_date(raw: RawTable, name: str, parts: Parts) -> RawTable:
    """The table with a last column of this name, which holds the dates that the parts make."""
    position = max(raw.positions.values()) + 1

    def pieces(positions: list[int], size: int) -> Iterator[Columns]:
        if position not in positions:
            yield from raw.pieces(positions, size)
            return
        stored = list({*positions, *(raw.positions[part] for part in parts.values())} - {position})
        for piece in raw.pieces(stored, size):
            cells = dict(zip(stored, piece, strict=True))
            dates = _join({unit: _read_part(cells[raw.positions[part]], unit) for unit, part in parts.items()})
            cells[position] = pa.chunked_array([pa.array(dates)])
            yield [cells[at] for at in positions]

    return replace(raw, positions={**raw.positions, name: position}, pieces=pieces)


def _unit_and_family(name: str) -> tuple[str, frozenset[str]] | None:
    """The unit that a column's name gives, and the name's other words. "Day of month" gives days."""
    words = split_words(name)
    units = [unit for unit, unit_words in _UNIT_WORDS.items() if words & unit_words]
    is_within = "of" in words and units in (["month", "day"], ["year", "week"], ["year", "month"])
    if len(units) == 1 or is_within:
        return units[-1], frozenset(words.difference(_FILLER_WORDS, *_UNIT_WORDS.values()))
    return None


def _holds_unit(cells: pa.ChunkedArray, unit: str) -> bool:
    numbers = _read_part(cells, unit)
    valid = numbers[~np.isnan(numbers)]
    return len(valid) >= _LEAST_VALID_SHARE * len(numbers) and valid.max() >= _LEAST_LARGEST.get(unit, 0)


def _read_part(cells: pa.ChunkedArray, unit: str) -> np.ndarray:
    """Each cell's number, with NaN where it has none in the unit's range. A month may be named."""
    column = DistinctCells.of(cells)
    matches = map(_NUMBERED.fullmatch, column.values.to_pylist())
    numbers = np.array([float(match[1]) if match else np.nan for match in matches])
    for number, start in enumerate(_MONTH_NAMES if unit == "month" else (), start=1):
        numbers[column.matching(rf"(?i)^{start}\pL*\.?$")] = number
    least, most = _RANGES[unit]
    return np.where((numbers >= least) & (numbers <= most), numbers, np.nan)[column.codes]


def _join(numbers: Mapping[str, np.ndarray]) -> np.ndarray:
    years = numbers["year"]
    if "week" in numbers:
        return week_starts(years, numbers["week"])
    months = numbers["month"] if "month" in numbers else 3 * numbers["quarter"] - 2
    dates = calendar_dates(years, months, numbers.get("day", np.ones(len(years))))
    hours = numbers.get("hour", np.zeros(len(years)))
    return np.where(np.isnan(hours), NOT_A_TIME, dates + np.nan_to_num(hours).astype(int).astype("timedelta64[h]"))
