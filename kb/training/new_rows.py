"""Rows on their way into a model: in slices that bound its memory, and watched for values that it has never met."""

from collections import Counter
from collections.abc import Iterator

from kb.characteristics.sample import as_numbers
from kb.model.card import Card
from kb.reading.applying import Batch, NewRows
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
            for name, (least, most) in self._ranges.items():
                values, width = as_numbers(batch.attributes[name]), most - least
                self._far[name] += int(((values < least - width) | (values > most + width)).sum())
            for start in range(0, len(batch.attributes), _SLICE_ROWS):
                rows = slice(start, start + _SLICE_ROWS)
                yield Batch(batch.attributes.iloc[rows], {name: cells[rows] for name, cells in batch.kept.items()})

    @property
    def notes(self) -> list[str]:
        far = [f"{quoted(name)} in {counted(count, 'row')}" for name, count in self._far.most_common(5) if count]
        cause = f"Some values lie far outside the range seen in training: {joined(far)}."
        return [
            *self._rows.notes,
            *([Note(cause, "Check their units, and trust those predictions less")] if far else []),
        ]
