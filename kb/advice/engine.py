"""Rank the algorithms from a basis, remembering whatever had to be fitted or solved on the way."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np

from kb.advice.cache import cached
from kb.advice.distances import Geometry
from kb.advice.forecasts import Forecaster, finite_or_none, measured_forecasts
from kb.advice.ideal import IdealScores
from kb.advice.knowledge import Knowledge
from kb.advice.reliability import calibrate, estimate, signs_of
from kb.model.advice import Advice, Entry, Focusing
from kb.model.datasets import Characteristics
from kb.model.profiles import Profile
from kb.model.runs import UNFINISHED
from solver.agreement import shared_ranks
from solver.dea.ranker import Ranker

LIKELY = 0.5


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

    def entries(self, advice: Advice) -> list[Entry]:
        """In rank order under the advice's preferences, with no limit applied."""
        return self._ideal_ranking(advice) if advice.canonical else self._recommended(advice)

    def _recommended(self, advice: Advice) -> list[Entry]:
        weights, target = self.knowledge.weights(advice.basis), advice.characteristics
        scores, support = self.ideal(advice.preferences).recommend(weights, target)
        forecasts = self._forecaster(tuple(target.items())).forecasts(weights, advice.preferences.metric)
        notes = ["" if share else "has no complete result on any neighbour" for share in support]
        return self._entries(scores, support, forecasts, notes)

    def _ideal_ranking(self, advice: Advice) -> list[Entry]:
        """Of the algorithms that were run on this dataset."""
        position, profile = self.knowledge.index[advice.dataset], advice.preferences
        scores, status = self.ideal(profile).of([position])[0], self.knowledge.status[position]
        forecasts = measured_forecasts(self.knowledge, position, profile.metric)
        incomplete = np.where(np.isnan(scores) & (status == "ok"), "lacks a criterion of this profile", "").tolist()
        notes = [UNFINISHED.get(ending, lack) for ending, lack in zip(status, incomplete, strict=True)]
        entries = self._entries(scores, np.ones(len(scores)), forecasts, notes)
        return [entry for entry in entries if entry.score is not None or entry.note]

    def reliability(self, advice: Advice) -> float | None:
        """The first call for a profile scores every canonical dataset, to calibrate on them."""
        if advice.canonical:
            return 1.0
        weights, ideal, target = (
            self.knowledge.weights(advice.basis),
            self.ideal(advice.preferences),
            advice.characteristics,
        )
        if not weights.any():
            return None
        focusing = Focusing(advice.method, advice.focusing.n_neighbours)  # nothing else changes the calibration
        calibration = self._calibration(self.geometry(advice.focusing, target), focusing, ideal.ranker)
        focused = [neighbour.focused_distance or 0.0 for neighbour in advice.neighbours]
        return estimate(calibration, signs_of(focusing, ideal, weights, focused, target))

    def _calibrate(self, geometry: Geometry, focusing: Focusing, ranker: Ranker) -> np.ndarray:
        key = "reliability", geometry.key, focusing, ranker
        return cached(key, lambda: {"calibration": calibrate(geometry, focusing, self._ideal(ranker))})["calibration"]

    def _entries(self, scores: np.ndarray, support: np.ndarray, forecasts: list, notes: list[str]) -> list[Entry]:
        knowledge = self.knowledge
        entries = [
            Entry(None, algorithm, finite_or_none(score), float(share), level, forecast, note)
            for algorithm, score, share, level, forecast, note in zip(
                knowledge.algorithms, scores, support, knowledge.understandability, forecasts, notes, strict=True
            )
        ]
        return in_rank_order(entries)


def in_rank_order(entries: Sequence[Entry]) -> list[Entry]:
    """By score, but one that is expected not to finish, or did not, comes after all that are."""
    ranked: list[Entry] = []
    for is_doomed in (False, True):
        group = [entry for entry in entries if ((entry.forecast.risk or 0) > LIKELY) == is_doomed]
        ranks = len(ranked) + shared_ranks(
            np.array([np.nan if entry.score is None else entry.score for entry in group])
        )
        ranked += [replace(entry, rank=int(rank)) for entry, rank in zip(group, ranks, strict=True)]
    return sorted(ranked, key=lambda entry: (entry.rank, entry.algorithm))
