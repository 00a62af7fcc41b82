"""The summary: a fixed ranking, the paper's neighbours and learned focusing, side by side."""

from dataclasses import replace

import numpy as np

from kb.advice import reliability
from kb.advice.distances import Geometry, family_splits
from kb.advice.engine import Engine
from kb.advice.forecasts import LIKELY
from kb.types.advice import METHODS, Focusing
from kb.types.profiles import Profile
from kb.validation.judging import Figures, correlation, fixed_ranking, judge, mean
from kb.validation.unseen import as_measured, unseen_advice

ALL_METHODS = ("fixed", *METHODS[::-1])

_BEHIND_ALL = 1e3  # as in advice, for one that is expected not to finish


def summary(engine: Engine, profile: Profile, method: str, seed: int, among: np.ndarray) -> list[Figures]:
    """The method's one row: its agreement, its losses, and the reliability that it stated."""
    knowledge = engine.knowledge
    ideal = engine.ideal(profile)
    if method == "fixed":
        scores = fixed_ranking(ideal)
        stated = np.full(len(knowledge), np.nan)
    else:
        scores, stated = _held_out_advice(engine, profile, Focusing(method), seed)
        for position, without, advice in unseen_advice(engine, profile, Focusing(method), seed, among):
            risks = np.array(
                [entry.forecast.risk or 0 for entry in without.entries(as_measured(engine, position, advice))]
            )
            scores[position, risks > LIKELY] -= _BEHIND_ALL
    verdicts = judge(ideal, scores, profile.quality_among(knowledge.criteria)[0])
    row: Figures = {"profile": profile.name, "method": method, **verdicts.means(among)}
    row["stated_reliability"] = mean(stated[among])
    row["reliability_correlation"] = correlation(stated[among], verdicts.spearman[among])
    return [row | verdicts.errors(knowledge.families, among)]


def _held_out_advice(engine: Engine, profile: Profile, focusing: Focusing, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Scores and stated reliability, from a distance and a calibration that never saw the dataset's family."""
    knowledge = engine.knowledge
    ideal = engine.ideal(profile)
    # Every part must have as many neighbours as the whole, or its calibration would have fewer terms.
    fewest = min(len(others) for _, others in family_splits(knowledge, seed))
    focusing = replace(focusing, k=min(focusing.n_neighbours, fewest)) if focusing.method == "paper" else focusing
    geometry = Geometry(knowledge, focusing)
    rehearsal = reliability.rehearse(focusing, ideal, geometry.held_out_distances(seed))
    stated = np.full(len(knowledge), np.nan)
    for tested, others in family_splits(knowledge, seed):
        calibration = reliability.calibrate(geometry, focusing, ideal.subset(others))
        stated[tested] = [reliability.estimate(calibration, signs) for signs in rehearsal.signs[tested]]
    return rehearsal.scores, stated
