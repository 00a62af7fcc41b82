"""The latency that the ranking states, before and after a trial, over that of the delivered model or its ONNX file.

    python tests/benchmarks/latency.py PATH/TO/manifest.csv [--tables N] [--tuning]

The tables are the smallest plain ones of race.py. A delivered latency is the median CPU time of `predict` on 30
frames of one row, or of ONNX Runtime on the same rows. The last column is the share behind ONNX_SHARE_OF_LATENCY.
"""

import argparse
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import race

ALGORITHMS = ("spline_gam", "decision_tree", "mlp", "lightgbm", "catboost", "random_forest")
N_ROWS = 30


def median_seconds(work, arguments):
    seconds = []
    for argument in arguments:
        start = time.process_time()
        work(argument)
        seconds.append(time.process_time() - start)
    return np.median(seconds)


def ratios_of(base, known, later, algorithm, folder):
    from kb import service
    from kb.conversion.runtime import open_session
    from kb.types.criteria import PORTABLE_LIMIT
    from kb.types.profiles import ProfileRequest
    from tests.converting import as_inputs
    from tests.simulation import SimulatedWorkers

    dataset = service.open_dataset(base, *service.as_request(known, "target", independent=True), whole=True)
    portable = service.Consultation.open(base, dataset, ProfileRequest(None, {"limits": (PORTABLE_LIMIT,)}))
    in_python = portable.advice.preferences.amended(limits=[""])

    def stated():
        ways = (portable.with_preferences(in_python), portable)
        return np.array([each.advice.entry(algorithm).forecast.latency for each in ways])

    untried = stated()
    model = service.fit(portable, SimulatedWorkers(), algorithm)
    tried = stated()
    rows = [later.drop(columns="target")[at : at + 1] for at in range(N_ROWS)]
    conversion = model.convert(folder / "model.onnx")
    session = open_session((folder / "model.onnx").read_bytes())
    inputs = [as_inputs(row, conversion) for row in rows]
    python = median_seconds(model.predict, rows)
    onnx = median_seconds(lambda row: session.run(None, row), inputs)
    names = ("untried", "untried_onnx", "tried", "tried_onnx")
    ratios = dict(zip(names, [*untried / [python, onnx], *tried / [python, onnx]], strict=True))
    return {"python_ms": 1e3 * python, "onnx_ms": 1e3 * onnx, **ratios, "onnx_share": onnx / python}


def main(manifest, tables, tuning):
    from kb import service

    chosen = race.chosen_tables(manifest, tuning).query("kind == 'plain'").nsmallest(tables, "rows")
    results = {}
    with tempfile.TemporaryDirectory() as scratch:
        for table in chosen.itertuples():
            base = service.KnowledgeBase(Path(scratch) / "metal.db", save=False)
            race.without_family(base, table)
            for algorithm in ALGORITHMS:
                results[table.name, algorithm] = ratios_of(base, *race.cut(table, manifest), algorithm, Path(scratch))
    found = pd.DataFrame(results).T
    print(found.groupby(level=1).median().round(3).to_string())
    print(found.agg(["min", "median", "mean", "max"]).round(3).to_string())


if __name__ == "__main__":
    sys.path.append(str(Path(__file__).parents[2]))
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("manifest", type=Path)
    parser.add_argument("--tables", type=int, default=6)
    parser.add_argument("--tuning", action="store_true")
    with warnings.catch_warnings(action="ignore"):
        main(**vars(parser.parse_args()))
