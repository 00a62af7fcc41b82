"""The dataset that a consultation is about: read from data, or typed in as counts."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from kb.characteristics.names import VERSION
from kb.data.model import Dataset, Task
from kb.data.options import DataRequest, ReadOptions
from kb.store import datasets
from kb.store.datasets import Record
from kb.store.rows import now
from solver.errors import MetalError

if TYPE_CHECKING:
    import pandas as pd
    from sqlite_utils import Database

_LEAST_ROWS = 10
_LARGEST_COUNT = 10**12


@dataclass(frozen=True, eq=False)
class Subject:
    """`is_named` says that the user chose the name. `dataset` is None where only counts are known."""

    record: Record
    is_named: bool = False
    dataset: Dataset | None = None

    @property
    def characteristics(self) -> Mapping[str, float]:
        return self.record.characteristics

    @property
    def notes(self) -> tuple[str, ...]:
        return self.dataset.notes if self.dataset else ()

    def stored(self, db: Database) -> Record | None:
        """The record of this very dataset: by content, or by name where only counts are known."""
        if self.dataset:
            return datasets.with_fingerprint(db, self.record.fingerprint)
        found = datasets.named(db, self.record.name)
        return found if found and found.fingerprint is None and found.task == self.record.task else None

    def as_record(self, db: Database) -> Record:
        """The record as it would be saved now: the stored one brought up to date, or a new one under a free name."""
        stored, wanted = self.stored(db), self.record.name
        holder = datasets.named(db, wanted)
        if self.is_named and holder and not (stored and stored.id == holder.id):
            raise MetalError(f"Another dataset is called {holder.name!r}. Choose another --name, or forget that one.")
        if stored is None:
            return replace(self.record, name=datasets.free_name(db, wanted))
        if stored.origin != "own":
            return replace(stored, request=self.record.request or stored.request)
        return replace(
            stored,
            name=wanted if self.is_named else stored.name,
            characteristics=self.record.characteristics,
            md1_version=self.record.md1_version,
            family=self.record.family or stored.family,
            source=self.record.source or stored.source,
            request=self.record.request or stored.request,
            updated_at=now(),
        )


def describe(request: DataRequest, frame: pd.DataFrame | None = None) -> Subject:
    """Read a file, a sample or a frame, and compute its MD1."""
    from kb.characteristics.characterise import characterise
    from kb.data.load import load_dataset

    dataset = load_dataset(request, frame)
    source = (
        request.source if request.source.startswith("sample:") else str(Path(request.source).expanduser().absolute())
    )
    again = replace(request, source=source, target=dataset.target, task=dataset.task, keep=())
    record = Record(
        name=datasets.checked_name(dataset.name if request.name is None else request.name),
        task=dataset.task,
        characteristics=characterise(dataset),
        md1_version=VERSION,
        fingerprint=dataset.fingerprint,
        request=asdict(again) if frame is None else None,
    )
    return Subject(record, request.name is not None, dataset)


def from_counts(
    examples: int,
    numeric: int,
    symbolic: int,
    classes: int | None = None,
    *,
    name: str | None = None,
    task: Task | None = None,
    extra: Mapping[str, float] | None = None,
) -> Subject:
    """Without classes the task is regression. `extra` holds any further characteristics that are known."""
    classes = classes or None
    task = task or ("regression" if classes is None else "classification")
    if not _LEAST_ROWS <= examples <= _LARGEST_COUNT:
        raise MetalError(f"Advice needs from {_LEAST_ROWS} to {_LARGEST_COUNT:,} rows, not {examples:,}.")
    if min(numeric, symbolic) < 0 or not 0 < numeric + symbolic <= _LARGEST_COUNT:
        raise MetalError("Give the numbers of numeric and symbolic attributes: neither below 0, and at least 1 in all.")
    if task == "regression" and classes is not None:
        raise MetalError("Regression has no classes. Leave out --classes, or --task.")
    if task == "classification" and not 2 <= (classes or 0) <= examples:
        raise MetalError("Classification needs --classes: at least 2, and no more than there are rows.")
    for known, value in (extra or {}).items():
        is_share = known.endswith(("_share", "_balance"))
        least, most = (
            (0 if is_share or known.startswith("n_") else -_LARGEST_COUNT),
            (1 if is_share else _LARGEST_COUNT),
        )
        if not least <= value <= most:
            raise MetalError(f"{known} runs from {least:,} to {most:,}, so {value:g} is out of range.")
    counts: dict[str, float] = {"n_examples": examples, "n_numeric": numeric, "n_symbolic": symbolic}
    if classes:
        counts["n_classes"] = classes
    default = "-".join(["counts", *map(str, counts.values())])
    record = Record(datasets.checked_name(default if name is None else name), task, {**(extra or {}), **counts})
    return Subject(record, name is not None)


def stored_request(record: Record) -> DataRequest:
    if not record.request:
        raise MetalError(f"METAL knows no file for {record.name!r}. Run metal advise on its file first.")
    tuples = {name: tuple(value) for name, value in record.request.items() if isinstance(value, list)}
    return DataRequest(**{**record.request, **tuples, "options": ReadOptions(**record.request["options"])})


def read_again(record: Record, keep: tuple[str, ...] = ()) -> Subject:
    """A stored dataset with its rows, from the file that it was read from."""
    from kb.data.load import load_dataset

    request = replace(stored_request(record), keep=keep)
    dataset = load_dataset(request)
    if dataset.fingerprint != record.fingerprint:
        raise MetalError(f"{request.source} has changed since {record.name!r} was advised. Advise the file again.")
    return Subject(record, dataset=dataset)
