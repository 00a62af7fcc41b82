"""Give each level of a symbolic column its code. Codes follow the alphabet, so row order does not matter."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import pyarrow as pa

from kb.reading.cells import DistinctCells
from kb.reading.columns import Text, share_kept_apart
from kb.reading.numbers import Quantity
from kb.reading.spelling import MISSING_WORDS, fold, number_label, tidy
from kb.types.reading import CellFormat, ColumnReading
from solver.errors import Note, Remedy
from solver.names import quoted

_EXACT_DIGITS = 15  # of a whole number in a float
_LEAST_LETTERS = 20  # in both cases, for a column to hold an alphabet
_TRUTHS = {"false": 0, "true": 1}
_YES_OR_NO = _TRUTHS | {"no": 0, "yes": 1, "n": 0, "y": 1, "f": 0, "t": 1}


@dataclass(frozen=True, eq=False)
class Levels:
    """A symbolic column: each row's code, with shape (rows,), and the label of each code."""

    codes: np.ndarray  # -1 is a missing value
    labels: list[str]
    format: CellFormat
    twins: tuple[str, ...] = ()  # an example of spellings that were taken as one

    @property
    def remarks(self) -> tuple[Note, ...]:
        merged = " and ".join(map(quoted, self.twins))
        remedy = Remedy("To keep spellings apart, use it as symbolic", "as_symbolic")
        return (Note(f"{merged} count as one.", remedy),) if merged else ()


def levels_of(typed: Quantity | Text, cells: pa.ChunkedArray, *, as_written: bool) -> Levels:
    """The levels of a column of any type. With `as_written`, different spellings are different levels."""
    if isinstance(typed, Text):
        levels = _word_levels(typed, as_written)
        stored = cells.type.value_type if typed.declared else cells.type
        if pa.types.is_integer(stored) and all(len(label) <= _EXACT_DIGITS for label in levels.labels):
            return replace(levels, format=CellFormat("number"))  # a new file may write them with any number's spelling
        return levels
    column = DistinctCells.of(cells)
    if typed.format.kind != "number" or typed.strays or any(typed.format.units):
        return text_levels(column, column.missing, folded=not as_written)
    levels = number_levels(typed)
    twins = _find_number_twins(levels, column)
    if twins and (as_written or share_kept_apart(typed, cells) < 1):
        return text_levels(column, column.valueless, folded=False)
    return replace(levels, twins=twins)


def _word_levels(typed: Text, as_written: bool) -> Levels:
    """The levels of text. Spellings that differ only in case are one level, unless the case has a meaning."""
    if not (as_written or typed.declared):
        levels = text_levels(typed.cells, typed.missing, folded=True)
        if not (levels.twins and _case_has_meaning(typed.cells.texts(~typed.missing), levels)):
            return levels
    levels = text_levels(typed.cells, typed.missing, folded=False)
    if not as_written and len(set(map(fold, levels.labels))) == len(levels.labels):
        return replace(levels, format=CellFormat("text", folded=True))  # a new file may spell them otherwise
    return levels


def _case_has_meaning(texts: list[str], folded: Levels) -> bool:
    """Whether case tells levels apart, as in genotypes (Aa, AA), symbols (mW, MW) or an alphabet."""
    spellings = Counter(text.lower() for text in set(texts))
    twins = [text for text in set(texts) if spellings[text.lower()] > 1 and text.lower() not in ("yes", "no")]
    genotype = any(
        re.fullmatch(r"(?i)(([a-z])[/|]?\2)+", text) and not (text.isupper() or text.islower()) for text in twins
    )
    symbol = any(re.fullmatch(r"[a-z][A-Z][a-zA-Z]?", text) for text in twins)
    alphabet = sum(len(text) == 1 for text in twins) >= _LEAST_LETTERS
    all_that_varies = len(folded.labels) == 1 and folded.codes.min() == 0 and any(len(text) <= 2 for text in twins)
    return genotype or symbol or alphabet or all_that_varies


def number_levels(typed: Quantity) -> Levels:
    """A level for each distinct number, however it is spelled."""
    known = ~np.isnan(typed.values)
    numbers, found = np.unique(typed.values[known], return_inverse=True)
    labels = [number_label(number) for number in numbers]
    codes = np.full(len(known), -1, dtype=np.int32)
    codes[known] = np.argsort(np.argsort(labels))[found]
    return Levels(codes, sorted(labels), typed.format)


