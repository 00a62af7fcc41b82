"""Settle the decimal mark and the order of dates in a new file."""

from collections.abc import Callable

import pyarrow as pa
import pyarrow.compute as pc

from kb.reading import dates, numbers
from kb.reading.cells import as_text, is_text
from kb.reading.raw import RawTable
from kb.reading.spelling import PADDING
from kb.types.reading import ColumnReading
from kb.types.request import ReadOptions


class Evidence:
    """What the options say or the whole file proves about cells that can be read in two ways.

    The file is searched only when such a cell turns up, and then in full, so that no batch decides for itself.
    """

    def __init__(self, raw: RawTable, options: ReadOptions, trained: dict[str, ColumnReading]) -> None:
        self.options, self._raw, self._trained = options, raw, trained
        self._proofs: dict[str, dict[str, set[str]]] = {}

    def decimal(self, name: str) -> str | None:
        if self.options.decimal:
            return self.options.decimal
        origin = self._raw.origin
        proofs = self._search("number", numbers.proven_marks)
        if origin.format == "workbook":  # its numeric cells have a point, whatever its text has
            proofs = {name: proofs[name]}
        elif origin.format == "delimited" and origin.separator == ",":  # there, a quoted "1,2" may as well be a list
            proofs = {other: marks if other in self._trained else marks - {","} for other, marks in proofs.items()}
        return self._agreed(name, proofs)

    def date_order(self, name: str) -> str | None:
        return self._agreed(name, self._search("date", dates.proven_orders))

    def _agreed(self, name: str, proofs: dict[str, set[str]]) -> str | None:
        """The column itself counts most, then the model's other columns, then the rest."""
        for names in ([name], self._trained, proofs):
            if proven := set().union(*(proofs.get(other, ()) for other in names)):
                return proven.pop() if len(proven) == 1 else None
        return None

    def _search(self, kind: str, prove: Callable[[pa.ChunkedArray], list[str]]) -> dict[str, set[str]]:
        if kind not in self._proofs:
            trained = self._trained
            names = [name for name in self._raw.names if name not in trained or trained[name].format.kind == kind]
            self._proofs[kind] = {name: set() for name in names}
            for batch in self._raw.batches(names) if names else ():
                for name, cells in zip(names, batch, strict=True):
                    if is_text(cells) or pa.types.is_dictionary(cells.type):
                        self._proofs[kind][name].update(prove(pc.utf8_trim(as_text(cells), PADDING)))
        return self._proofs[kind]
