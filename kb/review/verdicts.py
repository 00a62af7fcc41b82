"""Whether a model kept its promise, and the rating that follows."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri, stdtrit

from kb.delivery.leads import BacktestedLead
from kb.trials.scoring import Jackknife
from kb.types.card import Card
from kb.types.estimates import COVERAGE
from kb.types.evaluation import Verdict
from kb.types.metrics import Metric

CONFIDENCE = 0.95  # so a model that keeps its promise is called worse one time in forty
LEAST_JUDGED_ROWS = 30
_ROUNDING = 1e-9
_RATING_DECIMALS = 1
_BEST_RATING_IF_WORSE = 0.9
_LEAST_RATING = 0.1  # 0 would drop the dataset from all advice, which is for its owner to decide

# For a lost lead in time order. Chosen on other made-up tables than those reported, and on half of the real ones.
_LEAD_CONFIDENCE = 0.9
_FALL_CONFIDENCE = 0.5
_USUAL_CHANGE_OF_LEAD = 0.15  # as a share of it


@dataclass(frozen=True)
class Noise:
    """A standard error, with its degrees of freedom."""

    error: float
    freedom: float

    def margin(self, coverage: float) -> float:
        """Half the width of the confidence interval at this coverage, by Student's t."""
        return float(stdtrit(self.freedom, (1 + coverage) / 2) * self.error)

    def plus(self, known_error: float) -> "Noise":
        """The noise with an independent error added. The degrees of freedom are Welch and Satterthwaite's."""
        error = float(np.hypot(self.error, known_error))
        return Noise(error, self.freedom * (error / self.error) ** 4 if self.error else np.inf)


def estimate_noise(jackknife: Jackknife) -> Noise | None:
    """The noise of a score; None if there is but one block, or if without one of them there is no score."""
    if not jackknife.degrees_of_freedom or not np.isfinite([jackknife.value, *jackknife.without_blocks]).all():
        return None
    return Noise(jackknife.standard_error, jackknife.degrees_of_freedom)


def promised_score(card: Card, metric: Metric) -> float | None:
    """The score that the card says to expect. A card of format 1 may have only the score of its test."""
    return card.scores.get(metric.key) if card.expected is None else card.expected


def promise_error(card: Card, later: Noise, later_rows: int) -> float:
    """The standard error of the promised score.

    If the card has no range, it is the later rows' error, rescaled to the number of training rows.
    """
    if card.expected_range is None:
        return later.error * float(np.sqrt(later_rows / card.rows))
    low, high = card.expected_range
    return (high - low) / 2 / float(ndtri((1 + COVERAGE) / 2))


def apply_noise_floor(later: Noise, error_of_test: float, times_smaller: float) -> Noise:
    """The later noise, raised to at least that of the model's test, for a sample that is so many times smaller.

    A few rows may lack the rare large error, and a few times the rare bad day, and seem less noisy than they are.
    """
    return replace(later, error=max(later.error, error_of_test * float(np.sqrt(times_smaller))))


def decide_verdict(
    metric: Metric, score: float, promised: float, lead: float, later: Noise, error: float, *, still_leads: bool = False
) -> Verdict:
    """The verdict, given the promised `lead` over the baseline and the promise's own `error`.

    The rows are too few if a model that had lost all its lead could pass, and more of them would help. They
    are not if it `still_leads` the baseline on these very rows, whose noise the two share.
    """
    gain = metric.sign * (score - promised)
    margin = later.plus(error).margin(CONFIDENCE) + _ROUNDING * abs(promised)
    if abs(gain) > margin:
        return "better" if gain > 0 else "worse"
    if _has_error_multiplied(metric, score, promised, later, error):
        return "worse"
    is_blind = later.margin(CONFIDENCE) > abs(lead) and later.error > error and not still_leads
    return "too_few" if is_blind else "holds"


def _has_error_multiplied(metric: Metric, score: float, promised: float, later: Noise, error: float) -> bool:
    """Whether an error, or what R² lacks, is clearly a multiple of the promised one.

    The noise of an error grows with it, so on its own scale one that keeps growing would pass for noise.
    """
    now = abs(score - metric.perfect)
    then = abs(promised - metric.perfect)
    if not ((metric.is_loss or metric.is_relative_to_spread) and now > (1 + _ROUNDING) * then > 0):
        return False
    relative_noise = replace(later, error=later.error / now).plus(error / then)
    return bool(np.log(now / then) > relative_noise.margin(CONFIDENCE))


def leads_clearly(metric: Metric, lead: Jackknife) -> bool:
    """Whether the model's score less the baseline's is to the model's credit, and beyond its noise."""
    noise = estimate_noise(lead)
    return noise is not None and metric.sign * lead.value > noise.margin(CONFIDENCE)


def has_lost_lead(backtests: BacktestedLead, lead: Jackknife, times_smaller: float, gain: float, later: Noise) -> bool:
    """Whether a model in time order has clearly lost some of its backtests' lead over the baseline.

    The promise is wide, since a later period may be harder than any backtest. The baseline meets that period too, so
    the `lead` needs no such allowance. While some lead is left, the score must have fallen too, by its `gain` over the
    promise and its `later` noise: perhaps only the baseline has improved.
    """
    noise = estimate_noise(lead)
    if noise is None:
        return False
    noise = apply_noise_floor(noise, backtests.lead_error, times_smaller)
    error = float(np.hypot(backtests.lead_error, _USUAL_CHANGE_OF_LEAD * backtests.lead))
    has_fallen = -gain > later.plus(backtests.error).margin(_FALL_CONFIDENCE)
    is_gone = lead.value <= 0 < backtests.lead
    return (has_fallen or is_gone) and backtests.lead - lead.value > noise.plus(error).margin(_LEAD_CONFIDENCE)


def proposed_rating(verdict: Verdict | None, later_lead: float, promised_lead: float) -> float | None:
    """1 for a promise that was kept, or else the share of the promised lead over the baseline that is left."""
    if verdict != "worse":
        return 1.0 if verdict in ("holds", "better") else None
    share = later_lead / promised_lead if promised_lead > 0 else 0
    return round(float(np.clip(share, _LEAST_RATING, _BEST_RATING_IF_WORSE)), _RATING_DECIMALS)


def lead_over(metric: Metric, score: float, baseline: float) -> float:
    """The score's lead over the baseline. For a loss it is a share of the baseline's, to allow for a harder period."""
    lead = metric.sign * (score - baseline)
    return lead / baseline if metric.is_loss and baseline > 0 else lead
