"""Quality against one cost, and the algorithms that no other beats on both."""

from dataclasses import dataclass

from kb.advice.model import Advice
from kb.criteria import plain_name


@dataclass(frozen=True)
class Point:
    algorithm: str
    rank: int | None
    cost: float
    quality: float
    on_frontier: bool


def frontier_points(advice: Advice, cost: str) -> list[Point]:
    """Cheapest first. Where only the gap to the best is forecast, quality is minus that gap."""
    has_level, known = _has_level(advice), []
    for entry in advice.ranking:
        forecast = entry.forecast
        quality = forecast.quality if has_level else None if forecast.gap is None else -forecast.gap / 100
        if (amount := getattr(forecast, cost)) and quality is not None:
            known.append((amount, quality, entry))
    points = []
    for amount, quality, entry in sorted(known, key=lambda found: (found[0], -found[1])):
        beaten = any(a <= amount and q >= quality and (a, q) != (amount, quality) for a, q, _ in known)
        points.append(Point(entry.algorithm, entry.rank, amount, quality, not beaten))
    return points


def quality_name(advice: Advice) -> str:
    name = plain_name(advice.preferences.metric, advice.task)
    return name if _has_level(advice) else f"{name} less the best"


def _has_level(advice: Advice) -> bool:
    return any(entry.forecast.quality is not None for entry in advice.ranking)