def _find_number_twins(levels: Levels, column: DistinctCells) -> tuple[str, ...]:
    """Two spellings of one number that may mean two things, as 3.1 and 3.10 do. 1, 1.0 and 1,00 never do."""
    level_of = levels.codes[column.some_rows()]
    seen: dict[int, str] = {}
    for level, text in zip(level_of.tolist(), column.values.to_pylist(), strict=True):
        spelling = re.sub(r"[.,]0+$|^\+|^-(?=0([.,]0+)?$)", "", text)
        if level >= 0 and seen.setdefault(level, spelling) != spelling:
            return seen[level], spelling
    return ()


def text_levels(column: DistinctCells, is_missing: np.ndarray, *, folded: bool) -> Levels:
    """A level for each distinct value that is not missing. `is_missing` has shape (values,).

    With `folded`, spellings that differ only in case or spacing are one level, labelled by the commonest.
    """
    known = np.flatnonzero(~is_missing)
    texts = column.texts(~is_missing)
    keys = list(map(fold, texts)) if folded else texts
    spellings: dict[str, dict[str, int]] = {}  # for each level, how often it has each spelling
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
    """The spelling with the highest count. A tie goes to one that is not in capitals."""
    return min(spellings, key=lambda text: (-spellings[text], text.isupper(), text))


def are_yes_or_no(levels: tuple[str, ...]) -> bool:
    """Whether the levels all mean yes or no. The letter f does so beside t, but not beside m."""
    spelled = set(map(fold, levels))
    has_words = any(pair <= spelled or spelled <= pair for pair in ({"yes", "no"}, {"true", "false"}))
    return has_words or spelled <= {"0", "1"} or spelled in ({"y", "n"}, {"t", "f"}, {"y"}, {"0.0", "1.0"})


def truths(form: CellFormat) -> dict[str, int]:
    """The words that mean 0 or 1 in a column of this format."""
    return _YES_OR_NO if form.is_yes_or_no else _TRUTHS


class KnownLevels:
    """Finds a training level by its text, else by what the text means, where only one level means that."""

    def __init__(self, trained: ColumnReading) -> None:
        import pandas as pd

        self.dtype = pd.CategoricalDtype(list(trained.levels))
        self.exact = {level: code for code, level in enumerate(trained.levels)}
        self._folded = trained.format.folded
        self._truths = truths(trained.format)
        self._by_meaning: dict[object, int | None] = {}
        for level, code in self.exact.items():
            meaning = self._meaning(level)
            self._by_meaning[meaning] = None if meaning in self._by_meaning else code
        if any(isinstance(meaning, float) and code is None for meaning, code in self._by_meaning.items()):
            # Training kept 3.1 and 3.10 apart, so 3.20 is not 3.2 either.
            self._by_meaning = {key: code for key, code in self._by_meaning.items() if not isinstance(key, float)}

    def code(self, text: str) -> int | None:
        """The code of the training level that the text means: -1 for a missing value, and None for an unseen level."""
        if text in self.exact:
            return self.exact[text]
        return -1 if text.lower() in MISSING_WORDS else self._by_meaning.get(self._meaning(text))

    def _meaning(self, text: str) -> object:
        """One key for 1, 1.0, 01 and TRUE, for a date with and without midnight, and for folded spellings."""
        if whole := re.fullmatch(r"([-+]?\d{1,100})([.,]0{1,2}|[.,]0{4,}|\.000)?", text):
            return int(whole[1])
        if re.fullmatch(r"[-+]?\d{0,30}[.,]\d+", text):
            return float(np.float32(text.replace(",", ".")))  # a stored level may have had single precision
        if fold(text) in self._truths:
            return self._truths[fold(text)]
        text = re.sub(r"(?<=\d{4}-\d\d-\d\d)[T ]00:00:00(\.0+)?Z?$", "", text)
        return fold(text) if self._folded else tidy(text)


known_levels = lru_cache(maxsize=4096)(KnownLevels)  # a model may be called row by row
