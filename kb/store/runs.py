"""Runs, which are only ever added, and the algorithms and environments that they name.

Of an algorithm's runs on a dataset, one by the protocol and one trial stand: the user's own before a shipped one
before an imported one, and then the newest. The view md2 holds those.
"""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import count, takewhile
from typing import Any

import msgspec
from sqlite_utils import Database

from kb.store.rows import as_json, from_json, insert, to_json
from kb.types.criteria import MEASURED
from kb.types.estimates import Score
from kb.types.recipes import Recipe
from kb.types.runs import PROVENANCE, AlgorithmRecord, Measurement, Run

_scores = from_json(dict[str, Score])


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


def standing(db: Database, condition: str = "1", *parameters: object) -> dict[int, list[Run]]:
    """By dataset id, with trials last."""
    return _select(db, f"SELECT * FROM md2 WHERE {condition} ORDER BY trial, algorithm", parameters)


def history(db: Database, condition: str = "1", *parameters: object) -> dict[int, list[Run]]:
    """All runs by dataset id, oldest first."""
    return _select(db, f"SELECT * FROM runs WHERE {condition} ORDER BY run_id", parameters)


def of_canonical(db: Database, task: str) -> dict[int, list[Run]]:
    return standing(db, "NOT trial AND dataset_id IN (SELECT id FROM datasets WHERE canonical AND task = ?)", task)


def digest_canonical(db: Database, task: str) -> bytes:
    """A digest of the task's canonical datasets, their runs by the protocol, and the algorithms and machines of those.

    It takes the rows as they are stored, which is several times as quick as decoding them.
    """
    their_runs = "FROM runs WHERE NOT trial AND dataset_id IN (SELECT id FROM datasets WHERE canonical AND task = ?)"
    queries = (
        "SELECT *, id IN (SELECT dataset_id FROM ratings) FROM overview WHERE canonical AND task = ?",
        f"SELECT * {their_runs}",
        f"SELECT * FROM algorithms WHERE name IN (SELECT algorithm {their_runs})",
        f"SELECT * FROM environments WHERE id IN (SELECT environment {their_runs})",
    )
    tables = [db.execute(query, [task]).fetchall() for query in queries]
    return hashlib.blake2b(msgspec.msgpack.encode(tables)).digest()


def standing_on(db: Database, dataset_id: int) -> list[Run]:
    return standing(db, "dataset_id = ?", dataset_id)[dataset_id]


def history_of(db: Database, dataset_id: int) -> list[Run]:
    return history(db, "dataset_id = ?", dataset_id)[dataset_id]


def canonical_algorithms(db: Database, task: str) -> set[str]:
    query = "SELECT DISTINCT algorithm FROM runs JOIN datasets ON id = dataset_id WHERE canonical AND task = ?"
    return {name for (name,) in db.execute(f"{query} AND NOT trial", [task])}


def has_canonical(db: Database, task: str, criterion: str) -> bool:
    """Whether the protocol has taken this criterion on any canonical dataset of the task."""
    value = criterion if criterion in MEASURED else "json_extract(other, '$.' || :criterion)"
    query = "SELECT 1 FROM runs JOIN datasets ON id = dataset_id WHERE canonical AND NOT trial AND task = :task"
    found = db.execute(f"{query} AND {value} IS NOT NULL LIMIT 1", {"task": task, "criterion": criterion})
    return found.fetchone() is not None


def other_criteria(db: Database) -> set[str]:
    """Imported criteria beyond the standard ones."""
    return {name for (name,) in db.execute("SELECT DISTINCT key FROM runs, json_each(other)")}


def add(db: Database, dataset_id: int, runs: Iterable[Run]) -> None:
    insert(db, "runs", ({"dataset_id": dataset_id, **_row(run)} for run in runs))


def held_out(db: Database, dataset_id: int, digest: str) -> list[bytes]:
    """What the trial with this digest answered on its first folds."""
    query = "SELECT fold, result FROM held_out WHERE dataset_id = ? AND digest = ?"
    by_fold = {int(fold): result for fold, result in db.execute(query, [dataset_id, digest])}
    return [by_fold[fold] for fold in takewhile(by_fold.__contains__, count())]


def keep_held_out(db: Database, dataset_id: int, algorithm: str, digest: str, by_fold: Sequence[bytes]) -> None:
    owner = {"dataset_id": dataset_id, "algorithm": algorithm, "digest": digest}
    db.execute("DELETE FROM held_out WHERE (dataset_id, algorithm, digest) = (:dataset_id, :algorithm, :digest)", owner)
    insert(db, "held_out", (owner | {"fold": fold, "result": result} for fold, result in enumerate(by_fold)))


def drop_held_out(db: Database, dataset_id: int, algorithm: str, but: str) -> None:
    """Delete an algorithm's answers, but for those of one trial."""
    query = "DELETE FROM held_out WHERE dataset_id = ? AND algorithm = ? AND digest != ?"
    db.execute(query, [dataset_id, algorithm, but])


def withdraw_shipped(db: Database, dataset_id: int) -> None:
    """The one exception: shipped runs belong to their repository, and go when a newer one comes."""
    db.execute("DELETE FROM runs WHERE dataset_id = ? AND origin = 'shipped'", [dataset_id])


def _select(db: Database, query: str, parameters: Sequence[object]) -> dict[int, list[Run]]:
    found = defaultdict(list)
    for row in db.query(query, parameters):
        values = {name: row[name] for name in MEASURED if row[name] is not None} | json.loads(row["other"])
        taken = Measurement(
            algorithm=row["algorithm"],
            status=row["status"],
            values=values,
            spread=json.loads(row["spread"]),
            rows=row["rows"],
            folds=row["folds"],
            detail=row["detail"],
            by_fold=json.loads(row["by_fold"]),
            scores=_scores(row["scores"]),
        )
        recipe = Recipe(row["recipe"], row["loss"], row["code"], json.loads(row["members"]))
        provenance: dict[str, Any] = {column: row[column] for column in PROVENANCE} | {"trial": bool(row["trial"])}
        found[row["dataset_id"]].append(Run(taken, recipe=recipe, **provenance))
    return found


def _row(run: Run) -> dict[str, object]:
    taken = run.measurement
    return {
        **{column: getattr(run, column) for column in PROVENANCE},
        **{column: getattr(taken, column) for column in ("algorithm", "status", "rows", "folds", "detail")},
        **{criterion: taken.values.get(criterion) for criterion in MEASURED},
        "other": to_json({name: value for name, value in taken.values.items() if name not in MEASURED}),
        "spread": to_json(taken.spread),
        "by_fold": to_json(taken.by_fold),
        "scores": as_json(taken.scores),
        "recipe": run.recipe.version,
        "loss": run.recipe.loss,
        "code": run.recipe.code,
        "members": to_json(run.recipe.members),
    }
