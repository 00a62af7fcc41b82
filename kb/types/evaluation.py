"""How a delivered model did on later rows."""

from dataclasses import dataclass
from typing import Literal

from kb.types.criteria import in_human_units
from kb.types.fairness import Fairness
from kb.types.metrics import METRICS
from solver.errors import Note

Verdict = Literal["holds", "worse", "better", "too_few"]


@dataclass(frozen=True)
class Drift:
    """`shift` is the most by which a share of the column's rows has changed, from 0 to 1.

    That share is of the rows that `part` describes, and went from `before` to `after`. `importance` is the column's
    share of all that moves the model's answers.
    """

    column: str
    shift: float
    drifted: bool
    importance: float
    part: str
    before: float
    after: float


@dataclass(frozen=True)
class Comparison:
    """A rival's `score` on the same `rows`. `difference` is the model's less that, and `range` is the difference's.

    `metric` is the model's own, unless the rival's answers do not allow it. `verdict` is about the model.
    Without rows that are surely new to both, there is no score.
    """

    name: str
    score: float | None
    difference: float | None
    range: tuple[float, float] | None
    metric: str
    rows: int
    verdict: Literal["better", "worse", "tied", "too_few"]

    @staticmethod
    def without_rows(name: str, metric: str) -> "Comparison":
        return Comparison(name, None, None, None, metric, 0, "too_few")


@dataclass(frozen=True)
class Evaluation:
    """Rows without the target give `drift` alone. Each range holds four times in five.

    `baseline` is what training's best single answer scores on these rows, or a naive forecast if `is_baseline_naive`.
    `dataset` names the consultation that the outcome was stored with, if it was. Unless it `is_on_new_rows`, the
    model may have learned from them, and there is no verdict. Of a forecaster's outcomes, the share `ranges_held` lay
    in their range. `fairness` compares the protected groups, and `is_less_fair` if their disparity is clearly above
    the model's limit, or above the range of its `promised_disparity`.
    """

    metric: str
    rows: int
    score: float | None = None
    range: tuple[float, float] | None = None
    promised: float | None = None
    promised_range: tuple[float, float] | None = None
    baseline: float | None = None
    verdict: Verdict | None = None
    proposed_rating: float | None = None
    against: Comparison | None = None
    drift: tuple[Drift, ...] = ()
    is_on_new_rows: bool = True
    dataset: str | None = None
    notes: tuple[Note, ...] = ()
    is_baseline_naive: bool = False
    ranges_held: float | None = None
    fairness: Fairness | None = None
    promised_disparity: float | None = None
    is_less_fair: bool = False


@dataclass(frozen=True)
class ReviewOutcome:
    """What a consultation keeps of an evaluation. `digest` identifies the predictions and the truth behind it."""

    digest: str
    evaluated_at: str
    algorithm: str
    metric: str
    rows: int
    score: float
    promised: float | None
    baseline: float | None
    verdict: Verdict | None
    proposed_rating: float | None

    @property
    def summary(self) -> str:
        title = METRICS[self.metric].title if self.metric in METRICS else self.metric
        score = in_human_units(self.metric, self.score)
        promised = in_human_units(self.metric, self.promised)
        return f"On {self.rows:,} later rows, {self.algorithm} had {title} {score}, where {promised} was promised."
