"""Import results into a knowledge base, all or nothing."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

from sqlite_utils import Database

from kb.data.model import TASKS
from kb.exchange import personal
from kb.exchange.bundle import Bundle, Item
from kb.exchange.reading import damaged
from kb.store import datasets, results
from kb.store.database import Store
from kb.store.datasets import Record
from solver.errors import MetalError
from solver.names import listed, quoted


@dataclass(frozen=True)
class Imported:
    datasets: int
    results: int
    algorithms: int


def import_bundle(store: Store, bundle: Bundle, folder: Path, *, mix: bool = False) -> Imported:
    with store.write() as db:
        _adopt_spellings(db, bundle)
        for task in () if mix else TASKS:
            incoming = (r for item in bundle.items if item.record.task == task for r in item.results if not r.trial)
            refuse_mixing(db, task, {result.measurement.algorithm for result in incoming})
        results.add_algorithms(db, bundle.algorithms.values())
        results.add_environments(db, bundle.environments)
        names = {item.record.name: _add_dataset(db, item) for item in bundle.items}
        if bundle.personal is not None:
            try:
                personal.restore(db, bundle, names)
            except (KeyError, TypeError, ValueError, AttributeError) as error:
                raise damaged(folder) from error
    runs = [result.measurement.algorithm for item in bundle.items for result in item.results]
    return Imported(len(bundle.items), len(runs), len(set(runs)))


def refuse_mixing(db: Database, task: str, incoming: Collection[str]) -> None:
    """Scores are relative to the algorithms that were compared, so another set makes them incomparable."""
    known = results.canonical_algorithms(db, task)
    shared = known.intersection(incoming)
    if known and 2 * len(shared) < min(len(known), len(incoming)):
        raise MetalError(
            f"These {task} results are for other algorithms than this knowledge base ranks "
            f"({listed(sorted(set(incoming) - known), 3)}), so they belong in one of their own: "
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


def _add_dataset(db: Database, item: Item) -> str:
    """The name under which it was stored."""
    record, stored = item.record, _same_dataset(db, item)
    if stored is None:
        record = replace(record, name=datasets.free_name(db, record.name))
    elif stored.origin == "imported":
        known = {**stored.characteristics, **record.characteristics}
        record = replace(record, id=stored.id, name=stored.name, characteristics=known, fingerprint=stored.fingerprint)
    else:
        record = replace(stored, canonical=stored.canonical or record.canonical)
    # What the user measured here is never replaced by an import.
    own = {(r.measurement.algorithm, r.trial) for r in results.of_dataset(db, record.id) if r.origin == "own"}
    fresh = (result for result in item.results if (result.measurement.algorithm, result.trial) not in own)
    results.save(db, datasets.save(db, record), fresh)
    return record.name


def _same_dataset(db: Database, item: Item) -> Record | None:
    record = item.record
    stored = (
        datasets.with_fingerprint(db, record.fingerprint) if record.fingerprint else datasets.named(db, record.name)
    )
    if stored and (stored.task, stored.characteristics["n_examples"]) != (
        record.task,
        record.characteristics["n_examples"],
    ):
        raise MetalError(
            f"{item.place}: the knowledge base has another dataset called {quoted(stored.name)}, with "
            f"{stored.characteristics['n_examples']:,} rows, for {stored.task}. Rename one of them."
        )
    return stored
