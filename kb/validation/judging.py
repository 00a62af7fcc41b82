"""Hold recommended rankings against the ideal ones."""

import zlib
from collections import Counter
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

    def errors(self, families: np.ndarray, among: np.ndarray) -> Figures:
        judged = among & ~np.isnan(self.spearman)
        return {f"{name}_error": standard_error(v[judged], families[judged]) for name, v in vars(self).items()}

    def means(self, among: np.ndarray | bool = True) -> Figures:
        judged = among & ~np.isnan(self.spearman)
        return {"datasets": int(judged.sum())} | {name: mean(values[judged]) for name, values in vars(self).items()}


def judge(ideal: IdealScores, recommended: np.ndarray, criterion: str) -> Verdicts:
    """A pick that did not finish loses as much as the worst that did. An all-tied advice has ρ = 0."""
    knowledge = ideal.knowledge
    truth = ideal.truth()
    quality = knowledge.values.get(criterion, np.full(truth.shape, np.nan))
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
    """The half of the families that played no part in choosing the settings of learned focusing and forecasts.

    The families of the shipped panels, sorted by their size and name, went to the halves in the order ABBA.
    """
    if knowledge.is_of_panels:
        sizes = Counter(record.family or "" for record in knowledge.records if record.origin == "shipped")
        families = sorted(sizes, key=lambda family: (-sizes[family], family))
        tuned = families[0::4] + families[3::4]
        return np.array([record.family not in tuned for record in knowledge.records])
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


def standard_error(values: np.ndarray, families: np.ndarray) -> float | None:
    """Of the mean. Datasets of one family are not independent, so each family counts as one draw."""
    known = ~np.isnan(values)
    if (count := len(set(families[known]))) < 2:
        return None
    sums = np.bincount(families[known], values[known] - values[known].mean())
    return float(np.sqrt((sums**2).sum() * count / (count - 1)) / known.sum())


def calibration(stated: np.ndarray, happened: np.ndarray) -> list[Figures]:
    """For each fifth of the range of the stated chances: their mean, and how often it came true."""
    fifths = np.minimum(5 * stated, 4).astype(int)
    return [
        {
            "range": f"{fifth / 5:.0%} to {(fifth + 1) / 5:.0%}",
            "cases": int((fifths == fifth).sum()),
            "stated": mean(stated[fifths == fifth]),
            "seen": mean(happened[fifths == fifth].astype(float)),
        }
        for fifth in np.unique(fifths)
    ]


def correlation(first: np.ndarray, second: np.ndarray) -> float | None:
    known = ~np.isnan(first + second)
    if known.sum() < 3 or not (first[known].std() and second[known].std()):
        return None
    return float(np.corrcoef(first[known], second[known])[0, 1])
