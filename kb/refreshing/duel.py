"""Compare a challenger with the live model, on new rows that neither has learned from.

The challenger itself learns from all rows. So a stand-in of its recipe is trained without some of the new ones.
"""

import numpy as np

from kb.delivery.predictor import Predictor
from kb.review.blocks import number_blocks, number_periods
from kb.review.rivals import Rival, compare
from kb.review.verdicts import LEAST_JUDGED_ROWS
from kb.steps.copies import find_originals
from kb.steps.decisions import default_rule
from kb.steps.splitting import Fold
from kb.trials.baselines import baseline_goal, best_constant
from kb.trials.rows import Rows
from kb.trials.scoring import ScoredRows
from kb.types.card import Card
from kb.types.evaluation import Comparison
from kb.types.runs import PARTS
from solver.errors import MetalError

_LEAST_LEAD_LEFT = 0.25  # of the promised lead over the baseline


def hold_out_new_rows(card: Card, rows: Rows, is_new: np.ndarray, after: float) -> Fold:
    """The rows for the stand-in to learn, and about half of the new ones to compare on. `card` is the live model's.

    In time order those are the latest, within the horizon, and all lie `after` any times that were left out.
    """
    times = rows.relation.times
    if times is not None:
        assert card.split and card.split.horizon
        distinct = np.unique(times[is_new])
        later_half = distinct[len(distinct) // 2 :]
        is_tested = times >= later_half[later_half > max(distinct[-1] - card.split.horizon, after)][0]
        # The stand-in may know what the live model knew, but no further outcome that would still have been open.
        is_trained = ~is_new | rows.relation.known_before(times[is_tested].min())
        return Fold(np.flatnonzero(is_trained & ~is_tested), np.flatnonzero(is_tested))
    new = np.flatnonzero(is_new)  # in a random order, as all rows are
    n_tested = max(len(new), len(rows) - card.table_rows) // 2
    n_tested = min(max(n_tested, LEAST_JUDGED_ROWS), len(rows) // PARTS)
    groups = rows.relation.groups
    if groups is None:  # copies of a row stay together, as in a trial
        groups = find_originals(rows.attributes, rows.labels)
    drawn, first, sizes = np.unique(groups[new], return_index=True, return_counts=True)
    order = np.argsort(first)
    is_drawn = np.isin(groups, drawn[order][np.cumsum(sizes[order]) - sizes[order] < n_tested])
    # Where some new rows are not marked, a group's other rows may be among them.
    are_all_marked = np.count_nonzero(~is_new) <= card.table_rows
    return Fold(np.flatnonzero(~is_drawn | (~is_new & are_all_marked)), np.flatnonzero(is_drawn & is_new))


def score_stand_in(stand_in: Predictor, rows: Rows, tested: np.ndarray) -> ScoredRows:
    """The rows at these indices with the stand-in's predictions, in the periods and blocks of a review."""
    rows = rows.take(tested)
    predictions = stand_in.predict(rows.attributes)
    scored = ScoredRows(
        truth=rows.labels,
        predictions=predictions,
        kind=stand_in.kind,
        weights=rows.weights,
        periods=number_periods(stand_in.card.split, rows.relation, len(rows)),
        blocks=number_blocks(rows.relation, rows.labels, predictions),
        positive=stand_in.positive,
        in_time=rows.relation.times is not None,
        rule=stand_in.rule,
    )
    return scored.with_series(rows.cells.series, rows.cells.panel.naive_errors) if rows.cells else scored


def compare_with_live(scored: ScoredRows, live: Predictor, predictions: np.ndarray) -> Comparison | None:
    """The stand-in's comparison with the live model's `predictions`; None if the rows are too alike for the metric."""
    is_predicted = np.isfinite(predictions).reshape(len(scored), -1).all(axis=1)
    return _compare(scored, Rival("the live model", predictions, live.kind, is_predicted, live.rule), live.card)


def has_lost_its_skill(scored: ScoredRows, live: Predictor, rows: Rows, fold: Fold) -> bool:
    """Whether a classifier's stand-in has clearly next to none of the lead over the baseline that was promised."""
    card = live.card
    metric = card.goal_metric
    if not (rows.n_classes and card.beats_baseline and card.expected is not None and metric.key in card.baseline):
        return False
    shares = np.tile(best_constant(metric, rows, fold.train), (len(scored), 1))
    rule = default_rule(baseline_goal(metric), (), scored.positive, "probabilities")
    lead = _compare(scored, Rival("the baseline", shares, "probabilities", np.full(len(scored), True), rule), card)
    if lead is None or lead.range is None:
        return False
    promised_lead = metric.sign * (card.expected - card.baseline[metric.key])
    return max(metric.sign * end for end in lead.range) < _LEAST_LEAD_LEFT * promised_lead


def _compare(scored: ScoredRows, rival: Rival, card: Card) -> Comparison | None:
    try:
        return compare(scored, rival, card.goal_metric)[0]
    except MetalError:  # such as ROC AUC on rows of one class
        return None
