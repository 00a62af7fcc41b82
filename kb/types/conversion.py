"""What the user of an ONNX file needs to know of it."""

from dataclasses import dataclass
from typing import Literal

ValueKind = Literal["level", "number", "fraction", "duration", "local_date", "utc_date", "local_time", "utc_time"]


@dataclass(frozen=True)
class OnnxValue:
    """An input or an output. A level is a string, and all else a double, with dates and durations in seconds."""

    name: str
    kind: ValueKind


@dataclass(frozen=True)
class Conversion:
    """`classes` are in the order of the probabilities, and `size` is in bytes.

    On `rows_checked` made-up rows, the file was at most `difference` from the model, where `tolerance` is allowed: in
    a probability, or as a share of the amount.
    """

    inputs: tuple[OnnxValue, ...]
    prediction: OnnxValue
    classes: tuple[str, ...]
    size: int
    rows_checked: int
    difference: float
    tolerance: float
