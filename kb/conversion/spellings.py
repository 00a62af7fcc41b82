"""The texts that a file knows a level by. ONNX cannot fold case and spacing, so the usual spellings are listed."""

from collections.abc import Iterator, Sequence
from itertools import product

from kb.reading.levels import known_levels, truths
from kb.reading.spelling import INFINITIES, MISSING_WORDS, PLACEHOLDERS, fold
from kb.types.reading import ColumnReading

MISSING_CODE = -1


def spelled_codes(column: ColumnReading, levels: Sequence[str]) -> dict[str, int]:
    """For each spelling, its index in `levels` as METAL reads it, or MISSING_CODE. The column's own come first."""
    known = known_levels(column)
    codes = {level: code for code, level in enumerate(levels)}
    missing_words = [*MISSING_WORDS, *(() if column.format.kind == "text" else (*PLACEHOLDERS, *INFINITIES))]
    for word in missing_words:
        for spelling in _in_every_case(word):
            codes.setdefault(spelling, MISSING_CODE)
    for text in (*column.levels, *truths(column.format), "0", "1"):
        for spelling in _usual_spellings(text):
            if (code := known.code(spelling)) is not None:
                codes.setdefault(spelling, code)
    for text, code in list(codes.items()):
        # The reader strips a cell, and exports often leave a space beside the separator.
        if code != MISSING_CODE or not text:
            codes.setdefault(f" {text}", code)
            codes.setdefault(f"{text} ", code)
    return codes


def _usual_spellings(text: str) -> Iterator[str]:
    yield from (text, text.lower(), text.upper(), text.title(), text.capitalize(), fold(text))
    if text.lstrip("-").isdecimal():
        yield f"{text}.0"  # as a column of whole numbers is written once it has a missing value


def _in_every_case(word: str) -> Iterator[str]:
    return map("".join, product(*(dict.fromkeys((letter, letter.upper())) for letter in word)))
