"""What can be said of the model that was decided on, from rows that it had not seen and from the model itself."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from kb.types.advice import Advice
from kb.types.card import KnownGroups
from kb.types.characteristics import Likeness
from kb.types.fairness import Fairness
from kb.types.panel_forecast import PanelForecast
from kb.types.predictions import SureLevel
from kb.types.request import Split
from kb.types.runs import Measurement
from kb.types.table import Column
from solver.errors import Note

Points = Sequence[tuple[float, float]]
Rows = Sequence[Mapping[str, float | str | None]]


@dataclass(frozen=True)
class Flagging:
    """What a decision rule does on held-out rows.

    `flagged` is the share of the rows that it flags, and `flagged_weight` their share of the weight. `cases`, the share
    of the positive class, is by weight, as are `recall` and `precision`.
    """

    threshold: float | None
    cases: float
    flagged: float
    flagged_weight: float
    recall: float
    precision: float | None


@dataclass(frozen=True)
class ClassCurves:
    """How well one class is told from all others. `share` is its share of the weight."""

    label: str
    share: float
    roc: Points
    precision_recall: Points
    roc_auc: float
    average_precision: float


@dataclass(frozen=True)
class Diagnostics:
    """Curves and tables of held-out predictions.

    `confusion` counts the rows of each true class by their predicted one. `errors` pairs the truth with the prediction.

    The curves and `gains` are for `positive` against all other classes, and `flagging` is what the model's own rule
    does with it. `lift` has the tenths of a tariff, and `total_error` is the share by which all predictions together
    were too high. Means and shares are by weight, except for the share of rows that is called `flagged`.

    Of more than two classes, `by_class` has the curves of each, the hardest first. `sure_levels` has, for some rates,
    the rows that are right so often, or None.
    """

    tested_rows: int
    positive: str | None = None
    roc: Points = ()
    precision_recall: Points = ()
    gains: Rows = ()
    flagging: Flagging | None = None
    calibration: Rows = ()
    confusion: Mapping[str, Mapping[str, int]] = field(default_factory=dict)
    errors: Points = ()
    error_bands: Rows = ()
    error_sizes: Mapping[float, float] = field(default_factory=dict)
    total_error: float | None = None
    lift: Rows = ()
    coverage: float | None = None  # of a quantile: the share of outcomes at or below it, also in `error_bands`
    by_class: Sequence[ClassCurves] = ()
    sure_levels: Mapping[float, SureLevel | None] = field(default_factory=dict)


@dataclass(frozen=True)
class Backtests:
    """How the model did on later rows, over time and by how far ahead they lay.

    `truth` and `forecast` pair times with means: of the target, or of the share of the class `label`.
    """

    label: str | None
    origin: float
    truth: Points
    forecast: Points
    by_distance: Rows


@dataclass(frozen=True)
class DistanceErrors:
    """Errors from `first_step` to `last_step` periods ahead, as shares of the outcomes; None where those were all 0.

    They are of one period: `of_series` for one series, `of_naive` the naive forecast's, and `of_all` for their sum.
    """

    first_step: int
    last_step: int
    of_series: float | None
    of_naive: float | None
    of_all: float | None


@dataclass(frozen=True)
class PanelErrors:
    """A forecaster's errors in its backtests. `of_series` is as in `DistanceErrors`, at all distances.

    `of_totals` has the share by which each backtest's grand total was too high, the latest first.
    """

    n_backtests: int
    of_series: float | None
    of_totals: Sequence[float]
    by_distance: Sequence[DistanceErrors]


@dataclass(frozen=True)
class Outlook:
    """A panel's forecast, whose known-ahead columns are as planned if it `has_future`, and else as usual.

    `description` says what series the table holds, and `mends` what was wrong with them.
    """

    forecast: PanelForecast
    errors: PanelErrors
    assumed_columns: Sequence[str]
    has_future: bool
    description: str
    mends: Sequence[Note]


@dataclass(frozen=True)
class TrendTerms:
    """The trend that a model in time order adds. `slope` is per day, or per unit of the time column."""

    entities: Sequence[str]
    is_logged: bool
    slope: float


@dataclass(frozen=True)
class Rule:
    """A leaf of a tree or, with `goes_on`, a branch that has more. `share` is the probability of a class."""

    conditions: Sequence[str]
    answer: str | float
    share: float | None
    rows: int
    goes_on: bool


@dataclass(frozen=True)
class Shape:
    """A number's values from low to high, each with its effect. Those of a date are days since 1970."""

    points: Points
    is_date: bool


@dataclass(frozen=True)
class PairEffects:
    """What two columns add together beyond their own effects: a row for each of the first one's values."""

    first: str
    second: str
    first_values: Sequence[str]
    second_values: Sequence[str]
    effects: Sequence[Sequence[float]]


@dataclass(frozen=True)
class Scorecard:
    """What each value of each column adds to `start`, the prediction for a typical row. For a class, in log odds.

    With `multiplies` the effects are factors instead. `shares` has the share of the rows with each value, where known.
    """

    label: str | None
    start: float
    effects: Mapping[str, Mapping[str, float]]
    unused: Sequence[str]
    multiplies: bool = False
    shares: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    text_columns: Sequence[str] = ()  # of which only the strongest words are given
    shapes: Mapping[str, Shape] = field(default_factory=dict)
    pairs: Sequence[PairEffects] = ()


@dataclass(frozen=True)
class Appraisal:
    """All that a report may show. `algorithm` is the one that it is about, and `advice` names no other client.

    `reasons` say why that algorithm stands where it does, `workings` how it is scored, and `preferences` what would
    change the first pick. `likenesses` are those of the shipped neighbours, by name.
    `obstacle` says why there are no tests, if there are none. `drivers` holds how far each column moves a prediction.
    """

    advice: Advice
    algorithm: str | None
    reasons: Sequence[str]
    preferences: Sequence[str]
    trials: Sequence[Measurement]
    workings: Sequence[str] = ()
    likenesses: Mapping[str, Likeness] = field(default_factory=dict)
    target: str | None = None
    predicts: str = "number"  # or a date or a duration, where the target has no classes
    columns: Sequence[Column] = ()
    class_counts: Mapping[str, int] = field(default_factory=dict)
    notes: Sequence[Note] = ()
    obstacle: str = ""
    folds: str = ""
    scores: Mapping[str, float] = field(default_factory=dict)
    baseline: Mapping[str, float] = field(default_factory=dict)
    members: Mapping[str, float] = field(default_factory=dict)
    diagnostics: Diagnostics | None = None
    split: Split = field(default_factory=Split)
    backtests: Backtests | None = None
    outlook: Outlook | None = None  # of a panel, in the place of backtests and drivers
    trend: TrendTerms | None = None  # which the rules or the scorecards add to
    drivers: Mapping[str, float] = field(default_factory=dict)
    rules: Sequence[Rule] = ()
    scorecards: Sequence[Scorecard] = ()
    fairness: Fairness | None = None
    positive: str | None = None  # the class that its false alarms and misses are about
    price_of_fairness: str = ""
    known_groups: KnownGroups | None = None

    @property
    def has_positive_class(self) -> bool:
        """Whether one class is the one that matters: as named, or one of two."""
        return len(self.class_counts) == 2 or bool(self.advice.goal.positive)
