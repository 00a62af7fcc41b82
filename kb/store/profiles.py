"""The user's own profiles."""

import json
from dataclasses import asdict

from sqlite_utils import Database

from kb.advice.profiles import Profile
from kb.store.rows import insert, to_json


def load(db: Database) -> dict[str, Profile]:
    rows = db.execute("SELECT name, definition FROM profiles ORDER BY name")
    return {name: Profile(**json.loads(definition)) for name, definition in rows}


def save(db: Database, profile: Profile) -> None:
    insert(db, "profiles", [{"name": profile.name, "definition": to_json(asdict(profile))}], "REPLACE")


def delete(db: Database, name: str) -> None:
    db.execute("DELETE FROM profiles WHERE name = ?", [name])
