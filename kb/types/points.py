"""An additive model as tables of points, from which any of its predictions can be worked out by hand."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

# A number is "under" the first edge, or in the band "from" the highest edge that it reaches, or else has a "formula".
When = Literal["is", "other", "empty", "under", "from", "formula"]
Points = Sequence[float]  # one for each output


@dataclass(frozen=True)
class Band:
    """Some values of an input. `value` is a level, or a number or a date as an edge; a formula's is its centre."""

    when: When
    value: str | float | None = None


@dataclass(frozen=True)
class PointsLine:
    """A value in this band gets `points`, plus `slopes` times how far it lies beyond the band's edge.

    Under a formula that distance is z / √(1 + (z / soft limit)²), where z is the distance from the centre over `scale`.
    `share` of the training rows are in the band.
    """

    input: str
    band: Band
    share: float
    points: Points
    slopes: Points = ()
    scale: float | None = None


@dataclass(frozen=True)
class PairLine:
    """What a row gets on top, where two inputs are in these bands."""

    first: str
    first_band: Band
    second: str
    second_band: Band
    points: Points


@dataclass(frozen=True)
class Link:
    """From the sums of the points to a prediction.

    A number is the sum, or with `multiplies` e to that power. It is never under `least`, and then times the `exposure`.
    For `classes`, the sums are log odds. Each probability p is then mixed with an even chance, by the share `floor`.
    Naive Bayes has `damping`, a small amount and a power: its odds are (p + amount) ^ power, with p from sums / power.
    The class whose probability times its entry in `class_weights` is greatest is given.
    """

    multiplies: bool = False
    least: float | None = None
    exposure: str | None = None
    classes: Sequence[str] = ()
    floor: float = 0.0
    damping: tuple[float, float] | None = None
    class_weights: Sequence[float] = ()


@dataclass(frozen=True)
class Example:
    """A made-up row: each input's or pair's name, its value and its points, and the model's own predictions."""

    lines: Sequence[tuple[str, str | float | None, Points]]
    sums: Points
    predictions: Sequence[float]


@dataclass(frozen=True)
class PointsTables:
    """The `outputs` are the target, or the classes that have a sum of their own. Of two classes that is the first.

    On `checked_rows` training rows, no sum by these tables was further than `largest_error` from the model's own.
    """

    target: str
    outputs: Sequence[str]
    unit: str  # of a date or a duration
    start: Points
    lines: Sequence[PointsLine]
    pairs: Sequence[PairLine]
    soft_limit: float
    link: Link
    example: Example
    checked_rows: int
    largest_error: float
