"""Trials as noisy observations of quality, paired on the folds that they share."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kb.types.metrics import LEAST_QUALITY
from kb.types.runs import PARTS, Measurement
from kb.types.settings import Settings

_USUAL_ROWS = 1_000  # for a measurement that does not say


@dataclass(frozen=True, eq=False)
class Observations:
    """Each of `values` is one fold of one measurement, whose place `runs` gives. `noise` is their errors' covariance.

    `paired` holds each measurement's quality as on the folds of the most tested, or NaN if others had more rows.
    `fold_noise` is a leading candidate's own noise on one fold.
    """

    runs: np.ndarray
    values: np.ndarray
    noise: np.ndarray
    paired: np.ndarray
    fold_noise: float


@dataclass(frozen=True, eq=False)
class _FoldEffects:
    """How easy each fold is, and the squares that this leaves unexplained, with their degrees of freedom."""

    ease: np.ndarray
    squares: float
    freedom: int


def observe(taken: Sequence[Measurement], criterion: str, settings: Settings, *, in_time: bool) -> Observations:
    """The measurements' folds as observations. Folds come in one order, so equal numbers mean equal rows."""
    if not taken:
        return Observations(np.zeros(0, int), np.zeros(0), np.zeros((0, 0)), np.zeros(0), 0.0)
    qualities = np.maximum([each.values[criterion] for each in taken], LEAST_QUALITY)
    rows = np.array([each.rows or _USUAL_ROWS for each in taken])
    is_sample = rows < rows.max()
    by_fold = [
        each.by_fold.get(criterion) or [quality] * (each.folds or 1)
        for each, quality in zip(taken, qualities, strict=True)
    ]
    counts = np.array(list(map(len, by_fold)))
    best_first = [at for at in np.argsort(-qualities) if criterion in taken[at].by_fold and not is_sample[at]]
    effects = _fold_effects([by_fold[at] for at in best_first], counts.max(), settings.leaders)

    # The variances are means of a rule of thumb and of what the folds show.
    tested_rows = min(rows.max() / PARTS, settings.backtest_rows if in_time else np.inf)
    headrooms = np.maximum(1 - qualities, 0) + 1 / tested_rows
    by_rule = settings.noise**2 * headrooms.min() / tested_rows
    weight = settings.noise_prior_weight
    own_variance = (weight * by_rule + effects.squares) / (weight + effects.freedom)
    squares_of_ease = effects.ease.var() * len(effects.ease)
    shared_variance = (weight * settings.shared_noise**2 * by_rule + squares_of_ease) / (weight + counts.max() - 1)

    runs = np.repeat(np.arange(len(taken)), counts)
    folds = np.concatenate([np.arange(count) for count in counts])
    rounds = np.maximum(counts / PARTS, 1)  # a second round tests the same rows again
    own = own_variance * headrooms / headrooms.min() * rounds
    is_same_fold = folds[:, None] == folds
    noise = np.diag(own[runs])
    noise += shared_variance * rounds.max() * is_same_fold
    are_samples = np.outer(is_sample[runs], is_sample[runs])
    noise += are_samples * settings.sample_shift**2 * (rows[runs, None] == rows[runs])

    paired = np.where(is_sample, np.nan, np.minimum(qualities + _shifts(effects.ease, counts), 1))
    return Observations(runs, np.concatenate(by_fold), noise, paired, float(np.sqrt(own_variance)))


def _shifts(by_fold: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """How much easier all folds are than the first so many."""
    return np.array([by_fold.mean() - by_fold[:count].mean() for count in counts])


def _fold_effects(by_fold: Sequence[Sequence[float]], n_folds: int, leaders: int) -> _FoldEffects:
    """Each fold is compared with those before it, by the best runs that have it."""
    ease = np.zeros(n_folds)
    squares = 0.0
    freedom = 0
    for fold in range(1, n_folds):
        steps = np.array([run[fold] - np.mean(run[:fold]) for run in by_fold if len(run) > fold][:leaders])
        ease[fold] = ease[:fold].mean() + (steps.mean() if len(steps) else 0)
        if len(steps) > 1:
            squares += steps.var() * len(steps) * fold / (fold + 1)
            freedom += len(steps) - 1
    return _FoldEffects(ease, squares, freedom)
