"""Weka's ARFF, dense or sparse."""

import re

import arff
import pyarrow as pa

from kb.model.reading import Origin
from kb.reading import limits
from kb.reading.formats.textfile import TextFile, check_unpacked_size
from kb.reading.raw import RawTable, name_columns
from solver.errors import MetalError


def arff_for_library(text: str) -> str:
    """liac-arff rejects date attributes and truncates integer ones, so declare them as strings and reals."""
    attribute = r"""(?im)^[ \t]*@attribute\s+('.*?'|".*?"|[^\s{]+)[ \t]*"""
    text = re.sub(attribute + r"(?<=\s)date\b.*", r"@attribute \1 string", text)
    text = re.sub(attribute + r"(?<=\s)(integer|real|numeric)\b.*", r"@attribute \1 real", text)
    return re.sub(r"(?im)^[ \t]*(@relation|@attribute)\s+", r"\1 ", text)


def read_arff(file: TextFile) -> RawTable:
    check_unpacked_size(file.path, file.gzipped, limits.MAX_ARFF_BYTES)
    with file.open() as stream:
        text = re.sub(r"\r\n?", "\n", stream.read())
    lines, width = _data_lines(text)
    limits.check_shape(len(lines), width, limits.MAX_ARFF_CELLS)
    try:
        content = arff.loads(arff_for_library(text))
    except (arff.ArffException, ValueError) as error:
        cause = str(error) if not isinstance(error, arff.BadDataFormat) else f"Line {error.line} has the wrong cells."
        raise MetalError(
            f"{file.path.name!r} is not valid ARFF. {cause[:200]}", "Correct it, or save it as CSV"
        ) from None

    def fetch(position: int) -> pa.ChunkedArray:
        declared = content["attributes"][position][1]
        cells = [row[position] for row in content["data"]]
        column = pa.chunked_array([cells], pa.float64() if declared == "REAL" else pa.string())
        return column.dictionary_encode() if isinstance(declared, list) else column

    positions = name_columns([name for name, _ in content["attributes"]])
    origin = Origin("arff", str(file.path), file.encoding, file.gzipped)
    return RawTable(positions, len(content["data"]), fetch, origin, lines.__getitem__, notes=file.notes)


def _data_lines(text: str) -> tuple[list[int], int]:
    """The line of each row, and the number of attributes."""
    starts = [line.lstrip()[:10].lower() for line in text.split("\n")]
    rows = [number for number, start in enumerate(starts, 1) if start and start[0] not in "%@"]
    return rows, starts.count("@attribute")
