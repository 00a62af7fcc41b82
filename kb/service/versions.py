"""Which stored record a dataset is, and how a file that has changed takes over from its earlier rows."""

from dataclasses import replace

from sqlite_utils import Database

from kb.advice.counting import select_protocol_runs
from kb.service.kept_reading import is_read_alike
from kb.store import datasets, history, runs
from kb.types.characteristics import PANEL_MEANINGS, RELATIONS
from kb.types.datasets import Dataset, DatasetRecord, now
from kb.types.recipes import BLEND
from kb.types.runs import Run
from solver.errors import MetalError, Note, Remedy

_MAX_STEM_LENGTH = 180  # of a name, so that a date fits behind it


def find_stored(db: Database, dataset: Dataset) -> DatasetRecord | None:
    """The stored record of this very dataset, if any: found by content, or by name where only counts are known."""
    if dataset.record.fingerprint:
        return datasets.with_fingerprint(db, dataset.record.fingerprint)
    found = datasets.named(db, dataset.record.name)
    return found if found and found.fingerprint is None and found.task == dataset.record.task else None


def find_from_same_file(db: Database, dataset: Dataset) -> list[DatasetRecord]:
    """The other datasets that were read from its file with the same target, newest first."""
    given = dataset.record
    if not given.request:
        return []
    return [
        record
        for record in datasets.read_from(db, given.request["source"])
        if record.fingerprint != given.fingerprint
        and (record.stored_request().target, record.task) == (given.request["target"], given.task)
    ]


def find_predecessor(db: Database, dataset: Dataset) -> DatasetRecord | None:
    """The record whose name this dataset takes over: that of the same file, read in the same way, with other rows."""
    given = dataset.record
    names = [column.name for column in dataset.table.columns] if dataset.table else []
    for record in find_from_same_file(db, dataset):
        is_alike = is_read_alike(record.stored_request(), given.stored_request(), names)
        wants_the_name = not dataset.is_named_by_user or given.name.casefold() == record.name.casefold()
        if not (is_alike and wants_the_name and record.origin == "own"):
            continue
        stored = find_stored(db, dataset)
        if stored is None or stored.name.startswith(f"{record.name}-"):
            return record
        if dataset.is_named_by_user:  # a name of the user's own choosing stays
            raise MetalError(f"The file as it is now was advised as {stored.name!r}.", "Go on under that name")
    return None


def take_over_name(db: Database, dataset_id: int, earlier: DatasetRecord) -> Note:
    """Give a dataset the name, the choice and the history of its file's earlier rows, and those a dated name."""
    dated_name = datasets.free_name(db, f"{earlier.name[:_MAX_STEM_LENGTH]}-{earlier.date}")
    datasets.save(db, replace(earlier, request=None))  # the file no longer holds its rows
    datasets.rename(db, earlier, dated_name)
    datasets.rename(db, require_record(db, dataset_id), earlier.name)
    datasets.set_choice(db, dataset_id, None if earlier.chosen == BLEND else earlier.chosen)
    history.join_lineage(db, dataset_id, history.find_lineage(db, earlier.id) or earlier.fingerprint)
    cause = f"The file has changed. The earlier advice, with its trials and ratings, is kept as {dated_name!r}."
    return Note(cause, level="fact")


def require_record(db: Database, dataset_id: int) -> DatasetRecord:
    """The stored record with this id. It is refused if another process has forgotten it."""
    if (record := datasets.with_id(db, dataset_id)) is None:
        raise MetalError("This dataset has been forgotten meanwhile.", Remedy("Advise it again", "data"))
    return record


def merge_with_stored(db: Database, dataset: Dataset) -> DatasetRecord:
    """The stored record brought up to date, or a new one under a free name.

    The dataset's goal replaces the stored one only if it was settled on the rows, which gives it a `problem`.
    """
    stored = find_stored(db, dataset)
    # To the millisecond, since it tells which of a file's readings was the last.
    given = replace(dataset.record, updated_at=now("milliseconds"))
    holder = datasets.named(db, given.name)
    if dataset.is_named_by_user and holder and not (stored and stored.id == holder.id):
        if find_predecessor(db, dataset):
            raise file_changed_error(holder)
        remedy = Remedy("Rename that one, or choose another name", "name")
        raise MetalError(f"Another dataset is called {holder.name!r}.", remedy)
    if stored is None:
        return replace(given, name=datasets.free_name(db, given.name))
    stored = replace(stored, columns=given.columns or stored.columns)
    if given.request:
        stored = replace(stored, request=given.request, updated_at=given.updated_at)
    if given.chosen and not given.id:  # taken over from the file's other rows
        stored = replace(stored, chosen=given.chosen)
    if given.problem:
        stored = replace(
            stored, goal=given.goal, problem=given.problem, baselines=given.baselines, warnings=given.warnings
        )
    # What a dataset was measured under stays, whatever its goal is now.
    is_panel_kept = not given.problem or bool(read_canonical_runs(db, stored, of_panel=True))
    of_panel = (stored if is_panel_kept else given).characteristics
    of_panel = {name: value for name, value in of_panel.items() if name in PANEL_MEANINGS}
    if stored.origin != "own":
        return replace(stored, characteristics={**stored.characteristics, **of_panel})
    relation = {name: value for name, value in stored.characteristics.items() if name in RELATIONS.values()}
    return replace(
        stored,
        name=given.name if dataset.is_named_by_user else stored.name,
        characteristics={**given.characteristics, **relation, **of_panel},
        md1_version=given.md1_version,
        family=given.family or stored.family,
        source=given.source or stored.source,
        updated_at=given.updated_at,
    )


def read_canonical_runs(db: Database, record: DatasetRecord, *, of_panel: bool) -> list[Run]:
    """The runs that make the dataset canonical as a panel, or else as a table; none if it is not."""
    return select_protocol_runs(runs.standing_on(db, record.id), record, of_panel=of_panel) if record.canonical else []


def file_changed_error(record: DatasetRecord) -> MetalError:
    """The refusal to go on with a consultation whose file now holds other rows."""
    cause = f"{record.stored_request().source} has changed since {record.name!r} was advised."
    return MetalError(cause, Remedy("Advise it again; the earlier advice is kept", "advise", record.name))
