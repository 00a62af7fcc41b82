"""Read a new file for a trained model. Columns, units and levels are those of training: none is guessed again."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from kb.reading.cells import as_text, is_text, python_text
from kb.reading.converting import NewColumn
from kb.reading.evidence import FormatEvidence
from kb.reading.joined_dates import with_joined_date
from kb.reading.raw import Columns, RawTable
from kb.reading.sources import open_frame, open_source
from kb.types.reading import Reading
from kb.types.request import NO_OPTIONS, ReadOptions
from solver.errors import MetalError, Note
from solver.names import counted, find_name, listed, loose, matching_names, only_match, quoted


@dataclass(frozen=True, eq=False)
class Batch:
    """`attributes` is like the training table's, with any unseen levels after the known ones. `kept` is plain text.

    `groups` is the reading's `group`, if the table has that column.
    """

    attributes: pd.DataFrame
    kept: dict[str, list[str]]
    groups: pd.Series | None = None


class NewRows:
    """The rows of a file or a frame in batches, in their order. It can be iterated more than once.

    All cells are checked when it is made, so a refusal comes before the first row and the notes are complete.
    """

    def __init__(
        self, reading: Reading, data: str | Path | Any, options: ReadOptions = NO_OPTIONS, keep: Sequence[str] = ()
    ) -> None:
        is_file = isinstance(data, str | Path)
        raw = open_source(data, options, reading) if is_file else open_frame(data, options, reading)
        raw = _with_joined_dates(raw, reading)
        self._raw = raw
        self.reading = reading
        self.n_rows = raw.n_rows
        names, placed = _find_columns(reading, raw)
        self.kept_names = tuple(dict.fromkeys(find_name(typed, raw.names, "column") for typed in keep))
        trained = dict(zip(names, reading.attributes, strict=True))
        group_name = _find_group_column(reading, raw, names)
        self._has_groups = group_name is not None
        if reading.group and group_name:
            trained[group_name] = reading.group
        elif reading.group and reading.group.levels:
            placed.append(Note(f"Without {quoted(reading.group.name)}, each row is predicted as one of a new group."))
        evidence = FormatEvidence(raw, trained)
        self._columns = [NewColumn(column, name, raw, evidence, reading.origin) for name, column in trained.items()]
        self._names = [*trained, *self.kept_names]
        self._whole: list[tuple[pd.DataFrame, Columns]] = []
        for attributes, kept in self._read():  # this checks every cell; a table of one batch is not read again
            self._whole = [(attributes, kept)] if len(attributes) == raw.n_rows else []
        remarks = [note for column in self._columns[: len(names)] for note in column.verdict()]
        self.notes: list[Note] = [*raw.notes, *placed, *remarks]

    def __iter__(self) -> Iterator[Batch]:
        for attributes, kept in self._whole or self._read():
            texts = dict(zip(self.kept_names, map(_as_it_stood, kept), strict=True))
            if self._has_groups:
                yield Batch(attributes.iloc[:, :-1], texts, attributes.iloc[:, -1])
            else:
                yield Batch(attributes, texts)

    def notes_apart_from(self, keys: Sequence[str], time: str) -> list[Note]:
        """The notes without those on unseen levels of the `keys` and on missing times, which a forecast words."""
        left_out = [note for each in self._columns if each.trained.name in keys for note in each.unseen_notes()]
        left_out += [note for each in self._columns if each.trained.name == time for note in each.missing_value_notes()]
        return [note for note in self.notes if note not in left_out]

    def _read(self) -> Iterator[tuple[pd.DataFrame, Columns]]:
        """Each batch's attributes, and its cells of the kept columns."""
        start = 0
        for cells in self._raw.batches(self._names):
            rows = pd.RangeIndex(start, start + len(cells[0]))
            values = {column.trained.name: column.read(cells[at], start) for at, column in enumerate(self._columns)}
            yield pd.DataFrame(values, index=rows, copy=False), cells[len(values) :]
            start = rows.stop


