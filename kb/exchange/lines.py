"""A table of an import, read row by row."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kb.reading.strict import BadCell, read_strictly
from kb.types.request import ReadOptions
from kb.types.spreadsheet import unguarded
from solver.errors import MetalError, Note
from solver.names import listed, matching_names, quoted


@dataclass(frozen=True)
class ImportLine:
    """`texts` and `numbers` hold the cells that are not empty, under their standard names."""

    place: str
    texts: dict[str, Any]
    numbers: dict[str, float]

    def refusal(self, fault: str, *remedies: str) -> MetalError:
        return MetalError(Note(fault, *remedies).after(f"{self.place}: "))

    def choice(self, column: str, choices: Iterable[str], default: str) -> Any:
        word = self.texts.get(column, default).casefold()
        if word not in choices:
            raise self.refusal(f"{column} is {quoted(word)}.", f"Use one of {listed(list(choices))}")
        return word


def read_lines(
    path: Path, options: ReadOptions, *, keys: tuple[str, ...], texts: Iterable[str], numbers: Iterable[str]
) -> tuple[list[ImportLine], list[Note]]:
    """Rows and notes. `keys` must be there. Any further column is kept if it holds numbers, and is no identifier."""
    try:
        table = read_strictly(path, options)
        text_columns = {key: table.text(key) for key in keys}
        text_columns |= {name: table.text(name) for name in texts if table.has(name)}
        number_columns = {name: table.numbers(name) for name in numbers if table.has(name)}
        standard = [*text_columns, *number_columns]
        unused = []
        for name in (name for name in table.names if not matching_names(name, standard)):
            key = "_".join(unguarded(name).casefold().split())
            try:
                if key.rpartition("_")[2] == "id":
                    unused.append(name)
                else:
                    number_columns[key] = table.numbers(name)
            except BadCell:
                unused.append(name)
    except MetalError as error:
        raise MetalError(error.note.after(f"{path.name}: ")) from error

    rows = []
    for number in range(len(table)):
        row = ImportLine(
            f"{path.name}, line {table.line(number)}",
            {name: unguarded(text) for name, cells in text_columns.items() if (text := cells[number])},
            {name: value for name, cells in number_columns.items() if (value := cells[number]) is not None},
        )
        if missing := [key for key in keys if key not in row.texts]:
            raise row.refusal(f"the {missing[0]} is missing.", "Fill it in, or delete the row")
        rows.append(row)
    notes = [*table.notes, *([Note(f"Not used, being text or identifiers: {listed(unused, 12)}.")] if unused else [])]
    return rows, [note.after(f"{path.name}: ") for note in notes]
