"""MD2, and the algorithms and environments that it names."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from sqlite_utils import Database

from kb.criteria import MEASURED
from kb.measuring.job import Measurement
from kb.store.datasets import Origin
from kb.store.rows import insert, to_json


@dataclass(frozen=True)
class AlgorithmRecord:
    """`import_path` is only ever shown: what a knowledge base names is not imported."""

    name: str
    title: str
    understandability: int | None = None
    import_path: str | None = None


@dataclass(frozen=True)
class Result:
    """A measurement with its provenance. A trial's folds may differ, so it serves its own consultation alone."""

    measurement: Measurement
    origin: Origin = "own"
    trial: bool = False
    time_limit: float | None = None
    environment: str | None = None


def algorithms(db: Database) -> dict[str, AlgorithmRecord]:
    return {row["name"]: AlgorithmRecord(**row) for row in db.query("SELECT * FROM algorithms ORDER BY name")}


def add_algorithms(db: Database, records: Iterable[AlgorithmRecord]) -> None:
    """One that is known already stays as the user has it."""
    insert(db, "algorithms", map(vars, records), "IGNORE")


def update_algorithm(db: Database, record: AlgorithmRecord) -> None:
    db.table("algorithms").upsert(vars(record), pk="name")


def environments(db: Database) -> dict[str, dict[str, str]]:
    return {key: json.loads(text) for key, text in db.execute("SELECT id, description FROM environments ORDER BY id")}


def add_environments(db: Database, descriptions: Mapping[str, Mapping[str, str]]) -> None:
    insert(db, "environments", ({"id": key, "description": to_json(d)} for key, d in descriptions.items()), "IGNORE")


def select(db: Database, condition: str = "1", *parameters: object) -> dict[int, list[Result]]:
    """Results by dataset id."""
    found = defaultdict(list)
    for row in db.query(f"SELECT * FROM md2 WHERE {condition} ORDER BY dataset_id, trial, algorithm", parameters):
        values = {name: row[name] for name in MEASURED if row[name] is not None} | json.loads(row["other"])
        spread = json.loads(row["spread"])
        taken = Measurement(row["algorithm"], row["status"], values, spread, row["rows"], row["folds"], row["detail"])
        result = Result(taken, row["origin"], bool(row["trial"]), row["time_limit"], row["environment"])
        found[row["dataset_id"]].append(result)
    return found


def of_dataset(db: Database, dataset_id: int) -> list[Result]:
    return select(db, "dataset_id = ?", dataset_id)[dataset_id]


def canonical_algorithms(db: Database, task: str) -> set[str]:
    query = "SELECT DISTINCT algorithm FROM md2 JOIN datasets ON id = dataset_id WHERE canonical AND task = ?"
    return {name for (name,) in db.execute(f"{query} AND NOT trial", [task])}


def other_criteria(db: Database) -> set[str]:
    """Imported criteria beyond the standard ones."""
    return {name for (name,) in db.execute("SELECT DISTINCT key FROM md2, json_each(other)")}


def save(db: Database, dataset_id: int, results: Iterable[Result], on_conflict: str = "REPLACE") -> None:
    insert(db, "md2", (_row(dataset_id, result) for result in results), on_conflict)


def _row(dataset_id: int, result: Result) -> dict[str, object]:
    taken = result.measurement
    return {
        "dataset_id": dataset_id,
        **{column: getattr(result, column) for column in ("origin", "trial", "time_limit", "environment")},
        **{column: getattr(taken, column) for column in ("algorithm", "status", "rows", "folds", "detail")},
        **{criterion: taken.values.get(criterion) for criterion in MEASURED},
        "other": to_json({name: value for name, value in taken.values.items() if name not in MEASURED}),
        "spread": to_json(taken.spread),
    }
