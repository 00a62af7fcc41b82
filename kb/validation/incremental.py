"""Stage 4: a random subset is canonical, and the other datasets arrive one by one and serve as neighbours."""

from dataclasses import dataclass, replace

import numpy as np

from kb.advice import reliability
from kb.advice.distances import Geometry
from kb.advice.engine import Engine
from kb.advice.ideal import IdealScores
from kb.advice.ranking import Candidates, rank
from kb.types.advice import Focusing
from kb.types.profiles import Profile
from kb.validation.judging import Figures, mean
from solver.agreement import spearman

_RUNS = 3
_SHARES = (0.15, 0.3, 0.45, 0.7)
_LEAST_CANONICAL = 2


@dataclass(frozen=True)
class Policy:
    """Whether arrivals serve as neighbours, whether their reliability counts, and how users rate them."""

    serve: bool = True
    reliability: bool = True
    threshold: float = Focusing.threshold
    ratings: str = "none"


POLICIES = {
    "alone": Policy(serve=False),
    "trusted": Policy(reliability=False, threshold=0.0),
    "rel": Policy(threshold=0.0),
    "threshold": Policy(),
    "honest": Policy(ratings="honest"),
    "random": Policy(ratings="random"),
}


class Arrivals:
    """Datasets that come, in the order given, to a knowledge base that was fitted on the canonical ones alone."""

    def __init__(self, whole: IdealScores, method: str, canonical: np.ndarray, arriving: np.ndarray) -> None:
        knowledge = whole.knowledge
        self._focusing = Focusing(method)
        self.truth = whole.truth()[arriving]
        self._ideal = whole.subset(canonical)
        self._targets = [knowledge.characteristics[position] for position in arriving]
        geometry = Geometry(knowledge, self._focusing)
        self._calibration = reliability.calibrate(geometry, self._focusing, self._ideal)
        space = geometry.fitted_on(self._ideal.knowledge)
        places = space.place(self._targets)
        between = np.array([space.between(place, places) for place in places])
        families = knowledge.families[arriving]
        is_later = np.triu(np.ones(between.shape, dtype=bool))
        is_kin = families[:, None] == families
        between[is_later | is_kin] = np.inf
        self._distances = np.hstack([[space.to_canonical(place) for place in places], between])

    def null(self) -> np.ndarray:
        everyone = np.ones(len(self._ideal.knowledge))
        return spearman(np.array([self._ideal.recommend(everyone, target)[0] for target in self._targets]), self.truth)

    def run(self, policy: Policy, random: np.random.RandomState) -> np.ndarray:
        """The ρ that each arrival reaches."""
        focusing = replace(self._focusing, threshold=policy.threshold)
        total = self._distances.shape[1]
        stated = np.ones(total)
        ratings = np.ones(total)
        scores = []
        bases: dict[int, np.ndarray] = {}
        for number, target in enumerate(self._targets):
            ranking = rank(self._ideal, target, Candidates(self._distances[number], stated, ratings, bases), focusing)
            position = len(self._ideal.knowledge) + number
            bases[position] = ranking.basis
            scores.append(ranking.scores)
            if not policy.serve:
                ratings[position] = 0
            elif policy.reliability:
                focused = ranking.focus.focused_distances.tolist()
                signs = reliability.signs_of(focusing, self._ideal, ranking.basis, focused, target)
                stated[position] = reliability.estimate(self._calibration, signs) or 0.0
            if policy.ratings == "honest":
                ratings[position] = np.clip(np.nan_to_num(spearman(ranking.scores, self.truth[number])), 0, 1)
            elif policy.ratings == "random":
                ratings[position] = random.uniform()
        return spearman(np.array(scores), self.truth)


def subset_sizes(n_datasets: int) -> list[int]:
    return sorted({max(round(share * n_datasets), _LEAST_CANONICAL) for share in _SHARES})


def simulate(engine: Engine, profile: Profile, method: str, size: int, seed: int) -> list[Figures]:
    """Mean ρ under each policy, over a few random subsets of whole families with about `size` datasets."""
    families = engine.knowledge.families
    random = np.random.RandomState(seed)
    reached: dict[str, list[np.ndarray]] = {name: [] for name in ("null", *POLICIES)}
    for _ in range(_RUNS):
        # The families join in a random order until there are enough datasets, but the last always stays out.
        turn = random.permutation(families.max() + 1)[families]
        is_canonical = turn <= min(np.sort(turn)[size - 1], turn.max() - 1)
        arriving = random.permutation(np.flatnonzero(~is_canonical))
        arrivals = Arrivals(engine.ideal(profile), method, np.flatnonzero(is_canonical), arriving)
        reached["null"].append(arrivals.null())
        for name, policy in POLICIES.items():
            reached[name].append(arrivals.run(policy, random))
    head: Figures = {"profile": profile.name, "method": method, "canonical": size}
    return [head | {name: mean(np.concatenate(runs)) for name, runs in reached.items()}]
