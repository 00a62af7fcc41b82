"""What to expect of a tried model on new rows. Every card, screen and report shows this one estimate."""

from collections.abc import Iterable

import numpy as np

from kb.types.estimates import Estimate, Score
from kb.types.metrics import Metric
from kb.types.runs import Measurement

_RESAMPLES = 400
_LEAST_LEAD = 0.005  # in quality: half a point, which nobody would build a model for


def estimate_of(taken: Measurement, others: Iterable[Measurement], metric: Metric) -> Estimate | None:
    """Its score less its selection bias against the others that were tried, with a range; None if it has no score."""
    if (score := taken.scores.get(metric.key)) is None:
        return None
    alike = (other for other in others if other.algorithm != taken.algorithm and other.rows == taken.rows)
    rivals = [other.scores[metric.key] for other in alike if metric.key in other.scores]
    flattery = metric.sign * _find_selection_bias(score, rivals, metric)
    low, centre, high = score.outlook or (score.value - score.margin, score.value, score.value + score.margin)
    lead = metric.sign * (metric.bounded(score.value - flattery) - score.baseline)
    least_lead = _LEAST_LEAD * (score.baseline if metric.is_loss else metric.perfect)
    expected = metric.bounded(centre - flattery)
    return Estimate(
        expected=expected,
        low=metric.bounded(min(low, low - flattery, score.value)),
        high=metric.bounded(max(high, high - flattery, score.value)),
        baseline=score.baseline,
        # In time order the later backtests count more in what is expected, which may then lie behind the baseline.
        beats_baseline=lead > max(score.lead_margin, least_lead) and metric.sign * (expected - score.baseline) > 0,
    )


def _find_selection_bias(score: Score, rivals: list[Score], metric: Metric) -> float:
    """By how much its score flatters it, since the best of many owes something to the rows that tested it.

    The blocks are drawn again with replacement. Each time, the best on those drawn is judged on the others. As far as
    that falls short of this model's own score there, its lead is of the kind that does not last.
    """
    n_blocks = len(score.by_block)
    if not rivals or n_blocks < 2:
        return 0.0
    leads = np.zeros((1 + len(rivals), n_blocks))  # over this model; none on a block that a rival was not tested on
    for row, rival in enumerate(rivals, start=1):
        shared = min(n_blocks, len(rival.by_block))
        leads[row, :shared] = metric.sign * np.subtract(rival.by_block[:shared], score.by_block[:shared])
    drawn = np.random.RandomState(0).multinomial(n_blocks, np.full(n_blocks, 1 / n_blocks), _RESAMPLES)
    picked = (drawn @ leads.T).argmax(axis=1)
    return max(-float(leads[picked][drawn == 0].mean()), 0.0)
