"""Come back to earlier consultations, and advise a file again after it has changed."""

import os
from contextlib import suppress
from dataclasses import replace
from datetime import datetime

from kb.service.advising import advise, show
from kb.service.datasets import earlier_version, find_stored, reopen
from kb.service.knowledge_base import KnowledgeBase
from kb.store import datasets
from kb.types.advice import Advice, Focusing
from kb.types.datasets import Dataset, DatasetRecord, Recent
from kb.types.profiles import Profile
from solver.errors import MetalError


def recent_consultations(knowledge_base: KnowledgeBase, most: int) -> list[Recent]:
    """The user's own, newest first."""
    with knowledge_base.store.read() as db:
        records = datasets.recent(db, most)
    return [Recent(each.name, _date(each), _pick(knowledge_base, each), _is_file_newer(each)) for each in records]


def advise_again(knowledge_base: KnowledgeBase, advice: Advice) -> Advice:
    """On its file as it is now, read as before and under the same preferences."""
    dataset = reopen(knowledge_base.record(advice.dataset), accept_changes=True)
    return advise_latest(knowledge_base, dataset, advice.preferences, advice.focusing)


def advise_latest(
    knowledge_base: KnowledgeBase,
    dataset: Dataset,
    profile: Profile | None = None,
    focusing: Focusing | None = None,
    *,
    save: bool = True,
) -> Advice:
    """Like `advise`, but a changed file keeps its name and goal. All about its earlier rows moves to a dated name."""
    with knowledge_base.store.read() as db:
        earlier, stored = earlier_version(db, dataset), find_stored(db, dataset)
    if earlier is None or (stored and not dataset.is_named_by_user):
        return advise(knowledge_base, dataset, profile, focusing, save=save)
    if stored and not stored.name.startswith(f"{earlier.name}-"):  # a name of the user's own choosing stays
        raise MetalError(f"The file as it is now was advised as {stored.name!r}.", "Go on under that name")
    # The advice may lean on the earlier version by name, so the names change hands only once it is stored.
    record = replace(dataset.record, goal=dataset.record.goal.over(earlier.goal))
    advice = advise(
        knowledge_base, replace(dataset, record=record, is_named_by_user=False), profile, focusing, save=save
    )
    if not save:
        return advice
    with knowledge_base.store.write() as db:
        earlier = datasets.find(db, earlier.name)
        dated_name = datasets.free_name(db, f"{earlier.name[:180]}-{_date(earlier)}")
        datasets.save(db, replace(earlier, request=None))  # the file no longer holds its rows
        datasets.rename(db, earlier, dated_name)
        datasets.rename(db, datasets.find(db, advice.dataset), earlier.name)
    advice = show(knowledge_base, earlier.name, advice.preferences)
    note = f"The file has changed. The earlier advice, with its trials and ratings, is kept as {dated_name!r}."
    return replace(advice, notes=(note, *advice.notes))


def _date(record: DatasetRecord) -> str:
    with suppress(ValueError):  # an import may bring any text
        return datetime.fromisoformat(record.updated_at).astimezone().date().isoformat()
    return "undated"


def _pick(knowledge_base: KnowledgeBase, record: DatasetRecord) -> str | None:
    with suppress(MetalError):  # opening it will say what is wrong
        return show(knowledge_base, record.name).decision
    return None


def _is_file_newer(record: DatasetRecord) -> bool:
    with suppress(OSError, ValueError, MetalError):
        modified = int(os.path.getmtime(record.stored_request().source))
        return modified > datetime.fromisoformat(record.updated_at).timestamp()
    return False
