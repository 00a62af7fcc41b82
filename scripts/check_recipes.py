"""Train and apply every algorithm of the catalogue that is installed, with any deprecation in that as an error."""

import warnings

import numpy as np
import pandas as pd

from kb.reading.load import read_table
from kb.recipes.calls import build
from kb.recipes.catalogue import CATALOGUE
from kb.types.request import DataRequest
from kb.workers.pools import missing_here

ROWS = 200


def every_kind_of_column() -> pd.DataFrame:
    random = np.random.RandomState(0)
    return pd.DataFrame(
        {
            "amount": np.where(random.uniform(size=ROWS) < 0.1, np.nan, random.normal(size=ROWS)),
            "city": random.choice(["Graz", "Lyon", "Porto"], ROWS),
            "shop": [f"s{number}" for number in random.randint(50, size=ROWS)],
            "day": pd.date_range("2024", periods=ROWS),
            "remark": [" ".join(random.choice(["good", "bad", "late", "kind", "cheap"], 8)) for _ in range(ROWS)],
            "number": random.normal(size=ROWS),
            "label": random.choice(["yes", "no"], ROWS),
        }
    )


def main() -> None:
    count, faults = 0, set()
    for target, metric in (("label", "balanced_accuracy"), ("number", "mae")):
        table = read_table(DataRequest("frame", target), every_kind_of_column())
        for algorithm in (each for each in CATALOGUE[table.task].values() if not missing_here(each.packages)):
            for each in (algorithm.suited_to(metric), *other_settings(algorithm)):
                model = build(pipeline_recipe(each, table))  # what a library does on import is not our recipe
                with warnings.catch_warnings(record=True, action="always") as caught:
                    model.fit(table.attributes, table.labels).predict(table.attributes)
                deprecations = (w for w in caught if issubclass(w.category, DeprecationWarning | FutureWarning))
                count, faults = count + 1, faults | {f"{each.id}: {found.message}" for found in deprecations}
    if faults:
        raise SystemExit("\n".join(sorted(faults)))
    print(f"{count} recipes train with no deprecation.")


if __name__ == "__main__":
    main()
