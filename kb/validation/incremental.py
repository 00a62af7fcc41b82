"""Stage 4: a random subset is canonical, and the other datasets arrive one by one and serve as neighbours."""

from dataclasses import dataclass

import numpy as np

from kb.advice import reliability
from kb.advice.engine import Engine
from kb.advice.ideal import IdealScores
from kb.advice.model import Focusing
from kb.advice.profiles import Profile
from kb.advice.spaces import Geometry
from kb.validation.judging import Row, mean
from solver.agreement import spearman
from solver.focusing import focus_on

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
        self.truth, self._ideal, self._method = whole.truth()[arriving], whole.subset(canonical), method
        self._targets = [knowledge.characteristics[position] for position in arriving]
        self._k = min(Focusing(method).n_neighbours, len(canonical))
        geometry = Geometry(knowledge, Focusing(method)).on(self._ideal.knowledge)
        self._calibration = reliability.calibration_of(geometry, self._k, self._ideal)
        space = geometry.fitted_on(geometry.knowledge)
        places = space.place(self._targets)
        self._distances = np.array([[*space.to_canonical(place), *space.between(place, places)] for place in places])
        # A dataset never leans on a later one, nor on its own family.
        families = knowledge.families[arriving]
        self._distances[:, len(canonical) :][
            np.triu(np.ones(len(arriving), bool)) | (families[:, None] == families)
        ] = np.inf

    def null(self) -> np.ndarray:
        everyone = np.ones(len(self._ideal.knowledge))
        return self._reached([self._ideal.recommend(everyone, target)[0] for target in self._targets])

    def run(self, policy: Policy, random: np.random.RandomState) -> np.ndarray:
        """The ρ that each arrival reaches."""
        n_canonical, total = len(self._ideal.knowledge), self._distances.shape[1]
        flat, stated, quality, scores = np.eye(total, n_canonical), np.ones(total), np.ones(total), []
        for number, target in enumerate(self._targets):
            focus = focus_on(self._distances[number], self._k, stated, quality, policy.threshold)
            row = n_canonical + number
            flat[row] = focus.weights @ flat[focus.indices]
            scores.append(self._ideal.recommend(flat[row], target)[0])
            if not policy.serve:
                quality[row] = 0
            elif policy.reliability:
                focused = focus.focused_distances.tolist()
                signs = reliability.signs_of(self._method, self._k, self._ideal, flat[row], focused, target)
                stated[row] = reliability.estimate(self._calibration, signs) or 0.0
            if policy.ratings == "honest":
                quality[row] = np.clip(np.nan_to_num(spearman(scores[-1], self.truth[number])), 0, 1)
            elif policy.ratings == "random":
                quality[row] = random.uniform()
        return self._reached(scores)

    def _reached(self, scores: list[np.ndarray]) -> np.ndarray:
        return spearman(np.array(scores), self.truth)


def subset_sizes(n_datasets: int) -> list[int]:
    return sorted({max(round(share * n_datasets), _LEAST_CANONICAL) for share in _SHARES})


def simulate(engine: Engine, profile: Profile, method: str, size: int, seed: int) -> list[Row]:
    """Mean ρ under each policy, over a few random subsets of whole families with about `size` datasets."""
    families, random = engine.knowledge.families, np.random.RandomState(seed)
    reached: dict[str, list[np.ndarray]] = {name: [] for name in ("null", *POLICIES)}
    for _ in range(_RUNS):
        turn = random.permutation(families.max() + 1)[families]
        is_canonical = turn <= min(np.sort(turn)[size - 1], turn.max() - 1)
        arriving = random.permutation(np.flatnonzero(~is_canonical))
        arrivals = Arrivals(engine.ideal(profile), method, np.flatnonzero(is_canonical), arriving)
        reached["null"].append(arrivals.null())
        for name, policy in POLICIES.items():
            reached[name].append(arrivals.run(policy, random))
    head: Row = {"profile": profile.name, "method": method, "canonical": size}
    return [head | {name: mean(np.concatenate(runs)) for name, runs in reached.items()}]
