"""What a ranking holds."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from math import isnan, nan

from solver.dea.ranker import Ranker
from solver.errors import Note

TIE = 1e-9
# A factor nearer to 1 than this is no change.
STILL = 0.0005
# Of the bootstrap's intervals: their level, and the ratio of their ends that stands for no bound.
CONFIDENCE = 0.95
MOST_HIDDEN_FACTOR = 1000


class Mover(StrEnum):
    """What mainly changed a unit's productivity."""

    NOTHING = "no change"
    CAUGHT_UP = "caught up"
    FELL_BEHIND = "fell behind"
    FRONTIER_ROSE = "frontier rose"
    FRONTIER_FELL = "frontier fell"
    OWN_GAIN = "its own gain"
    OWN_FALL = "its own fall"


@dataclass(frozen=True)
class UnitResult:
    """One unit's standing.

    `status` is "ok", "infeasible" or "uncertain". A unit that is not ok has a `note`, which says why, and no score.
    `proportional`, `slack`, the scale and the bootstrap are those of `radial_score`, whatever the model.
    `ignored` has the criteria at which a unit on the frontier is weak, and on which its place there does not depend.
    """

    rank: int | None
    unit: str
    score: float | None
    status: str = "ok"
    peers: dict[str, float] = field(default_factory=dict)
    weights: dict[str, float] = field(default_factory=dict)
    target: dict[str, float] = field(default_factory=dict)
    note: str = ""
    period: str | None = None
    meaning: str = ""
    radial_score: float | None = None
    proportional: dict[str, float] = field(default_factory=dict)
    slack: dict[str, float] = field(default_factory=dict)
    scale_efficiency: float | None = None
    returns: str | None = None
    corrected: float | None = None
    low: float | None = None
    high: float | None = None
    ignored: tuple[str, ...] = ()


@dataclass(frozen=True)
class Change:
    """One unit's Malmquist index in `period`, against the period before. Above 1 is better.

    change = catch_up × frontier_shift, and catch_up = pure_catch_up × scale_change.
    A leader moves the frontier itself, so `others_shift` is the shift of the frontier that the other units make.
    A part that rests on a programme with no optimum is None, and `status` and `note` then say why.
    """

    unit: str
    period: str
    change: float | None
    catch_up: float | None
    frontier_shift: float | None
    pure_catch_up: float | None
    scale_change: float | None
    status: str = "ok"
    note: str = ""
    others_shift: float | None = None
    mainly: Mover | None = None


@dataclass(frozen=True)
class Caution:
    """What a reader must not misread in one period's results: a short sentence, and the facts behind it."""

    period: str | None
    headline: str
    detail: Note


@dataclass(frozen=True)
class Ranking:
    """The units, best first and those with no score last, with notes on how the table was treated.

    With `periods`, which are in order of time, `ranking` holds one period after another.
    """

    model: str
    rts: str
    orientation: str
    ranking: tuple[UnitResult, ...]
    notes: tuple[Note, ...] = ()
    periods: tuple[str, ...] = ()
    changes: tuple[Change, ...] = ()
    cautions: tuple[Caution, ...] = ()

    @property
    def scores(self) -> dict[str, float | None]:
        """Each unit's score in its latest period."""
        return {result.unit: result.score for result in self.ranking}


def lead_of(ranker: Ranker, result: UnitResult) -> float:
    """Above 0 beyond the others' frontier, and below 0 behind it. NaN for a unit with no score."""
    if result.score is None:
        return nan
    return 1 - result.score if ranker.lower_is_better else result.score - 1


def is_on_frontier(ranker: Ranker, result: UnitResult) -> bool:
    """A unit that is out of the others' reach has no score, but is on the frontier too."""
    return result.radial_score == 1 if result.score is None else lead_of(ranker, result) >= -TIE


def number_or_none(number: float) -> float | None:
    """None for NaN, which is how arrays hold a missing result."""
    return None if isnan(number) else float(number)


def competition_ranks(scores: Sequence[float], lower_is_better: bool = False) -> list[int | None]:
    """Ranks such as 1, 2, 2, 4, in the order of `scores`. Scores within `TIE` share a rank, and NaN has none."""
    feasible = [index for index, score in enumerate(scores) if not isnan(score)]
    feasible.sort(key=scores.__getitem__, reverse=not lower_is_better)
    ranks: list[int | None] = [None] * len(scores)
    for place, index in enumerate(feasible):
        ahead = feasible[place - 1]
        ranks[index] = ranks[ahead] if place and abs(scores[index] - scores[ahead]) <= TIE else place + 1
    return ranks
