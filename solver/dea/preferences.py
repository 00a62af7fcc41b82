"""The one parser of preferences: restrictions, trade-offs, limits and ordinal criteria."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from solver.dea.grammar import Scanner, difference, read_sum
from solver.names import listed, loose, only_match

SECONDS = {"ms": 1e-3, "s": 1.0, "min": 60.0, "h": 3600.0}
BYTES = {"B": 1.0, "kB": 1e3, "MB": 1e6, "GB": 1e9}
UNITS = SECONDS | BYTES
LONG_FORMS = {"sec": "s", "second": "s", "m": "min", "minute": "min", "hr": "h", "hour": "h"}
LETTERS = re.compile(r"[^\W\d_]+")
LEVEL = re.compile(r"""("[^"]+"|'[^']+')(?=\s*(<|$))|[^<]+""")
CODINGS = ("cook", "single")


@dataclass(frozen=True)
class Inequality:
    """Σ coefficient·weight >= least, over the (criterion, coefficient) pairs in `terms`."""

    terms: tuple[tuple[str, float], ...]
    least: float


@dataclass(frozen=True)
class Restriction:
    """A linear restriction on the weights. An equality is two opposite inequalities."""

    text: str
    criteria: tuple[str, ...]
    inequalities: tuple[Inequality, ...]

    @property
    def is_bound(self) -> bool:
        """Whether it depends on the size of the weights, and not only on their ratios."""
        return any(inequality.least != 0 for inequality in self.inequalities)


@dataclass(frozen=True)
class TradeOff:
    """Ten times a cost, or one more unit of an output, is worth `low` to `high` points of quality."""

    criterion: str
    low: float
    high: float
    floor: float | None = None


@dataclass(frozen=True)
class Limit:
    """A hard limit on a criterion. `measure` is "seconds" or "bytes" if the value was typed with a unit."""

    criterion: str
    operator: str
    value: float
    measure: str | None = field(default=None, compare=False)

    def admits(self, value: float) -> bool:
        return value <= self.value if self.operator == "<=" else value >= self.value


@dataclass(frozen=True)
class Ordinal:
    """A criterion whose values are ordered levels. `levels` are its words, lowest first, if it holds words."""

    criterion: str
    coding: str = "cook"
    levels: tuple[str, ...] = ()


def parse_restriction(text: str, names: Sequence[str]) -> Restriction:
    """Read `a >= 2*b`, `a + b <= c`, `0.2 <= a/b <= 5`, `0.1 <= a <= 0.8` or `a = 100*b`."""
    scanner = Scanner(text, names)
    left = read_sum(scanner)
    inequalities: list[Inequality] = []
    while scanner.rest or not inequalities:
        position = scanner.position
        comparison = scanner.take_comparison()
        if comparison is None:
            scanner.fail("Expected <=, >= or = here, as in a >= 2*b.")
        right = read_sum(scanner)
        excess = difference(left, right, scanner, position)
        if not any(excess.terms.values()):
            scanner.fail("This comparison restricts no weight. Name a criterion, as in a >= 2*b.", position)
        if not all(map(math.isfinite, [excess.constant, *excess.terms.values()])):
            scanner.fail("The numbers in this comparison are too large.", position)
        for sign in {">=": [1], "<=": [-1], "=": [1, -1]}[comparison]:
            not_negative = excess.times(sign)
            inequalities.append(Inequality(tuple(not_negative.terms.items()), 0.0 - not_negative.constant))
        left = right
    criteria = dict.fromkeys(name for inequality in inequalities for name, _ in inequality.terms)
    return Restriction(text.strip(), tuple(criteria), tuple(inequalities))