def _with_joined_dates(raw: RawTable, reading: Reading) -> RawTable:
    """The table with any date that training joined from a year and a month, unless it has that column itself."""
    for column in reading.attributes:
        if not column.parts or column.name in raw.positions:
            continue
        parts = {}
        for unit, trained_name in column.parts:
            if (name := only_match(trained_name, raw.names)) is None:
                cause = f"The table lacks the column {quoted(trained_name)}, which the model needs for the date."
                raise MetalError(cause, "Add or rename what is lacking")
            parts[unit] = name
        raw = with_joined_date(raw, column.name, parts)
    return raw


def _as_it_stood(cells: pa.ChunkedArray) -> list[str]:
    if pa.types.is_float32(cells.type):  # as a Python float, 0.1 would gain digits
        cells = as_text(cells)
    return [cell or "" for cell in cells.to_pylist()] if is_text(cells) else list(map(python_text, cells))


def _find_columns(reading: Reading, raw: RawTable) -> tuple[list[str], list[Note]]:
    """The file's name for each attribute."""
    wanted = [column.name for column in reading.attributes]
    named_alike = raw.origin.has_header and matching_names(wanted[0], raw.names)
    if not reading.origin.has_header and not named_alike:
        return _columns_by_position(reading, raw)
    trained_names = {*reading.names, *wanted}
    alike: dict[str, list[str]] = {}  # the file's other names, by their loose form
    for name in raw.names:
        if name not in trained_names:
            alike.setdefault(loose(name), []).append(name)
    found: dict[str, str] = {}  # from the file's name to training's
    lacking = []
    for name in wanted:
        matches = [name] if name in raw.positions else matching_names(name, alike.get(loose(name), ()))
        if not matches:
            lacking.append(name)
            continue
        repeat = f"{matches[0]} (2)"  # as a repeated heading is renamed
        if repeat in raw.positions and not matching_names(repeat, trained_names):
            matches.append(repeat)
        if len(matches) > 1:
            meant = listed(matches, conjunction="or")
            raise MetalError(f"The model's column {quoted(name)} could be {meant}.", "Rename or remove one")
        if matches[0] in found:
            meant = listed([found[matches[0]], name], conjunction="or")
            raise MetalError(f"The column {quoted(matches[0])} could be the model's {meant}.", "Name it exactly")
        found[matches[0]] = name
    if lacking:
        which = "the column" if len(lacking) == 1 else f"{len(lacking):,} columns,"
        has = "" if found else f" It has {listed(raw.names)}."
        cause = f"The table lacks {which} {listed(lacking, 20)}, which the model needs.{has}"
        raise MetalError(cause, "Add or rename what is lacking")
    return list(found), []


def _find_group_column(reading: Reading, raw: RawTable, taken: Sequence[str]) -> str | None:
    """The file's name for the reading's group, if it has that column. Without a header, only all columns show that."""
    if reading.group is None or not (raw.origin.has_header or len(raw.names) == len(reading.names)):
        return None
    return only_match(reading.group.name, [name for name in raw.names if name not in taken])


def _columns_by_position(reading: Reading, raw: RawTable) -> tuple[list[str], list[Note]]:
    """Without names, the columns stand as in training: all of them, all but the target, or the attributes alone."""
    positions = [column.position for column in reading.attributes]
    target = reading.target.position
    name_at = {position: name for name, position in raw.positions.items()}
    width = max(name_at) + 1
    trained_width = int(reading.names[-1].split()[-1])  # the last name is like "column 7"
    if width == trained_width - 1:
        positions = [at - (at > target) for at in positions]
    elif width == len(positions):
        positions = list(range(width))
    if (width < trained_width - 1 and width != len(positions)) or not all(at in name_at for at in positions):
        raise MetalError(
            f"The table has {counted(width, 'column')}, but the model learned from {trained_width:,} with no names.",
            "Give the same columns in the same order, with or without the target",
        )
    cause = f"The model learned from {trained_width:,} columns with no names, so the first ones are taken in order."
    return [name_at[at] for at in positions], [Note(cause)] if width > trained_width else []
