"""Find the rows of a table that a model has not learned from, however the table was sorted, corrected or thinned."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.stats import binom

from kb.delivery.later_rows import LaterRows
from kb.delivery.predicting import FIT_AGAIN
from kb.delivery.predictor import Predictor
from kb.delivery.training_rows import RowFilter, RowSketch, row_hashes, row_keys
from solver.errors import Note
from solver.names import counted

_FALSE_ALARMS = 1e-4  # of each test for training rows
_MOST_LACKING = 0.02  # of the training rows, in a table that may still hold the rest
_LEAST_CORRECTED = 0.1  # of the training rows, that must lack in one column for it to seem corrected as a whole
_LEAST_WINDOW = 0.8  # of the training rows
_MOST_SHARED = 0.5  # of the keys, as a window of two periods keeps them
_CLEAR_ERRORS = 3  # standard errors of a sketch's count


@dataclass(frozen=True, eq=False)
class UnseenRows:
    """`mask`, of shape (rows,), marks the rows that the model has not learned from. It may miss some, at random.

    Unless it `is_certain`, the marked rows may hold the training table, so a good score on them proves nothing.
    """

    mask: np.ndarray
    is_certain: bool = True
    notes: tuple[Note, ...] = ()


def mark_unseen_rows(model: Predictor, rows: LaterRows) -> UnseenRows:
    """The rows that the model has not learned from. They must have been opened with the model's reading."""
    if panel := model.panel:
        steps = np.concatenate([panel.locate(batch.attributes)[1] for batch in rows])
        return _with_count(steps > panel.n_unfinished)
    card = model.card
    times = rows.times(card.split)
    if times is not None and card.last_time is not None:
        mask = times > card.last_time
        is_located = True
    else:
        mask = ~_find_by_checksum(model, rows)
        is_located = not mask.all()
    filters = model.reference.row_filters if model.reference else ()
    if filters:
        keys = np.vstack([_read_keys(filters, batch.attributes) for batch in rows])
        passes = np.column_stack([each.passes(keys[:, at]) for at, each in enumerate(filters)])
        if _holds_training_rows(filters, keys[mask], passes[mask]):
            return _with_filter_note(mask & ~passes.any(axis=1))
    if filters or is_located:
        return _with_count(mask)
    return _with_doubt(model, rows)


def note_rows_left_out(mask: np.ndarray) -> tuple[Note, ...]:
    """A note on the rows that the mask does not mark, if it marks some but not all."""
    if mask.all() or not mask.any():
        return ()
    return (Note(f"Left out {counted(int((~mask).sum()), 'row')} from training or its time."),)


def _with_count(mask: np.ndarray) -> UnseenRows:
    return UnseenRows(mask, notes=note_rows_left_out(mask))


def _with_filter_note(mask: np.ndarray) -> UnseenRows:
    cause = (
        f"Left out {counted(int((~mask).sum()), 'row')}: those from training, and some new ones, "
        "since a model file cannot tell single rows apart."
    )
    return UnseenRows(mask, notes=(Note(cause, "To score all new rows, give only those"),) if mask.any() else ())


def _with_doubt(model: Predictor, rows: LaterRows) -> UnseenRows:
    """All rows, for a model that can tell none from its training rows."""
    mask = np.ones(rows.n_rows, dtype=bool)
    is_current = bool(model.reference and model.reference.row_sketch)
    why = "its rows are too alike" if is_current else "it is from an earlier METAL"
    remedies = [] if is_current else [FIT_AGAIN]
    if not _may_hold_training_rows(model, rows):
        cause = "A model from an earlier METAL cannot tell whether the table has some of its training rows."
        return UnseenRows(mask, notes=() if is_current else (Note(cause, "Check that it has none", *remedies),))
    cause = f"The table may hold rows that the model learned from. The model cannot tell which, since {why}."
    remedy = f"Give only later rows, fewer than {_LEAST_WINDOW * model.card.rows:,.0f}"
    if model.reference and model.reference.checksum:
        remedy += ", or add them below the unchanged training rows"
    return UnseenRows(mask, is_certain=False, notes=(Note(cause, remedy, *remedies, level="warning"),))


