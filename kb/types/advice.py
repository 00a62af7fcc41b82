"""What a consultation gives."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from kb.types.metrics import Metric, Worth, metric_named, settle_metric
from kb.types.profiles import Profile
from kb.types.request import NO_GOAL, Goal
from kb.types.table import Task
from solver.errors import MetalError, Note, Remedy
from solver.names import find_name

METHODS = ("learned", "paper")
CASE_SHARE = "case_share"  # among the baselines, where there is a worth
FORGOTTEN = "(forgotten)"

_DEFAULT_K = {"learned": 15, "paper": 3}


@dataclass(frozen=True)
class Focusing:
    """How neighbours are found. `terms` are eq. 1's (characteristic, weight, exponent); none means the four counts."""

    method: str = "learned"
    k: int | None = None
    threshold: float = 0.2
    exclude: tuple[str, ...] = ()
    terms: tuple[tuple[str, float, float], ...] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "exclude", tuple(self.exclude))
        object.__setattr__(self, "terms", tuple(map(tuple, self.terms)))
        if self.method not in METHODS:
            raise MetalError(f"There is no method {self.method!r}.", "Choose learned or paper")
        if self.k is not None and self.k < 1:
            raise MetalError("Advice needs at least one neighbour.", Remedy("Ask for 1 or more", "k"))
        if not 0 <= self.threshold <= 1:
            raise MetalError("The reliability threshold runs from 0 to 1.")
        if self.terms and self.method != "paper":
            raise MetalError("Only the paper's distance has terms.", Remedy("Choose that method", "method", "paper"))
        if not all(0 < weight <= 1e6 and 0 < exponent <= 10 for _, weight, exponent in self.terms):
            raise MetalError("In the distance, a weight lies above 0 and up to a million, and an exponent up to 10.")

    @property
    def n_neighbours(self) -> int:
        return self.k or _DEFAULT_K[self.method]


@dataclass(frozen=True)
class Forecast:
    """Costs in seconds, seconds per 1,000 rows and bytes.

    `ranges` holds four in five outcomes of each, and of quality.
    `latency` is for one row, reading included. `quality` is the profile's metric in its own units,
    `gap` the points behind the best algorithm, and `risk` the chance of failing or passing the time limit.
    With `measured`, the costs and quality were taken on this very dataset. After a trial, `expected` is the quality on
    new rows, which allows for luck, and the range is that estimate's. `baseline` is then the one on the same rows.
    The `disparity` between protected groups is never forecast: only a trial tells it, and what noise alone would give.
    """

    train_time: float | None = None
    test_time: float | None = None
    model_size: float | None = None
    quality: float | None = None
    gap: float | None = None
    risk: float | None = None
    ranges: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    measured: bool = False
    latency: float | None = None
    train_memory: float | None = None
    expected: float | None = None
    baseline: float | None = None
    beats_baseline: bool | None = None
    disparity: float | None = None
    disparity_noise: float | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "ranges", {cost: tuple(ends) for cost, ends in self.ranges.items()})

    @property
    def on_new_rows(self) -> float | None:
        return self.quality if self.expected is None else self.expected


@dataclass(frozen=True)
class Entry:
    """One algorithm's place. `support` is the share of the neighbours' weight that has a result for it.

    `chance_best` is its chance of truly being the best under the profile. Only classification has one.
    """

    rank: int | None
    algorithm: str
    score: float | None
    support: float
    understandability: int | None
    forecast: Forecast
    note: str = ""
    chance_best: float | None = None


@dataclass(frozen=True)
class Neighbour:
    """A dataset that the advice leans on or, where `passed_over` gives a reason, a near one that it does not."""

    dataset: str
    canonical: bool
    distance: float
    focused_distance: float | None
    reliability: float | None
    quality: float
    weight: float
    passed_over: str = ""


@dataclass(frozen=True)
class Learned:
    """The trials on the sibling `dataset` moved an algorithm's forecast by so many points, against the leaders'."""

    dataset: str
    algorithm: str
    points: float


@dataclass(frozen=True)
class Advice:
    """A ranking, best first, and what it rests on. `quality` is the user's rating of it.

    `basis` is the weight of each canonical dataset: a neighbour that is not canonical passes its weight on to its own.
    With `tried`, the ranking follows runs on this very dataset. `chosen` is the user's own decision, `baselines`
    are the metrics of one answer for all rows, and `titles` the algorithms' full names. `winner` won the last race,
    and `delivered` is the algorithm of the model that was last handed over. `siblings` are the datasets whose trials
    the forecast has learned from, the likest first, and `learned` is what they moved, the most first.
    """

    dataset: str
    task: Task
    preferences: Profile
    focusing: Focusing
    canonical: bool
    reliability: float | None
    quality: float
    characteristics: Mapping[str, float]
    ranking: tuple[Entry, ...] = ()
    set_aside: tuple[Entry, ...] = ()
    neighbours: tuple[Neighbour, ...] = ()
    passed_over: tuple[Neighbour, ...] = ()
    basis: Mapping[str, float] = field(default_factory=dict)
    notes: tuple[Note, ...] = ()
    saved: bool = False
    tried: bool = False
    chosen: str | None = None
    baselines: Mapping[str, float] = field(default_factory=dict)
    goal: Goal = NO_GOAL
    warnings: tuple[Note, ...] = ()
    proposed_rating: float | None = None
    proposal_reason: str = ""
    titles: Mapping[str, str] = field(default_factory=dict)
    winner: str | None = None
    delivered: str | None = None
    siblings: tuple[str, ...] = ()
    learned: tuple[Learned, ...] = ()

    @property
    def profile(self) -> str:
        return self.preferences.name

    @property
    def method(self) -> str:
        return self.focusing.method

    @property
    def entries(self) -> tuple[Entry, ...]:
        return self.ranking + self.set_aside

    @property
    def states_chances(self) -> bool:
        """Whether each one's chance of being best is shown."""
        return self.tried and self.task == "classification"

    @property
    def decision(self) -> str | None:
        """What the report and the script are about: the delivered model, the choice, the winner or the first pick."""
        first_pick = self.ranking[0].algorithm if self.ranking else None
        return self.delivered or self.chosen or self.winner or first_pick

    @property
    def metric(self) -> Metric:
        return settle_metric(metric_named(self.preferences.metric, self.task), self.worth, self.goal.quantile)

    @property
    def worth(self) -> Worth | None:
        goal = self.goal
        return Worth(goal.gain, goal.cost, self.baselines.get(CASE_SHARE, 1.0)) if goal.gain and goal.cost else None

    def baseline_for(self, entry: Entry) -> float | None:
        """The baseline's metric on the rows that tested this entry or, before a trial, on all."""
        own = entry.forecast.baseline
        return self.baselines.get(self.metric.key) if own is None else own

    def title(self, algorithm: str) -> str:
        return self.titles.get(algorithm, algorithm)

    def entry(self, algorithm: str | None = None) -> Entry:
        """The first pick, unless an algorithm is named."""
        entries = {entry.algorithm: entry for entry in self.entries}
        if not entries:
            raise MetalError(f"{self.dataset} has no ranking.")
        return entries[find_name(algorithm, entries, "algorithm")] if algorithm else self.entries[0]
