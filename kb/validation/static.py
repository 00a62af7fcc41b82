"""Stages 1 to 3: the experiments on a fixed set of canonical datasets."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kb.advice.distances import Geometry
from kb.advice.engine import Engine
from kb.advice.ideal import IdealScores
from kb.advice.matrices import shared_names
from kb.advice.reliability import rehearse
from kb.types.advice import Focusing
from kb.types.characteristics import COUNTS
from kb.types.profiles import BUILT_IN, Profile
from kb.validation.judging import LEAST_FAMILIES, Figures, fixed_ranking, judge, mean
from solver.agreement import mean_ranks

_CLASS_MEASURES = ("class_entropy", "majority_share", "mutual_information")


def rankers(profiles: Sequence[Profile]) -> list[Profile]:
    """The paper's four, unrestricted on the raw criteria, and then the profiles asked for."""
    papers = [
        replace(BUILT_IN["paper"], name=f"{kind}_{rts}", model=f"universal-{kind}", rts=rts)
        for kind in ("additive", "radial")
        for rts in ("vrs", "crs")
    ]
    return [*papers, *profiles]


def score_all(engine: Engine, ranker: Profile) -> list[Figures]:
    """The slow part of each stage, as a step of its own so that progress can be shown."""
    engine.ideal(ranker).of_all()
    return []


def ideal_ranks(engine: Engine, profiles: Sequence[Profile], by_dataset: bool) -> list[Figures]:
    knowledge = engine.knowledge
    ranks = {profile.name: mean_ranks(engine.ideal(profile).truth()) for profile in profiles}
    algorithms = list(enumerate(knowledge.algorithms))
    if not by_dataset:
        return [{"algorithm": name, **{r: mean(ranks[r][:, column]) for r in ranks}} for column, name in algorithms]
    return [
        {"dataset": record.name, "algorithm": name, **{r: mean(ranks[r][row, [column]]) for r in ranks}}
        for row, record in enumerate(knowledge.records)
        for column, name in algorithms
        if knowledge.status[row, column]
    ]


def neighbour_settings(engine: Engine, profile: Profile, with_learned: bool, seed: int) -> list[Figures]:
    """As the paper's Table 1. A clean subset has every result, or all but those of the two gappiest algorithms."""
    settings = _settings(shared_names(engine.knowledge)) | ({"learned": Focusing()} if with_learned else {})
    rows: list[Figures] = []
    for subset, ideal in _subsets(engine, profile).items():
        row: Figures = {"ranker": profile.name, "subset": subset, "datasets": len(ideal.knowledge)}
        if len(set(ideal.knowledge.families)) >= LEAST_FAMILIES:
            row["null"] = mean(judge(ideal, fixed_ranking(ideal), profile.criterion).spearman)
            row |= {name: mean(_reached(ideal, profile, focusing, seed)) for name, focusing in settings.items()}
        rows.append(row)
    return rows


def ranker_variants(
    engine: Engine, profiles: Sequence[Profile], method: str, seed: int, by_dataset: bool
) -> list[Figures]:
    """As the paper's Table 2."""
    focused, plain = (
        {p.name: _reached(engine.ideal(p), p, Focusing(method), seed, weighted) for p in profiles}
        for weighted in (True, False)
    )
    if by_dataset:
        columns = focused | {f"{name}_plain": reached for name, reached in plain.items()}
        return [
            {"method": method, "dataset": record.name, **{name: mean(columns[name][[row]]) for name in columns}}
            for row, record in enumerate(engine.knowledge.records)
        ]
    best = max(focused.values(), key=lambda reached: mean(reached) or -1)
    return [
        {
            "method": method,
            "ranker": name,
            "focused": mean(focused[name]),
            "plain": mean(plain[name]),
            "p_plain": _wilcoxon(focused[name], plain[name]),
            "p_best": _wilcoxon(focused[name], best),
        }
        for name in focused
    ]


def _settings(known: Sequence[str]) -> dict[str, Focusing]:
    """The paper defines 002 and 003; the others are ours. One whose characteristics are unknown is left out."""
    counts = [name for name in COUNTS if name in known]
    choices = {
        "001": (counts + [name for name in _CLASS_MEASURES if name in known], 2.0),
        "002": (known, 2.0),
        "003": (counts, 2.0),
        "004": (counts, 1.0),
        "005": ([name for name in known if name.startswith("landmark_")], 2.0),
    }
    return {
        label: Focusing("paper", terms=tuple((name, 1.0, exponent) for name in names))
        for label, (names, exponent) in choices.items()
        if names
    }


def _subsets(engine: Engine, profile: Profile) -> dict[str, IdealScores]:
    whole = engine.ideal(profile)
    complete = ~np.isnan(whole.of_all())
    count = complete.shape[1]
    subsets = {"all": whole, f"clean{count}": whole.subset(np.flatnonzero(complete.all(axis=1)))}
    if count > 4 and not complete.all():
        sturdy = np.sort(np.argsort(-complete.mean(axis=0), kind="stable")[:-2])
        fewer = engine.knowledge.subset(np.flatnonzero(complete[:, sturdy].all(axis=1)), sturdy)
        subsets[f"clean{count - 2}"] = IdealScores(fewer, whole.ranker)
    return subsets


def _reached(ideal: IdealScores, profile: Profile, focusing: Focusing, seed: int, weighted: bool = True) -> np.ndarray:
    """The ρ of each dataset's advice when its family is held out."""
    distances = Geometry(ideal.knowledge, focusing).held_out_distances(seed)
    k = focusing.n_neighbours
    if not weighted:  # the same neighbours, all equally near
        distances = np.where(np.isfinite(distances) & (distances.argsort(kind="stable").argsort() < k), 1.0, np.inf)
    return judge(ideal, rehearse(focusing, ideal, distances).scores, profile.criterion).spearman


def _wilcoxon(first: np.ndarray, second: np.ndarray) -> float | None:
    from scipy.stats import wilcoxon

    differences = (first - second)[~np.isnan(first - second)]
    return float(wilcoxon(differences).pvalue) if differences.any() else None
