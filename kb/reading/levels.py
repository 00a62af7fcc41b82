"""Give each level of a symbolic column its code. Codes follow the alphabet, so row order does not matter."""

import re
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from kb.model.reading import CellFormat
from kb.reading.cells import DistinctCells
from kb.reading.columns import Quantity, Text, share_kept_apart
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
    """With `as_written`, different spellings are different levels."""
    if isinstance(typed, Text):
        levels = _word_levels(typed, as_written)
        stored = cells.type.value_type if typed.declared else cells.type
        if pa.types.is_integer(stored) and all(len(label) <= 15 for label in levels.labels):
            return replace(levels, format=CellFormat("number"))  # a new file may write them with any number's spelling
        return levels
    column = DistinctCells.of(cells)
    if typed.format.kind != "number" or typed.strays or any(typed.format.units):
        return text_levels(column, column.missing, folded=not as_written)
    levels = _number_levels(typed)
    twins = _number_twins(levels, column)
    if twins and (as_written or share_kept_apart(typed, cells) < 1):
        return text_levels(column, column.valueless, folded=False)
    return replace(levels, twins=twins)


def _word_levels(typed: Text, as_written: bool) -> Levels:
    if not (as_written or typed.declared):
        levels = text_levels(typed.cells, typed.gaps, folded=True)
        if not (levels.twins and _case_has_meaning(typed.cells.texts(~typed.gaps), levels)):
            return levels
    levels = text_levels(typed.cells, typed.gaps, folded=False)
    if not as_written and len(set(map(fold, levels.labels))) == len(levels.labels):
        return replace(levels, format=CellFormat("text", folded=True))  # a new file may spell them otherwise
    return levels


def _case_has_meaning(texts: list[str], folded: Levels) -> bool:
    """Yes and YES are one word. Genotypes (Aa, AA), symbols (mW, MW) and the letters of an alphabet are not."""
    spellings = Counter(text.lower() for text in set(texts))
    twins = [text for text in set(texts) if spellings[text.lower()] > 1 and text.lower() not in ("yes", "no")]
    genotype = any(
        re.fullmatch(r"(?i)(([a-z])[/|]?\2)+", text) and not (text.isupper() or text.islower()) for text in twins
    )
    symbol = any(re.fullmatch(r"[a-z][A-Z][a-zA-Z]?", text) for text in twins)
    alphabet = sum(len(text) == 1 for text in twins) >= 20
    all_that_varies = len(folded.labels) == 1 and folded.codes.min() == 0 and any(len(text) <= 2 for text in twins)
    return genotype or symbol or alphabet or all_that_varies


def _number_levels(typed: Quantity) -> Levels:
    known = ~np.isnan(typed.values)
    numbers, found = np.unique(typed.values[known], return_inverse=True)
    labels = [number_label(number) for number in numbers]
    codes = np.full(len(known), -1, dtype=np.int32)
    codes[known] = np.argsort(np.argsort(labels))[found]
    return Levels(codes, sorted(labels), typed.format)


def _number_twins(levels: Levels, column: DistinctCells) -> tuple[str, ...]:
    """Two spellings of one number that may mean two things, as 3.1 and 3.10 do. 1, 1.0 and 1,00 never do."""
    level_of = levels.codes[column.some_rows()]
    seen: dict[int, str] = {}
    for level, text in zip(level_of.tolist(), column.values.to_pylist(), strict=True):
        spelling = re.sub(r"[.,]0+$|^\+|^-(?=0([.,]0+)?$)", "", text)
        if level >= 0 and seen.setdefault(level, spelling) != spelling:
            return seen[level], spelling
    return ()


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
    codes = np.full(len(column.values), -1, dtype=np.min_scalar_type(-1 - len(code_of)))
    codes[known] = [code_of[key] for key in keys]
    twins = next((tuple(sorted(seen)[:2]) for seen in spellings.values() if len(seen) > 1), ())
    labels = [commonest(spellings[key]) for key in code_of]
    return Levels(codes[column.codes], labels, CellFormat("text", folded=folded), twins)


def commonest(spellings: dict[str, int]) -> str:
    return min(spellings, key=lambda text: (-spellings[text], text.isupper(), text))
