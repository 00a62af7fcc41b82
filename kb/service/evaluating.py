"""Review a delivered model on later rows, and keep the outcome with its consultation."""

import os
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from kb.delivery.predictor import Predictor
from kb.delivery.saving import load_predictor
from kb.model import Model
from kb.review.panels import open_review
from kb.service.knowledge_base import KnowledgeBase
from kb.store import datasets
from kb.store import outcomes as stored_outcomes
from kb.types.datasets import now
from kb.types.evaluation import Evaluation, ReviewOutcome
from kb.types.request import ReadOptions
from solver.errors import Note


def evaluate(
    knowledge_base: KnowledgeBase | None,
    model: Model,
    data: object,
    options: ReadOptions,
    against: Model | str | Path | None = None,
    trust: Collection[str] = (),
) -> Evaluation:
    """The evaluation, stored if there is a knowledge base. A text `against` is a model file, or else a column."""
    notes: list[Note] = []
    rival: str | tuple[str, Predictor] | None
    if isinstance(against, Model):
        rival = (against.card.algorithm, against.predictor)
    elif against is not None and (isinstance(against, Path) or os.path.isfile(os.path.expanduser(against))):
        other, notes = load_predictor(Path(against).expanduser(), trust)
        rival = (Path(against).name, other)
    else:
        rival = against
    review = open_review(model.predictor, data, options)
    result = review.evaluate(rival)
    result = replace(result, notes=(*notes, *result.notes))
    if knowledge_base is None or result.score is None or not result.is_on_new_rows:
        return result
    outcome = ReviewOutcome(
        digest=review.digest,
        evaluated_at=now("milliseconds"),
        algorithm=model.card.algorithm,
        metric=result.metric,
        rows=result.rows,
        score=result.score,
        promised=result.promised,
        baseline=result.baseline,
        verdict=result.verdict,
        proposed_rating=result.proposed_rating,
    )
    reference = model.predictor.reference
    if reference is None or reference.fingerprint is None:
        note = Note("The model does not name its consultation, so nothing is stored.")
        return replace(result, notes=(*result.notes, note))
    with knowledge_base.store.write() as db:
        if record := datasets.with_fingerprint(db, reference.fingerprint):
            stored_outcomes.add(db, record.id, outcome)
            return replace(result, dataset=record.name)
    note = Note("This knowledge base does not hold the model's consultation, so nothing is stored.")
    return replace(result, notes=(*result.notes, note))


def outcomes(knowledge_base: KnowledgeBase, name: str) -> list[ReviewOutcome]:
    """The outcomes that are stored with a consultation, oldest first."""
    with knowledge_base.store.read() as db:
        return stored_outcomes.of_dataset(db, datasets.find(db, name).id)
