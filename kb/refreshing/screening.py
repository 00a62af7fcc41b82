"""Decide whether a grown table may be learned from, and which spoiled times to leave out of it.

A sure fault stops a refresh until it is mended, or, in time order, until sound rows follow it. A change that may be
real stops it only until it has passed or has lasted.
"""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TypeVar

import numpy as np
import pandas as pd

from kb.delivery.histograms import build_histogram
from kb.delivery.predictor import Predictor
from kb.delivery.reference import build_target_histogram
from kb.forecasting.grid import DAY, spell_time
from kb.refreshing import faults
from kb.refreshing.faults import Fault
from kb.refreshing.grown_table import GrownTable
from kb.trials.rows import Rows
from kb.types.card import Card
from kb.types.metrics import R2
from solver.errors import Note, Remedy
from solver.names import counted, listed, quoted

_Values = TypeVar("_Values", pd.Series, pd.DataFrame)
Span = tuple[float, float]  # a first and a last time

ACCEPT = Remedy("If the change is real, accept it", "accept_changes", True)
_GIVE_ALL = "Give the whole table, with the earlier rows and the new ones"

_LEAST_SHARE_OF_ROWS = 0.8  # of those that the model learned from; a rolling window loses a few
_MOST_LOST_IN_TIME = 0.4  # of the learned rows, as a rolling window of three periods does at each step
_MOST_LOST = 0.1  # without times, only about a third of a loss shows
_AMPLE_GROWTH = 1.25  # from which the new rows make up for those that are lost
_MOST_ROUGHENING = 3  # the factor by which the usual step of a panel's series may have grown
_MOST_BATCHES = 12
_JOINED_BATCHES = 4
_RECENT_TIMES = 12
_LEAST_BATCH_ROWS = 30  # where rows have no time
_MOST_EARLIER_BATCHES = 24  # in time order, unless they cover less than `_SEASONS_DAYS`
_SEASONS_DAYS = 400
_LEAST_ROWS_PER_TIME = 10  # fewer vary too much to miss some, except in a panel
_LASTING_DAYS = 100  # more than a quarter, so that one spoiled export does not pass for a lasting change
_LASTING_TIMES = 4
_LASTING_GROWTH = 2  # without times, a change has lasted once the table has doubled


@dataclass(frozen=True)
class Screening:
    """The `objection` to a refresh, if there is one; else the `spoiled` times to leave out, each with its own."""

    objection: Note | None = None
    spoiled: Mapping[Span, Note] = field(default_factory=dict)
    notes: tuple[Note, ...] = ()


@dataclass(frozen=True, eq=False)
class Observed:
    """The table's rows, before any mending. Each array has a place for each row.

    `order` is a row's time, or else its place in some order. The live model may have learned from all that are not
    `is_new`. `predictions` are its own, of shape (rows,) or (rows, classes). For a panel they are each series'
    recent level, since a forecaster predicts no earlier rows.
    """

    attributes: pd.DataFrame
    labels: np.ndarray
    order: np.ndarray
    is_new: np.ndarray
    predictions: np.ndarray | None


def find_changed_form(live: Predictor, grown: GrownTable) -> Note | None:
    """The objection to a table that has lost a column's values, or whose target has other classes."""
    if grown.lost_columns:
        return Note(f"The table has no varying values in {listed(grown.lost_columns)}.", "Fill them in", ACCEPT)
    then = live.reading.target.levels
    now = grown.table.reading.target.levels
    if then == now:
        return None
    cause = f"{quoted(live.card.target)} now has the classes {listed(now)}, and the model predicts {listed(then)}."
    return Note(cause, "Spell the classes as in training", ACCEPT)


def find_shrinkage(card: Card, n_rows: int, times: np.ndarray | None) -> Note | None:
    """The objection to a table that is clearly smaller than the one that the model learned from."""
    if times is not None and card.last_time is not None and np.nanmin(times) > card.last_time:
        cause = f"The table has only rows after {_spell(card.last_time, card)}, and none of the model's history."
        return Note(cause, _GIVE_ALL, ACCEPT)
    if n_rows >= _LEAST_SHARE_OF_ROWS * card.table_rows:
        return None
    cause = f"Rows are missing: the table has {n_rows:,}, and the model's had {card.table_rows:,}."
    return Note(cause, _GIVE_ALL, ACCEPT)


