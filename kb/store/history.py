"""A consultation's refreshes, and with its reviews the history of its models.

When a file is advised again after it has grown, the new consultation joins the `lineage` of the old, and shares its
history. A model keeps naming the consultation that first delivered it.
"""

from dataclasses import fields

from sqlite_utils import Database

from kb.store.rows import decoded, insert
from kb.types.datasets import DatasetRecord
from kb.types.refresh import Event, RefreshOutcome

_COLUMNS = ", ".join(field.name for field in fields(RefreshOutcome))
_LINEAGE_OF = "coalesce((SELECT lineage FROM lineages WHERE dataset_id = {0}.id), {0}.fingerprint)"
_RELATIVES = f"""
    SELECT other.id FROM datasets AS other, datasets AS own
    WHERE own.id = :id AND {_LINEAGE_OF.format("other")} = {_LINEAGE_OF.format("own")}"""


def add_refresh(db: Database, dataset_id: int, outcome: RefreshOutcome) -> None:
    """Store it, unless it is there already."""
    insert(db, "refreshes", [{"dataset_id": dataset_id, **vars(outcome)}], "IGNORE")


def list_refreshes(db: Database, dataset_id: int) -> list[RefreshOutcome]:
    """The refreshes of this very consultation's models, oldest first."""
    query = f"SELECT {_COLUMNS} FROM refreshes WHERE dataset_id = ? ORDER BY refreshed_at"
    return [RefreshOutcome(**row) for row in decoded(db, query, [dataset_id], replaced=bool)]


def list_events(db: Database, dataset_id: int) -> list[Event]:
    """The reviews and the refreshes of the consultation's whole lineage, oldest first."""
    query = f"""
        SELECT evaluated_at AS at, 'review' AS kind, algorithm, metric, rows, promised, score, verdict AS result,
            '' AS reason, NULL AS new_promise
        FROM outcomes WHERE dataset_id IN ({_RELATIVES})
        UNION ALL
        SELECT refreshed_at, 'refresh', algorithm, metric, rows, promised, score, iif(replaced, 'replaced', 'kept'),
            reason, new_promise
        FROM refreshes WHERE dataset_id IN ({_RELATIVES})
        ORDER BY at"""
    return [Event(**row) for row in db.query(query, {"id": dataset_id})]


def find_current_name(db: Database, record: DatasetRecord) -> str:
    """The name of the lineage's consultation that still has the file; else the record's own."""
    query = f"SELECT name FROM datasets WHERE id IN ({_RELATIVES}) ORDER BY request IS NULL, id != :id"
    return db.execute(query, {"id": record.id}).fetchone()[0]


def find_lineage(db: Database, dataset_id: int) -> str | None:
    """The fingerprint of the first consultation in its line; None if it follows no other."""
    found = db.execute("SELECT lineage FROM lineages WHERE dataset_id = ?", [dataset_id]).fetchone()
    return found[0] if found else None


def join_lineage(db: Database, dataset_id: int, lineage: str | None) -> None:
    if lineage:
        insert(db, "lineages", [{"dataset_id": dataset_id, "lineage": lineage}], "REPLACE")
