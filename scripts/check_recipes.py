"""Train, apply, save and load every algorithm of the catalogue that is installed. Any deprecation is an error."""

import warnings
from collections.abc import Iterator

import numpy as np
import pandas as pd
import skops.io

from kb.delivery.model_file import TRUSTED_TYPES
from kb.reading.load import read_table
from kb.recipes.algorithm import Algorithm
from kb.recipes.calls import build
from kb.recipes.catalogue import WITH_VARIANTS
from kb.recipes.pipelines import pipeline_call
from kb.types.metrics import BALANCED_ACCURACY, MAE, TWEEDIE
from kb.types.request import NO_GOAL, DataRequest
from kb.types.table import Table
from kb.workers.pools import missing_here

ROWS = 200


def every_kind_of_column() -> pd.DataFrame:
    random = np.random.RandomState(0)
    return pd.DataFrame(
        {
            "amount": random.poisson(1, ROWS) * random.gamma(2, size=ROWS),
            "size": np.where(random.uniform(size=ROWS) < 0.1, np.nan, random.normal(size=ROWS)),
            "city": random.choice(["Graz", "Lyon", "Porto"], ROWS),
            "shop": [f"s{number}" for number in random.randint(50, size=ROWS)],
            "day": pd.date_range("2024", periods=ROWS),
            "remark": [" ".join(random.choice(["good", "bad", "late", "kind", "cheap"], 8)) for _ in range(ROWS)],
            "number": random.normal(size=ROWS),
            "label": random.choice(["yes", "no"], ROWS),
        }
    )


def faults_of(algorithm: Algorithm, table: Table) -> Iterator[str]:
    """Each deprecation in its training, and each type in its file that a reader would refuse."""
    model = build(pipeline_call(algorithm, table.reading))  # what a library does on import is not our recipe
    with warnings.catch_warnings(record=True, action="always") as caught:
        predictions = model.fit(table.attributes, table.labels).predict(table.attributes)
    yield from (str(each.message) for each in caught if issubclass(each.category, DeprecationWarning | FutureWarning))
    packed = skops.io.dumps(model)
    types = skops.io.get_untrusted_types(data=packed)
    yield from (f"its file holds {name}, which is not in TRUSTED_TYPES" for name in set(types) - TRUSTED_TYPES)
    if not np.allclose(skops.io.loads(packed, trusted=types).predict(table.attributes), predictions):
        yield "it predicts otherwise after it is loaded"


def main() -> None:
    count = 0
    faults: set[str] = set()
    for target, metric in (("label", BALANCED_ACCURACY), ("number", MAE), ("amount", TWEEDIE)):
        table = read_table(DataRequest("frame", target), every_kind_of_column())
        for algorithm in WITH_VARIANTS[table.task].values():
            if not (missing_here([algorithm.package]) or algorithm.obstacle(metric, NO_GOAL)):
                count += 1
                faults |= {f"{algorithm.id}: {fault}" for fault in faults_of(algorithm.adapt_to_metric(metric), table)}
    if faults:
        raise SystemExit("\n".join(sorted(faults)))
    print(f"{count} recipes train with no deprecation, and survive their files.")


if __name__ == "__main__":
    main()
