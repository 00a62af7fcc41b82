"""What may be asked for beside a prediction."""

from dataclasses import dataclass
from numbers import Integral, Real

from solver.errors import MetalError, Remedy

MOST_COVERAGE = 0.99


@dataclass(frozen=True)
class PredictOptions:
    """How to predict, and what to add.

    `threshold` or `top` overrules the decision rule. `coverage` asks for ranges that hold this share of outcomes, and
    `reasons` for so many reasons in each row.
    """

    threshold: float | None = None
    top: int | None = None
    coverage: float | None = None
    reasons: int | None = None

    def __post_init__(self) -> None:
        if self.threshold is not None and self.top is not None:
            raise MetalError("Rows are flagged by a threshold or by their number, not both.", "Leave one out")
        if self.threshold is not None and not (isinstance(self.threshold, Real) and 0 <= self.threshold <= 1):
            cause = f"A threshold is a probability from 0 to 1, not {self.threshold!r}."
            raise MetalError(cause, Remedy("Give one such as 0.3", "threshold"))
        if self.coverage is not None and not (isinstance(self.coverage, Real) and 0 < self.coverage <= MOST_COVERAGE):
            cause = f"A range holds a share of the outcomes, above 0 and up to {MOST_COVERAGE}, not {self.coverage!r}."
            raise MetalError(cause, "Give one such as 0.8")
        for what, count in (("rows to flag", self.top), ("reasons", self.reasons)):
            if count is not None and not (isinstance(count, Integral) and count >= 1):
                raise MetalError(f"The number of {what} is a whole number, 1 or more, not {count!r}.")


PLAIN_PREDICTIONS = PredictOptions()
