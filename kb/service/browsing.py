"""Look at stored consultations and measured datasets."""

from __future__ import annotations

import os
from contextlib import suppress
from datetime import datetime
from typing import TYPE_CHECKING

from kb.service.consultation import Consultation
from kb.service.knowledge_base import KnowledgeBase
from kb.types.datasets import DatasetRecord, Recent
from kb.types.profiles import Profile
from solver.errors import MetalError

if TYPE_CHECKING:
    from solver import Ranking


def list_recent_consultations(knowledge_base: KnowledgeBase, most: int) -> list[Recent]:
    """The user's latest consultations, newest first, each with its decision and whether its file has changed since."""
    return [
        Recent(record.name, record.date, _find_decision(knowledge_base, record), _is_file_newer(record))
        for record in knowledge_base.recent(most)
    ]


def analyse_efficiency(knowledge_base: KnowledgeBase, name: str, profile: Profile) -> Ranking:
    """A canonical dataset's DEA result in full, with each algorithm's peers, weights and target."""
    record = knowledge_base.record(name)
    if not record.canonical:
        raise MetalError(f"{record.name} has not been measured in full, so it has no DEA peers of its own.")
    engine = knowledge_base.fresh_engine(profile.metric_for(record.task), for_panels=record.goal.is_panel)
    if record.name not in engine.knowledge.index:
        raise MetalError(f"{record.name} has not been measured for this metric, so it has no DEA peers under it.")
    return engine.ideal(profile).analysis(engine.knowledge.index[record.name])


def _find_decision(knowledge_base: KnowledgeBase, record: DatasetRecord) -> str | None:
    """The name of the algorithm that a stored consultation has settled on; None if it cannot be opened."""
    with suppress(MetalError):  # opening it will say what is wrong
        return Consultation.resume(knowledge_base, record.name).advice.decision
    return None


def _is_file_newer(record: DatasetRecord) -> bool:
    """Whether the dataset's file was saved after it was last advised. False if there is no such file."""
    with suppress(OSError, ValueError, MetalError):
        modified = int(os.path.getmtime(record.stored_request().source))
        return modified > datetime.fromisoformat(record.updated_at).timestamp()
    return False
