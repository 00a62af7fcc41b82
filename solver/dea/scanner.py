"""Read the words of a preference: symbols, numbers and the names of criteria."""

import math
import re
from collections.abc import Sequence
from typing import NoReturn

from solver.dea.errors import PreferenceError
from solver.names import loose, only_match, why_not_found

NUMBER = re.compile(r"(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", re.ASCII)
WORDS = re.compile(r"\w+( +\w+)*")
QUOTES = ("'", '"', "`")
COMPARISONS = {"<=": "<=", "≤": "<=", ">=": ">=", "≥": ">=", "==": "=", "=": "="}


class Scanner:
    """A cursor that always rests on the next word, so that an error can point at it."""

    def __init__(self, text: str, names: Sequence[str]) -> None:
        self.text = text
        self.names = names
        self.position = 0
        self._move_to(0)

    @property
    def rest(self) -> str:
        return self.text[self.position :]

    def fail(self, reason: str, position: int | None = None) -> NoReturn:
        raise PreferenceError(reason, self.text, 1 + (self.position if position is None else position))

    def take(self, *symbols: str) -> str | None:
        """Pass over the first of `symbols` that comes next, and return it."""
        for symbol in symbols:
            if self.text.startswith(symbol, self.position):
                self._move_to(self.position + len(symbol))
                return symbol
        return None

    def take_pattern(self, pattern: re.Pattern[str]) -> str | None:
        match = pattern.match(self.text, self.position)
        if match is None:
            return None
        self._move_to(match.end())
        return match.group()

    def take_comparison(self) -> str | None:
        if self.rest.startswith(("=<", "=>")):
            self.fail(f"Write {self.rest[1]}= here.")
        if symbol := self.take(*COMPARISONS):
            return COMPARISONS[symbol]
        if self.rest.startswith(("<", ">")):
            self.fail(f"A strict comparison is not possible. Write {self.rest[0]}= here.")
        return None

    def number(self, expected: str = "a number") -> float:
        start = self.position
        digits = self.take_pattern(NUMBER)
        if digits is None:
            self.fail(f"Expected {expected} here.")
        if not math.isfinite(float(digits)):
            self.fail("This number is too large.", start)
        return float(digits)

    def at_number(self) -> bool:
        """Whether a number comes next. A name may start with digits, but one that is all digits needs quotes."""
        number = NUMBER.match(self.text, self.position)
        return number is not None and self._end_of_bare_name() <= number.end()

    def at_name(self) -> bool:
        """Whether a known name, or anything in quotes, comes next."""
        return self.rest.startswith(QUOTES) or self._end_of_bare_name() > self.position

    def name(self, expected: str = "the name of a criterion") -> str:
        start = self.position
        end = self._end_of_bare_name()
        if end > start:
            typed = self.text[start:end]
        elif self.rest.startswith(QUOTES):
            end = self.text.find(self.text[start], start + 1) + 1
            if not end:
                self.fail("This quote is never closed.")
            typed = self.text[start + 1 : end - 1]
        elif words := WORDS.match(self.text, start):
            typed = words.group()
        else:
            self.fail(f"Expected {expected} here.")
        name = only_match(typed, self.names)
        if name is None:
            self.fail(why_not_found(typed, self.names, "criterion"))
        self._move_to(end)
        return name

    def finish(self, example: str) -> None:
        if self.rest:
            self.fail(f"Expected nothing more here. An example: {example}")

    def _end_of_bare_name(self) -> int:
        """Where the longest known name that starts here ends. Knowing the names lets them hold any punctuation."""
        folded_names = {"".join(map(loose, name)) for name in self.names}  # keeps hyphens, as below
        longest = max(map(len, folded_names), default=0)
        found, typed = self.position, ""
        for end in range(self.position + 1, len(self.text) + 1):
            last, following = self.text[end - 1], self.text[end : end + 1]
            typed += loose(last)
            if len(typed) > longest:
                break
            inside_a_word = _is_word(last) and _is_word(following)
            if typed in folded_names and not last.isspace() and not inside_a_word:
                found = end
        return found

    def _move_to(self, position: int) -> None:
        self.position = len(self.text) - len(self.text[position:].lstrip())


def _is_word(character: str) -> bool:
    return character.isalnum() or character == "_"
