"""The grammar under every preference: its words, and linear expressions in the weights or ratios of two of them.

sum     = ["+" | "-"] product {("+" | "-") product}
product = factor {["*" | "/"] factor}
factor  = number | name | "(" sum ")"
"""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NoReturn

from solver.errors import MetalError
from solver.names import loose, only_match, why_not_found

NUMBER = re.compile(r"(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", re.ASCII)
WORDS = re.compile(r"\w+( +\w+)*")
QUOTES = ("'", '"', "`")
COMPARISONS = {"<=": "<=", "≤": "<=", ">=": ">=", "≥": ">=", "==": "=", "=": "="}
DEEPEST_NESTING = 20


class PreferenceError(MetalError):
    """The text of a preference is wrong at `column` (counted from 1). The message draws a caret under the spot."""

    def __init__(self, reason: str, text: str, column: int) -> None:
        one_line = "".join(" " if character.isspace() else character for character in text)
        super().__init__(f"{reason}\n  {one_line}\n  {' ' * (column - 1)}^ column {column}")
        self.reason = reason
        self.text = text
        self.column = column

    def __reduce__(self) -> tuple:
        return type(self), (self.reason, self.text, self.column)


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
        folded_names = {_folded(name) for name in self.names}
        longest = max(map(len, folded_names), default=0)
        found = self.position
        typed = ""
        for end in range(self.position + 1, len(self.text) + 1):
            last = self.text[end - 1]
            following = self.text[end : end + 1]
            typed += loose(last)
            if len(typed) > longest:
                break
            inside_a_word = re.fullmatch(r"\w\w", last + following)
            if typed in folded_names and not last.isspace() and not inside_a_word:
                found = end
        return found

    def _move_to(self, position: int) -> None:
        self.position = len(self.text) - len(self.text[position:].lstrip())


@lru_cache
def _folded(name: str) -> str:
    """Folding one letter at a time keeps hyphens, so that a-b is not read as the name ab."""
    return "".join(map(loose, name))


@dataclass(frozen=True)
class Expression:
    """(Σ terms[name]·weight[name] + constant), divided by `divisor` if there is one."""

    terms: dict[str, float] = field(default_factory=dict)
    constant: float = 0.0
    divisor: "Expression | None" = None

    @property
    def is_number(self) -> bool:
        return not self.terms and self.divisor is None

    def times(self, factor: float) -> "Expression":
        terms = {name: factor * coefficient for name, coefficient in self.terms.items()}
        return Expression(terms, factor * self.constant, self.divisor)

    def plus(self, other: "Expression") -> "Expression":
        """The sum of the two numerators."""
        terms = {name: self.terms.get(name, 0.0) + other.terms.get(name, 0.0) for name in self.terms | other.terms}
        return Expression(terms, self.constant + other.constant)


def read_sum(scanner: Scanner, depth: int = 0) -> Expression:
    sign = None if scanner.at_name() else scanner.take("+", "-")
    total = _read_product(scanner, depth).times(-1 if sign == "-" else 1)
    while True:
        position = scanner.position
        sign = scanner.take("+", "-")
        if sign is None:
            return total
        term = _read_product(scanner, depth)
        if total.divisor or term.divisor:
            scanner.fail("A ratio of weights must stand alone on its side, as in a/b >= 2.", position)
        total = total.plus(term.times(-1 if sign == "-" else 1))


def difference(left: Expression, right: Expression, scanner: Scanner, position: int) -> Expression:
    """left - right, multiplied out if one of them is a ratio."""
    if left.divisor and right.is_number:
        right = left.divisor.times(right.constant)
    elif right.divisor and left.is_number:
        left = right.divisor.times(left.constant)
    elif left.divisor or right.divisor:
        scanner.fail("A ratio of weights can only be compared with a number, as in a/b >= 2.", position)
    return left.plus(right.times(-1))


def _read_product(scanner: Scanner, depth: int) -> Expression:
    product = _read_factor(scanner, depth)
    while True:
        position = scanner.position
        operator = scanner.take("*", "×", "/")
        star_left_out = product.is_number and (scanner.rest[:1].isalpha() or scanner.rest[:1] in set("('\"`"))
        if operator is None and not star_left_out:
            return product
        factor = _read_factor(scanner, depth)
        if operator == "/":
            product = _divide(product, factor, scanner, position)
        elif factor.is_number:
            product = product.times(factor.constant)
        elif product.is_number:
            product = factor.times(product.constant)
        else:
            scanner.fail("Two weights cannot be multiplied: a restriction must be linear.", position)


def _divide(dividend: Expression, divisor: Expression, scanner: Scanner, position: int) -> Expression:
    if divisor.is_number:
        if divisor.constant == 0:
            scanner.fail("This divides by zero.", position)
        return dividend.times(1 / divisor.constant)
    # Multiplying out keeps the direction of a comparison only if the divisor cannot be negative.
    if dividend.divisor or divisor.divisor or divisor.constant < 0 or min(divisor.terms.values()) <= 0:
        scanner.fail("Divide only once, by a weight or a sum of weights.", position)
    return Expression(dividend.terms, dividend.constant, divisor)


def _read_factor(scanner: Scanner, depth: int) -> Expression:
    if scanner.at_number():
        return Expression(constant=scanner.number())
    if scanner.at_name() or not scanner.take("("):
        return Expression({scanner.name("a criterion or a number"): 1.0})
    if depth == DEEPEST_NESTING:
        scanner.fail("These brackets are nested too deeply.")
    inner = read_sum(scanner, depth + 1)
    if not scanner.take(")"):
        scanner.fail("Expected a closing bracket here.")
    return inner