def find_changed_past(
    live: Predictor, observed: Observed, rows: Rows, is_new: np.ndarray, *, is_certain: bool
) -> Note | None:
    """The objection to earlier rows that are not what the model learned from. `is_new` marks the mended `rows`.

    Unless it `is_certain` which rows are new, the table is judged as a whole.
    """
    card = live.card
    is_earlier = _mark_earlier(observed, card)
    is_learned = ~is_new
    if rows.relation.times is not None:
        is_learned &= ~mark_spans(rows.relation.times, card.left_out_times)
    has_earlier = is_earlier.any() and is_learned.any()
    for fault in _find_restatements(live, rows.take(np.flatnonzero(is_learned)) if has_earlier else rows):
        if fault.is_sure or len(rows) < _LASTING_GROWTH * card.table_rows:
            return _object("Throughout the table", fault)
    if swapped := _find_swaps(live, observed, is_earlier if has_earlier else ~is_earlier):
        return _object("Throughout the table", swapped[0])
    if has_earlier and _is_past_mixed_up(live, observed, rows, is_earlier):
        return _object("Throughout the table", faults.describe_mixed_up(card.target))
    n_lost = card.table_rows - int(is_learned.sum())
    most_lost = _MOST_LOST if card.last_time is None else _MOST_LOST_IN_TIME
    if is_certain and n_lost > most_lost * card.table_rows and len(rows) < _AMPLE_GROWTH * card.table_rows:
        cause = f"Rows are missing: at least {n_lost:,} of the {card.table_rows:,} in the model's table are gone."
        return Note(cause, _GIVE_ALL, ACCEPT)
    return None


def screen_new_rows(live: Predictor, observed: Observed) -> Screening:
    """What the new rows show beside the earlier ones."""
    is_earlier = _mark_earlier(observed, live.card)
    if not (is_earlier.any() and observed.is_new.any()):
        return Screening()
    if live.card.last_time is None:
        return _screen_unordered(live, observed)
    return _screen_in_time(live, observed, is_earlier)


def mark_spans(times: np.ndarray | None, spans: Iterable[Span]) -> np.ndarray:
    """A mask of the times that lie within any of the spans."""
    assert times is not None
    is_within = np.zeros(len(times), dtype=bool)
    for first, last in spans:
        is_within |= (first <= times) & (times <= last)
    return is_within


def find_recent_levels(live: Predictor, observed: Observed) -> np.ndarray | None:
    """For each row of a panel, its series' median at the latest earlier times; None for a single series."""
    is_earlier = _mark_earlier(observed, live.card)
    if not (live.card.series and is_earlier.any()):
        return None
    is_recent = is_earlier & (observed.order >= np.unique(observed.order[is_earlier])[-_RECENT_TIMES:][0])
    recent = pd.Series(np.where(is_recent, observed.labels, np.nan), observed.attributes.index)
    series = [observed.attributes[name] for name in live.card.series]
    return recent.groupby(series, observed=True).transform("median").to_numpy()


def _mark_earlier(observed: Observed, card: Card) -> np.ndarray:
    return ~observed.is_new & ~mark_spans(observed.order, card.left_out_times)


def _find_restatements(live: Predictor, rows: Rows) -> Iterator[Fault]:
    """The faults of the target and the columns of amounts that have another size in these rows than in training."""
    card = live.card
    reference = live.reference
    assert reference is not None
    find_fault = partial(faults.find_restated_size, may_hold_new_rows=card.last_time is None)
    found = []
    if reference.target:
        found.append(find_fault(card.target, reference.target, build_target_histogram(rows.labels)))
    elif not rows.n_classes and "rmse" in card.baseline and not card.exposure:  # a file of format 2 tells it roughly
        then = math.hypot(*reference.baseline_prediction, card.baseline["rmse"])
        fault = faults.describe_restated(card.target, float(np.sqrt(np.mean(rows.labels**2))) / then)
        found.append(fault if fault.is_sure else None)
    for column in rows.reading.attributes:
        if column.name in _list_amount_columns(live, rows.attributes):
            now = build_histogram(column, rows.attributes[column.name], None, None)
            found.append(find_fault(column.name, reference.histograms[column.name], now))
    return filter(None, found)


def _is_past_mixed_up(live: Predictor, observed: Observed, rows: Rows, is_earlier: np.ndarray) -> bool:
    """Whether the amounts that the model learned are now in other rows, as when a column is sorted by itself."""
    if live.panel and rows.cells:
        then, now = (pd.Series(panel.naive_errors).median() for panel in (live.panel, rows.cells.panel))
        return bool(now > _MOST_ROUGHENING * then)
    if rows.n_classes or observed.predictions is None:
        return False
    found = pd.Series(observed.labels[is_earlier]).corr(pd.Series(observed.predictions[is_earlier]))
    return bool(faults.has_lost_correlation(found, _promised_correlation(live.card), is_earlier.sum()))


