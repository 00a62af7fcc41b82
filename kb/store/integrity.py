"""Verify a knowledge base."""

import msgspec

from kb.store import consultations, datasets, runs, settings
from kb.store.database import Store
from solver.errors import MetalError

_RULES = {
    "datasets without MD1": "SELECT count(*) FROM datasets WHERE id NOT IN (SELECT dataset_id FROM md1)",
    "canonical datasets without measurements": """
        SELECT count(*) FROM datasets WHERE canonical AND id NOT IN (SELECT dataset_id FROM runs WHERE NOT trial)""",
    "consultations without a ranking": """
        SELECT count(*) FROM advice WHERE dataset_id NOT IN (SELECT dataset_id FROM md3)""",
    "consultations whose neighbours' weights do not sum to 1": """
        SELECT count(*) FROM advice
        WHERE abs((SELECT total(weight) FROM neighbours WHERE dataset_id = advice.dataset_id) - 1) > 1e-6""",
    "flat weights on datasets that are not canonical": """
        SELECT count(*) FROM flat_weights JOIN datasets ON id = canonical_id WHERE NOT canonical""",
    "rows that refer to rows that are gone": "SELECT count(*) FROM pragma_foreign_key_check",
}


def problems(store: Store) -> list[str]:
    """Empty if the file is whole and keeps the rules of the format."""
    with store.read() as db:
        found = [text for (text,) in db.execute("PRAGMA integrity_check(10)") if text != "ok"]
        if found:
            return found
        found = [f"{count:,} {what}" for what, query in _RULES.items() if (count := db.execute(query).fetchone()[0])]
        try:
            runs.history(db)
            settings.profiles(db)
            for record in datasets.select(db):
                consultations.load(db, record)
        except (ValueError, TypeError, KeyError, MetalError, msgspec.DecodeError) as error:
            found.append(f"a stored value cannot be read ({error})")
    return found
