"""How well a model did on held-out rows, what to expect of it on new ones, and what was promised on delivery."""

from collections.abc import Sequence
from dataclasses import dataclass

from kb.types.recipes import Recipe

COVERAGE = 0.8  # every range is meant to hold four outcomes in five


@dataclass(frozen=True)
class Score:
    """One metric on held-out rows, beside the baseline's on the same rows. All is in the metric's own units.

    `margin` is half the width of its range. `lead_margin` is the lead over the baseline that noise rarely gives.
    The tested rows form blocks, and `by_block` holds each one's jackknife pseudo-value: their mean is the score.
    In time order, `outlook` has the low end, the centre and the high end of its range on later rows.
    With protected columns, `disparity` and its noise are those of `Fairness`, under the rule for this metric.
    """

    value: float
    baseline: float
    margin: float
    lead_margin: float
    by_block: Sequence[float]
    outlook: tuple[float, float, float] | None = None
    disparity: float | None = None
    disparity_noise: float | None = None


@dataclass(frozen=True)
class Estimate:
    """The metric to expect on new rows, which lies between `low` and `high` four times in five."""

    expected: float
    low: float
    high: float
    baseline: float
    beats_baseline: bool


@dataclass(frozen=True)
class Delivery:
    """The model that was last handed over: the trial that tested it, and the estimate on its card.

    `future` is the path of the known-ahead values that it was last asked to forecast from, if any.
    """

    algorithm: str
    recipe: Recipe
    problem: str
    rows: int
    folds: int
    metric: str
    estimate: Estimate
    future: str | None = None
    delivered_at: str = ""
