"""What belongs to the knowledge base as a whole: the user's profiles, and named values."""

import json
from collections.abc import Mapping
from dataclasses import asdict

from sqlite_utils import Database

from kb.store.rows import insert, to_json
from kb.types.profiles import Profile


def profiles(db: Database) -> dict[str, Profile]:
    rows = db.execute("SELECT name, definition FROM profiles ORDER BY name")
    return {name: Profile(**json.loads(definition)) for name, definition in rows}


def save_profile(db: Database, profile: Profile) -> None:
    insert(db, "profiles", [{"name": profile.name, "definition": to_json(asdict(profile))}], "REPLACE")


def delete_profile(db: Database, name: str) -> None:
    db.execute("DELETE FROM profiles WHERE name = ?", [name])


def values(db: Database) -> dict[str, str]:
    return dict(db.execute("SELECT key, value FROM settings ORDER BY key").fetchall())


def save_values(db: Database, named: Mapping[str, str]) -> None:
    insert(db, "settings", ({"key": key, "value": value} for key, value in named.items()), "REPLACE")
