"""Whether a review keeps a model's training rows out of real tables that were sorted, corrected and thinned.

python -m tests.benchmarks.unseen_rows MANIFEST

A model learns two thirds of each table.
"""

import sys
import warnings
import zlib
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from kb import MetalError
from kb.delivery.assembling import assemble_untested
from kb.delivery.later_rows import LaterRows
from kb.delivery.reference import summarise_rows
from kb.review.unseen import mark_unseen_rows
from kb.trials.rows import rows_of
from kb.types.request import NO_GOAL
from tests.learning import table_of

MOST_ROWS = 3_000
MOST_COLUMNS = 40
CHANGED_SHARE = 0.02


class Untrained:
    """Stands in for a pipeline, since no prediction is needed."""

    kind = "numbers"


def spoil(frame, target, random):
    """The frame sorted by its target, with some rows deleted, and one cell changed in some others."""
    frame = frame.sample(frac=1 - CHANGED_SHARE, random_state=random)
    columns = frame.columns.drop(target)
    for row in frame.index[: round(CHANGED_SHARE * len(frame))]:
        column = random.choice(columns)
        frame.loc[row, column] = frame[column].iloc[random.randint(len(frame))]
    return frame.sort_values(target)


def model_of(frame, entry):
    rows = rows_of(table_of(frame, entry.target, task=entry.task), NO_GOAL)
    model = assemble_untested("", [Untrained()], [1.0], rows)
    return replace(model, reference=summarise_rows(rows, model.reading))


def main(manifest):
    warnings.simplefilter("ignore")
    found = Counter()
    kept = []
    for entry in pd.read_csv(manifest).itertuples():
        if zlib.crc32(entry.name.encode()) % 4:
            continue
        random = np.random.RandomState(0)
        frame = pd.read_parquet(Path(manifest).parent / entry.file).dropna(subset=entry.target)
        frame = frame[[*frame.columns.drop(entry.target)[:MOST_COLUMNS], entry.target]]
        frame = frame.sample(min(len(frame), MOST_ROWS), random_state=random).reset_index(drop=True)
        n_old = 2 * len(frame) // 3
        try:
            model = model_of(frame[:n_old], entry)
            of_half = model_of(frame[: len(frame) // 2], entry)
            as_many = mark_unseen_rows(of_half, LaterRows(of_half.reading, frame[len(frame) // 2 :]))
            spoiled = spoil(frame, entry.target, random)
            fresh, unseen = (
                mark_unseen_rows(model, LaterRows(model.reading, each)) for each in (frame[n_old:], spoiled)
            )
        except MetalError:
            found["not read"] += 1
            continue
        scored = spoiled.index[unseen.mask]
        n_leaked = int((scored < n_old).sum()) if unseen.is_certain else 0
        found["tables"] += 1
        found[f"with {len(model.reference.row_filters)} filters"] += 1
        found["new rows alone: some left out"] += not fresh.mask.all()
        found["new rows alone: no verdict but worse"] += not fresh.is_certain
        found["as many new rows alone: no verdict but worse"] += not as_many.is_certain
        window = frame[n_old // 2 :].sample(frac=1, random_state=random)
        in_window = mark_unseen_rows(model, LaterRows(model.reading, window))
        found["half deleted: missed"] += in_window.is_certain and (window.index[in_window.mask] < n_old).any()
        found["spoiled: no verdict but worse"] += not unseen.is_certain
        found["spoiled: some training row scored"] += n_leaked > 0
        found["spoiled: over 2% of training rows scored"] += n_leaked > CHANGED_SHARE * n_old
        found["training rows scored"] += n_leaked
        found["training rows"] += n_old
        kept += [(scored >= n_old).sum() / (spoiled.index >= n_old).sum()] if unseen.is_certain else []
    for what, count in sorted(found.items()):
        print(f"| {what} | {count} |")
    print(f"| median share of the new rows that is scored | {np.median(kept):.0%} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
