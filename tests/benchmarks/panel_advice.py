"""How the advice on panels does on their last horizon, with the panel's family held out of the shipped knowledge.

    python -m tests.benchmarks.panel_advice FOLDER CACHE --half reported

The advice sees no value of that horizon. Errors are MASE over that of repeating the last season. FOLDER and CACHE are
those of `tests.benchmarks.forecast`. The backtests also stand for the trials on a sibling: last period's panel.
"""

import argparse
import tempfile
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import pandas as pd

from kb.advice.neighbours import EarlierAdvice, with_neighbours
from kb.advice.siblings import Sibling, learn_from_siblings
from kb.advice.standings import before_trials, in_rank_order
from kb.forecasting.blending import PRIOR_LOG_LOSSES, choose_default_methods, measure_losses, weigh_methods
from kb.forecasting.characteristics import characterise_panel
from kb.service import KnowledgeBase
from kb.types.advice import Advice, Focusing
from kb.types.metrics import MASE
from kb.types.pretrained import PRETRAINED_MODELS
from kb.types.profiles import BUILT_IN
from kb.types.request import Goal
from kb.types.runs import Measurement
from solver.agreement import spearman
from tests.benchmarks.forecast_panels import TREND, list_panels

PROFILE = replace(BUILT_IN["balanced"], metric=MASE.name)
NO_EARLIER_ADVICE = EarlierAdvice((), (), lambda record: None)


def characterise(case):
    n_values = int(np.sum(~np.isnan(case.panel.values)))
    return {**asdict(characterise_panel(case.panel, case.entry.horizon)), "n_examples": n_values}


def advise(engine, family, characteristics):
    """The engine that lacks the family, and its advice."""
    engine.ideal(PROFILE).of_all()
    without = engine.subset(np.flatnonzero([record.family != family for record in engine.knowledge.records]))
    advice = Advice("unseen", MASE.task, PROFILE, Focusing(), False, None, 1.0, characteristics)
    advice = replace(advice, goal=Goal(time="date", panel_series=()))
    return without, with_neighbours(advice, 0, without, NO_EARLIER_ADVICE)


def make_sibling(characteristics, losses):
    """The panel as its own sibling, whose trials have these losses in the backtests."""
    naive = min(np.nanmean(losses[name]) for name in ("last_value", "last_season", "recent_mean"))
    taken = []
    for name, by_backtest in losses.items():
        skills = 1 - by_backtest / naive
        values = {MASE.criterion: skills.mean()}
        rows = characteristics["n_examples"]
        taken.append(
            Measurement(name, "ok", values, rows=rows, folds=len(skills), by_fold={MASE.criterion: list(skills)})
        )
    return Sibling("earlier", taken, characteristics)


def judge(engine, case, cache):
    """The errors of each forecaster, of the picks and of the blends, and the agreement of two rankings with them."""
    without, advice = advise(engine, case.entry.family, characterise(case))
    methods = [name for name in engine.knowledge.algorithms if name not in PRETRAINED_MODELS]
    made = {name: case.load(cache, TREND if name == "trend_boosting" else name) for name in methods}
    errors = {name: case.compare(made[name]["final"])[0] for name in methods}
    backtests = case.backtests
    losses = {name: measure_losses(case.panel, backtests, made[name]["backtests"]) for name in methods}
    ranks = {entry.algorithm: entry.rank for entry in in_rank_order(without.entries(advice))}
    informed = learn_from_siblings(before_trials(without, advice), [make_sibling(advice.characteristics, losses)])
    informed_ranks = {entry.algorithm: entry.rank for entry in in_rank_order(informed.entries)}
    everyone = np.ones(len(without.knowledge))
    scores = without.ideal(PROFILE).recommend(everyone, advice.characteristics)[0]
    fixed_scores = dict(zip(without.knowledge.algorithms, scores, strict=True))

    def blend(priors):
        weights = weigh_methods({name: losses[name] for name in choose_default_methods(case.panel)}, priors)
        return case.compare(sum(weight * made[name]["final"] for name, weight in weights.items()))[0]

    def agree(order):
        return float(spearman(np.array(order), np.array(list(errors.values()))))

    choices = {
        "first pick": errors[min(methods, key=ranks.get)],
        "first pick, given a sibling": errors[min(methods, key=informed_ranks.get)],
        "first of the fixed ranking": errors[max(methods, key=fixed_scores.get)],
        "winner of the backtests": errors[min(methods, key=lambda name: losses[name].mean())],
        "best with hindsight": min(errors.values()),
        "blend, constant priors": blend(PRIOR_LOG_LOSSES),
        "blend, neighbours' priors": blend(without.forecast_log_losses(advice)),
    }
    agreements = {
        "advice": agree([ranks[name] for name in methods]),
        "advice, given a sibling": agree([informed_ranks[name] for name in methods]),
        "order of the backtests": agree([losses[name].mean() for name in methods]),
        "fixed ranking": agree([-fixed_scores[name] for name in methods]),
    }
    return errors | choices, agreements


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("cache", type=Path)
    parser.add_argument("--half", choices=("tuning", "reported"), default="tuning")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        engine = KnowledgeBase(Path(scratch) / "metal.db").engine(MASE, for_panels=True)
    found = [judge(engine, case, arguments.cache) for case in list_panels(arguments.folder, arguments.half)]
    errors, agreements = (pd.DataFrame(part) for part in zip(*found, strict=True))
    logs = np.log(errors)
    summary = {
        "mase": np.exp(logs.mean()),
        "median": errors.median(),
        "error_against_lag_boosting": logs.sub(logs.lag_boosting, axis=0).sem(),
    }
    print(f"{len(errors)} panels", pd.DataFrame(summary).round(3), sep="\n")
    print("Spearman's rho with the errors' order", agreements.agg(["mean", "median"]).round(3), sep="\n")


if __name__ == "__main__":
    main()
