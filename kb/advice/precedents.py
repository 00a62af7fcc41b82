"""What did best on the datasets that an advice leans on, and what they share with its own."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence

import numpy as np

from kb.advice.engine import Engine
from kb.advice.ideal import IdealScores
from kb.advice.traits import list_traits
from kb.recipes.catalogue import REWEIGHTED_VARIANTS
from kb.types.advice import Advice
from kb.types.characteristics import Likeness
from kb.types.datasets import Characteristics
from kb.types.pretrained import PRETRAINED_MODELS
from solver.agreement import shared_ranks

LEADING_PLACES = 3

Places = Mapping[str, int]  # on one dataset, the rank of each algorithm that was run there


MEMBERS_OF_KINDS = {
    "linear models": ("ridge", "lasso", "glm", "logistic_regression", "sparse_logistic", "lda"),
    "additive models": ("spline_gam", "ebm"),
    "boosted trees": (
        *("adaboost", "hist_gradient_boosting", "small_boosting", "lightgbm", "xgboost", "catboost"),
        *("lag_boosting", "trend_boosting"),
    ),
    "forests": ("random_forest", "extra_trees"),
    "single trees": ("shallow_tree", "decision_tree"),
    "neural or kernel models": ("mlp", "rbf_network", "svm_rbf"),
    "nearest neighbours": ("knn",),
    "bell-curve models": ("qda", "naive_bayes"),
    "naive forecasts": ("last_value", "last_season", "recent_mean"),
    "smoothing methods": ("ets", "theta", "mstl", "intermittent"),
    "regression on past values": ("lag_regression",),
    "pretrained forecasters": tuple(PRETRAINED_MODELS),
}
KINDS = {name: kind for kind, names in MEMBERS_OF_KINDS.items() for name in names}
KINDS |= {each.id: KINDS[name] for variants in REWEIGHTED_VARIANTS.values() for name, each in variants.items()}


def rank_on_neighbours(engine: Engine, advice: Advice) -> list[Places]:
    """The places that the ranking's algorithms took on the measured datasets that weigh most in the advice."""
    weights = engine.knowledge.weights(advice.basis)
    heaviest = np.argsort(-weights, kind="stable")[
        : min(advice.focusing.n_neighbours, np.count_nonzero(weights))
    ].tolist()
    algorithms = [entry.algorithm for entry in advice.ranking]
    return list(filter(None, rank_on_datasets(engine.ideal(advice.preferences), heaviest, algorithms)))


def count_wins(found: Iterable[Places]) -> Counter[str]:
    """On how many datasets each kind came first. An algorithm of no known kind counts under its own name."""
    return Counter(KINDS.get(name, name) for name in map(_find_winner, found))


def count_leads(found: Iterable[Places], algorithm: str) -> tuple[int, int]:
    """On how many datasets it took one of the `LEADING_PLACES`, and on how many it was run."""
    ranks = [places[algorithm] for places in found if algorithm in places]
    return sum(rank <= LEADING_PLACES for rank in ranks), len(ranks)


def compare_datasets(engine: Engine, advice: Advice, others: Mapping[str, Characteristics]) -> dict[str, Likeness]:
    """By name, how each of the other datasets is like that of the advice, and what came first on it."""
    index = engine.knowledge.index
    measured = [name for name in others if name in index]
    algorithms = [entry.algorithm for entry in advice.ranking]
    found = rank_on_datasets(engine.ideal(advice.preferences), [index[name] for name in measured], algorithms)
    winners = {name: _find_winner(places) for name, places in zip(measured, found, strict=True) if places}
    own = list_traits(advice.characteristics)
    likenesses = {}
    for name, characteristics in others.items():
        theirs = list_traits(characteristics)
        shared = tuple(trait.phrase for trait in theirs if trait in own)
        likenesses[name] = Likeness(
            shared, tuple(trait.phrase for trait in theirs if trait not in own), winners.get(name)
        )
    return likenesses


def rank_on_datasets(ideal: IdealScores, positions: Sequence[int], algorithms: Collection[str]) -> list[Places]:
    """For each dataset, the places of these algorithms by its ideal ranking; empty if none has a score."""
    knowledge = ideal.knowledge
    is_wanted = np.isin(knowledge.algorithms, list(algorithms))
    found: list[Places] = []
    for position, scores in zip(positions, ideal.of(positions), strict=True):
        columns = np.flatnonzero(is_wanted & (knowledge.status[position] != ""))
        is_scored = ~np.isnan(scores[columns])
        ranks = np.where(is_scored, shared_ranks(scores[columns]), len(knowledge.algorithms) + LEADING_PLACES)
        names = [knowledge.algorithms[column] for column in columns]
        found.append(dict(zip(names, ranks.tolist(), strict=True)) if is_scored.any() else {})
    return found


def _find_winner(places: Places) -> str:
    return min(places, key=places.__getitem__)
