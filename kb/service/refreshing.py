"""Refresh a model file: decide on its grown table, swap the files, and tell its consultation."""

import os
import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from kb.delivery.onnx_file import check_convertible, convert_predictor
from kb.delivery.predictor import Predictor
from kb.delivery.saving import load_predictor
from kb.destination import Destination
from kb.files import copy_permissions, file_state, replacing
from kb.model import Model, wrap_predictor
from kb.refreshing.deciding import decide_refresh
from kb.refreshing.grown_table import GrownTable
from kb.service.advising import find_neighbourhood
from kb.service.consultation import Consultation
from kb.service.datasets import build_dataset
from kb.service.delivering import fit
from kb.service.goals import with_goal
from kb.service.knowledge_base import KnowledgeBase
from kb.service.limits import find_breach
from kb.store import datasets, history
from kb.store.database import Store
from kb.types.advice import Focusing
from kb.types.criteria import PORTABLE_LIMIT
from kb.types.datasets import now
from kb.types.profiles import BUILT_IN, DEFAULT_PROFILE
from kb.types.races import Budget
from kb.types.refresh import Event, Refresh, RefreshOutcome
from kb.types.request import NO_OPTIONS, ReadOptions
from kb.workers.workers import Workers
from solver.errors import MetalError, Note, Remedy


def refresh(
    model_file: Path,
    data: object,
    workers: Workers,
    knowledge_base: Path,
    options: ReadOptions = NO_OPTIONS,
    *,
    budget: Budget | None = None,
    onnx: bool = False,
    accept_changes: bool = False,
    trust: Collection[str] = (),
    save: bool = True,
) -> Refresh:
    """How the refresh ended. The file is replaced in one step, once all has been trained and checked.

    With a `budget`, a race finds the new model. `onnx` also renews the ONNX file of the same name. The outcome is
    stored only if the `knowledge_base` exists, and holds the model's consultation.
    """
    model_file = model_file.expanduser()
    with _holding(model_file) as state:
        live, load_notes = load_predictor(model_file, trust)
        real_file = Path(os.path.realpath(model_file))
        previous_file = real_file.with_name(f"{real_file.stem}.previous{real_file.suffix}")
        onnx_file = model_file.with_suffix(".onnx")
        read = [data] if isinstance(data, str | Path) else []
        Destination(previous_file, "model", knowledge_base, read)
        if onnx:
            Destination(onnx_file, "onnx", knowledge_base, read)
            check_convertible(live)
        race = partial(_race, live, workers, budget, must_be_portable=onnx) if budget else None
        decision = decide_refresh(live, data, options, workers, accept_changes=accept_changes, trust=trust, race=race)
        result = decision.result
        if decision.challenger and decision.rows:
            model = wrap_predictor(decision.challenger)
            if breach := live.preferences and find_breach(model, decision.rows, live.preferences):
                reason = Note(breach, Remedy("A race can find a model that keeps your limits", "budget", "2m"))
                result = replace(result, replaced=False, card=live.card, notes=(reason, *result.notes[1:]))
            else:
                written = _replace_files(model, real_file, state, previous_file, onnx_file, renews_onnx=onnx)
                result = replace(result, notes=(*result.notes, *written))
    result = replace(result, notes=(*result.notes, *load_notes))
    return _store_outcome(knowledge_base, live, result) if save and knowledge_base.is_file() else result


def list_history(knowledge_base: KnowledgeBase, name: str) -> list[Event]:
    """A consultation's reviews and refreshes, oldest first, with those of its file's earlier and later rows."""
    with knowledge_base.store.read() as db:
        record = datasets.named(db, name)
        return history.list_events(db, record.id) if record else []


