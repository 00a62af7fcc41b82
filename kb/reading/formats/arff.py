"""Weka's ARFF, dense or sparse."""

import re
from dataclasses import replace
from typing import IO

import arff
import pandas as pd
import pyarrow as pa

from kb.reading import limits
from kb.reading.raw import RawTable, name_columns, refusal
from kb.types.reading import Origin

_ATTRIBUTE = r"""(?im)^[ \t]*@attribute\s+('.*?'|".*?"|[^\s{]+)[ \t]*"""
# A % outside quotes starts a comment, unless it ends a value such as 5%.
_QUOTED_OR_COMMENT = re.compile(
    r"""('(?:\\.|[^'\\\n])*'|"(?:\\.|[^"\\\n])*"|\d%(?=[ \t]*(?:[,}]|$)))|%.*""", re.MULTILINE
)
_JAVA_FIELDS = {
    "yy": "%y", "y+": "%Y", "MM?": "%m", "MMM": "%b", "M+": "%B", "dd?": "%d", "D+": "%j", "E{1,3}": "%a", "E+": "%A",
    "HH?": "%H", "hh?": "%I", "mm?": "%M", "ss?": "%S", "S+": "%f", "a": "%p", "Z+|X+": "%z",
}  # fmt: skip
_FAULTS = {
    arff.BadDataFormat: "has the wrong cells",
    arff.BadNominalValue: "has a value that its attribute does not declare",
    arff.BadNumericalValue: "has text in a numeric attribute",
    arff.BadAttributeName: "repeats an attribute's name",
    arff.BadAttributeType: "declares a type that is not numeric, nominal, string or date",
}


def read_arff(file: IO[str], origin: Origin) -> RawTable:
    text = re.sub(r"\r\n?", "\n", file.read())
    uncommented = (_QUOTED_OR_COMMENT.sub(r"\1", line) if "%" in line else line for line in text.split("\n"))
    text = "\n".join(line.strip() or "%" for line in uncommented)  # the library would not count empty first lines
    starts = [line[:10].lower() for line in text.split("\n")]
    lines = [number for number, start in enumerate(starts, 1) if start[0] not in "%@"]  # those that hold rows
    limits.check_shape(len(lines), starts.count("@attribute"), limits.MAX_PARSED_CELLS)
    try:
        content = arff.loads(_for_library(text))
    except (arff.ArffException, ValueError, LookupError) as error:
        # The library's own message fails on a value with a % in it.
        fault = f": line {error.line:,} {_FAULTS.get(type(error), 'is malformed')}" if hasattr(error, "line") else ""
        raise refusal(origin, f"is not valid ARFF{fault}", "Correct it, or save it as CSV") from None
    declared_dates = re.findall(_ATTRIBUTE + r"(?<=\s)date[ \t]+(\S.*)", text)
    date_patterns = {name.strip("'\""): pattern.strip() for name, pattern in declared_dates}

    def fetch(position: int) -> pa.ChunkedArray:
        name, declared = content["attributes"][position]
        cells = [row[position] for row in content["data"]]
        if name in date_patterns:
            cells = _in_iso_form(cells, date_patterns[name])
        column = pa.chunked_array([cells], pa.float64() if declared == "REAL" else pa.string())
        return column.dictionary_encode() if isinstance(declared, list) else column

    positions = name_columns([name for name, _ in content["attributes"]])
    origin = replace(origin, format="arff")
    return RawTable(positions, len(content["data"]), lambda some, _: [[*map(fetch, some)]], origin, lines.__getitem__)


def _for_library(text: str) -> str:
    """liac-arff rejects date attributes and truncates integer ones, so declare them as strings and reals."""
    text = re.sub(_ATTRIBUTE + r"(?<=\s)date\b.*", r"@attribute \1 string", text)
    text = re.sub(_ATTRIBUTE + r"(?<=\s)(integer|real|numeric)\b.*", r"@attribute \1 real", text)
    return re.sub(r"(?im)^[ \t]*(@relation|@attribute)\s+", r"\1 ", text)


def _in_iso_form(cells: list[str | None], java_pattern: str) -> list[str | None]:
    """Dates in the declared pattern, spelled so that they can be read in one way only. Other cells stay."""

    def directive(part: re.Match[str]) -> str:
        return next((code for field, code in _JAVA_FIELDS.items() if re.fullmatch(field, part[0])), part[0].strip("'"))

    unquoted = re.sub(r"""^(["'])(.*)\1$""", r"\2", java_pattern).replace("\\'", "'")
    form = re.sub(r"'[^']*'|([A-Za-z])\1*", directive, unquoted)
    dated = [None if cell in ("now", "today") else cell for cell in cells]  # pandas would ask the clock
    try:
        stamps = pd.to_datetime(dated, format=form, errors="coerce", utc="%z" in form)
    except (ValueError, re.error):  # Python has no such pattern
        return cells
    return [cell if stamp is pd.NaT else stamp.isoformat() for cell, stamp in zip(cells, stamps, strict=True)]
