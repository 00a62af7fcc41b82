"""Equations 1 to 6 of the focused ranking paper, on arrays. NaN stands for an unknown value."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Focus:
    """The focused neighbours, nearest first."""

    indices: np.ndarray
    focused_distances: np.ndarray
    weights: np.ndarray


def paper_distances(
    target: np.ndarray, others: np.ndarray, deviations: np.ndarray, weights: np.ndarray, exponents: np.ndarray
) -> np.ndarray:
    """Eq. 1: dist = (Σ weight · |(x − y) / σ| ^ exponent) ^ ½, skipping what is absent or constant."""
    with np.errstate(over="ignore"):
        terms = weights * np.abs((others - target) / np.where(deviations > 0, deviations, np.nan)) ** exponents
    return np.sqrt(np.nansum(terms, axis=1))


def focus_on(
    distances: np.ndarray,
    k: int,
    reliability: np.ndarray | float = 1.0,
    quality: np.ndarray | float = 1.0,
    threshold: float = 0.0,
) -> Focus:
    """Eq. 3: focused = dist / (Rel · Qual). Eq. 4: weights in proportion to 1 / focused, over the k nearest."""
    trust = np.broadcast_to(np.clip(reliability, 0, 1) * quality, distances.shape)
    usable = np.flatnonzero((reliability >= threshold) & (trust > 0) & np.isfinite(distances))
    focused = distances[usable] / trust[usable]
    order = np.lexsort((-trust[usable], focused))[:k]
    indices = usable[order]
    focused = focused[order]
    # Neighbours at distance 0 share all the weight.
    pull = trust[indices] * (focused == 0) if (focused == 0).any() else 1 / focused
    return Focus(indices, focused, pull / pull.sum())


def combine(weights: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Eq. 5 for each column, renormalised over the rows that know it, and the share of weight that does."""
    known = ~np.isnan(scores)
    support = weights @ known
    with np.errstate(invalid="ignore"):
        return weights @ np.where(known, scores, 0.0) / support, support / (support + weights @ ~known)


def fit_paper_reliability(focused_distances: np.ndarray, reached: np.ndarray) -> np.ndarray:
    """Eq. 6: α and each β of Rel = α + Σ β · focused, by least squares within 0 < α ≤ 1 and β < 0."""
    from scipy.optimize import lsq_linear

    rows, k = focused_distances.shape
    strictly = 1e-9
    bounds = ([strictly] + [-np.inf] * k, [1.0] + [-strictly] * k)
    return lsq_linear(np.column_stack([np.ones(rows), focused_distances]), reached, bounds, method="bvls").x
