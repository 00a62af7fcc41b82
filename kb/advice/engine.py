"""Rank the algorithms from a basis, remembering whatever had to be fitted or solved on the way."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache, partial

import numpy as np

from kb.advice.cache import cached
from kb.advice.costs import Costs
from kb.advice.distances import Geometry
from kb.advice.forecasts import Forecaster, finite_or_none, measured_forecasts, with_onnx_latency
from kb.advice.ideal import IdealScores
from kb.advice.knowledge import Knowledge
from kb.advice.matrices import shared_names
from kb.advice.qualities import Qualities
from kb.advice.reliability import calibrate, estimate, signs_of
from kb.types.advice import Advice, Entry, Focusing
from kb.types.criteria import SKILLS
from kb.types.datasets import Characteristics
from kb.types.metrics import RMSE
from kb.types.profiles import Profile
from kb.types.runs import UNFINISHED
from solver.belief import Prior
from solver.dea.ranker import Ranker
from solver.focusing import combine

_LEAST_SUPPORT = 0.5


class Engine:
    def __init__(self, knowledge: Knowledge, ideal: Callable[[Ranker], IdealScores] | None = None) -> None:
        self.knowledge = knowledge
        self._ideal = lru_cache(64)(ideal or partial(IdealScores, knowledge))
        self._forecaster = lru_cache(16)(
            lambda names: Forecaster(knowledge, shared_names(knowledge, dict.fromkeys(names, 0)))
        )
        self._costs = lru_cache(64)(
            lambda target, rows: self._forecaster(tuple(dict(target))).costs(dict(target), rows)
        )
        self.qualities = lru_cache(16)(lambda criterion: Qualities(knowledge, criterion))
        self._error_covariance = lru_cache(16)(self._fit_error_covariance)
        self._geometry = lru_cache(64)(lambda focusing, names: Geometry(knowledge, focusing, dict.fromkeys(names, 0)))
        self._calibration = lru_cache(64)(self._calibrate)

    def subset(self, positions: np.ndarray) -> "Engine":
        """One that knows only these datasets. Its times stay those of the measuring machine."""
        knowledge = replace(self.knowledge.subset(positions), reference_seconds=None)
        return Engine(knowledge, lambda ranker: self._ideal(ranker).subset(positions))

    def ideal(self, profile: Profile) -> IdealScores:
        return self._ideal(profile.ranker(self.knowledge.criteria)[0])

    def geometry(self, focusing: Focusing, target: Characteristics) -> Geometry:
        return self._geometry(Focusing(focusing.method, terms=focusing.terms), tuple(target))

    def entries(self, advice: Advice) -> list[Entry]:
        """One for each algorithm of the knowledge, in its order: before any trial or limit, and with no rank."""
        entries = self._ideal_ranking(advice) if advice.canonical else self._recommended(advice)
        if advice.preferences.must_be_portable:
            return [replace(entry, forecast=with_onnx_latency(entry.forecast)) for entry in entries]
        return entries

    def costs(self, target: Characteristics, rows: float) -> Costs:
        return self._costs(tuple(target.items()), rows)

    def prior(self, advice: Advice) -> Prior:
        """Where the knowledge lacks the profile's metric, the gaps are its stand-in's, and the level is open."""
        knowledge = self.knowledge
        target = advice.characteristics
        criterion = advice.preferences.quality_among(knowledge.criteria)[0]
        weights = knowledge.weights({advice.dataset: 1} if advice.canonical else advice.basis)
        errors = self._error_covariance(self.geometry(advice.focusing, target), advice.focusing.n_neighbours, criterion)
        has_level = criterion == advice.preferences.criterion
        return self.qualities(criterion).prior(weights, target if has_level else {}, errors)

    def forecast_log_losses(self, advice: Advice) -> dict[str, float]:
        """The logarithm of each forecaster's expected loss over that of the leaders, from the neighbouring panels.

        One that most of the neighbours lack is left out. So are all if the knowledge is of tables.
        """
        knowledge = self.knowledge
        skill = advice.preferences.quality_among(knowledge.criteria)[0]
        skill = skill if skill in SKILLS else RMSE.criterion  # R² has the same loss
        if not (knowledge.is_of_panels and skill in knowledge.criteria):
            return {}
        weights = knowledge.weights({advice.dataset: 1} if advice.canonical else advice.basis)
        logs, support = combine(weights, knowledge.compute_log_losses(skill))
        return {knowledge.algorithms[at]: float(logs[at]) for at in np.flatnonzero(support > _LEAST_SUPPORT)}

    def _fit_error_covariance(self, geometry: Geometry, n_neighbours: int, criterion: str) -> np.ndarray:
        return self.qualities(criterion).error_covariance(geometry.held_out_distances(), n_neighbours)

    def _recommended(self, advice: Advice) -> list[Entry]:
        weights = self.knowledge.weights(advice.basis)
        target = advice.characteristics
        scores, support = self.ideal(advice.preferences).recommend(weights, target)
        forecasts = self._forecaster(tuple(target)).forecasts(advice, self.qualities(advice.preferences.criterion))
        notes = ["" if share else "has no complete result on any neighbour" for share in support]
        return self._entries(scores, support, forecasts, notes)

    def _ideal_ranking(self, advice: Advice) -> list[Entry]:
        position = self.knowledge.index[advice.dataset]
        profile = advice.preferences
        scores = self.ideal(profile).of([position])[0]
        status = self.knowledge.status[position]
        forecasts = measured_forecasts(self.knowledge, position, advice.metric)
        incomplete = np.where(np.isnan(scores) & (status == "ok"), "lacks a criterion of this profile", "").tolist()
        notes = [UNFINISHED.get(ending, lack) for ending, lack in zip(status, incomplete, strict=True)]
        return self._entries(scores, np.ones(len(scores)), forecasts, notes)

    def reliability(self, advice: Advice) -> float | None:
        """The first call for a profile scores every canonical dataset, to calibrate on them."""
        if advice.canonical:
            return 1.0
        weights = self.knowledge.weights(advice.basis)
        ideal = self.ideal(advice.preferences)
        target = advice.characteristics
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
        return [
            Entry(None, algorithm, finite_or_none(score), float(share), level, forecast, note)
            for algorithm, score, share, level, forecast, note in zip(
                knowledge.algorithms, scores, support, knowledge.understandability, forecasts, notes, strict=True
            )
        ]
