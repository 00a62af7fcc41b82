"""Find attributes that nearly give the target away."""

from collections import Counter

import numpy as np

from kb.characteristics.relation import time_candidates
from kb.characteristics.sample import as_numbers
from kb.types.table import Table
from solver.errors import Note, Remedy
from solver.names import quoted

_MOST_WARNINGS = 3
_ROWS = 5_000
_SUSPICIOUS = 0.95


def telltale_columns(table: Table) -> dict[str, float]:
    """Each suspicious attribute, with the share of the target's variation that it explains alone.

    Sorted by a telltale attribute, a row's target is nearly that of the row before.
    """
    _, codes, sizes = np.unique(table.labels[:_ROWS], return_inverse=True, return_counts=True)
    if len(sizes) < 2:
        return {}
    names = [column.name for column in table.reading.attributes if not column.is_text]
    if not names:
        return {}
    columns = [as_numbers(column) for _, column in table.attributes.iloc[:_ROWS][names].items()]
    order = np.argsort(np.column_stack(columns), axis=0, kind="stable")
    if table.task == "classification":
        change = (np.diff(codes[order], axis=0) != 0).mean(axis=0)
        by_chance = 1 - ((sizes / sizes.sum()) ** 2).sum()
    else:
        ranks = (np.cumsum(sizes) - sizes / 2)[codes]  # so that a few outliers decide nothing
        change = (np.diff(ranks[order], axis=0) ** 2).mean(axis=0)
        by_chance = 2 * ranks.var()
    # Even a perfect copy changes class once between each pair of classes.
    unavoidable = (len(sizes) - 1) / (len(codes) - 1) if table.task == "classification" else 0.0
    explained = 1 - np.maximum(change - unavoidable, 0) / by_chance
    return {name: float(share) for name, share in zip(names, explained, strict=True) if share >= _SUSPICIOUS}


def leak_warnings(table: Table) -> dict[str, Note]:
    """A warning on each of the most suspicious attributes. A target that follows the time has a trend, and no leak."""
    remedy = Remedy("If it is not known at the time of prediction, leave it out", "ignore")
    shares = Counter(telltale_columns(table))
    for candidate in time_candidates(table) if shares else ():
        if candidate.is_likely:
            del shares[candidate.column]
    return {
        name: Note(f"{quoted(name)} alone nearly gives the target away ({share:.0%} of it).", remedy, level="warning")
        for name, share in shares.most_common(_MOST_WARNINGS)
    }
