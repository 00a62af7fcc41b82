"""Keep each advice as it stood before its dataset's own trials, and list how such advice turned out."""

from dataclasses import replace

from sqlite_utils import Database

from kb.advice.hindsight import judge_past_advice
from kb.service.knowledge_base import KnowledgeBase
from kb.service.versions import require_record
from kb.store import datasets
from kb.types.advice import Advice
from kb.types.datasets import PastAdvice, now


def update_past_advice(db: Database, dataset_id: int, advice: Advice) -> None:
    """Store an untried advice or, for a tried one, how the earlier one did under the same goal and profile.

    An advice that has been judged is never replaced, since any later one may know the result.
    """
    record = require_record(db, dataset_id)
    past = record.past_advice
    if advice.tried or advice.canonical:
        is_comparable = past and (past.problem, past.profile) == (record.problem, advice.preferences)
        if past and is_comparable and (hindsight := judge_past_advice(past, advice)):
            datasets.set_past_advice(db, dataset_id, replace(past, hindsight=hindsight))
    elif not (past and past.hindsight):
        ranks = {entry.algorithm: entry.rank for entry in advice.ranking if entry.rank}
        past = PastAdvice(now(), record.problem, advice.preferences, ranks, len(advice.siblings))
        datasets.set_past_advice(db, dataset_id, past)


def list_track_record(knowledge_base: KnowledgeBase) -> dict[str, PastAdvice]:
    """The advice that trials have judged since, by its dataset's name, oldest first."""
    with knowledge_base.store.read() as db:
        return datasets.judged_advice(db)
