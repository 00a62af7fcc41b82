"""What may be asked for beside a prediction."""

from dataclasses import dataclass
from numbers import Integral, Real

from solver.errors import MetalError, Remedy

MOST_COVERAGE = 0.99


@dataclass(frozen=True)
class PredictOptions:
    """How to predict, and what to add.

    `threshold` or `top` overrules the decision rule. `coverage` asks for ranges that hold this share of outcomes, and
    `reasons` for so many reasons in each row. `sure` marks rows as unsure, so that the others are right at this rate.
    """

    threshold: float | None = None
    top: int | None = None
    coverage: float | None = None
    reasons: int | None = None
    sure: float | None = None

    def __post_init__(self) -> None:
        if self.threshold is not None and self.top is not None:
            raise MetalError("Rows are flagged by a threshold or by their number, not both.", "Leave one out")
        if self.threshold is not None and not (isinstance(self.threshold, Real) and 0 <= self.threshold <= 1):
            cause = f"A threshold is a probability from 0 to 1, not {self.threshold!r}."
            raise MetalError(cause, Remedy("Give one such as 0.3", "threshold"))
        if self.coverage is not None and not (isinstance(self.coverage, Real) and 0 < self.coverage <= MOST_COVERAGE):
            cause = f"A range holds a share of the outcomes, above 0 and up to {MOST_COVERAGE}, not {self.coverage!r}."
            raise MetalError(cause, "Give one such as 0.8")
        if self.sure is not None and not (isinstance(self.sure, Real) and 0 < self.sure < 1):
            cause = f"The rate at which sure rows are right lies between 0 and 1, and {self.sure!r} does not."
            raise MetalError(cause, Remedy("Give one such as 0.98", "sure"))
        if self.sure is not None and not (self.threshold is None and self.top is None):
            cause = (
                "How often sure rows are right is known for the model's own rule, and not for a threshold or the top."
            )
            raise MetalError(cause, "Leave one out")
        for what, count in (("rows to flag", self.top), ("reasons", self.reasons)):
            if count is not None and not (isinstance(count, Integral) and count >= 1):
                raise MetalError(f"The number of {what} is a whole number, 1 or more, not {count!r}.")


PLAIN_PREDICTIONS = PredictOptions()


@dataclass(frozen=True)
class SureLevel:
    """The held-out rows whose predicted class had at least this `probability`.

    They were a `share` of all, and right at the `rate`. Allowing for noise, new ones are right at `least_rate` or more.
    """

    probability: float
    share: float
    rate: float
    least_rate: float
