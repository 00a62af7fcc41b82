"""How well two rankings agree. A higher score is better, and NaN is unknown."""

import numpy as np

from solver.dea.results import TIE


def _pairs(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each score along the last axis, how many others beat it, and how many it beats."""
    beaten_by = scores[..., None, :] > scores[..., :, None] + TIE
    return beaten_by.sum(axis=-1), beaten_by.sum(axis=-2)


def shared_ranks(scores: np.ndarray) -> np.ndarray:
    """1 is best, and ties share the better rank. Unknown scores rank last."""
    return _pairs(np.where(np.isnan(scores), -np.inf, scores))[0] + 1


def mean_ranks(scores: np.ndarray) -> np.ndarray:
    """1 is best, and ties take the mean of their places. Unknown scores stay unknown."""
    better, worse = _pairs(scores)
    known = ~np.isnan(scores)
    return np.where(known, (known.sum(axis=-1, keepdims=True) + 1 + better - worse) / 2, np.nan)


def spearman(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """ρ along the last axis, over the places that both know; NaN where either side is all tied."""
    both = ~np.isnan(first) & ~np.isnan(second)
    middle = (both.sum(axis=-1, keepdims=True) + 1) / 2
    x, y = (np.nan_to_num(mean_ranks(np.where(both, side, np.nan)) - middle) for side in (first, second))
    with np.errstate(invalid="ignore"):
        return (x * y).sum(axis=-1) / np.sqrt((x * x).sum(axis=-1) * (y * y).sum(axis=-1))


def loss_at(k: int, recommended: np.ndarray, quality: np.ndarray) -> float:
    """Points between the best of all and the best of the first k picks whose quality is known."""
    known = ~np.isnan(quality)
    picks = np.argsort(-recommended[known], kind="stable")[:k]
    return float(100 * (quality[known].max() - quality[known][picks].max())) if known.any() else np.nan
