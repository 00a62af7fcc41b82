"""Give each level of a symbolic column its code. Codes follow the alphabet, so row order does not matter."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from kb.model.reading import CellFormat
from kb.reading.cells import DistinctCells
from kb.reading.columns import Quantity, Text
from kb.reading.spelling import fold, number_label, tidy
from solver.errors import Note, Remedy
from solver.names import quoted


@dataclass(frozen=True, eq=False)
class Levels:
    codes: np.ndarray  # -1 is a gap
    labels: list[str]
    format: CellFormat
    twins: tuple[str, ...] = ()  # an example of spellings that were taken as one

    @property
    def remarks(self) -> tuple[Note, ...]:
        merged = " and ".join(map(quoted, self.twins))
        remedy = Remedy("To keep spellings apart, use it as symbolic", "as_symbolic")
        return (Note(f"{merged} count as one.", remedy),) if merged else ()


def levels_of(typed: Quantity | Text, cells: pa.ChunkedArray, *, as_written: bool) -> Levels:
    if isinstance(typed, Text):
        levels = text_levels(typed.cells, typed.cells.missing, folded=not (as_written or typed.declared))
        if typed.declared and not as_written and len(set(map(fold, levels.labels))) == len(levels.labels):
            return replace(levels, format=CellFormat("text", folded=True))  # a new file may spell them otherwise
        return levels
    if typed.format.kind == "number" and not typed.strays and not any(typed.format.units):
        return _number_levels(typed)
    column = DistinctCells.of(cells)
    return text_levels(column, column.missing, folded=not as_written)


def _number_levels(typed: Quantity) -> Levels:
    """1, 1.0 and 1,00 are one level."""
    known = ~np.isnan(typed.values)
    numbers, found = np.unique(typed.values[known], return_inverse=True)
    labels = [number_label(number) for number in numbers]
    codes = np.full(len(known), -1, dtype=np.int32)
    codes[known] = np.argsort(np.argsort(labels))[found]
    return Levels(codes, sorted(labels), typed.format)


def text_levels(column: DistinctCells, gaps: np.ndarray, *, folded: bool) -> Levels:
    """With `folded`, spellings that differ only in case or spacing are one level, under the commonest."""
    known = np.flatnonzero(~gaps)
    texts = column.texts(~gaps)
    keys = list(map(fold, texts)) if folded else texts
    spellings: dict[str, dict[str, int]] = {}
    for key, text, count in zip(keys, texts, column.counts[known].tolist(), strict=True):
        seen = spellings.setdefault(key, {})
        spelling = tidy(text) if folded else text
        seen[spelling] = seen.get(spelling, 0) + count
    code_of = {key: code for code, key in enumerate(sorted(spellings, key=str.casefold))}
    codes = np.full(len(column.values), -1, dtype=np.int32)
    codes[known] = [code_of[key] for key in keys]
    twins = next((tuple(sorted(seen)[:2]) for seen in spellings.values() if len(seen) > 1), ())
    labels = [commonest(spellings[key]) for key in code_of]
    return Levels(codes[column.codes], labels, CellFormat("text", folded=folded), twins)


def commonest(spellings: dict[str, int]) -> str:
    return min(spellings, key=lambda text: (-spellings[text], text.isupper(), text))
