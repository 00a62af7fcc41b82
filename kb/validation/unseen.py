"""The advice that each canonical dataset would have had from a knowledge base without its family."""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache

import numpy as np

from kb.advice.distances import Geometry, family_splits
from kb.advice.engine import Engine
from kb.advice.ranking import Candidates, rank
from kb.types.advice import Advice, Focusing
from kb.types.metrics import METRICS
from kb.types.profiles import Profile


def unseen_advice(
    engine: Engine, profile: Profile, focusing: Focusing | None, seed: int, among: np.ndarray
) -> Iterator[tuple[int, Engine, Advice]]:
    """Each dataset's position, with the engine that lacks it. With no focusing, all other datasets weigh alike.

    A loss is in units of the baseline's.
    """
    knowledge = engine.knowledge
    baselines = {metric.key: 1.0 for metric in METRICS.values() if metric.is_loss}
    engine.ideal(profile).of_all()
    distances = Geometry(knowledge, focusing).held_out_distances(seed) if focusing else None
    for tested, others, without in _parts(engine, seed):
        for position in tested[among[tested]]:
            target = knowledge.characteristics[position]
            weights = np.full(len(others), 1 / len(others))
            if focusing and distances is not None:
                weights = rank(without.ideal(profile), target, Candidates(distances[position, others]), focusing).basis
            basis = {knowledge.records[others[at]].name: float(weights[at]) for at in np.flatnonzero(weights)}
            name = knowledge.records[position].name
            advice = Advice(name, knowledge.task, profile, focusing or Focusing(), False, None, 1.0, target)
            yield int(position), without, replace(advice, basis=basis, baselines=baselines)


def as_measured(engine: Engine, position: int, advice: Advice) -> Advice:
    """For the rows that were measured, which may be a sample."""
    return replace(advice, characteristics={**advice.characteristics, "n_examples": engine.knowledge.rows[position]})


@lru_cache(2)
def _parts(engine: Engine, seed: int) -> list[tuple[np.ndarray, np.ndarray, Engine]]:
    return [(tested, others, engine.subset(others)) for tested, others in family_splits(engine.knowledge, seed)]