@contextmanager
def _holding(model_file: Path) -> Iterator[tuple[int, int, int] | None]:
    """Yields the file's state, and keeps other refreshes out. The lock ends with its process, so none is left over."""
    if not os.access(model_file, os.R_OK) or not model_file.is_file():  # which loading it words
        yield None
        return
    state = file_state(model_file)
    if sys.platform == "win32":  # an open file could not be replaced there, so the state alone is the guard
        yield state
        return
    import fcntl

    with model_file.open("rb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            raise MetalError(f"Another refresh of {model_file} is under way.", "Wait until it has ended") from error
        except OSError:  # some network drives have no such locks
            pass
        try:
            yield state
        finally:
            with suppress(OSError):  # a worker that was forked meanwhile would hold on to it
                fcntl.flock(file, fcntl.LOCK_UN)


def _race(live: Predictor, workers: Workers, budget: Budget, grown: GrownTable, *, must_be_portable: bool) -> Predictor:
    """The winner of a race under the live model's goal and preferences, in a knowledge base that is thrown away."""
    profile = (live.preferences or BUILT_IN[DEFAULT_PROFILE]).amended(metric=live.card.metric)
    profile = profile.amended(limits=[PORTABLE_LIMIT] if must_be_portable else [])
    scratch = Store.temporary()
    knowledge_base = KnowledgeBase(scratch.path)
    dataset = build_dataset(grown.request, grown.table, grown.frame)
    dataset = with_goal(dataset, grown.goal, finds_panel=grown.goal.is_panel)
    neighbourhood = find_neighbourhood(knowledge_base, dataset.record, profile, Focusing())
    return fit(Consultation(knowledge_base, dataset, neighbourhood), workers, None, budget).predictor


def _replace_files(
    model: Model, file: Path, state: object, previous_file: Path, onnx_file: Path, *, renews_onnx: bool
) -> list[Note]:
    """Notes on what was written. The model comes last, so that the next refresh redoes one that broke off."""
    content = model.packed.content
    onnx_content = convert_predictor(model.predictor)[0] if renews_onnx else None
    if not file.exists() or file_state(file) != state:
        raise MetalError(f"{file} was changed during the refresh, so it is left as it is.", "Refresh it again")
    _write_like(file, previous_file, file.read_bytes())
    copy_permissions(file, previous_file)  # or it would keep those of the one before it
    notes = [Note(f"The old model is kept as {previous_file}.", level="fact")]
    if onnx_content:
        _write_like(file, onnx_file, onnx_content)
        notes.append(Note(f"Renewed {onnx_file}.", level="fact"))
    elif onnx_file.exists():
        notes.append(Note(f"{onnx_file} is not of the new model.", Remedy("Next time, renew it too", "onnx", True)))
    _write_like(file, file, content)
    return notes


def _write_like(model_file: Path, path: Path, content: bytes) -> None:
    """Write a file whole. One that is new gets the model file's permissions, from its first byte on."""
    with replacing(path) as draft, draft.open("wb") as opened:
        copy_permissions(model_file, draft)
        opened.write(content)


def _store_outcome(path: Path, live: Predictor, result: Refresh) -> Refresh:
    """The result with its consultation's name. The files are as they should be by now, so a failure is only a note."""
    outcome = RefreshOutcome(
        refreshed_at=now("milliseconds"),
        algorithm=result.card.algorithm,
        metric=result.metric,
        replaced=result.replaced,
        reason=result.notes[0].cause,
        rows=result.rows,
        score=result.live,
        promised=live.card.expected if result.metric == live.card.metric else None,
        new_promise=result.card.expected if result.replaced and result.metric == result.card.metric else None,
    )
    try:
        with KnowledgeBase(path).store.write() as db:
            if record := datasets.with_fingerprint(db, live.reference.fingerprint if live.reference else None):
                history.add_refresh(db, record.id, outcome)
                return replace(result, dataset=history.find_current_name(db, record))
        note = Note("This knowledge base does not hold the model's consultation, so nothing is stored.", level="fact")
    except MetalError as error:
        note = error.note.after("The refresh is not stored. ")
    return replace(result, notes=(*result.notes, note))