def _find_by_checksum(model: Predictor, rows: LaterRows) -> np.ndarray:
    """A mask of the training rows, if they stand together unchanged. Rows without an outcome may lie between."""
    is_found = np.zeros(rows.n_rows, dtype=bool)
    if model.reference and model.reference.checksum:
        hashes = np.concatenate([row_hashes(batch.attributes) for batch in rows])
        has_outcome = rows.has_outcome()
        could_be = has_outcome if has_outcome.any() else ~has_outcome
        is_found[could_be] = model.reference.checksum.find_rows(hashes[could_be])
    return is_found


def _read_keys(filters: Sequence[RowFilter], attributes: pd.DataFrame) -> np.ndarray:
    """Each row's key for each filter, of shape (rows, filters)."""
    return np.column_stack([row_keys(attributes, each.columns) for each in filters])


def _holds_training_rows(filters: Sequence[RowFilter], keys: np.ndarray, passes: np.ndarray) -> bool:
    """Whether more rows pass than by chance: one filter or all, in the whole table or one after the other.

    `keys` and `passes` have the shape (rows, filters). Rows with the same key count once, since they pass together.
    """
    is_first = np.column_stack([~pd.Index(column).duplicated() for column in keys.T])
    tests = [(passes[is_first[:, at], at], each.chance) for at, each in enumerate(filters)]
    if len(filters) > 1:  # a row that repeats one half is likely to repeat the other
        chance = float(np.prod([each.chance for each in filters])) + min(each.repeats for each in filters)
        tests.append((passes[is_first.all(axis=1)].all(axis=1), chance))
    for passed, chance in tests:
        longest_run = np.diff(np.flatnonzero(~np.r_[False, passed, False])).max() - 1
        p_value = min(binom.sf(passed.sum() - 1, len(passed), chance), len(passed) * chance**longest_run)
        if len(passed) and p_value < _FALSE_ALARMS:
            return True
    return False


def _may_hold_training_rows(model: Predictor, rows: LaterRows) -> bool:
    """Whether a sketch finds training rows, or cannot rule them out of a table as large as a rolling window."""
    reference = model.reference
    sketch = reference.row_sketch if reference else None
    if sketch:
        is_found, is_ruled_out = _consult_sketch(sketch, rows)
        if is_found or (not is_ruled_out and rows.n_rows >= _LEAST_WINDOW * model.card.rows):
            return True
    if rows.n_rows < (1 - _MOST_LACKING) * model.card.rows:
        return False
    if reference is None:
        return True
    bins_lacking = {name: np.array(histogram.shares) for name, histogram in reference.histograms.items()}
    for batch in rows:
        for name, bins in reference.bins(model.reading, batch.attributes, list(bins_lacking)).items():
            bins_lacking[name] -= np.bincount(bins, minlength=len(bins_lacking[name])) / reference.rows
    lacking = np.array([shares.clip(0).sum() for shares in bins_lacking.values()])
    # One column may have been corrected in all rows, which hides them from the sketch.
    return (lacking > _MOST_LACKING).sum() <= 1 and (not sketch or bool((lacking > _LEAST_CORRECTED).any()))


def _consult_sketch(sketch: RowSketch, rows: LaterRows) -> tuple[bool, bool]:
    """Whether the table shares more rows with training than repeats explain; and whether clearly few."""
    keys = np.unique(np.concatenate([row_keys(batch.attributes, sketch.columns) for batch in rows]))
    n_shared, error = sketch.count_shared(keys)
    margin = _CLEAR_ERRORS * error
    are_few = n_shared + margin < _MOST_SHARED * min(len(keys), sketch.n_keys)
    return n_shared - margin > sketch.repeats * len(keys), are_few
