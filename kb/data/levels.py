"""Give each level of a symbolic column its code. Codes follow the alphabet, so row order does not matter."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from kb.data.cells import Distinct
from kb.data.columns import Quantity, Text
from kb.data.recipe import Reading
from kb.data.spelling import fold, number_label, tidy
from solver.names import quoted


@dataclass(frozen=True, eq=False)
class Levels:
    codes: np.ndarray  # -1 is a gap
    labels: list[str]
    reading: Reading
    twins: tuple[str, ...] = ()  # an example of spellings that were taken as one

    @property
    def remarks(self) -> tuple[str, ...]:
        merged = " and ".join(map(quoted, self.twins))
        return (f"{merged} count as one; --as-symbolic keeps spellings apart",) if merged else ()


def levels_of(typed: Quantity | Text, cells: pa.ChunkedArray, *, as_written: bool) -> Levels:
    if isinstance(typed, Text):
        return text_levels(typed.cells, typed.cells.missing, folded=not (as_written or typed.declared))
    if typed.reading.kind == "number" and not typed.strays and not any(typed.reading.units):
        return _number_levels(typed)
    column = Distinct.of(cells)
    return text_levels(column, column.missing, folded=not as_written)


def _number_levels(typed: Quantity) -> Levels:
    """1, 1.0 and 1,00 are one level."""
    known = ~np.isnan(typed.values)
    numbers, found = np.unique(typed.values[known], return_inverse=True)
    labels = [number_label(number) for number in numbers]
    codes = np.full(len(known), -1, dtype=np.int32)
    codes[known] = np.argsort(np.argsort(labels))[found]
    return Levels(codes, sorted(labels), typed.reading)


def text_levels(column: Distinct, gaps: np.ndarray, *, folded: bool) -> Levels:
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
    labels = [_commonest(spellings[key]) for key in code_of]
    return Levels(codes[column.codes], labels, Reading("text", folded=folded), twins)


def _commonest(spellings: dict[str, int]) -> str:
    return min(spellings, key=lambda text: (-spellings[text], text.isupper(), text))
