"""Settle the decimal mark and the order of dates from the whole of a file."""

import pyarrow as pa
import pyarrow.compute as pc

from kb.reading import dates, numbers
from kb.reading.cells import as_text, is_text
from kb.reading.raw import RawTable
from kb.reading.spelling import PADDING
from kb.types.reading import ColumnReading


class FormatEvidence:
    """What the whole file proves about cells that can be read in two ways.

    The file is searched only when such a cell turns up, and then in full, so that no batch decides for itself.
    """

    def __init__(self, raw: RawTable, trained: dict[str, ColumnReading]) -> None:
        self._raw = raw
        self._trained = trained
        self._proofs: dict[str, dict[str, set[str]]] = {}

    def proven(self, kind: str, name: str = "") -> str | None:
        """The mark of a "number" or the order of a "date". The named column counts most, then the model's others."""
        if kind not in self._proofs:
            self._proofs[kind] = self._search(kind)
        proofs = self._proofs[kind]
        origin = self._raw.origin
        if kind == "number" and origin.format == "workbook":  # its numeric cells have a point, whatever its text has
            proofs = {name: proofs.get(name, set())}
        elif origin.format == "delimited" and origin.separator == ",":  # there, a quoted "1,2" may as well be a list
            proofs = {other: marks if other in self._trained else marks - {","} for other, marks in proofs.items()}
        for names in ([name], self._trained, proofs):
            if proven := set().union(*(proofs.get(other, ()) for other in names)):
                return proven.pop() if len(proven) == 1 else None
        return None

    def _search(self, kind: str) -> dict[str, set[str]]:
        prove = numbers.proven_marks if kind == "number" else dates.proven_orders
        names = [
            name for name in self._raw.names if name not in self._trained or self._trained[name].format.kind == kind
        ]
        proofs: dict[str, set[str]] = {name: set() for name in names}
        for batch in self._raw.batches(names) if names else ():
            for name, cells in zip(names, batch, strict=True):
                if is_text(cells) or pa.types.is_dictionary(cells.type):
                    proofs[name].update(prove(pc.utf8_trim(as_text(cells), PADDING)))
        return proofs
