"""Runs on a dataset as observations of quality, paired on the folds that they share."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from kb.types.runs import BLEND, PARTS, Measurement, Run

# An algorithm's own luck on m tested rows is about this, times the root of (1 - quality) / m.
_LUCK = 0.5
_LUCK_WORTH = 4  # that rule counts as much as so many observed differences
_SHARED_LUCK = 2  # what a fold's rows do to all algorithms alike, against the own luck
_BLEND_KINSHIP = 0.85  # the correlation of a blend's own luck with that of the leader, which is mostly in it
_LEADERS = 6  # weak algorithms scatter more, and would hide the differences that matter
_SAMPLE_LEVEL = 0.1  # how far all algorithms may be from their results on more rows
_SAMPLE_BIAS = 0.35  # and each on its own, in deviations of its forecast


def comparable(history: Iterable[Run]) -> tuple[list[Run], list[Run]]:
    """The runs that count, oldest first, and those that do not, since the rows were last split in another way.

    Of an algorithm's runs on one number of rows, the newest counts, unless the same recipe had more folds before.
    Each blend is another model, so only the newest of all counts.
    """
    history = sorted(history, key=lambda run: run.trial)
    kind = history[-1].kind_of_split if history else ""
    counted: dict[tuple[str, int | None], Run] = {}
    for run in (run for run in history if run.kind_of_split == kind or run.measurement.status != "ok"):
        held = counted.pop(key := (run.algorithm, None if run.algorithm == BLEND else run.measurement.rows), run)
        is_repeat = (held.recipe, held.measurement.status) == (run.recipe, run.measurement.status)
        counted[key] = held if is_repeat and (held.measurement.folds or 0) > (run.measurement.folds or 0) else run
    names = {name for name, _ in counted}
    return list(counted.values()), list({run.algorithm: run for run in history if run.algorithm not in names}.values())


@dataclass(frozen=True, eq=False)
class Observations:
    """`runs` says which measurement each of `values` is from, and `luck` is a leader's own on one fold.

    `paired` holds each measurement's quality on the folds of the most tested, or NaN if others had more rows.
    """

    runs: np.ndarray
    values: np.ndarray
    noise: np.ndarray
    paired: np.ndarray
    luck: float


def observe(taken: Sequence[Measurement], criterion: str, deviations: np.ndarray, telling: float = 1.0) -> Observations:
    """`deviations` are those of each one's forecast. Folds come in one order, so equal numbers mean equal rows.

    `telling` is what a tested row is worth, which is less where the metric hangs on a rare class.
    """
    if not taken:
        return Observations(np.zeros(0, int), np.zeros(0), np.zeros((0, 0)), np.zeros(0), 0.0)
    qualities, rows = np.array([m.values[criterion] for m in taken]), np.array([m.rows or 1_000 for m in taken])
    by_fold = [m.by_fold.get(criterion) or [m.values[criterion]] * (m.folds or 1) for m in taken]
    counts, is_sample = np.array(list(map(len, by_fold))), rows < rows.max()
    in_detail = [at for at in np.argsort(-qualities) if criterion in taken[at].by_fold and not is_sample[at]]
    effects, squares, freedom = _fold_effects([by_fold[at] for at in in_detail], counts.max())

    headrooms = np.maximum(1 - qualities, 0) + PARTS / rows.max()
    rule = _LUCK**2 * headrooms.min() * PARTS / (telling * rows.max())
    variance = (_LUCK_WORTH * rule + squares) / (_LUCK_WORTH + freedom)
    runs, folds = np.repeat(np.arange(len(taken)), counts), np.concatenate([np.arange(count) for count in counts])
    rounds = np.maximum(counts / PARTS, 1)  # a second round tests the same rows again
    own, shifts = variance * headrooms / headrooms.min() * rounds, _shifts(effects, counts)
    kinship = np.eye(len(taken))
    if pair := _blend_and_leader(taken, in_detail, counts):
        (blend, leader), kinship[pair], kinship[pair[::-1]] = pair, _BLEND_KINSHIP, _BLEND_KINSHIP
        shifts[blend] = shifts[leader] + _shifts(np.array(by_fold[leader]), counts)[blend]
    noise = (kinship * np.sqrt(np.outer(own, own)))[np.ix_(runs, runs)] * (folds[:, None] == folds)
    shared = (_LUCK_WORTH * _SHARED_LUCK**2 * rule + effects.var() * len(effects)) / (_LUCK_WORTH + len(effects) - 1)
    noise += shared * rounds.max() * (folds[:, None] == folds)
    on_sample = np.outer(is_sample[runs], is_sample[runs])
    noise += on_sample * _SAMPLE_LEVEL**2 * (rows[runs, None] == rows[runs])
    noise += on_sample * (_SAMPLE_BIAS * deviations[runs]) ** 2 * (runs[:, None] == runs)

    paired = np.where(is_sample, np.nan, np.minimum(qualities + shifts, 1))
    return Observations(runs, np.concatenate(by_fold), noise, paired, float(np.sqrt(variance)))


def _shifts(by_fold: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """How much easier all folds are than the first so many."""
    return np.array([by_fold.mean() - by_fold[:count].mean() for count in counts])


def _blend_and_leader(
    taken: Sequence[Measurement], best_first: list[int], counts: np.ndarray
) -> tuple[int, int] | None:
    """The places of the blend, and of the best single one among the most tested."""
    blends = [at for at in best_first if taken[at].algorithm == BLEND]
    singles = [at for at in best_first if taken[at].algorithm != BLEND]
    return (blends[-1], max(singles, key=lambda at: counts[at])) if blends and singles else None


def _fold_effects(by_fold: Sequence[Sequence[float]], n_folds: int) -> tuple[np.ndarray, float, int]:
    """How easy each fold is, by the best runs that have it; and the squares that are left, with their freedom."""
    effects, squares, freedom = np.zeros(n_folds), 0.0, 0
    for fold in range(1, n_folds):
        steps = np.array([run[fold] - np.mean(run[:fold]) for run in by_fold if len(run) > fold][:_LEADERS])
        effects[fold] = effects[:fold].mean() + (steps.mean() if len(steps) else 0)
        if len(steps) > 1:
            squares, freedom = squares + steps.var() * len(steps) * fold / (fold + 1), freedom + len(steps) - 1
    return effects, squares, freedom