def _screen_unordered(live: Predictor, observed: Observed) -> Screening:
    """Rows without a time cannot be left out with any certainty, so a sure fault stops each refresh."""
    batches, found = _find_faults(live, observed, observed.is_new, ~observed.is_new)
    where = "In the new rows"
    sure = [fault for fault in found.values() if fault.is_sure]
    is_common = 2 * len(found) > batches.max()
    if not (sure or is_common):
        return Screening()
    fault = sure[0] if sure else found[max(found)]
    has_doubled = len(observed.labels) >= _LASTING_GROWTH * live.card.table_rows
    has_lasted = is_common and has_doubled and all(each.may_be_real for each in sure)
    return Screening(notes=(_note_lasting(where, fault),)) if has_lasted else Screening(_object(where, fault))


def _screen_in_time(live: Predictor, observed: Observed, is_earlier: np.ndarray) -> Screening:
    card = live.card
    times = observed.order[observed.is_new]
    batches, found = _find_faults(live, observed, observed.is_new, is_earlier)
    last = int(batches.max())
    reach = int(len(np.unique(times)) > last + 1)  # a batch of several times may hold the edge of a fault
    spoiled = {}
    notes = []
    for start, end in _list_runs(sorted(found), reach):
        changed = times[(start <= batches) & (batches <= end)]
        where = _describe_span(_find_span(changed), card)
        sure = [fault for batch, fault in found.items() if start <= batch <= end and fault.is_sure]
        if end + reach < last:
            if sure:
                spoiled[_find_span(times[(start - reach <= batches) & (batches <= end + reach)])] = sure[0]
        elif not (_has_lasted(changed, card) and all(fault.may_be_real for fault in sure)):
            return Screening(_object(where, sure[0] if sure else found[end]))
        else:
            notes.append(_note_lasting(where, found[end]))
    for span in card.left_out_times:  # those that have been corrected since are taken in again
        is_within = mark_spans(observed.order, (span,))
        still = _find_faults(live, observed, is_within, is_earlier)[1] if is_within.any() else {}
        if sure := [fault for fault in still.values() if fault.is_sure]:
            spoiled[span] = sure[0]
    objections = {span: _object(_describe_span(span, card), spoiled[span]) for span in sorted(spoiled)}
    for span, objection in objections.items():
        rows = counted(int(mark_spans(observed.order, [span]).sum()), "row")
        notes.append(Note(f"{objection.cause} The new model leaves out {rows}.", *objection.remedies, level="warning"))
    return Screening(spoiled=objections, notes=tuple(notes))


