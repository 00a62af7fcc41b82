"""Hold recommended rankings against the ideal ones."""

import zlib
from dataclasses import dataclass

import numpy as np

from kb.advice.ideal import IdealScores
from kb.advice.knowledge import Knowledge
from solver.agreement import loss_at, spearman
from solver.errors import MetalError

Figures = dict[str, str | float | None]

LEAST_FAMILIES = 3


@dataclass(frozen=True, eq=False)
class Verdicts:
    """One value for each dataset; NaN where it cannot be judged."""

    spearman: np.ndarray
    loss_at_1: np.ndarray
    loss_at_3: np.ndarray

    def means(self, among: np.ndarray | bool = True) -> Figures:
        judged = among & ~np.isnan(self.spearman)
        return {"datasets": int(judged.sum())} | {name: mean(values[judged]) for name, values in vars(self).items()}


def judge(ideal: IdealScores, recommended: np.ndarray, metric: str) -> Verdicts:
    """A pick that did not finish loses as much as the worst that did. An all-tied advice has ρ = 0."""
    knowledge, truth = ideal.knowledge, ideal.truth()
    quality = knowledge.values.get(metric, np.full(truth.shape, np.nan))
    quality = np.where(np.isneginf(truth), np.fmin.reduce(quality, axis=1)[:, None], quality)
    losses = (np.array([loss_at(k, *pair) for pair in zip(recommended, quality, strict=True)]) for k in (1, 3))
    judged = ~np.isnan(spearman(truth, truth)) & ~np.isnan(recommended).all(axis=1)
    return Verdicts(np.where(judged, np.nan_to_num(spearman(recommended, truth)), np.nan), *losses)


def fixed_ranking(ideal: IdealScores, among: np.ndarray | bool = True) -> np.ndarray:
    """The null hypothesis: for each dataset, the mean scores over all others that are not of its family."""
    knowledge = ideal.knowledge
    others = among & (knowledge.families[:, None] != knowledge.families)
    ideal.of_all()
    cases = zip(others, knowledge.characteristics, strict=True)
    return np.array([ideal.recommend(usable.astype(float), target, usable)[0] for usable, target in cases])


def untuned(knowledge: Knowledge) -> np.ndarray:
    """The half of the families that played no part in choosing the settings of learned focusing and forecasts."""
    return np.array([zlib.crc32((record.family or record.name).encode()) % 2 == 1 for record in knowledge.records])


def require_families(knowledge: Knowledge) -> None:
    if (families := len(set(knowledge.families))) < LEAST_FAMILIES:
        raise MetalError(
            f"Validation needs measured {knowledge.task} datasets of at least {LEAST_FAMILIES} families, "
            f"and this knowledge base has {families}.",
            "Add some with metal measure or metal import",
        )


def mean(values: np.ndarray) -> float | None:
    values = values[~np.isnan(values)]
    return float(values.mean()) if len(values) else None


def correlation(first: np.ndarray, second: np.ndarray) -> float | None:
    known = ~np.isnan(first + second)
    if known.sum() < 3 or not (first[known].std() and second[known].std()):
        return None
    return float(np.corrcoef(first[known], second[known])[0, 1])
