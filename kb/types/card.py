"""What a delivered model says about itself."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace

from kb.types.fairness import Difference, Fairness, GroupResult, StandIn, describe_disparity
from kb.types.metrics import Metric, Worth, metric_named, settle_metric
from kb.types.request import Goal, Split
from kb.types.table import Task


@dataclass(frozen=True)
class KnownGroups:
    """The model has an effect for `count` values of the `column`. On later rows of those, its metric is `expected`."""

    column: str
    count: int
    expected: float
    expected_range: tuple[float, float]


@dataclass(frozen=True)
class Card:
    """What a model was trained on and for, and how well it did.

    `scores` and `baseline` were taken on held-out `folds`; the model itself was then trained on `rows`.

    Those are all but `rows_unused`, for which a budget left no time. `expected` is the metric on new rows, which lies
    within `expected_range` four times in five. `members` holds the weights of a blend's parts. `ranges` encloses the
    training values of each numeric column, with dates as days since 1970. `last_time` is the latest in the column of a
    split in time. Of two classes, a row gets the positive one if its probability is above `threshold`. `predicts` says
    whether an amount is a number, a date or a duration; errors of the last two are in days. The fields from `weight` on
    are the goal's. A forecaster of a panel has `series`, the columns that tell those apart, and its file
    `holds_series`: their names, forecasts and backtest errors. `left_out_times` has the first and the last of each
    stretch of time whose rows a refresh found spoiled, and did not learn from. It `is_hasty` if its race had no time
    for what was expected to be best. With `known_groups`, `expected` is for new groups. The fields after `protected`
    are those of `Fairness`, on the held-out rows.
    """

    dataset: str
    target: str
    task: Task
    algorithm: str
    recipe: str
    metric: str
    scores: Mapping[str, float]
    baseline: Mapping[str, float]
    folds: str
    rows: int
    columns: Sequence[str]
    ranges: Mapping[str, Sequence[float]]
    versions: Mapping[str, str]
    trained_at: str
    positive: str | None = None
    rows_unused: int = 0
    expected: float | None = None
    members: Mapping[str, float] = field(default_factory=dict)
    expected_range: tuple[float, float] | None = None
    split: Split | None = None
    beats_baseline: bool | None = None
    holds_rows: bool = False
    threshold: float | None = None
    last_time: float | None = None
    predicts: str | None = None
    holds_series: bool = False
    weight: str | None = None
    exposure: str | None = None
    increasing: Sequence[str] = ()
    decreasing: Sequence[str] = ()
    gain: float | None = None
    cost: float | None = None
    quantile: float | None = None
    series: Sequence[str] | None = None
    every: str | None = None
    delay: str | None = None
    left_out_times: Sequence[tuple[float, float]] = ()
    is_hasty: bool = False
    known_groups: KnownGroups | None = None
    protected: Sequence[str] = ()
    disparity: float | None = None
    disparity_range: tuple[float, float] | None = None
    disparity_noise: float | None = None
    groups: Sequence[GroupResult] = ()
    differences: Sequence[Difference] = ()
    stand_ins: Sequence[StandIn] = ()

    @property
    def fairness(self) -> Fairness | None:
        """The comparison of the protected groups; None if the model has had none."""
        return Fairness(**{each.name: getattr(self, each.name) for each in fields(Fairness)}) if self.groups else None

    def find_disparity_breach(self, limit: float | None) -> str:
        """A sentence on how the model breaks this limit on disparity; empty if it keeps it, or if there is none."""
        if limit is None or (self.disparity is not None and self.disparity <= limit):
            return ""
        found = describe_disparity(self.fairness or Fairness())
        return f"The disparity of {self.algorithm} is {found}, and the limit is {limit:g}."

    @property
    def table_rows(self) -> int:
        """The rows of the table that it was trained on, with those that a budget left unused."""
        return self.rows + self.rows_unused

    @property
    def worth(self) -> Worth | None:
        return Worth(self.gain, self.cost) if self.gain and self.cost else None

    @property
    def goal(self) -> Goal:
        """The goal that the model was trained for, without its split."""
        goal = Goal(positive=self.positive, weight=self.weight, exposure=self.exposure, gain=self.gain, cost=self.cost)
        goal = replace(
            goal, delay=self.delay, every=self.every, panel_series=None if self.series is None else tuple(self.series)
        )
        goal = replace(goal, protected=tuple(self.protected))
        return replace(
            goal, increasing=tuple(self.increasing), decreasing=tuple(self.decreasing), quantile=self.quantile
        )

    @property
    def goal_metric(self) -> Metric:
        return settle_metric(metric_named(self.metric, self.task), self.worth, self.quantile)