def _find_faults(
    live: Predictor, observed: Observed, is_judged: np.ndarray, is_earlier: np.ndarray
) -> tuple[np.ndarray, dict[int, Fault]]:
    """Each judged row's batch, and by batch the gravest fault that was found."""
    card = live.card
    in_time = card.last_time is not None
    distinct, ranks = np.unique(observed.order[is_judged], return_inverse=True)
    n_batches = min(len(distinct) if in_time else max(len(distinct) // _LEAST_BATCH_ROWS, 1), _MOST_BATCHES)
    batches = ranks * n_batches // len(distinct)
    earlier, earlier_batches = _cut_earlier_rows(observed, is_earlier, len(distinct) // n_batches, card)

    found = {}
    if in_time:
        least_rows = 1 if live.panel and not card.every else _LEAST_ROWS_PER_TIME
        times = observed.order
        found = faults.find_thin_batches(times[is_judged], batches, times[earlier], earlier_batches, least_rows)
    found |= _find_changed_values(live, observed, is_judged, batches, earlier, earlier_batches)
    has_sure = any(fault.is_sure for fault in found.values())
    if not has_sure and len(distinct) > n_batches > 1:  # a smaller change shows only in longer batches
        n_long = math.ceil(n_batches / _JOINED_BATCHES)
        earlier, earlier_batches = _cut_earlier_rows(observed, is_earlier, len(distinct) // n_long, card)
        long_batches = batches * n_long // n_batches
        in_long = _find_changed_values(live, observed, is_judged, long_batches, earlier, earlier_batches)
        found |= {batch: fault for batch in range(n_batches) if (fault := in_long.get(batch * n_long // n_batches))}
    amounts = _list_amounts(live, observed)
    found |= faults.find_missing_codes(amounts[is_judged], batches, amounts[is_earlier])
    if card.target in amounts:
        found |= faults.find_changed_sign(amounts[card.target][is_judged], batches, amounts[card.target][is_earlier])
    return batches, found | _find_swaps(live, observed, is_judged, batches)


def _find_changed_values(
    live: Predictor,
    observed: Observed,
    is_judged: np.ndarray,
    batches: np.ndarray,
    earlier: np.ndarray,
    earlier_batches: np.ndarray,
) -> dict[int, Fault]:
    """By batch, the gravest fault in the values of the columns and the outcomes."""
    card = live.card

    def compared(values: _Values) -> tuple[_Values, np.ndarray, _Values, np.ndarray]:
        return values[is_judged], batches, values.iloc[earlier], earlier_batches

    amounts = _list_amounts(live, observed)
    outcomes = pd.Series(observed.labels, name=card.target)
    columns = observed.attributes[[name for name in card.columns if name in observed.attributes]]
    found = faults.find_emptied_columns(*compared(columns))
    for name in amounts.columns.drop(card.target, errors="ignore"):
        found = faults.find_stuck_values(*compared(amounts[name]), is_sure=False) | found
    for name in columns.select_dtypes("category"):
        found |= faults.find_recoded_levels(*compared(columns[name]))
    found |= faults.find_changed_sizes(*compared(amounts))
    # All shops of a panel may be shut for a day, which is no fault.
    found |= faults.find_stuck_values(*compared(outcomes), is_sure=not live.panel)
    if card.task == "regression" and observed.predictions is not None:
        pairs = pd.concat([outcomes, pd.Series(observed.predictions)], axis=1)
        promised = 1 if live.panel else _promised_correlation(card)
        for batch, fault in faults.find_mixed_up_outcomes(*compared(pairs), promised).items():
            cause = found.get(batch, fault)  # a spoiled column has the same effect
            found[batch] = cause if cause.is_sure else replace(fault, clause=cause.clause)
    return found


def _list_amounts(live: Predictor, observed: Observed) -> pd.DataFrame:
    """The columns that can have a unit, with the target if it is one."""
    card = live.card
    amounts = observed.attributes[_list_amount_columns(live, observed.attributes)]
    is_amount = card.task == "regression" and card.predicts != "date"
    return amounts.assign(**{card.target: observed.labels}) if is_amount else amounts


def _promised_correlation(card: Card) -> float:
    return math.sqrt(max(card.scores.get(R2.key, 0), 0))


def _cut_earlier_rows(
    observed: Observed, is_earlier: np.ndarray, length: int, card: Card
) -> tuple[np.ndarray, np.ndarray]:
    """The places of the earlier rows to compare with, and each one's batch of this length, rising in time."""
    places = np.flatnonzero(is_earlier)
    order = observed.order[places]
    distinct, ranks = np.unique(order, return_inverse=True)
    ages = (len(distinct) - 1 - ranks) // length
    is_kept = ages < max(len(distinct) // length, 1)  # a shorter batch would be noisier
    if card.split and card.split.kind == "time":
        is_in_last_year = card.split.is_dated & (order > distinct[-1] - _SEASONS_DAYS)
        is_kept &= ages <= max(ages[is_in_last_year].max(initial=0), _MOST_EARLIER_BATCHES - 1)
    return places[is_kept], -ages[is_kept]


def _find_swaps(
    live: Predictor, observed: Observed, is_judged: np.ndarray, batches: np.ndarray | None = None
) -> dict[int, Fault]:
    """By batch, the fault of swapped labels. Without `batches`, the judged rows are all in batch 0."""
    if observed.predictions is None or live.card.task == "regression":
        return {}
    batches = np.zeros(int(is_judged.sum()), dtype=int) if batches is None else batches
    classes = live.reading.target.levels
    return faults.find_swapped_labels(observed.labels[is_judged], observed.predictions[is_judged], batches, classes)


def _list_amount_columns(live: Predictor, attributes: pd.DataFrame) -> list[str]:
    """The model's columns that can have a unit. A time, or a series' number, has none."""
    card = live.card
    keys = (card.split.column if card.split else None, *(card.series or ()))
    return [name for name in card.ranges if name not in keys and name in attributes and attributes[name].dtype == float]


def _list_runs(batches: list[int], reach: int) -> list[tuple[int, int]]:
    """The first and the last of each run of these rising numbers. Runs join where they meet within their `reach`."""
    runs: list[tuple[int, int]] = []
    for batch in batches:
        start = runs.pop()[0] if runs and batch - runs[-1][1] <= 2 * reach + 1 else batch
        runs.append((start, batch))
    return runs


def _has_lasted(times: np.ndarray, card: Card) -> bool:
    is_dated = card.split is not None and card.split.is_dated
    return len(np.unique(times)) >= _LASTING_TIMES and (not is_dated or np.ptp(times) >= _LASTING_DAYS)


def _find_span(times: np.ndarray) -> Span:
    return float(times.min()), float(times.max())


def _describe_span(span: Span, card: Card) -> str:
    first, last = (_spell(time, card) for time in span)
    return f"In the rows of {first}" if first == last else f"In the rows from {first} to {last}"


def _spell(time: float, card: Card) -> str:
    assert card.split is not None
    if card.split.is_dated:
        return spell_time(np.datetime64(round(time * DAY), "s"))
    return f"{card.split.column} {time:.15g}"


def _object(where: str, fault: Fault) -> Note:
    return Note(f"{where}, {fault.clause}.", "Correct the table", ACCEPT)


def _note_lasting(where: str, fault: Fault) -> Note:
    return Note(f"{where}, {fault.clause}. That has lasted, so it is taken to be real.", level="warning")
