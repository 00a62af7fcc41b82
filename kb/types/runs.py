"""What training an algorithm on a dataset gives."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from kb.types.advice import Forecast
from kb.types.datasets import RecordOrigin
from kb.types.estimates import Score
from kb.types.recipes import Recipe
from kb.types.request import Split
from solver.errors import Note

Status = Literal["ok", "failed", "time_limit", "memory_limit"]

PARTS = 5  # every fold trains on four fifths, so costs compare across datasets
PROTOCOL = "protocol 2"  # names the standard folds in stored runs; raise it if they change

PROVENANCE = ("origin", "trial", "split", "problem", "environment", "time_limit", "taken_at")
UNFINISHED = {"failed": "failed", "time_limit": "passed the time limit", "memory_limit": "passed the memory limit"}


@dataclass(frozen=True)
class Limits:
    """CPU seconds for one fit or one round of predictions, and resident bytes of the worker."""

    seconds: float = 40.0
    memory: float = 4e9


FIT_LIMITS = Limits(3600, 16e9)  # a model to deliver is worth more waiting than a measurement


@dataclass(frozen=True)
class Measurement:
    """One algorithm on one dataset. `spread` is the standard deviation over folds.

    A trial's `by_fold` holds each quality fold by fold, such that the mean of the first few is their pooled score.
    Its `scores` hold what an estimate needs, by each metric's key.
    """

    algorithm: str
    status: Status
    values: Mapping[str, float] = field(default_factory=dict)
    spread: Mapping[str, float] = field(default_factory=dict)
    rows: int | None = None
    folds: int | None = None
    detail: str = ""
    by_fold: Mapping[str, Sequence[float]] = field(default_factory=dict)
    scores: Mapping[str, Score] = field(default_factory=dict)


@dataclass(frozen=True)
class Run:
    """A measurement, with the recipe, the folds and the machine that it was taken with. An import may lack all three.

    A trial never makes a dataset canonical, since its folds need not be those of the protocol. `split` describes them
    for people. Trials compare only if they have the same `problem`, a digest of the rows and of how they are split.
    """

    measurement: Measurement
    origin: RecordOrigin = "own"
    trial: bool = False
    recipe: Recipe = field(default_factory=Recipe)
    split: str = ""
    environment: str | None = None
    time_limit: float | None = None
    taken_at: str | None = None
    problem: str = ""

    @property
    def algorithm(self) -> str:
        return self.measurement.algorithm


@dataclass(frozen=True)
class AlgorithmRecord:
    """`import_path` is only ever shown: what a knowledge base names is not imported."""

    name: str
    title: str
    understandability: int | None = None
    import_path: str | None = None


@dataclass(frozen=True)
class Progress:
    """`fraction` is the share of the work that is done, if that is known. `finished` has just been stored."""

    dataset: str
    algorithm: str
    fraction: float | None
    finished: Measurement | None = None


@dataclass(frozen=True)
class Attempt:
    rank: int | None
    forecast: Forecast
    measurement: Measurement


@dataclass(frozen=True)
class Trial:
    """`baseline` is what the majority class or the mean scores. `proposed` is a rating, and `reason` says why.

    Ranks and forecasts in `attempts` are from before any trial, and `first_pick` is the one after this.
    """

    dataset: str
    task: str
    metric: str
    folds: str
    attempts: tuple[Attempt, ...]
    baseline: float
    proposed: float | None
    reason: str
    notes: tuple[Note, ...]
    first_pick: str | None
    split: Split = field(default_factory=Split, kw_only=True)


@dataclass(frozen=True)
class AdviceCheck:
    """The earlier advice against the ideal ranking, under the profile that it was given for."""

    profile: str
    first_pick: str
    true_rank: int
    best: str
    loss: float | None
    spearman: float | None
    stated_reliability: float | None

    def __str__(self) -> str:
        text = f"The earlier advice ({self.profile}) picked {self.first_pick}, which ranks {self.true_rank} as measured"
        text += "." if self.true_rank == 1 else f"; {self.best} ranks first."
        if self.loss is not None:
            text += f" It is {self.loss:.1f} points behind the most accurate."
        if self.spearman is not None:
            stated = "" if self.stated_reliability is None else f", where {self.stated_reliability:.2f} was expected"
            text += f" The two rankings agree with ρ = {self.spearman:.2f}{stated}."
        return text


@dataclass(frozen=True)
class Measured:
    """All standard measurements that the dataset now has, from this call or earlier ones."""

    dataset: str
    task: str
    canonical: bool
    measurements: tuple[Measurement, ...]
    notes: tuple[Note, ...]
    review: AdviceCheck | None = None
