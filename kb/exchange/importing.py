"""Import results into a knowledge base, all or nothing."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

from sqlite_utils import Database

from kb.data.model import TASKS
from kb.exchange import personal
from kb.exchange.bundle import Bundle, Item
from kb.exchange.reading import damaged
from kb.exchange.scales import with_relative_errors
from kb.measuring.catalogue import CATALOGUE
from kb.store import datasets, results
from kb.store.database import Store
from kb.store.datasets import Record
from kb.store.results import Result
from solver.errors import MetalError
from solver.names import listed, quoted


@dataclass(frozen=True)
class Imported:
    """`kept` counts the results that were passed over, because METAL had measured them itself."""

    datasets: int
    results: int
    algorithms: int
    kept: int


def import_bundle(store: Store, bundle: Bundle, folder: Path, *, mix: bool = False) -> Imported:
    with store.write() as db:
        _adopt_spellings(db, bundle)
        for task in () if mix else TASKS:
            refuse_mixing(task, results.canonical_algorithms(db, task), bundle.algorithms_for(task))
        _add_algorithms(db, bundle)
        results.add_environments(db, bundle.environments)
        names, kept = {}, 0
        for item in bundle.items:
            record = _add_dataset(db, item)
            names[item.record.name] = record.name
            kept += _add_results(db, record.id, item.results)
        if bundle.personal is not None:
            try:
                personal.restore(db, bundle.personal, names)
            except (KeyError, TypeError, ValueError, AttributeError) as error:
                raise damaged(folder) from error
    runs = [result.measurement.algorithm for item in bundle.items for result in item.results]
    return Imported(len(bundle.items), len(runs) - kept, len(set(runs)), kept)


def refuse_mixing(task: str, known: Collection[str], incoming: Collection[str]) -> None:
    """Scores are relative to the algorithms that were compared, so another set makes them incomparable."""
    spellings = {name.casefold() for name in known}
    strangers = sorted(name for name in incoming if name.casefold() not in spellings)
    if 2 * (len(incoming) - len(strangers)) < min(len(known), len(incoming)):
        raise MetalError(
            f"These {task} results are for other algorithms than this knowledge base ranks "
            f"({listed(strangers, 3)}), so they belong in one of their own: "
            "run metal --kb NEW.db init --empty, and repeat this with --kb NEW.db. To mix them anyway, add --mix."
        )


def _adopt_spellings(db: Database, bundle: Bundle) -> None:
    """XGBoost and xgboost are one algorithm."""
    known = {name.casefold(): name for name in results.algorithms(db)}
    spelt = {name: known.get(name.casefold(), name) for name in bundle.algorithms}
    bundle.algorithms = {spelt[name]: replace(record, name=spelt[name]) for name, record in bundle.algorithms.items()}
    for item in bundle.items:
        item.results = [
            replace(result, measurement=replace(result.measurement, algorithm=spelt[result.measurement.algorithm]))
            for result in item.results
        ]


def _add_algorithms(db: Database, bundle: Bundle) -> None:
    """An imported level of understandability is taken unless the user has set another."""
    results.add_algorithms(db, bundle.algorithms.values())
    defaults = {name: algorithm.understandability for ours in CATALOGUE.values() for name, algorithm in ours.items()}
    for name, known in results.algorithms(db).items():
        level = bundle.algorithms[name].understandability if name in bundle.algorithms else None
        if level is not None and known.understandability in (None, defaults.get(name)):
            results.update_algorithm(db, replace(known, understandability=level))


def _add_dataset(db: Database, item: Item) -> Record:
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
        record = replace(record, id=stored.id, name=stored.name, characteristics=known, fingerprint=stored.fingerprint)
    else:
        record = replace(stored, canonical=stored.canonical or record.canonical)
    return replace(record, id=datasets.save(db, record))


def _outline(record: Record) -> str:
    return f"{record.task}:{record.characteristics['n_examples']}"


def _namesake(db: Database, item: Item) -> Record | None:
    """A stored dataset of the same name is taken for the same one, if its task and number of rows agree."""
    stored = datasets.named(db, item.record.name)
    is_typed_in = stored and not stored.fingerprint and item.record.origin == "imported"
    if stored and (is_typed_in or _outline(stored) != _outline(item.record)):
        raise MetalError(
            f"{item.place}: the knowledge base has another dataset called {quoted(stored.name)}, with "
            f"{stored.characteristics['n_examples']:,} rows, for {stored.task}. Rename one of them."
        )
    return stored


def _add_results(db: Database, dataset_id: int, incoming: list[Result]) -> int:
    """The number passed over. The user's own result yields to none, and a shipped one not to an imported one."""
    merged = {(result.measurement.algorithm, result.trial): result for result in results.of_dataset(db, dataset_id)}
    kept = 0
    for result in incoming:
        held = merged.get(key := (result.measurement.algorithm, result.trial))
        if held and (held.origin == "own" or (held.origin, result.origin) == ("shipped", "imported")):
            kept += 1
        else:
            merged[key] = result
    results.save(db, dataset_id, with_relative_errors(list(merged.values())))
    return kept
