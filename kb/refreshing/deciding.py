"""A refresh from its table to its decision. It writes no file, and knows no knowledge base."""

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace

import numpy as np

from kb.delivery.later_rows import LaterRows
from kb.delivery.new_rows import CheckedRows
from kb.delivery.predicting import FIT_AGAIN
from kb.delivery.predictor import Predictor
from kb.refreshing import duel, screening
from kb.refreshing.grown_table import GrownTable, read_grown_table, with_trained_table
from kb.refreshing.retraining import find_members, train_challenger, train_pipelines
from kb.refreshing.screening import ACCEPT, Observed, Screening
from kb.review.unseen import UnseenRows, mark_unseen_rows
from kb.review.verdicts import LEAST_JUDGED_ROWS
from kb.trials.panels import mend_table
from kb.trials.rows import Rows, rows_of
from kb.types.evaluation import Comparison
from kb.types.refresh import Refresh
from kb.types.request import ReadOptions
from kb.types.runs import Progress
from kb.workers.workers import Workers
from solver.errors import MetalError, Note, Remedy
from solver.names import counted

Race = Callable[[GrownTable], Predictor]

_REASONS = {
    "better": "The new model is better, on {rows} that neither had learned from.",
    "tied": "The new model is not clearly better or worse, on {rows} that neither had learned from.",
    "worse": "The new model is worse, by more than noise explains, on {rows} that neither had learned from.",
    "too_few": "The new rows are too few or too alike to tell the two models apart.",
}


@dataclass(frozen=True, eq=False)
class Decision:
    """If the `result` is to replace the live model, this has the `challenger` and the `rows` that it learned from."""

    result: Refresh
    challenger: Predictor | None = None
    rows: Rows | None = None


class _Objection(Exception):
    """Ends a refresh before any training. Its argument is the note that says why."""


def decide_refresh(
    live: Predictor,
    data: object,
    options: ReadOptions,
    workers: Workers,
    *,
    accept_changes: bool = False,
    trust: Collection[str] = (),
    race: Race | None = None,
) -> Decision:
    """Whether a model of the grown table is to replace the live one. It is of the same recipe, or a `race`'s winner.

    With `accept_changes` the table is not screened, and only a worse model is kept out.
    """
    card = live.card
    if live.reference is None or card.split is None:
        cause = "This model is too old to refresh, or was never tested: it does not tell how its rows were split."
        raise MetalError(cause, FIT_AGAIN)
    members = None if race else find_members(card, workers, trust)
    options = with_trained_table(live.reading, data, options)
    later = LaterRows(live.reading, data, options)
    unseen = None if card.last_time is not None else mark_unseen_rows(live, later)
    try:
        if not accept_changes:  # one month alone may be too little to read, and a panel is counted once it is mended
            n_rows = card.table_rows if live.panel else later.n_rows
            _object_to(screening.find_shrinkage(card, n_rows, later.times(card.split)))
        grown = read_grown_table(live, later, data, options)
        grown, rows, screened = _prepare_rows(live, grown, unseen, accept_changes)
    except _Objection as objection:
        return Decision(Refresh(False, card.metric, card, objection.args))

    challenger = race(grown) if race else train_challenger(live, members or (), grown, rows, workers)
    assert challenger.reference is not None
    challenger = replace(
        challenger,
        card=replace(challenger.card, dataset=card.dataset, left_out_times=tuple(screened.spoiled)),
        reference=replace(challenger.reference, fingerprint=live.reference.fingerprint),
        preferences=live.preferences,
    )
    is_new = _mark_new_rows(live, grown, rows, unseen)
    comparison = None
    objection_of_duel = None
    is_fair = unseen is None or unseen.is_certain
    is_waived = accept_changes and not is_fair
    if is_new.any() and not is_waived and challenger.reading.target.levels == live.reading.target.levels:
        comparison, has_lost_skill = _hold_duel(live, challenger, grown, rows, is_new, workers, trust)
        if has_lost_skill and not accept_changes:
            cause = "In the new rows, the labels no longer follow from the columns, as if they had been mixed up."
            objection_of_duel = Note(cause, "Correct the table", ACCEPT)
    notes = (*screened.notes, *_list_warnings(grown))
    verdict = comparison.verdict if comparison else "too_few"
    if comparison and not is_fair:
        cause = "The old model cannot tell its own rows from the new ones, so the comparison flatters it."
        notes += (Note(cause, Remedy("You can replace it without one", "accept_changes", True)),)
    reason = Note(_REASONS[verdict].format(rows=counted(comparison.rows if comparison else 0, "row")), level="fact")
    if objection_of_duel or verdict == "worse":
        result = Refresh(False, card.metric, card, (objection_of_duel or reason, *notes))
        return Decision(_with_comparison(result, comparison))
    result = Refresh(True, card.metric, challenger.card, (reason, *notes))
    return Decision(_with_comparison(result, comparison), challenger, rows)


def _prepare_rows(
    live: Predictor, grown: GrownTable, unseen: UnseenRows | None, accept_changes: bool
) -> tuple[GrownTable, Rows, Screening]:
    """The table without its spoiled times, its rows to learn from, and what was found. Raises an `_Objection`."""
    card = live.card
    goal = grown.goal
    if accept_changes:
        return grown, rows_of(grown.table, goal), Screening()
    _object_to(screening.find_changed_form(live, grown))
    counted_table = mend_table(grown.table, goal).table if goal.is_panel else grown.table
    _object_to(screening.find_shrinkage(card, counted_table.n_examples, None))
    rows = rows_of(grown.table, goal)
    is_new = _mark_new_rows(live, grown, rows, unseen)
    observed = _observe(live, grown, rows, is_new)
    is_certain = unseen is None or unseen.is_certain
    _object_to(screening.find_changed_past(live, observed, rows, is_new, is_certain=is_certain))
    screened = screening.screen_new_rows(live, observed)
    _object_to(screened.objection)
    _object_to(_find_lack_of_news(live, rows, is_new, unseen))
    if not screened.spoiled:
        return grown, rows, screened
    grown = grown.without(screening.mark_spans(grown.table.split_values, screened.spoiled))
    rows = rows_of(grown.table, goal)
    for span, objection in screened.spoiled.items():
        if screening.mark_spans(rows.relation.times, [span]).any():  # this panel takes a period without rows for 0
            raise _Objection(objection)
    return grown, rows, screened


