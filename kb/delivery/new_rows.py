"""Rows on their way into a model: in slices that bound its memory, and watched for values that it has never met."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
import pandas as pd

from kb.characteristics.sample import as_numbers
from kb.reading.applying import Batch, NewRows
from kb.types.card import Card
from solver.errors import Note
from solver.names import counted, joined, quoted

_SLICE_ROWS = 5_000


class CheckedRows:
    """A value is far outside the training range if it misses that by more than the range is wide."""

    def __init__(self, rows: NewRows, card: Card) -> None:
        self._rows, self._ranges = rows, card.ranges
        self._far: Counter[str] = Counter()

    def __iter__(self) -> Iterator[Batch]:
        for batch in self._rows:
            for start in range(0, len(batch.attributes), _SLICE_ROWS):
                rows = slice(start, start + _SLICE_ROWS)
                attributes = batch.attributes.iloc[rows].copy()  # which joins the columns, so each step is quicker
                self._count_far(attributes)
                yield Batch(attributes, {name: cells[rows] for name, cells in batch.kept.items()})

    def _count_far(self, attributes: pd.DataFrame) -> None:
        dates = {name: as_numbers(attributes[name]) for name, kind in attributes.dtypes.items() if kind.kind == "M"}
        values = (attributes.assign(**dates) if dates else attributes)[list(self._ranges)].to_numpy(float)
        least, most = np.reshape(list(self._ranges.values()), (-1, 2)).T
        counts = ((values < least - (most - least)) | (values > most + (most - least))).sum(axis=0)
        self._far.update(dict(zip(self._ranges, counts.tolist(), strict=True)))

    @property
    def notes(self) -> list[str]:
        far = [f"{quoted(name)} in {counted(count, 'row')}" for name, count in self._far.most_common(5) if count]
        cause = f"Some values lie far outside the range seen in training: {joined(far)}."
        return [
            *self._rows.notes,
            *([Note(cause, "Check their units, and trust those predictions less")] if far else []),
        ]
