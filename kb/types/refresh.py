"""How a refresh ended, and what a consultation keeps of its models' lives."""

from dataclasses import dataclass
from typing import Literal

from kb.types.card import Card
from solver.errors import Note


@dataclass(frozen=True)
class Refresh:
    """Whether the live model was `replaced`. The first of the `notes` says why, or why not.

    `live` and `challenger` are the old and the new model's `metric` on the same `rows`, which neither had learned from.
    `difference` is the challenger's less the live one's, and lies within `range` four times in five. The `verdict` is
    about the challenger. `card` is that of the model in use afterwards. `dataset` names the consultation that the
    refresh was stored with, if it was.
    """

    replaced: bool
    metric: str
    card: Card
    notes: tuple[Note, ...]
    rows: int = 0
    live: float | None = None
    challenger: float | None = None
    difference: float | None = None
    range: tuple[float, float] | None = None
    verdict: Literal["better", "worse", "tied", "too_few"] | None = None
    dataset: str | None = None


@dataclass(frozen=True)
class RefreshOutcome:
    """What a consultation keeps of a refresh. The model that was live had `promised`, and got `score` on `rows`.

    `new_promise` is that of the model that replaced it, if one did.
    """

    refreshed_at: str
    algorithm: str
    metric: str
    replaced: bool
    reason: str
    rows: int
    score: float | None
    promised: float | None
    new_promise: float | None = None


@dataclass(frozen=True)
class Event:
    """A review or a refresh in a consultation's history. `result` is a review's verdict, or replaced, or kept."""

    at: str
    kind: Literal["review", "refresh"]
    algorithm: str
    metric: str
    rows: int
    promised: float | None
    score: float | None
    result: str | None
    reason: str = ""
    new_promise: float | None = None