def _object_to(objection: Note | None) -> None:
    if objection:
        raise _Objection(objection)


def _mark_new_rows(live: Predictor, grown: GrownTable, rows: Rows, unseen: UnseenRows | None) -> np.ndarray:
    """A mask of the rows that the live model has surely not learned from, of shape (rows,)."""
    if unseen is None:
        assert rows.relation.times is not None
        return rows.relation.times > live.card.last_time
    return unseen.mask[grown.find_file_rows(rows.attributes)]


def _observe(live: Predictor, grown: GrownTable, rows: Rows, is_new: np.ndarray) -> Observed:
    """The rows to screen. Those of a panel are taken before mending, which would hide a fault in its last period."""
    times = rows.relation.times
    if rows.cells:
        table = grown.table.with_counter()
        assert times is not None and table.split_values is not None
        if is_new.any() and rows.cells.panel.n_unfinished:  # a period that is under way is low for a good reason
            table = table.take(table.split_values <= times.max())
        assert table.split_values is not None
        is_later = table.split_values > live.card.last_time
        observed = Observed(table.attributes, table.labels, table.split_values, is_later, None)
        return replace(observed, predictions=screening.find_recent_levels(live, observed))
    order = times
    if order is None:
        file_rows = grown.find_file_rows(rows.attributes)
        were_appended = np.count_nonzero(np.diff(is_new[np.argsort(file_rows)])) == 1
        order = file_rows if were_appended else np.arange(len(rows))
    return Observed(rows.attributes, rows.labels, order, is_new, _predict_by_live(live, grown, rows))


def _find_lack_of_news(live: Predictor, rows: Rows, is_new: np.ndarray, unseen: UnseenRows | None) -> Note | None:
    """The objection to a table that has hardly grown. In time order one new row counts, since predictions age."""
    growth = len(rows) - live.card.table_rows
    n_new = max(int(is_new.sum()), growth) if unseen is None or unseen.is_certain else growth
    if n_new <= 0 or not is_new.any():
        cause = "The table has no new row with a known outcome."
        if rows.n_open:
            cause += f" Under the delay, those of its latest {counted(rows.n_open, 'row')} seem to be still open."
        return Note(cause, level="fact")
    if unseen is None or n_new >= LEAST_JUDGED_ROWS:
        return None
    cause = f"The table has only {counted(n_new, 'new row')}, and it takes {LEAST_JUDGED_ROWS} to check a new model."
    return Note(cause, "Wait for more", level="fact")


def _hold_duel(
    live: Predictor,
    challenger: Predictor,
    grown: GrownTable,
    rows: Rows,
    is_new: np.ndarray,
    workers: Workers,
    trust: Collection[str],
) -> tuple[Comparison | None, bool]:
    """The comparison of the challenger's stand-in with the live model, and whether the stand-in has lost its skill."""
    card = challenger.card
    after = max((last for _, last in card.left_out_times), default=-math.inf)
    fold = duel.hold_out_new_rows(live.card, rows, is_new, after)
    if len(np.unique(rows.labels[fold.train])) < max(rows.n_classes, 2):
        return None, False
    workers.on_progress(Progress(card.dataset, f"{card.algorithm} without {len(fold.test):,} new rows", None))
    trained_on = rows.take(rows.sample_of(fold.train, card.rows))  # a budget may have left rows unused
    pipelines = train_pipelines(find_members(card, workers, trust), trained_on, workers)
    scored = duel.score_stand_in(replace(challenger, pipelines=pipelines), rows, fold.test)
    comparison = duel.compare_with_live(scored, live, _predict_by_live(live, grown, rows.take(fold.test)))
    is_better = comparison is not None and comparison.verdict == "better"
    return comparison, not is_better and duel.has_lost_its_skill(scored, live, rows, fold)


def _predict_by_live(live: Predictor, grown: GrownTable, rows: Rows) -> np.ndarray:
    """The live model's predictions for these rows, as it reads them itself. A panel's are mended, and in no file."""
    if rows.cells:
        return live.predict(rows.attributes.reindex(columns=list(live.card.columns)))
    file_rows = grown.find_file_rows(rows.attributes)
    batches = (batch.attributes for batch in CheckedRows(grown.later, live.card))
    wanted = (batch[batch.index.isin(file_rows)] for batch in batches)
    predictions = np.concatenate([live.predict(batch) for batch in wanted if len(batch)])
    return predictions[np.argsort(np.argsort(file_rows))]


def _list_warnings(grown: GrownTable) -> list[Note]:
    """The warnings on how the table was read and mended. Lesser notes would be the same each month."""
    return [note for note in grown.table.notes if note.level == "warning"]


def _with_comparison(result: Refresh, comparison: Comparison | None) -> Refresh:
    if comparison is None:
        return result
    assert comparison.score is not None and comparison.difference is not None
    return replace(
        result,
        metric=comparison.metric,
        rows=comparison.rows,
        live=comparison.score,
        challenger=comparison.score + comparison.difference,
        difference=comparison.difference,
        range=comparison.range,
        verdict=comparison.verdict,
    )
