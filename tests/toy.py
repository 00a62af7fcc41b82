"""A made-up knowledge base, small enough to reason about: `quick` wins on small datasets and `heavy` on large ones."""

import math

from kb.exchange.importing import import_bundle
from kb.exchange.reading import read_bundle
from kb.service import KnowledgeBase
from kb.types.spreadsheet import to_csv

SIZES = [round(100 * 1.45**step) for step in range(20)]
HEADER = ["dataset", "algorithm", "accuracy", "train_time", "test_time", "model_size", "status"]


def dataset_rows():
    return [[f"d{rows}", rows, 5 + step % 3, step % 2, 2] for step, rows in enumerate(SIZES)]


def result_rows():
    found = []
    for rows in SIZES:
        lead = 0.02 * (math.log10(rows) - 3.5)
        found += [
            [f"d{rows}", "quick", 0.80, rows * 1e-5, 0.001, 1e3, "ok"],
            [f"d{rows}", "heavy", 0.80 + 2 * lead, rows * 1e-3, 0.05, rows * 100, "ok"],
            [f"d{rows}", "middle", 0.79 + lead, rows * 1e-4, 0.01, 1e5, "ok"],
            [f"d{rows}", "poor", 0.60, rows * 1e-4, 0.01, 1e5, "ok"],
        ]
    return found


def write_tables(folder, results=None, header=HEADER, datasets=None):
    folder.mkdir(exist_ok=True)
    names = ["dataset", "n_examples", "n_numeric", "n_symbolic", "n_classes"]
    (folder / "datasets.csv").write_text(to_csv(names, datasets or dataset_rows()))
    (folder / "results.csv").write_text(to_csv(header, results or result_rows()))
    return folder


def import_folder(base, folder, **settings):
    bundle = read_bundle(folder / "results.csv", folder / "datasets.csv")
    import_bundle(base.store, bundle, folder, **settings)
    return bundle


def toy_base(folder, results=None, header=HEADER):
    base = KnowledgeBase(folder / "toy.db", empty=True)
    import_folder(base, write_tables(folder / "toy", results, header))
    return base


def contents(base):
    """Every row of every table, to tell whether anything changed."""
    with base.store.read() as db:
        return list(db.conn.iterdump())
