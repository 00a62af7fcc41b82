"""Turn a file, a sample or a frame into a dataset."""

from __future__ import annotations

import re
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from kb.data import identity, limits
from kb.data.cells import as_text
from kb.data.columns import Quantity, type_column
from kb.data.formats.samples import SAMPLES
from kb.data.grid import Grid
from kb.data.levels import levels_of
from kb.data.model import ONE_HOT_LEVELS, Column, Dataset, Role
from kb.data.options import DataRequest
from kb.data.recipe import Origin, Recipe, Step
from kb.data.roles import Judged, judge
from kb.data.sources import open_source, with_options
from kb.data.target import Target, read_target
from solver.errors import MetalError
from solver.names import find_name, listed, quoted

if TYPE_CHECKING:
    import pandas as pd

PREVIEW_ROWS = 8
_MOST_REMARKS = 25
_ROLE_FLAGS: dict[Role, str] = {"ignored": "--ignore", "numeric": "--as-numeric", "symbolic": "--as-symbolic"}


def load_dataset(request: DataRequest, frame: pd.DataFrame | None = None) -> Dataset:
    """Read `request.source`, or the frame if there is one."""
    grid = _open(request, frame)
    asked = _asked_roles(request, grid.names)
    kept_names = {typed: find_name(typed, grid.names, "column") for typed in request.keep}
    target = _find_target(request, grid, asked)
    scan = _Scan(grid, target, asked)

    attributes = sorted(scan.used, key=lambda column: (column.role != "numeric", column.n_levels > ONE_HOT_LEVELS))
    if not attributes:
        raise _nothing_usable(scan.columns)
    rows = identity.shuffled_rows(scan.row_hashes)[: min(limits.SAMPLE_ROWS, limits.SAMPLE_CELLS // len(attributes))]
    values = np.empty((len(rows), len(attributes)))
    for at, column in enumerate(attributes):
        values[:, at] = scan.take(column.name).values(rows)
    labels = target.judged.values(rows)
    steps = tuple(scan.steps[column.name] for column in attributes)
    return Dataset(
        name=request.name or _default_name(request.source, grid.origin),
        task=target.task,
        target=target.judged.column.name,
        columns=tuple(scan.columns),
        attributes=tuple(attributes),
        values=values,
        labels=labels.astype(int) if target.task == "classification" else labels,
        n_examples=len(scan.row_hashes),
        missing_share=scan.gaps / (len(scan.row_hashes) * len(attributes)),
        class_counts=target.class_counts,
        fingerprint=identity.fingerprint(scan.row_hashes, target.task),
        notes=(*grid.notes, *target.notes, *_column_notes(scan.remarks)),
        kept={typed: scan.natural_values(name)[rows] for typed, name in kept_names.items()},
        preview=tuple(zip(*scan.previews, strict=True)),
        recipe=Recipe(grid.origin, steps, scan.steps[target.judged.column.name]),
    )


class _Scan:
    """One pass over all columns, for everything that is exact over the whole file."""

    def __init__(self, grid: Grid, target: Target, asked: dict[str, Role]) -> None:
        self.grid, self.asked = grid, asked
        self.answered = None if target.answered.all() else pa.array(target.answered)
        self.columns: list[Column] = []
        self.used: list[Column] = []
        self.steps: dict[str, Step] = {}
        self.remarks: dict[str, list[str]] = {}
        self.previews: list[list[str]] = []
        self.gaps = 0
        self._held: dict[str, Judged] = {}
        self.row_hashes = identity.combine(self._hashes(target))

    def _hashes(self, target: Target) -> Iterable[np.ndarray]:
        room = limits.SAMPLE_CELLS // self.grid.n_rows  # columns beyond these are read again for the sample
        for name, position in self.grid.positions.items():
            cells = self.grid.column(name)
            self.previews.append([cell or "" for cell in as_text(cells[:PREVIEW_ROWS]).to_pylist()])
            judged = target.judged if name == target.judged.column.name else self._judge(name, cells)
            del cells
            self.columns.append(judged.column)
            for remark in judged.remarks:
                self.remarks.setdefault(remark, []).append(name)
            if judged.column.role != "ignored":
                self.steps[name] = Step(position, judged.reading)
            if judged.column.role in ("numeric", "symbolic"):
                self.used.append(judged.column)
                self.gaps += int(np.isnan(judged.values()).sum())
                if len(self._held) < room:
                    self._held[name] = judged
                yield judged.hashes()
        yield target.judged.hashes()

    def take(self, name: str) -> Judged:
        return self._held.pop(name, None) or self._judge(name, self.grid.column(name))

    def natural_values(self, name: str) -> np.ndarray:
        """Numbers, days or level codes, also for a column that is no attribute."""
        cells = self._answered(self.grid.column(name))
        typed = type_column(cells, self.grid.conventions, insist=self.asked.get(name) == "numeric")
        if isinstance(typed, Quantity):
            return typed.values
        codes = levels_of(typed, cells, as_written=self.asked.get(name) == "symbolic").codes
        return np.where(codes < 0, np.nan, codes)

    def _answered(self, cells: pa.ChunkedArray) -> pa.ChunkedArray:
        return cells if self.answered is None else cells.filter(self.answered)

    def _judge(self, name: str, cells: pa.ChunkedArray) -> Judged:
        if self.asked.get(name) == "ignored":
            return Judged(Column(name, "ignored", "as asked"))
        return judge(name, self._answered(cells), self.grid.conventions, self.asked.get(name))


def _open(request: DataRequest, frame: pd.DataFrame | None) -> Grid:
    if frame is None:
        return open_source(request.source, request.options)
    from kb.data.formats.frame import read_frame

    return with_options(read_frame(frame, Origin("frame")), request.options)


def _default_name(source: str, origin: Origin) -> str:
    if origin.format == "sample":
        return origin.location
    return Path(re.sub(r"(?i)\.gz$", "", source)).stem or "data"


def _asked_roles(request: DataRequest, names: tuple[str, ...]) -> dict[str, Role]:
    asked: dict[str, Role] = {}
    for role, typed_names in zip(_ROLE_FLAGS, (request.ignore, request.numeric, request.symbolic), strict=True):
        for name in (find_name(typed, names, "column") for typed in typed_names):
            if asked.get(name, "ignored") not in ("ignored", role):
                raise MetalError(f"The column {quoted(name)} has both --as-numeric and --as-symbolic. Drop one.")
            asked[name] = role
    return asked


def _find_target(request: DataRequest, grid: Grid, asked: dict[str, Role]) -> Target:
    if len(grid.names) < 2:
        raise MetalError(
            f"The table has only one column, {listed(grid.names)}, and needs a target and an attribute. "
            "If its cells were not split, give --separator."
        )
    if request.target is None:
        name = next((name for name in reversed(grid.names) if asked.get(name) != "ignored"), grid.names[-1])
    else:
        name = find_name(request.target, grid.names, "column")
    if asked.get(name) == "ignored":
        raise MetalError(f"The column {quoted(name)} is the target, so it cannot be ignored. Change --ignore.")
    known = grid.origin.format == "sample" and name == grid.names[-1]
    task = request.task or (SAMPLES[grid.origin.location].task if known else None)
    return read_target(grid, name, task, asked.get(name), chosen=known or request.target is not None)


def _nothing_usable(columns: list[Column]) -> MetalError:
    reasons = [f"{quoted(column.name)}: {column.reason}" for column in columns if column.role == "ignored"]
    return MetalError(
        f"No attribute is usable ({'; '.join(reasons[:5])}{'; …' if len(reasons) > 5 else ''}). "
        "Add a column that varies, or use an ignored one with --as-numeric or --as-symbolic."
    )


def _column_notes(remarks: dict[str, list[str]]) -> list[str]:
    notes = [f"{listed(names)}: {remark}." for remark, names in remarks.items()]
    if len(notes) <= _MOST_REMARKS:
        return notes
    rest = dict.fromkeys(name for names in list(remarks.values())[_MOST_REMARKS:] for name in names)
    return [*notes[:_MOST_REMARKS], f"There are more notes of these kinds, on {listed(list(rest))}."]
