"""Scores that others logged, as qualities in the metric of an advice.

A logged loss has no baseline, and may be of another metric. So only the ratios between the algorithms' losses are kept.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kb.advice.evidence import BeforeTrials
from kb.advice.knowledge import Knowledge
from kb.types.metrics import Metric, metrics_of
from kb.types.runs import Measurement

_LEAST_LOSS = 0.001  # so that a perfect score has a logarithm
_FARTHEST_LOG_LOSS = 1.0  # from the other algorithms, so that one disaster does not decide a slope


def translate_scores(before: BeforeTrials, taken: Sequence[Measurement]) -> list[Measurement]:
    """The measurements of known algorithms with the advice's criterion, from the nearest metric that two have."""
    wanted = before.advice.metric
    knowledge = before.engine.knowledge
    nearest_first = sorted(
        metrics_of(wanted.task), key=lambda each: (each.key != wanted.key, each.key != wanted.stand_in)
    )
    for logged in nearest_first:
        scored = [each for each in taken if logged.key in each.values]
        if len(scored) < 2 or not {logged.criterion, wanted.criterion} <= set(knowledge.criteria):
            continue
        places = [knowledge.algorithms.index(each.algorithm) for each in scored]
        values = np.array([each.values[logged.key] for each in scored])
        log_ratios = _translate_losses(values if logged.is_loss else 1 - values, logged, wanted, knowledge, places)
        usual_loss = max(1 - float(before.prior.means[places].mean()), _LEAST_LOSS)
        qualities = (1 - usual_loss * np.exp(log_ratios)).tolist()
        return [
            replace(each, values={wanted.criterion: quality}) for each, quality in zip(scored, qualities, strict=True)
        ]
    return []


def _translate_losses(
    losses: np.ndarray, logged: Metric, wanted: Metric, knowledge: Knowledge, places: list[int]
) -> np.ndarray:
    """The logarithms of some algorithms' losses in the `wanted` metric, less their mean, of shape (algorithms,).

    They follow from the `logged` losses by the line that joins the two metrics on the canonical datasets.
    """
    known = 1 - np.stack([knowledge.values[each.criterion][:, places] for each in (logged, wanted)])
    known = _centre_logs(np.maximum(known[:, ~np.isnan(known).any(axis=(0, 2))], _LEAST_LOSS))
    own = _centre_logs(np.maximum(losses, _LEAST_LOSS * (losses.max() or 1)))
    if not known.shape[1]:
        return own
    usual = known.mean(axis=1)
    in_logged, in_wanted = known - usual[:, None]
    slope = (in_logged * in_wanted).sum() / (np.square(in_logged).sum() or 1)
    return usual[1] + slope * (own - usual[0])


def _centre_logs(losses: np.ndarray) -> np.ndarray:
    """The logarithms less their mean along the last axis."""
    logs = np.log(losses)
    return np.clip(logs - logs.mean(axis=-1, keepdims=True), -_FARTHEST_LOG_LOSS, _FARTHEST_LOG_LOSS)
