"""A table of an import, read row by row."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kb.data.options import ReadOptions
from kb.data.table import BadCell, read_table
from kb.spreadsheet import unguarded
from solver.errors import MetalError
from solver.names import listed, matching_names, quoted


@dataclass(frozen=True)
class Row:
    """`texts` and `numbers` hold the cells that are not empty, under their standard names."""

    place: str
    texts: dict[str, Any]
    numbers: dict[str, float]

    def refusal(self, fault: str) -> MetalError:
        return MetalError(f"{self.place}: {fault}")

    def choice(self, column: str, choices: Iterable[str], default: str) -> Any:
        word = self.texts.get(column, default).casefold()
        if word not in choices:
            raise self.refusal(f"{column} is {quoted(word)}. Use one of {listed(list(choices))}.")
        return word


def read_rows(
    path: Path, options: ReadOptions, *, keys: tuple[str, ...], texts: Iterable[str], numbers: Iterable[str]
) -> tuple[list[Row], list[str]]:
    """Rows and notes. `keys` must be there. Any further column is kept if it holds numbers, and is no identifier."""
    try:
        table = read_table(path, options)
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
        raise MetalError(f"{path.name}: {error}") from error

    def rows() -> Iterator[Row]:
        for number in range(len(table)):
            row = Row(
                f"{path.name}, line {table.line(number)}",
                {name: unguarded(text) for name, cells in text_columns.items() if (text := cells[number])},
                {name: value for name, cells in number_columns.items() if (value := cells[number]) is not None},
            )
            if missing := [key for key in keys if key not in row.texts]:
                raise row.refusal(f"the {missing[0]} is missing. Fill it in, or delete the row.")
            yield row

    notes = [*table.notes, *([f"Not used, being text or identifiers: {listed(unused, 12)}."] if unused else [])]
    return list(rows()), [f"{path.name}: {note}" for note in notes]
