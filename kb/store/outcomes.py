"""How a consultation's models did on later rows."""

from dataclasses import fields

from sqlite_utils import Database

from kb.store.rows import insert
from kb.types.evaluation import ReviewOutcome

_COLUMNS = ", ".join(field.name for field in fields(ReviewOutcome))


def of_dataset(db: Database, dataset_id: int) -> list[ReviewOutcome]:
    """The outcomes, oldest first."""
    query = f"SELECT {_COLUMNS} FROM outcomes WHERE dataset_id = ? ORDER BY evaluated_at, rowid"
    return [ReviewOutcome(**row) for row in db.query(query, [dataset_id])]


def add(db: Database, dataset_id: int, outcome: ReviewOutcome) -> None:
    """Store it, in place of one of the same answers and rows. The newest that has a rating proposes it."""
    insert(db, "outcomes", [{"dataset_id": dataset_id, **vars(outcome)}], "REPLACE")
    if rated := [each for each in of_dataset(db, dataset_id) if each.proposed_rating is not None]:
        proposal = [rated[-1].proposed_rating, rated[-1].summary, dataset_id]
        db.execute("UPDATE datasets SET proposed_rating = ?, proposal_reason = ? WHERE id = ?", proposal)