def parse_trade(text: str, names: Sequence[str]) -> TradeOff:
    """Read `cost=0.1:0.5`, with a floor `cost=0.1:0.5@1s`, or at one exact price `cost=0.3`."""
    scanner = Scanner(text, names)
    criterion = scanner.name()
    if not scanner.take("="):
        scanner.fail(f"Expected = here, as in {criterion}=0.1:0.5.")
    position = scanner.position
    low = scanner.number("the least worth in points (0 or more)")
    high = scanner.number("the greatest worth in points (0 or more)") if scanner.take(":") else low
    if low > high:
        scanner.fail(f"The smaller worth comes first: write {high:g}:{low:g}.", position)
    floor = _read_quantity(scanner, "the floor (0 or more)")[0] if scanner.take("@") else None
    scanner.finish(f"{criterion}=0.1:0.5")
    return TradeOff(criterion, low, high, floor)


def parse_limit(text: str, names: Sequence[str]) -> Limit:
    """Read `test_time<=0.05` or `model_size <= 10 MB`. The value comes back in seconds or bytes."""
    scanner = Scanner(text, names)
    criterion = scanner.name()
    position = scanner.position
    operator = scanner.take_comparison()
    if operator is None or operator == "=":
        scanner.fail(f"Expected <= or >= here, as in {criterion}<=0.5.", position)
    sign = -1 if scanner.take("-", "+") == "-" else 1
    value, measure = _read_quantity(scanner, "a number")
    scanner.finish(f"{criterion}{operator}0.5")
    return Limit(criterion, operator, sign * value, measure)


def parse_seconds(text: str) -> float:
    """Read `90`, `45 s`, `2 minutes` or `1h30m`."""
    scanner = Scanner(text, ())
    seconds = 0.0
    while True:
        start = scanner.position
        value, measure = _read_quantity(scanner, "a time")
        seconds += value
        if measure == "bytes" or (scanner.rest and not measure):
            scanner.fail("Expected a time here, as in 1h30m.", start)
        if not scanner.rest:
            return seconds


def parse_ordinal(text: str, names: Sequence[str]) -> Ordinal:
    """Read `size`, `size:cook` or `size:single`, each with an optional order of words: `size=low<mid<high`."""
    scanner = Scanner(text, names)
    criterion = scanner.name()
    coding = CODINGS[0]
    if scanner.take(":"):
        position = scanner.position
        coding = (scanner.take_pattern(LETTERS) or "").casefold()
        if coding not in CODINGS:
            scanner.fail(f"Expected the coding here: {listed(CODINGS, conjunction='or')}.", position)
    levels = _read_levels(scanner) if scanner.take("=") else ()
    scanner.finish(f"{criterion}:cook=low<mid<high")
    return Ordinal(criterion, coding, levels)


def _read_quantity(scanner: Scanner, expected: str) -> tuple[float, str | None]:
    start = scanner.position
    value = scanner.number(expected)
    position = scanner.position
    typed = scanner.take_pattern(LETTERS)
    if typed is None:
        return value, None
    singular = typed.casefold().removesuffix("s")
    unit = only_match(typed, list(UNITS)) or only_match(LONG_FORMS.get(singular, singular), list(SECONDS))
    if unit is None:
        scanner.fail(f"There is no unit '{typed}'. Choose from {', '.join(UNITS)}.", position)
    if not math.isfinite(value * UNITS[unit]):
        scanner.fail("This number is too large.", start)
    return value * UNITS[unit], "seconds" if unit in SECONDS else "bytes"


def _read_levels(scanner: Scanner) -> tuple[str, ...]:
    levels: list[str] = []
    while not levels or scanner.take("<"):
        position = scanner.position
        level = (scanner.take_pattern(LEVEL) or scanner.fail("Expected a level here, as in low<mid<high.")).strip()
        if len(level) > 2 and level[0] == level[-1] and level[0] in "'\"":
            level = level[1:-1]
        if loose(level) in map(loose, levels):
            scanner.fail(f"The level '{level}' comes twice.", position)
        levels.append(level)
    if len(levels) == 1:
        scanner.fail("Expected < and a higher level here, as in low<mid<high.")
    return tuple(levels)
