"""Rank the algorithms from flat weights, remembering whatever had to be fitted or solved on the way."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np

from kb.advice import reliability
from kb.advice.cache import cached
from kb.advice.forecasts import Forecaster, known, measured_forecasts
from kb.advice.ideal import IdealScores
from kb.advice.knowledge import Characteristics, Knowledge
from kb.advice.model import Entry, Focusing
from kb.advice.profiles import Profile
from kb.advice.spaces import Geometry
from solver.agreement import shared_ranks
from solver.dea.ranker import Ranker

UNFINISHED = {"failed": "failed", "time_limit": "passed the time limit", "memory_limit": "passed the memory limit"}


class Engine:
    def __init__(self, knowledge: Knowledge) -> None:
        self.knowledge = knowledge
        self._ideal = lru_cache(64)(lambda ranker: IdealScores(knowledge, ranker))
        self._forecaster = lru_cache(16)(lambda target: Forecaster(knowledge, dict(target)))
        self._geometry = lru_cache(64)(lambda focusing, names: Geometry(knowledge, focusing, dict.fromkeys(names, 0)))
        self._calibration = lru_cache(64)(self._calibrate)

    def ideal(self, profile: Profile) -> IdealScores:
        return self._ideal(profile.ranker(self.knowledge.criteria)[0])

    def geometry(self, focusing: Focusing, target: Characteristics) -> Geometry:
        return self._geometry(Focusing(focusing.method, terms=focusing.terms), tuple(target))

    def recommended(self, basis: Mapping[str, float], target: Characteristics, profile: Profile) -> list[Entry]:
        weights = self.knowledge.weights(basis)
        scores, support = self.ideal(profile).recommend(weights, target)
        forecasts = self._forecaster(tuple(target.items())).forecasts(weights, profile.metric)
        notes = ["" if share else "has no complete result on any neighbour" for share in support]
        return self._entries(scores, support, forecasts, notes)

    def canonical(self, name: str, profile: Profile) -> list[Entry]:
        """The ideal ranking, of the algorithms that were run on this dataset."""
        position = self.knowledge.index[name]
        scores, status = self.ideal(profile).of([position])[0], self.knowledge.status[position]
        forecasts = measured_forecasts(self.knowledge, position, profile.metric)
        incomplete = np.where(np.isnan(scores) & (status == "ok"), "lacks a criterion of this profile", "").tolist()
        notes = [UNFINISHED.get(ending, lack) for ending, lack in zip(status, incomplete, strict=True)]
        entries = self._entries(scores, np.ones(len(scores)), forecasts, notes)
        return [entry for entry in entries if entry.score is not None or entry.note]

    def reliability(
        self,
        basis: Mapping[str, float],
        focused_distances: Sequence[float],
        target: Characteristics,
        focusing: Focusing,
        profile: Profile,
    ) -> float | None:
        weights, ideal = self.knowledge.weights(basis), self.ideal(profile)
        if not weights.any():
            return None
        k = min(focusing.n_neighbours, len(self.knowledge))
        calibration = self._calibration(self.geometry(focusing, target), k, ideal.ranker)
        signs = reliability.signs_of(focusing.method, k, ideal, weights, focused_distances[:k], target)
        return reliability.estimate(calibration, signs)

    def _calibrate(self, geometry: Geometry, k: int, ranker: Ranker) -> np.ndarray:
        def fit() -> dict[str, np.ndarray]:
            return {"calibration": reliability.calibration_of(geometry, k, self._ideal(ranker))}

        return cached(("reliability", geometry.key, k, ranker), fit)["calibration"]

    def _entries(self, scores: np.ndarray, support: np.ndarray, forecasts: list, notes: list[str]) -> list[Entry]:
        knowledge = self.knowledge
        entries = [
            Entry(None, algorithm, known(score), float(share), level, forecast, note)
            for algorithm, score, share, level, forecast, note in zip(
                knowledge.algorithms, scores, support, knowledge.understandability, forecasts, notes, strict=True
            )
        ]
        return in_rank_order(entries)


def in_rank_order(entries: Sequence[Entry]) -> list[Entry]:
    ranks = shared_ranks(np.array([np.nan if entry.score is None else entry.score for entry in entries]))
    ranked = [replace(entry, rank=int(rank)) for entry, rank in zip(entries, ranks, strict=True)]
    return sorted(ranked, key=lambda entry: (entry.rank, entry.algorithm))
