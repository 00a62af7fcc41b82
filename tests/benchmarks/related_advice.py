"""The advice by how a dataset's rows are related, with each one's family held out, beside two baselines.

    python -m tests.benchmarks.related_advice [--tuning]

"Fixed" is one ranking for all tables. "At random" is the advice from the datasets of independent rows alone.
The level is the miss of the forecast for the first pick's quality, in points.
"""

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from kb.service import KnowledgeBase
from kb.types.advice import Focusing
from kb.types.metrics import metrics_of
from kb.types.profiles import BUILT_IN
from kb.types.table import TASKS
from kb.validation.judging import fixed_ranking, judge, untuned
from kb.validation.unseen import unseen_advice
from solver.focusing import focus_on


def at_random(engine, advice, is_other):
    """The engine and the advice where only independent datasets of other families are known."""
    blind = engine.subset(np.flatnonzero(is_other))
    target = {**advice.characteristics, "in_time": 0.0, "in_groups": 0.0}
    space = blind.geometry(advice.focusing, target).fitted_on(blind.knowledge)
    focus = focus_on(space.to_canonical(space.place([target])[0]), advice.focusing.n_neighbours)
    basis = {blind.knowledge.records[at].name: weight for at, weight in zip(focus.indices, focus.weights, strict=True)}
    return blind, replace(advice, characteristics=target, basis=basis)


def verdicts(engine, profile, among):
    knowledge = engine.knowledge
    ideal = engine.ideal(profile)
    kinds = np.array([record.measured_split for record in knowledge.records])
    truth = knowledge.values[profile.criterion]
    scores = {name: np.full(truth.shape, np.nan) for name in ("at random", "learned")}
    misses = {name: np.full(len(truth), np.nan) for name in ("fixed", *scores)}
    for at, without, advice in unseen_advice(engine, profile, Focusing(), 0, among):
        given = {"learned": (without, advice)}
        if kinds[at] != "independent":
            is_other = (kinds == "independent") & (knowledge.families != knowledge.families[at])
            given["at random"] = at_random(engine, advice, is_other)
        for name, (known, each) in given.items():
            weights = known.knowledge.weights(each.basis)
            scores[name][at] = known.ideal(profile).recommend(weights, each.characteristics)[0]
            first = np.nanargmax(scores[name][at])
            qualities = known.qualities(profile.criterion)
            forecast = qualities.best(each.characteristics)[0] - qualities.gaps(weights)[first]
            misses[name][at] = 100 * abs(forecast - truth[at, first])
    for name, recommended in {"fixed": fixed_ranking(ideal), **scores}.items():
        found = vars(judge(ideal, recommended, profile.criterion))
        table = pd.DataFrame(found).assign(level=misses[name], rows=kinds, advice=name, task=knowledge.task)
        yield table[among].dropna(subset="spearman")


def main(tuning):
    tables = []
    with tempfile.TemporaryDirectory() as folder:
        base = KnowledgeBase(Path(folder) / "metal.db")
        for task in TASKS:
            engine = base.engine(metrics_of(task)[0])
            tables += verdicts(engine, BUILT_IN["balanced"], untuned(engine.knowledge) != tuning)
    grouped = pd.concat(tables).groupby(["task", "rows", "advice"])
    figures = {"spearman": ["count", "mean", "sem"], "loss_at_1": ["mean", "median"], "level": ["mean", "median"]}
    print(grouped.agg(figures).round(3).to_string())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--tuning", action="store_true", help="Take the other half of the families.")
    main(**vars(parser.parse_args()))
