"""What users made, beyond measurements, as plain JSON values: advice, ratings and profiles."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any

from sqlite_utils import Database

from kb.store import consultations, datasets, settings
from kb.store.rows import parsed_notes, plain_notes
from kb.types.advice import FORGOTTEN, Advice, Entry, Focusing, Forecast, Neighbour
from kb.types.datasets import DatasetRecord, Rating
from kb.types.profiles import Profile
from kb.types.request import Goal


def dump(db: Database, records: list[DatasetRecord]) -> dict[str, Any]:
    def of_dataset(record: DatasetRecord) -> dict[str, Any]:
        advice = consultations.load(db, record)
        return {
            "request": record.request,
            "goal": asdict(record.goal),
            "updated_at": record.updated_at,
            "baselines": record.baselines,
            "warnings": plain_notes(record.warnings),
            "chosen": record.chosen,
            "proposal": [record.proposed_rating, record.proposal_reason],
            "ratings": [asdict(rating) for rating in datasets.ratings(db, record.id)],
            "advice": advice and _plain_advice(advice, record),
        }

    return {
        "datasets": {record.name: of_dataset(record) for record in records},
        "profiles": [asdict(profile) for profile in settings.profiles(db).values()],
        "settings": settings.values(db),
        "forgotten": datasets.forgotten(db),
    }


def restore(db: Database, personal: Mapping[str, Any], names: Mapping[str, str]) -> None:
    """Add to what is there, and replace no advice or profile. `names` maps the export's names to the stored ones."""
    for exported, name in names.items():
        if made := personal["datasets"].get(exported):
            _restore_dataset(db, datasets.find(db, name), made, names)
    taken = {name.casefold() for name in settings.profiles(db)}
    for profile in (Profile(**fields) for fields in personal["profiles"]):
        if profile.name.casefold() not in taken:
            settings.save_profile(db, profile)
    settings.save_values(db, personal["settings"] | settings.values(db))
    absent = (fingerprint for fingerprint in personal["forgotten"] if not datasets.with_fingerprint(db, fingerprint))
    datasets.keep_forgotten(db, absent)


def _plain_advice(advice: Advice, record: DatasetRecord) -> dict[str, Any]:
    """Without what the dataset and the algorithms hold anyway."""
    fields = asdict(advice) | {"characteristics": {}, "notes": plain_notes(advice.notes)}
    return {name: value for name, value in fields.items() if name not in (*record.bearing_on_advice, "titles")}


def _restore_dataset(db: Database, record: DatasetRecord, made: Mapping[str, Any], names: Mapping[str, str]) -> None:
    record = replace(
        record,
        goal=record.goal.over(Goal(**made.get("goal", {}))),
        baselines=record.baselines or made.get("baselines", {}),
        warnings=record.warnings or parsed_notes(made.get("warnings", ())),
    )
    datasets.set_choice(db, record.id, record.chosen or made.get("chosen"))
    if record.proposed_rating is None and "proposal" in made:
        datasets.set_proposal(db, record.id, *made["proposal"])
    datasets.save(db, replace(record, request=record.request or made["request"], updated_at=str(made["updated_at"])))
    given = datasets.ratings(db, record.id)
    for rating in (Rating(**fields) for fields in made["ratings"]):
        if rating not in given:
            datasets.add_rating(db, record.id, rating)
    if made["advice"] and consultations.load(db, record) is None:
        consultations.save(db, record.id, _advice(made["advice"], names))


def _advice(fields: Mapping[str, Any], names: Mapping[str, str]) -> Advice:
    parts: dict[str, Any] = {
        "preferences": Profile(**fields["preferences"]),
        "focusing": Focusing(**fields["focusing"]),
        "notes": parsed_notes(fields["notes"]),
        "basis": {names[name]: weight for name, weight in fields["basis"].items() if name in names},
    }
    for part in ("ranking", "set_aside"):
        parts[part] = tuple(Entry(**entry | {"forecast": Forecast(**entry["forecast"])}) for entry in fields[part])
    for part in ("neighbours", "passed_over"):
        parts[part] = tuple(Neighbour(**n | {"dataset": names.get(n["dataset"], FORGOTTEN)}) for n in fields[part])
    return Advice(**{**fields, **parts})
