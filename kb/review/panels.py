"""Review a forecaster of a panel, whose unit is a series' period and not a table's row."""

from dataclasses import replace

import numpy as np
import pandas as pd

from kb.delivery.new_rows import CheckedRows, as_times
from kb.delivery.predictor import Predictor
from kb.forecasting.summary import PanelSummary
from kb.review.later_periods import NO_ROW, LaterPeriods, add_absent_zeros, add_up_later_events, join_rows
from kb.review.reviewing import NOTHING_NEW, Review
from kb.review.rivals import Rival, column_rival
from kb.review.unseen import UnseenRows, mark_unseen_rows, note_rows_left_out
from kb.steps.splitting import Relation
from kb.types.estimates import COVERAGE
from kb.types.evaluation import Evaluation
from kb.types.request import ReadOptions
from solver.errors import Note
from solver.names import counted, listed

_MOST_DRIFT_ROWS = 500_000


def open_review(model: Predictor, data: object, options: ReadOptions) -> Review:
    """The review that suits the model."""
    return PanelReview(model, model.panel, data, options) if model.panel else Review(model, data, options)


class PanelReview(Review):
    """A forecaster on later periods. The verdict is on those that the backtests promised something for."""

    def __init__(self, model: Predictor, panel: PanelSummary, data: object, options: ReadOptions) -> None:
        super().__init__(model, data, options)
        self._panel = panel
        self._checked = CheckedRows(self._rows, model.card, None if model.card.every else panel)

    def evaluate(self, against: str | tuple[str, Predictor] | None = None) -> Evaluation:
        outcomes = self._read_outcomes(is_needed=against is not None)
        table = join_rows([batch.attributes for batch in self._checked])
        later, is_on_new_rows = self._keep_later(self._arrange(table, outcomes))
        if is_on_new_rows and outcomes is not None:
            later = self._with_absent_zeros(later)
            self._note_ended_series(later)
        sample = later.rows[:: 1 + len(later.rows) // _MOST_DRIFT_ROWS]
        drift = self._detect_drift(sample, self._relate(later))
        result = Evaluation(self._metric.name, len(later.rows), drift=drift, is_on_new_rows=is_on_new_rows)
        if outcomes is not None:
            is_known = ~np.isnan(later.outcomes)
            if n_open := np.count_nonzero(~is_known):
                self._notes.append(Note(f"The score leaves out {counted(int(n_open), 'row')} with no known outcome."))
            later = later.take(is_known)
            rival = None if against is None else self._forecast_by_rival(against, table, outcomes, later)
            result = (
                self._judge_periods(result, later, rival)
                if is_known.any()
                else replace(result, rows=0, verdict="too_few")
            )
        return self._conclude(result, against)

    def _arrange(self, table: pd.DataFrame, outcomes: np.ndarray | None) -> LaterPeriods:
        """The table's rows that name a period, or else the sums of its events."""
        outcomes = np.full(len(table), np.nan) if outcomes is None else outcomes
        if not self._model.card.every:
            return LaterPeriods(table, outcomes, np.arange(len(table))).take(self._panel.names_period(table))
        later, notes = add_up_later_events(self._panel, table, outcomes)
        self._notes += [Note(f"The rows are added up by {self._panel.grid.period_name}.", level="fact"), *notes]
        return later

    def _keep_later(self, periods: LaterPeriods) -> tuple[LaterPeriods, bool]:
        """The periods after the history, or all if there are none; and whether there are."""
        is_later = self._panel.locate(periods.rows)[1] > self._panel.n_unfinished
        if not is_later.any():
            self._notes.append(NOTHING_NEW)
            return periods, False
        self._notes += note_rows_left_out(is_later)
        return periods.take(is_later), True

    def _with_absent_zeros(self, later: LaterPeriods) -> LaterPeriods:
        """A table that spells out its zeros has none among its absent periods, whatever the history had."""
        if not (self._model.card.every or (self._panel.absent_is_zero and (later.outcomes != 0).all())):
            return later
        filled = add_absent_zeros(self._model, later)
        if (n_added := len(filled.rows) - len(later.rows)) and not self._model.card.every:
            periods = counted(n_added, self._panel.grid.period_name)
            self._notes.append(Note(f"As in training, a period without a row counts as 0: {periods} in all series."))
        return filled

    def _note_ended_series(self, later: LaterPeriods) -> None:
        panel = self._panel
        ended = np.setdiff1d(np.flatnonzero(panel.is_live), panel.locate(later.rows)[0])
        if len(ended):
            names = listed([", ".join(key) for key in panel.keys[ended]], 3)
            self._notes.append(Note(f"No later row, and so no score, for {len(ended):,} of the series: {names}."))

    def _relate(self, later: LaterPeriods) -> Relation:
        return Relation(times=as_times(later.rows[self._panel.time_column]))

    def _forecast_by_rival(
        self, against: str | tuple[str, Predictor], table: pd.DataFrame, outcomes: np.ndarray, later: LaterPeriods
    ) -> Rival:
        """The rival's forecast for each later period. A column's values are added up as the outcomes are."""
        cell_columns = [self._panel.time_column, *self._panel.series_columns]
        if isinstance(against, str):
            rival = column_rival(against, self._model, self._rows, outcomes)
            forecasts = np.where(later.sources == NO_ROW, np.nan, rival.predictions[later.sources])
            if self._model.card.every:
                sums = add_up_later_events(self._panel, table, rival.predictions)[0]
                forecasts = later.rows[cell_columns].merge(sums.rows.assign(**{rival.name: sums.outcomes}), how="left")
                forecasts = forecasts[rival.name].to_numpy()
            return replace(rival, predictions=forecasts, has_prediction=np.isfinite(forecasts))
        name, other = against
        as_read = self._read_rival_rows(name, other)
        rows = join_rows([batch.attributes for batch in as_read])
        rows = rows.reindex(later.sources).reset_index(drop=True)
        for column in cell_columns:
            if column in rows and rows[column].dtype.kind == later.rows[column].dtype.kind:
                rows[column] = later.rows[column]
        forecasts = other.blank_off_grid(rows, other.predict(rows))
        if other.panel:
            unseen = UnseenRows(other.panel.locate(rows)[1] > other.panel.n_unfinished)
        else:  # it cannot have learned a period that had no row
            unseen = mark_unseen_rows(other, as_read)
            unseen = replace(unseen, mask=unseen.mask[later.sources] | (later.sources == NO_ROW))
        return Rival(name, forecasts, "numbers", np.isfinite(forecasts), unseen=unseen)

    def _judge_periods(self, result: Evaluation, later: LaterPeriods, rival: Rival | None) -> Evaluation:
        """The result on all periods, or on the promised ones where the others would change the verdict.

        If the promised ones are too few, the others can only acquit.
        """
        series, steps = self._panel.locate(later.rows)
        is_promised = (series >= 0) & (steps <= self._panel.n_unfinished + self._panel.horizon)
        if is_promised.all() or not result.is_on_new_rows:
            return self._score_periods(result, later, rival)
        promised = replace(result, rows=0, verdict="too_few")
        if is_promised.any():
            n_notes = len(self._notes)
            promised = self._score_periods(result, later.take(is_promised), None)
            del self._notes[n_notes:]
        whole = self._score_periods(result, later, rival)
        if promised.verdict == whole.verdict or (promised.verdict == "too_few" and whole.verdict != "worse"):
            return whole
        cause = "The promise is for known series within the horizon"
        if promised.verdict == "too_few":
            self._notes.append(Note(f"{cause}, which leaves {counted(promised.rows, 'row')} to judge.", level="fact"))
            return replace(whole, verdict="too_few", proposed_rating=None)
        overall = "" if whole.score is None else f" On all {whole.rows:,}, {self._metric.title} is {whole.score:.4g}."
        self._notes.append(Note(f"{cause}, so the review is of those rows.{overall}"))
        return replace(promised, against=whole.against)

    def _score_periods(self, result: Evaluation, later: LaterPeriods, rival: Rival | None) -> Evaluation:
        panel = self._panel
        series, steps = panel.locate(later.rows)
        predictions = self._model.predict(later.rows)
        scored = self._collect_scored_rows(later.outcomes, predictions, self._relate(later), np.full(len(steps), True))
        scored = scored.with_series(series, panel.naive_errors)
        if self._metric.is_scaled and (n_unscaled := np.count_nonzero(np.isnan(np.asarray(scored.units)))):
            rows = counted(int(n_unscaled), "row")
            self._notes.append(Note(f"{self._metric.title} leaves out {rows} of series that are new or never changed."))
        if panel.ranges:
            low, high = panel.bound_rows(later.rows, predictions, COVERAGE).T
            result = replace(result, ranges_held=float(np.mean((low <= later.outcomes) & (later.outcomes <= high))))
        is_naive = panel.naive_forecasts is not None and result.is_on_new_rows
        result = replace(result, is_baseline_naive=is_naive)
        baseline = (
            replace(scored, predictions=np.where(series < 0, predictions, panel.forecast_naively(series, steps)))
            if is_naive
            else self._predict_baseline(scored, np.ones(len(scored)))
        )
        return self._score(result, scored, baseline, rival, len(np.unique(steps)))
