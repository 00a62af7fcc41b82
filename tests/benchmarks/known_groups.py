"""What the effects of known groups gain on later rows of those groups, and whether their promise comes true.

    python -m tests.benchmarks.known_groups PATH/TO/manifest.csv

It takes the untuned tables in which METAL offers a column as the group, and names that column. LightGBM learns two
thirds of the rows, drawn at random, so that the rest share the groups. The baselines are the same model when it is not
given the column, and one that takes the rows as independent and learns from the column.
"""

import argparse
import tempfile
import warnings
import zlib
from pathlib import Path

import numpy as np
import pandas as pd

import kb
from kb.characteristics.relation import group_candidates
from kb.reading.load import read_table
from kb.types.request import DataRequest
from tests.benchmarks.race import LARGE, cut, loss_of


def judge(table, manifest, knowledge_base):
    """The table's ratios of losses; only its name if it got no effects, and None if it has no such column."""
    train, test = cut(table, manifest)
    if not (candidates := group_candidates(read_table(DataRequest("frame", "target", table.task), train))):
        return None
    column = candidates[0].column
    truth = test.pop("target").to_numpy()
    metric = "log_loss" if table.task == "classification" else "rmse"
    settings = {"algorithm": "lightgbm", "task": table.task, "metric": metric, "kb": knowledge_base, "save": False}

    def loss(model, rows):
        return loss_of(model.predict_proba(rows) if table.task == "classification" else model.predict(rows), truth)

    grouped = kb.fit(train, "target", group=column, time="", **settings)
    if not grouped.card.known_groups:
        return {"table": table.name}
    with_effects = loss(grouped, test)
    low, high = grouped.card.known_groups.expected_range
    return {
        "table": table.name,
        "over_without": with_effects / loss(grouped, test.drop(columns=column)),
        "over_independent": with_effects / loss(kb.fit(train, "target", independent=True, **settings), test),
        "over_promised": with_effects / grouped.card.known_groups.expected,
        "is_in_range": low <= with_effects <= high,
    }


def main(manifest):
    tables = pd.read_csv(manifest).query(f"300 <= rows <= {LARGE} and numeric_attrs < 100")
    tables = tables[[zlib.crc32(family.encode()) % 2 == 1 for family in tables.family]]
    with tempfile.TemporaryDirectory() as folder:
        judged = [judge(table, manifest, Path(folder) / "metal.db") for table in tables.itertuples()]
    results = pd.DataFrame(filter(None, judged)).set_index("table")
    print(results.round(3).to_string())
    ratios = results.filter(like="over").dropna()
    print(f"{len(ratios)} of {len(results)} tables got effects")
    print(pd.DataFrame({"geometric mean": np.exp(np.log(ratios).mean()), "median": ratios.median()}).round(3))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("manifest", type=Path)
    warnings.simplefilter("ignore")
    main(**vars(parser.parse_args()))
