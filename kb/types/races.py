"""A race: the time that it may take, and what it finds."""

import math
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Literal

from kb.types.advice import Advice, Entry
from kb.types.criteria import in_human_units
from kb.types.runs import Trial
from solver.dea.preferences import parse_seconds
from solver.errors import MetalError, Note, Remedy
from solver.names import quoted

Ending = Literal["budget", "nothing_left", "stopped"]

_LONGEST = 30 * 86_400
_AS_FAST = 1.5  # times that differ by less are equal for all that one can measure


class Budget:
    """Seconds by a clock, from the moment that it was made."""

    def __init__(self, seconds: float = math.inf, clock: Callable[[], float] = time.monotonic) -> None:
        self.seconds = seconds
        self._clock = clock
        self._started = clock()

    @staticmethod
    def typed(text: str | float) -> "Budget":
        """The budget of a text such as 90, 45s, 2m, 2 minutes or 1h30m."""
        remedy = Remedy("Give seconds, minutes or hours without commas, up to 30 days", "budget", "2m")
        refusal = MetalError(f"{quoted(str(text))} is no budget.", remedy)
        try:
            seconds = parse_seconds(str(text))
        except MetalError as error:
            raise refusal from error
        if not 0 < seconds <= _LONGEST:
            raise refusal
        return Budget(seconds)

    @property
    def spent(self) -> float:
        return self._clock() - self._started

    @property
    def left(self) -> float:
        return self.seconds - self.spent

    @property
    def share_spent(self) -> float:
        return min(self.spent / self.seconds, 1)

    @property
    def is_limited(self) -> bool:
        return math.isfinite(self.seconds)


@dataclass(frozen=True)
class Race(Trial):
    """`winner` is the best that was raced and keeps the limits. If it is a blend, `members` holds its parts' weights.

    `expected` is its quality on new rows, which allows for its having been chosen on these, and `expected_range`
    holds four outcomes in five. What is left to try would take about `further_seconds`. `haste` is the warning
    that the time was too short for a sound result, which is then also the first of the notes.
    """

    advice: Advice
    winner: str | None
    members: Mapping[str, float]
    expected: float | None
    seconds: float
    ending: Ending
    further_seconds: float
    expected_range: tuple[float, float] | None = None
    haste: Note | None = None

    @property
    def frontier(self) -> dict[str, Entry]:
        return frontier(self.advice)

    @property
    def why_it_ended(self) -> str:
        spent = in_human_units("train_time", self.seconds)
        if self.ending == "nothing_left":
            return f"The race ended after {spent}, since more trials were unlikely to change its result."
        cause = "was stopped" if self.ending == "stopped" else "ran out of time"
        if self.winner is None:
            return f"The race {cause} after {spent}. Repeat it to go on."
        more = in_human_units("train_time", self.further_seconds)
        prospect = f" What is left to try would take about {more}." if self.further_seconds else ""
        return f"The race {cause} after {spent}.{prospect} Repeat it to go on."


def frontier(advice: Advice, *, tried_only: bool = True) -> dict[str, Entry]:
    """The most accurate, the fastest and the most readable of those that keep the limits."""
    tried = [e for e in advice.ranking if e.forecast.gap is not None and (is_tried(e) or not tried_only)]
    if not (tried := sorted(tried, key=lambda entry: entry.forecast.gap or 0)):
        return {}
    quickest = min(map(_seconds, tried))
    return {
        "most_accurate": tried[0],
        "fastest": next(entry for entry in tried if _seconds(entry) <= _AS_FAST * quickest),
        "most_readable": max(tried, key=lambda entry: entry.understandability or 0),
    }


def is_tried(entry: Entry) -> bool:
    """Whether it was trained on this dataset, if only on a sample."""
    return entry.forecast.measured or entry.forecast.expected is not None


def describe_grounds(entry: Entry) -> str:
    """What its place rests on, to follow a statement of that place."""
    if entry.forecast.measured:
        return "as measured"
    return "by a trial on a sample" if is_tried(entry) else "by an estimate that no trial has tested"


def _seconds(entry: Entry) -> float:
    """To train, and to predict 1,000 rows."""
    return (entry.forecast.train_time or 0) + (entry.forecast.test_time or 0)
