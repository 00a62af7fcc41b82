"""What three reasons for 10,000 rows cost, as a multiple of predicting them, and how often the first is the true one.

python -m tests.benchmarks.reasons  (about seven CPU minutes)

The target adds up a curve of each of ten columns, and other columns are noise. A row's true reason is its largest
term. The baseline names for every row the column whose terms are largest on average.
"""

import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from kb import service
from tests.later import fitted, with_changes

ROWS = 10_000
TRAINING_ROWS = 3_000
CURVES = (lambda x: x, lambda x: np.abs(x), np.tanh, lambda x: (x > 0.5) * 2.0, lambda x: -x)
CASES = (("ridge", 12), ("lightgbm", 12), ("extra_trees", 12), ("spline_gam", 12), ("ridge", 100), ("lightgbm", 100))


def table(n_rows, n_columns, seed):
    random = np.random.RandomState(seed)
    values = random.normal(size=(n_rows, n_columns)).round(3)
    terms = np.column_stack([curve(values[:, at]) for at, curve in enumerate(CURVES * 2)])
    frame = pd.DataFrame(values).add_prefix("x")
    return frame.assign(y=terms.sum(axis=1) + random.normal(0, 0.3, n_rows)), np.abs(terms - terms.mean(axis=0))


def seconds(work):
    start = time.process_time()
    work()
    return time.process_time() - start


def as_loaded(model):
    """The same model, with nothing kept from an earlier call."""
    return with_changes(model)


def line(name, model):
    rows, terms = table(ROWS, len(model.card.columns), 1)
    ratios = [seconds(lambda: as_loaded(model).reasons(rows)) / seconds(lambda: model.predict(rows)) for _ in range(3)]
    first = model.reasons(rows, 1)
    true = terms.argmax(axis=1)
    right = (first["column"].str[1:].astype(int).to_numpy() == true[first["row"]]).sum() / ROWS
    baseline = np.mean(true == terms.mean(axis=0).argmax())
    print(f"| {name} | {rows.shape[1] - 1} | {np.median(ratios):.1f} | {right:.0%} | {baseline:.0%} |", flush=True)


def main():
    warnings.simplefilter("ignore")
    print("| Model | Columns | Times a prediction, median of 3 | First reason is true | Baseline |")
    with tempfile.TemporaryDirectory() as scratch, service.Workers() as workers:
        knowledge_base = service.KnowledgeBase(Path(scratch) / "metal.db")
        models = {}
        for algorithm, n_columns in CASES:
            training = table(TRAINING_ROWS, n_columns, 0)[0]
            models[algorithm, n_columns] = fitted(knowledge_base, workers, training, "y", algorithm, "rmse")
            line(algorithm, models[algorithm, n_columns])
    one = models["lightgbm", 12]
    pipelines = [*one.predictor.pipelines, *models["spline_gam", 12].predictor.pipelines]
    line(
        "blend of lightgbm and spline_gam",
        with_changes(one, pipelines=pipelines, weights=[0.5, 0.5]),
    )


if __name__ == "__main__":
    main()
