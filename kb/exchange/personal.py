"""What users made, beyond measurements, as plain JSON values: advice, outcomes, ratings and profiles."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import msgspec
from sqlite_utils import Database

from kb.store import consultations, datasets, history, outcomes, settings
from kb.store.rows import parsed_notes, plain_notes
from kb.types.advice import FORGOTTEN, Advice, Neighbour
from kb.types.datasets import DatasetRecord, PastAdvice, Rating
from kb.types.estimates import Delivery
from kb.types.evaluation import ReviewOutcome
from kb.types.profiles import Profile
from kb.types.refresh import RefreshOutcome
from kb.types.request import NO_GOAL, Goal


@dataclass(frozen=True)
class _Consulted:
    """What an export holds of one dataset's consultation. Notes and the advice stay plain until they are stored."""

    request: dict[str, Any] | None
    updated_at: str
    ratings: list[Rating]
    advice: dict[str, Any] | None
    goal: Goal = NO_GOAL
    baselines: Mapping[str, float] | None = None
    warnings: tuple[dict[str, Any], ...] = ()
    chosen: str | None = None
    proposal: tuple[float | None, str] = (None, "")
    profile: Profile | None = None
    problem: str = ""
    winner: str | None = None
    delivery: Delivery | None = None
    columns: tuple[str, ...] | None = None
    past_advice: PastAdvice | None = None
    outcomes: tuple[ReviewOutcome, ...] = ()
    refreshes: tuple[RefreshOutcome, ...] = ()
    lineage: str | None = None


def dump(db: Database, records: list[DatasetRecord], *, is_part: bool) -> dict[str, Any]:
    """What was made for these datasets. An export that `is_part` lacks what could name others: advice and profiles."""
    consulted = {record.name: _consulted(db, record) for record in records}
    plain: dict[str, Any] = {"profiles": [], "settings": {}, "forgotten": []}
    if is_part:
        plain["datasets"] = {name: replace(made, advice=None) for name, made in consulted.items()}
    else:
        plain["datasets"] = consulted
        plain["profiles"] = list(settings.profiles(db).values())
        plain["settings"] = settings.values(db)
        plain["forgotten"] = datasets.forgotten(db)
    return msgspec.to_builtins(plain, enc_hook=float)  # an unrated dataset's 1 is a float of a kind of its own


def restore(db: Database, personal: Mapping[str, Any], names: Mapping[str, str]) -> None:
    """Add to what is there, and replace no advice or profile. `names` maps the export's names to the stored ones."""
    for exported, name in names.items():
        if made := personal["datasets"].get(exported):
            _restore_dataset(db, datasets.find(db, name), msgspec.convert(made, _Consulted), names)
    taken = {name.casefold() for name in settings.profiles(db)}
    for profile in msgspec.convert(personal["profiles"], list[Profile]):
        if profile.name.casefold() not in taken:
            settings.save_profile(db, profile)
    settings.save_values(db, personal["settings"] | settings.values(db))
    absent = (fingerprint for fingerprint in personal["forgotten"] if not datasets.with_fingerprint(db, fingerprint))
    datasets.keep_forgotten(db, absent)


def _consulted(db: Database, record: DatasetRecord) -> _Consulted:
    advice = consultations.load(db, record)
    return _Consulted(
        request=dict(record.request) if record.request else None,
        updated_at=record.updated_at,
        ratings=datasets.ratings(db, record.id),
        advice=_plain_advice(advice, record) if advice else None,
        goal=record.goal,
        baselines=record.baselines,
        warnings=tuple(plain_notes(record.warnings)),
        chosen=record.chosen,
        proposal=(record.proposed_rating, record.proposal_reason),
        profile=record.profile,
        problem=record.problem,
        winner=record.winner,
        delivery=record.delivery,
        columns=record.columns,
        past_advice=record.past_advice,
        outcomes=tuple(outcomes.of_dataset(db, record.id)),
        refreshes=tuple(history.list_refreshes(db, record.id)),
        lineage=history.find_lineage(db, record.id),
    )


def _plain_advice(advice: Advice, record: DatasetRecord) -> dict[str, Any]:
    """Its fields, without what the dataset and the algorithms hold anyway."""
    fields = vars(advice) | {"characteristics": {}, "notes": plain_notes(advice.notes)}
    return {name: value for name, value in fields.items() if name not in (*record.bearing_on_advice, "titles")}


def _restore_dataset(db: Database, record: DatasetRecord, made: _Consulted, names: Mapping[str, str]) -> None:
    """A consultation that is there already keeps its goal, since its trials and its model belong to that."""
    if record.profile is None and not record.problem:
        warnings = parsed_notes(made.warnings)
        record = replace(record, goal=made.goal, profile=made.profile, problem=made.problem, warnings=warnings)
        record = replace(record, baselines=made.baselines or record.baselines, updated_at=made.updated_at)
        datasets.set_choice(db, record.id, record.chosen or made.chosen)
        datasets.set_winner(db, record.id, made.winner)
        datasets.set_delivery(db, record.id, made.delivery)
        datasets.set_past_advice(db, record.id, made.past_advice)
        datasets.set_proposal(db, record.id, *made.proposal)
    datasets.save(db, replace(record, request=record.request or made.request, columns=record.columns or made.columns))
    known = {outcome.digest for outcome in outcomes.of_dataset(db, record.id)}
    for outcome in made.outcomes:
        if outcome.digest not in known:
            outcomes.add(db, record.id, outcome)
    for refresh in made.refreshes:
        history.add_refresh(db, record.id, refresh)
    history.join_lineage(db, record.id, made.lineage)
    given = datasets.ratings(db, record.id)
    for rating in made.ratings:
        if rating not in given:
            datasets.add_rating(db, record.id, rating)
    if made.advice and consultations.load(db, record) is None:
        consultations.save(db, record.id, _advice(made.advice, names))


def _advice(fields: Mapping[str, Any], names: Mapping[str, str]) -> Advice:
    """The advice, with the stored names for the export's."""
    advice = msgspec.convert({**fields, "notes": ()}, Advice)

    def renamed(neighbours: tuple[Neighbour, ...]) -> tuple[Neighbour, ...]:
        return tuple(replace(each, dataset=names.get(each.dataset, FORGOTTEN)) for each in neighbours)

    return replace(
        advice,
        notes=parsed_notes(fields["notes"]),
        basis={names[name]: weight for name, weight in advice.basis.items() if name in names},
        neighbours=renamed(advice.neighbours),
        passed_over=renamed(advice.passed_over),
    )
