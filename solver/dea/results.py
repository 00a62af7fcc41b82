"""What a ranking holds."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from math import isnan

TIE = 1e-9


@dataclass(frozen=True)
class UnitResult:
    """One unit's standing.

    `status` is "ok", "infeasible" or "uncertain". A unit that is not ok has only a `note`, which says why.
    """

    rank: int | None
    unit: str
    score: float | None
    status: str = "ok"
    peers: dict[str, float] = field(default_factory=dict)
    weights: dict[str, float] = field(default_factory=dict)
    target: dict[str, float] = field(default_factory=dict)
    note: str = ""


@dataclass(frozen=True)
class Ranking:
    """The units, best first and those with no score last, with notes on how the table was treated."""

    model: str
    rts: str
    orientation: str
    ranking: tuple[UnitResult, ...]
    notes: tuple[str, ...] = ()

    @property
    def scores(self) -> dict[str, float | None]:
        return {result.unit: result.score for result in self.ranking}


def competition_ranks(scores: Sequence[float], lower_is_better: bool = False) -> list[int | None]:
    """Ranks such as 1, 2, 2, 4, in the order of `scores`. Scores within `TIE` share a rank, and NaN has none."""
    feasible = [index for index, score in enumerate(scores) if not isnan(score)]
    feasible.sort(key=scores.__getitem__, reverse=not lower_is_better)
    ranks: list[int | None] = [None] * len(scores)
    for place, index in enumerate(feasible):
        ahead = feasible[place - 1]
        ranks[index] = ranks[ahead] if place and abs(scores[index] - scores[ahead]) <= TIE else place + 1
    return ranks
