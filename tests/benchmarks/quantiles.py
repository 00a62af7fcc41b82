"""The share of new outcomes that a model for a quantile covers, and its pinball loss, on real tables.

    python tests/benchmarks/quantiles.py CORPUS/manifest.csv RELATED/manifest.csv [--quantile Q] [--tuning]

METAL's model is the default `fit`. The plain way is LightGBM with its quantile objective and its defaults, and the
baseline one quantile of all training rows. Tables are cut as in race.py and related.py.
"""

import argparse
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import race
import related_tables
from lightgbm import LGBMRegressor
from sklearn.metrics import mean_pinball_loss

MOST_ROWS = 20_000


def cases(corpus, related, tuning):
    """Each table's name, its kind, the rows to learn from, those to judge on, and the goal."""
    for table in race.chosen_tables(corpus, tuning).query("task == 'regression' and kind == 'plain'").itertuples():
        yield table.name, "independent", *race.cut(table, corpus), {"independent": True}
    for table in related_tables.listed([related], tuning).query("task == 'regression'").itertuples():
        known, later = related_tables.cut(table)
        if len(known) <= MOST_ROWS:
            yield table.name, table.kind, known, later, {table.kind: table.column}


def predict_plainly(known, later, quantile):
    rows = pd.concat([known, later]).drop(columns="target")
    rows = rows.assign(**{name: rows[name].astype("int64") for name in rows.select_dtypes("datetime")})
    rows = rows.astype(dict.fromkeys(rows.select_dtypes(exclude="number"), "category"))
    rows.columns = range(rows.shape[1])
    model = LGBMRegressor(objective="quantile", alpha=quantile, n_jobs=1, verbose=-1)
    return model.fit(rows[: len(known)], known.target).predict(rows[len(known) :])


def main(corpus, related, quantile, tuning):
    from kb import service
    from tests.later import fitted
    from tests.simulation import SimulatedWorkers

    results = []
    with tempfile.TemporaryDirectory() as scratch:
        base = service.KnowledgeBase(Path(scratch) / "metal.db", save=False)
        for name, kind, known, later, goal in cases(corpus, related, tuning):
            model = fitted(
                base, SimulatedWorkers(), known, "target", None, task="regression", quantile=quantile, **goal
            )
            constant = np.full(len(later), known.target.quantile(quantile))
            ways = {"metal": model.predict(later), "plain": predict_plainly(known, later, quantile)}
            row = {"table": name, "kind": kind, "rows": len(later)}
            for way, predictions in ways.items():
                losses = [mean_pinball_loss(later.target, each, alpha=quantile) for each in (predictions, constant)]
                row |= {f"{way}_covers": np.mean(later.target <= predictions), f"{way}_loss": losses[0] / losses[1]}
            results.append(row)
    table = pd.DataFrame(results).set_index(["kind", "table"])
    print(table.round(3).to_string(), table.groupby("kind").agg(["median", "mean"]).round(3).to_string(), sep="\n")


if __name__ == "__main__":
    sys.path.append(str(Path(__file__).parents[2]))
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("related", type=Path)
    parser.add_argument("--quantile", type=float, default=0.9)
    parser.add_argument("--tuning", action="store_true")
    with warnings.catch_warnings(action="ignore"):
        main(**vars(parser.parse_args()))
