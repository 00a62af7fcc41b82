"""Give each level of a symbolic column its code. Codes follow the alphabet, so row order does not matter."""

import unicodedata
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from kb.data.cells import Distinct
from kb.data.columns import Quantity, Text
from kb.data.names import quoted
from kb.data.recipe import Reading
from kb.data.spelling import fold, number_label


@dataclass(frozen=True, eq=False)
class Levels:
    codes: np.ndarray  # -1 is a gap
    labels: list[str]
    reading: Reading
    merged: str | None = None  # a remark on spellings that were taken as one


def levels_of(typed: Quantity | Text, cells: pa.ChunkedArray, *, as_written: bool) -> Levels:
    if isinstance(typed, Text):
        return _text_levels(typed.cells, folded=not (as_written or typed.declared))
    if typed.reading.kind == "number" and not typed.strays and not any(typed.reading.units):
        return _number_levels(typed)
    return _text_levels(Distinct.of(cells), folded=not as_written)


def _number_levels(typed: Quantity) -> Levels:
    """1, 1.0 and 1,00 are one level."""
    known = ~np.isnan(typed.values)
    numbers, found = np.unique(typed.values[known], return_inverse=True)
    labels = [number_label(number) for number in numbers]
    codes = np.full(len(known), -1, dtype=np.int32)
    codes[known] = np.argsort(np.argsort(labels))[found]
    return Levels(codes, sorted(labels), typed.reading)


def _text_levels(column: Distinct, *, folded: bool) -> Levels:
    known = np.flatnonzero(~column.missing)
    texts = column.texts(~column.missing)
    keys = list(map(fold, texts)) if folded else texts
    spellings: dict[str, dict[str, int]] = {}
    for key, text, count in zip(keys, texts, column.counts[known].tolist(), strict=True):
        seen = spellings.setdefault(key, {})
        spelling = unicodedata.normalize("NFC", text).replace("\xa0", " ") if folded else text
        seen[spelling] = seen.get(spelling, 0) + count
    code_of = {key: code for code, key in enumerate(sorted(spellings, key=str.casefold))}
    codes = np.full(len(column.values), -1, dtype=np.int32)
    codes[known] = [code_of[key] for key in keys]
    labels = [max(sorted(spellings[key]), key=spellings[key].__getitem__) for key in code_of]
    twins = next((sorted(seen) for key, seen in spellings.items() if len(seen) > 1), None)
    merged = twins and f"{quoted(twins[0])} and {quoted(twins[1])} count as one; --as-symbolic keeps spellings apart"
    return Levels(codes[column.codes], labels, Reading("text", folded=folded), merged or None)
