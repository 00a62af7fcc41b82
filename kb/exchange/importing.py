"""Import results into a knowledge base, all or nothing."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from sqlite_utils import Database

from kb.advice.counting import select_protocol_runs
from kb.exchange import personal
from kb.exchange.bundle import Bundle, BundledDataset
from kb.exchange.reading import refusing_damage
from kb.exchange.scales import with_relative_errors
from kb.recipes.catalogue import FORECASTERS, NAMEABLE
from kb.store import datasets, runs
from kb.store.database import Store
from kb.types.characteristics import PANEL_MEANINGS
from kb.types.datasets import DatasetRecord
from kb.types.exchange import Imported
from kb.types.runs import Run
from kb.types.table import TASKS
from solver.errors import MetalError, Remedy
from solver.names import listed, quoted


def import_bundle(store: Store, bundle: Bundle, folder: Path, *, mix: bool = False) -> Imported:
    with store.write() as db:
        _adopt_spellings(db, bundle)
        for task in () if mix else TASKS:
            refuse_mixing(task, runs.canonical_algorithms(db, task), bundle.algorithms_for(task))
        _add_algorithms(db, bundle)
        runs.add_environments(db, bundle.environments)
        names = {}
        kept = 0
        for item in bundle.items:
            record = _add_dataset(db, item)
            names[item.record.name] = record.name
            kept += _add_runs(db, record.id, item.runs)
        if bundle.personal is not None:
            with refusing_damage(folder):
                personal.restore(db, bundle.personal, names)
    algorithms = [run.algorithm for item in bundle.items for run in item.runs]
    return Imported(len(bundle.items), len(algorithms) - kept, len(set(algorithms)), kept, tuple(bundle.notes))


def refuse_mixing(task: str, known: Collection[str], incoming: Collection[str]) -> None:
    """Scores are relative to the algorithms that were compared, so another set makes them incomparable.

    Forecasters do not count, since panels are compared among themselves.
    """
    known = set(known) - set(FORECASTERS)
    incoming = set(incoming) - set(FORECASTERS)
    spellings = {name.casefold() for name in known}
    strangers = sorted(name for name in incoming if name.casefold() not in spellings)
    if 2 * (len(incoming) - len(strangers)) < min(len(known), len(incoming)):
        raise MetalError(
            f"These {task} results are for other algorithms than this knowledge base ranks "
            f"({listed(strangers, 3)}), so they belong in one of their own.",
            Remedy("Make an empty one", "empty"),
            Remedy("Then repeat this there", "kb", "NEW.db"),
            Remedy("Or mix them anyway", "mix"),
        )


def _adopt_spellings(db: Database, bundle: Bundle) -> None:
    """XGBoost and xgboost are one algorithm."""
    known = {name.casefold(): name for name in runs.algorithms(db)}
    spelt = {name: known.get(name.casefold(), name) for name in bundle.algorithms}
    bundle.algorithms = {spelt[name]: replace(record, name=spelt[name]) for name, record in bundle.algorithms.items()}
    for item in bundle.items:
        item.runs = [
            replace(run, measurement=replace(run.measurement, algorithm=spelt[run.algorithm])) for run in item.runs
        ]


def _add_algorithms(db: Database, bundle: Bundle) -> None:
    """An imported level of understandability is taken unless the user has set another."""
    runs.add_algorithms(db, bundle.algorithms.values())
    defaults = {name: algorithm.understandability for ours in NAMEABLE.values() for name, algorithm in ours.items()}
    for name, known in runs.algorithms(db).items():
        level = bundle.algorithms[name].understandability if name in bundle.algorithms else None
        if level is not None and known.understandability in (None, defaults.get(name)):
            runs.update_algorithm(db, replace(known, understandability=level))


def _add_dataset(db: Database, item: BundledDataset) -> DatasetRecord:
    record = item.record
    if record.origin == "imported" and not record.fingerprint:  # so that it is known again after a renaming
        record = replace(record, fingerprint=f"import:{_outline(record)}:{record.name.casefold()}")
    stored = datasets.with_fingerprint(db, record.fingerprint)
    if stored is None and not item.record.fingerprint:
        stored = _namesake(db, item)
    if stored is None:
        record = replace(record, name=datasets.free_name(db, record.name))
    elif stored.origin == "imported":
        known = {**stored.characteristics, **record.characteristics}
        told = {column: getattr(record, column) for column in ("canonical", "family", "source", "md1_version")}
        goal = stored.goal if stored.problem else record.goal  # a consultation here keeps its own
        record = replace(stored, **told, origin=record.origin, characteristics=known, goal=goal)
    else:
        known = dict(stored.characteristics)
        if record.goal.is_panel and not select_protocol_runs(runs.standing_on(db, stored.id), stored, of_panel=True):
            known |= {name: value for name, value in record.characteristics.items() if name in PANEL_MEANINGS}
        record = replace(stored, canonical=stored.canonical or record.canonical, characteristics=known)
    return replace(record, id=datasets.save(db, record))


def _outline(record: DatasetRecord) -> str:
    return f"{record.task}:{record.characteristics['n_examples']}"


def _namesake(db: Database, item: BundledDataset) -> DatasetRecord | None:
    """A stored dataset of the same name is taken for the same one, if its task and number of rows agree."""
    stored = datasets.named(db, item.record.name)
    is_typed_in = stored and not stored.fingerprint and item.record.origin == "imported"
    if stored and (is_typed_in or _outline(stored) != _outline(item.record)):
        raise MetalError(
            f"{item.place}: the knowledge base has another dataset called {quoted(stored.name)}, with "
            f"{stored.characteristics['n_examples']:,} rows, for {stored.task}.",
            "Rename one of them",
        )
    return stored


def _add_runs(db: Database, dataset_id: int, incoming: list[Run]) -> int:
    """Returns how many were passed over. Nothing replaces the user's own run, and no import a shipped one."""
    held = {(run.algorithm, run.trial): run for run in runs.standing_on(db, dataset_id)}

    def is_overruled(run: Run) -> bool:
        rival = held.get((run.algorithm, run.trial))
        return rival is not None and (rival.origin == "own" or (rival.origin, run.origin) == ("shipped", "imported"))

    accepted = [run for run in incoming if not is_overruled(run)]
    standing = held | {(run.algorithm, run.trial): run for run in accepted}
    rescaled = dict(zip(standing, with_relative_errors(standing.values()), strict=True))
    changed = {key: run for key, run in rescaled.items() if run != held.get(key)}
    for run in [*accepted, *held.values()]:  # in their order, with each that stands on the new scale
        if (key := (run.algorithm, run.trial)) in changed and (run is standing[key] or run is not held.get(key)):
            runs.add(db, dataset_id, [changed[key] if run is standing[key] else run])
    return len(incoming) - len(accepted)
