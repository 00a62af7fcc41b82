"""A column of cells as Arrow holds it, and as its distinct values, so that each spelling is judged once."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kb.reading.spelling import INFINITIES, MISSING_WORDS, PADDING, PLACEHOLDERS, number_label

PROBED_CELLS = 200


@dataclass(frozen=True, eq=False)
class DistinctCells:
    """Trimmed values in order of first appearance, and each row's index among them."""

    values: pa.Array
    codes: np.ndarray

    @classmethod
    def of(cls, cells: pa.ChunkedArray) -> DistinctCells:
        encoded = pc.fill_null(as_text(cells), "").dictionary_encode().combine_chunks()
        return cls(pc.utf8_trim(encoded.dictionary, PADDING), encoded.indices.to_numpy())

    @cached_property
    def counts(self) -> np.ndarray:
        return np.bincount(self.codes, minlength=len(self.values))

    @cached_property
    def missing(self) -> np.ndarray:
        return self.among(MISSING_WORDS)

    @cached_property
    def valueless(self) -> np.ndarray:
        """What counts as a gap among numbers or dates."""
        return self.among(MISSING_WORDS + PLACEHOLDERS)

    def strays(self, values: np.ndarray) -> np.ndarray:
        """Those that gave no number or date in `values`, though they are neither missing nor infinities."""
        return np.isnan(values) & ~self.valueless & ~self.among(INFINITIES)

    def count(self, chosen: np.ndarray) -> int:
        return int(self.counts @ chosen)

    def some_rows(self) -> np.ndarray:
        """For each distinct value, a row that holds it."""
        rows = np.zeros(len(self.values), dtype=int)
        rows[self.codes] = np.arange(len(self.codes))
        return rows

    def among(self, words: Sequence[str]) -> np.ndarray:
        return flags(pc.is_in(pc.ascii_lower(self.values), pa.array(words)))

    def matching(self, pattern: str) -> np.ndarray:
        return flags(pc.match_substring_regex(self.values, pattern))

    def texts(self, chosen: np.ndarray) -> list[str]:
        return self.values.filter(pa.array(chosen)).to_pylist()

    def first(self, chosen: np.ndarray) -> tuple[int, str]:
        """The row and text of the first cell whose value is among the chosen."""
        row = int(chosen[self.codes].argmax())
        return row, self.values[self.codes[row]].as_py()

    def could_be(self, test: Callable[[str], object]) -> bool:
        """Whether a quarter of a random sample passes: if not, the column is spared a full parse."""
        texts, times = self._probe
        return 4 * int(times @ [bool(test(text)) for text in texts]) > times.sum()

    @cached_property
    def _probe(self) -> tuple[list[str], np.ndarray]:
        """The values in a sample of the filled cells, and how often each was drawn."""
        filled = self.codes[~self.valueless[self.codes]] if self.valueless.any() else self.codes
        if len(filled) > PROBED_CELLS:
            filled = filled[np.random.RandomState(0).randint(len(filled), size=PROBED_CELLS)]
        probed, times = np.unique(filled, return_counts=True)
        return self.values.take(probed).to_pylist(), times


def flags(mask: pa.Array | pa.ChunkedArray) -> np.ndarray:
    return mask.to_numpy(zero_copy_only=False)


def are_blank(columns: Sequence[pa.ChunkedArray], n_rows: int) -> np.ndarray:
    """For each row, whether none of these columns of text holds more than spaces."""
    blank = np.ones(n_rows, dtype=bool)
    for cells in columns:
        if blank.any():
            blank &= flags(pc.equal(pc.utf8_trim(cells, PADDING), "").fill_null(True))
    return blank


def any_match(texts: pa.ChunkedArray, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(texts, pattern)).as_py())


def is_text(cells: pa.ChunkedArray) -> bool:
    return pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type)


def is_number(cells: pa.ChunkedArray) -> bool:
    return pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type) or pa.types.is_decimal(cells.type)


def as_text(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    if is_text(cells):
        return cells
    kind = cells.type
    # Arrow pads a time with zeros, which would change fingerprints, and writes a duration as a bare count.
    are_float_levels = pa.types.is_dictionary(kind) and pa.types.is_floating(kind.value_type)
    if not (are_float_levels or pa.types.is_time(kind) or pa.types.is_duration(kind)):
        with suppress(pa.ArrowNotImplementedError, pa.ArrowInvalid):  # lists, records and bytes
            return cells.cast(pa.string())
    return pa.chunked_array([[python_text(cell) for cell in cells]], pa.string())


def in_full_digits(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Like `as_text`, but a long code that is stored as a float gets no exponent."""
    return as_text(cells.dictionary_encode() if pa.types.is_float64(cells.type) else cells)


def python_text(cell: pa.Scalar) -> str:
    try:
        return cell_text(cell.as_py())
    except (OverflowError, ValueError):  # a date or a duration beyond Python's range
        return "(out of range)"


def cell_text(cell: object, decimal: str = ".") -> str:
    if isinstance(cell, float):
        return number_label(cell).replace(".", decimal) if cell == cell else ""
    if isinstance(cell, bytes):
        text = cell.decode(errors="surrogateescape")
        return text if text.isprintable() else cell.hex()
    if isinstance(cell, timedelta):  # with its days even if they are 0, or it would pass for a time of day
        return f"{cell.days} days {timedelta(0, cell.seconds, cell.microseconds)}"
    return "" if cell is None else str(cell)
