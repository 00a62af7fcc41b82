"""What dropping a protected column does for disparity, what reweighting adds and costs, and whether a limit holds.

    python -m tests.benchmarks.fairness PATH/TO/manifest.csv [--tuning]

A model learns from up to 5,000 rows. It is judged on up to 20,000 others, or by its card where few are left.
Classes are judged by ROC AUC, with its threshold, and numbers by R².
"""

import argparse
import warnings
from pathlib import Path

import pandas as pd

from kb.types.request import Goal
from tests.later import delivered

TABLES = {
    "tuning": {
        "bank_marketing": "age",
        "law_school": "Race",
        "ufrgs_admissions": "gender",
        "meps_insurance": "age",
        "smoke_ban": "age",
        "stroke": "age",
        "nass_cds": "sex",
        "ibm_telco_churn": "female",
        "toronto_arrests": "colour",
        "cps1988": "ethnicity",
        "nlsw_wages": "race",
        "rand_hie": "sex",
        "slid_wages": "sex",
    },
    "reported": {
        "credit_g": "age",
        "credit_data": "Age",
        "hmda": "afam",
        "pakdd_credit": "AGE",
        "vub_credit": "Age",
        "give_me_some_credit": "age",
        "adult": "sex",
        "compas": "race",
        "census_morekids": "afam",
        "gss_income": "gender",
        "wives_hours": "race",
        "nels_math": "black",
        "alevel_chemistry": "gender",
    },
}
ALGORITHMS = {"classification": ("logistic_regression", "lightgbm"), "regression": ("ridge", "lightgbm")}
TRAINING_ROWS = 5_000
LATER_ROWS = (2_000, 20_000)
LIMITS = (0.05, 0.1, 0.15, 0.2, 0.3)


def measure(table, column, folder):
    """A row for each algorithm that keeps the column, drops it, or is reweighted."""
    frame = pd.read_parquet(folder / table.file).sample(frac=1, random_state=0).reset_index(drop=True)
    metric = "roc_auc" if table.task == "classification" else "r2"
    for algorithm in ALGORITHMS[table.task]:
        for way in ("kept", "dropped", "reweighted"):
            rows = frame.assign(copy_of_it=frame[column]) if way == "kept" else frame
            name = f"{algorithm}/reweighted" if way == "reweighted" else algorithm
            goal = Goal(protected=(column,))
            model = delivered(rows[:TRAINING_ROWS], table.target, name, metric, goal, table.task, n_folds=5)
            card = model.card
            later = rows[TRAINING_ROWS:][: LATER_ROWS[1]]
            review = model.evaluate(later) if len(later) >= LATER_ROWS[0] else None
            fairness = review.fairness if review else card.fairness
            yield {
                "table": table.name,
                "task": table.task,
                "algorithm": algorithm,
                "way": way,
                "promised": card.disparity,
                "tested": card.scores[card.goal_metric.key],
                "is_later": bool(review),
                "disparity": fairness.disparity,
                "low": fairness.disparity_range[0],
                "noise": fairness.disparity_noise,
                "points": 100 * (review.score if review else card.scores[card.goal_metric.key]),
                "is_in_range": card.disparity_range[0] <= fairness.disparity <= card.disparity_range[1],
            }


def summarise(found):
    wide = found.pivot(index=["task", "table", "algorithm"], columns="way", values=["disparity", "points"])
    wide["points"] = wide["points"].rsub(wide["points"]["kept"], axis=0)
    print("Disparity, and points given up against keeping the column", wide.round(3).to_string(), sep="\n")
    print(wide.groupby("task").agg(["median", "mean"]).round(3).T.to_string())
    later = found[found.is_later & (found.way != "kept")]
    print(f"Of {len(later)} later disparities, {later.is_in_range.sum()} lay in the card's range.")
    picks = pd.concat(
        later[later.promised <= limit].sort_values("tested").groupby("table").tail(1).assign(limit=limit)
        for limit in LIMITS
    )
    print(
        f"Of {len(picks)} best models within a limit, {(picks.disparity <= picks.limit).sum()} kept it on later rows, "
        f"and {(picks.low > picks.limit).sum()} broke it clearly. The most over: "
        f"{(picks.disparity - picks.limit).max():.3f}."
    )


def main(manifest, half):
    listed = pd.read_csv(manifest)
    tables = listed[listed.name.isin(TABLES[half])].itertuples()
    summarise(pd.DataFrame(row for each in tables for row in measure(each, TABLES[half][each.name], manifest.parent)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("manifest", type=Path)
    parser.add_argument("--tuning", dest="half", action="store_const", const="tuning", default="reported")
    warnings.simplefilter("ignore")
    main(**vars(parser.parse_args()))
