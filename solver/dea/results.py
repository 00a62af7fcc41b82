"""What a ranking holds."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from math import isnan

from solver.errors import Note

TIE = 1e-9


@dataclass(frozen=True)
class UnitResult:
    """One unit's standing.

    `status` is "ok", "infeasible" or "uncertain". A unit that is not ok has a `note`, which says why, and no score.
    `proportional`, `slack`, the scale and the bootstrap are those of `radial_score`, whatever the model.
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


@dataclass(frozen=True)
class Change:
    """One unit's Malmquist index in `period`, against the period before. Above 1 is better.

    change = catch_up × frontier_shift, and catch_up = pure_catch_up × scale_change.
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

    @property
    def scores(self) -> dict[str, float | None]:
        """Each unit's score in its latest period."""
        return {result.unit: result.score for result in self.ranking}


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
