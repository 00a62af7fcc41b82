"""What can be said of the model that was decided on, from rows that it had not seen and from the model itself."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from kb.types.advice import Advice
from kb.types.request import Split
from kb.types.runs import Measurement
from kb.types.table import Column

Points = Sequence[tuple[float, float]]
Rows = Sequence[Mapping[str, float | str | None]]


@dataclass(frozen=True)
class Flagging:
    """A decision rule on held-out rows: the share of rows that are cases, that it flags, and so on."""

    threshold: float | None
    cases: float
    flagged: float
    recall: float
    precision: float | None


@dataclass(frozen=True)
class Diagnostics:
    """`confusion` counts the answers for each true class. `errors` pairs the truth with the prediction.

    The curves and `gains` are for `positive` against all other classes, and `flagging` is what the model's own rule
    does with it. `lift` has the tenths of a tariff, and `total_error` is the share by which all predictions together
    were too high. Shares and means heed the rows' weights.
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


@dataclass(frozen=True)
class Backtests:
    """`truth` and `forecast` pair times with means: of the target, or of the share of the class `label`."""

    label: str | None
    origin: float
    truth: Points
    forecast: Points
    by_distance: Rows


@dataclass(frozen=True)
class TrendTerms:
    """`slope` is for a day, or for a unit of the time column."""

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
class Scorecard:
    """What each value of each column adds to `start`, the answer for a typical row. For a class, in log odds.

    With `multiplies` the effects are factors instead. `shares` has the share of the rows with each value, where known.
    """

    label: str | None
    start: float
    effects: Mapping[str, Mapping[str, float]]
    unused: Sequence[str]
    multiplies: bool = False
    shares: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    text_columns: Sequence[str] = ()  # of which only the strongest words are given


@dataclass(frozen=True)
class Appraisal:
    """All that a report may show. `algorithm` is the one that it is about, and `advice` names no other client.

    `reasons` say why that algorithm stands where it does, and `preferences` what would change the first pick.
    `obstacle` says why there are no tests, if there are none. `drivers` holds how far each column moves an answer.
    """

    advice: Advice
    algorithm: str | None
    reasons: Sequence[str]
    preferences: Sequence[str]
    trials: Sequence[Measurement]
    target: str | None = None
    predicts: str = "number"  # or a date or a duration, where the target has no classes
    columns: Sequence[Column] = ()
    class_counts: Mapping[str, int] = field(default_factory=dict)
    notes: Sequence[str] = ()
    obstacle: str = ""
    folds: str = ""
    scores: Mapping[str, float] = field(default_factory=dict)
    baseline: Mapping[str, float] = field(default_factory=dict)
    members: Mapping[str, float] = field(default_factory=dict)
    diagnostics: Diagnostics | None = None
    split: Split = field(default_factory=Split)
    backtests: Backtests | None = None
    trend: TrendTerms | None = None  # which the rules or the scorecards add to
    drivers: Mapping[str, float] = field(default_factory=dict)
    rules: Sequence[Rule] = ()
    scorecards: Sequence[Scorecard] = ()

    @property
    def has_positive_class(self) -> bool:
        """Whether one class is the one that matters: as named, or one of two."""
        return len(self.class_counts) == 2 or bool(self.advice.goal.positive)
