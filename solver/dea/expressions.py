"""Linear expressions in the weights, and ratios of two of them.

sum     = ["+" | "-"] product {("+" | "-") product}
product = factor {["*" | "/"] factor}
factor  = number | name | "(" sum ")"
"""

from dataclasses import dataclass, field

from solver.dea.scanner import Scanner

DEEPEST_NESTING = 20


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
