"""Score a delivered model on later outcomes, and look for drift."""

from __future__ import annotations

import hashlib
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from kb.delivery import verdicts
from kb.delivery.answering import FIT_AGAIN
from kb.delivery.drift import are_training_rows, drifts
from kb.delivery.later_rows import LaterRows
from kb.delivery.new_rows import CheckedRows, times_of
from kb.delivery.noise import Scorer, blocks_of, jackknife, noise_of
from kb.delivery.rivals import Rival, column_rival, compared, model_rival
from kb.delivery.training_rows import row_hashes
from kb.reading.applying import NewRows
from kb.steps.dealing import INDEPENDENT, Relation
from kb.trials.decisions import class_weights
from kb.trials.scoring import baseline_goal
from kb.types.estimates import COVERAGE
from kb.types.evaluation import Drift, Evaluation
from kb.types.request import ReadOptions, weight_sentence
from solver.errors import MetalError, Note
from solver.names import counted, quoted

if TYPE_CHECKING:
    from kb.delivery.model import Model

_MOST_CELLS = 5_000_000  # of a larger table, evenly spaced rows show the drift
_ROWS_FOR_TEXT = 300


class Evaluator:
    """One model on one table. `digest` tells its answers and the outcomes, once `evaluation` has scored them."""

    def __init__(self, model: Model, data: object, options: ReadOptions) -> None:
        self._model = model
        self._data = data
        self._options = options
        self._metric = model.card.goal_metric
        self._rows = LaterRows(model.reading, data, options)
        self._checked = CheckedRows(self._rows, model.card)
        self._notes: list[str] = []
        self._exposures: list[np.ndarray] = []  # of each batch
        self._hashes: list[np.ndarray] = []
        self.digest = ""

    def evaluation(self, against: str | tuple[str, Model] | None = None) -> Evaluation:
        """The evaluation. `against` is a column's name, or a model with what to call it."""
        model = self._model
        truth = self._outcomes(is_needed=against is not None)
        answers, sample, times = self._read(with_answers=truth is not None)
        relation = self._relation(times)
        is_later = self._later_rows(times, truth)
        is_on_new_rows = bool(is_later.any()) and not self._is_training_table(sample)
        if not is_on_new_rows:
            self._notes.append(
                Note(
                    "these are rows that the model learned from, so they prove nothing.",
                    "Give later rows",
                    level="warning",
                )
            )
            is_later = np.ones(len(is_later), dtype=bool)
        elif not is_later.all():
            self._notes.append(f"Left out {counted(int((~is_later).sum()), 'row')} from training or its time.")
        drift = self._drift(sample[is_later[sample.index]], relation)
        result = Evaluation(self._metric.name, int(is_later.sum()), drift=drift, is_on_new_rows=is_on_new_rows)
        if truth is not None:
            if n_open := np.count_nonzero(is_later & np.isnan(truth)):
                self._notes.append(f"The score leaves out {counted(int(n_open), 'row')} with no known outcome.")
            rival = None if against is None else self._rival(against, truth)
            scorer = Scorer(answers, model.gives, tuple(model.class_weights), self._row_weights())
            result = self._scored(result, scorer, rival, truth, is_later & ~np.isnan(truth), relation)
        return replace(result, notes=(*self._checked.notes, *self._notes))

    def _outcomes(self, *, is_needed: bool) -> np.ndarray | None:
        truth = self._rows.outcomes()
        if truth is not None and not np.isnan(truth).all():
            return truth
        cause = f"The table has no outcomes in a column {quoted(self._model.card.target)}"
        if is_needed:
            raise MetalError(f"{cause}, so nothing can be compared.", "Add them")
        if not self._model.reference:
            raise MetalError(f"{cause}, and a model from an earlier METAL cannot tell drift.", "Add them", FIT_AGAIN)
        self._notes.append(f"{cause}, so this is the drift alone.")
        return None

    def _read(self, *, with_answers: bool) -> tuple[np.ndarray, pd.DataFrame, np.ndarray | None]:
        """The answers, a sample of the rows with their places as its index, and each row's time if it has one."""
        card = self._model.card
        step = 1 + self._rows.n_rows * len(card.columns) // _MOST_CELLS
        column = card.split.column if card.split and card.split.kind == "time" else None
        answers = []
        samples = []
        times = []
        for batch in self._checked:
            rows = batch.attributes
            answers.append(self._model.answers(rows) if with_answers else np.empty(0))
            self._exposures.append(rows[card.exposure].to_numpy() if card.exposure else np.ones(len(rows)))
            self._hashes.append(row_hashes(rows))
            samples.append(rows[rows.index % step == 0])
            if column in rows:
                times.append(times_of(rows[column]))
        if column and not times and (unlearned_times := self._rows.goal_amounts(column)) is not None:
            times = [unlearned_times]
        return np.concatenate(answers), pd.concat(samples), np.concatenate(times) if times else None

    def _row_weights(self) -> np.ndarray | None:
        column = self._model.card.weight
        if column is None:
            return None
        if (weights := self._rows.goal_amounts(column)) is None:
            cause = f"The model's promise weighs each row by {quoted(column)}, which the table lacks."
            raise MetalError(cause, "Add it")
        if count := np.count_nonzero(~(weights >= 0)):
            raise MetalError(f"The weight {quoted(column)} is empty or negative in {counted(int(count), 'row')}.")
        self._notes.append(Note(weight_sentence(column), level="fact"))
        return weights

    def _relation(self, times: np.ndarray | None) -> Relation:
        split = self._model.card.split
        if times is not None and not np.isnan(times).all():
            return Relation(times=np.where(np.isnan(times), np.nanmax(times), times))
        if split is None or split.column is None:
            return INDEPENDENT
        if split.kind == "group" and (name := self._rows.name_of(split.column)):
            return Relation(groups=self._rows.groups(name))
        self._notes.append(f"Without {quoted(split.column)}, neighbouring rows are taken to be the related ones.")
        return INDEPENDENT

    def _later_rows(self, times: np.ndarray | None, truth: np.ndarray | None) -> np.ndarray:
        """Whether each row may be new to the model. A file that has grown still holds the training rows."""
        last_time = self._model.card.last_time
        if times is not None and last_time is not None:
            return ~(times <= last_time)
        is_later = np.ones(self._rows.n_rows, dtype=bool)
        reference = self._model.reference
        if reference and reference.checksum:
            could_be = is_later.copy() if truth is None else ~np.isnan(truth)  # training took no row without a target
            is_later[could_be] = ~reference.checksum.among(np.concatenate(self._hashes)[could_be])
        return is_later

    def _is_training_table(self, sample: pd.DataFrame) -> bool:
        reference = self._model.reference
        if reference is None:
            return False
        columns = [column for column in self._model.reading.attributes if column.name in reference.histograms]
        return are_training_rows(reference, columns, sample)

    def _drift(self, sample: pd.DataFrame, relation: Relation) -> tuple[Drift, ...]:
        model = self._model
        if model.reference is None:
            self._notes.append(Note("A model from an earlier METAL has no drift and no baseline to tell.", FIT_AGAIN))
            return ()
        if not len(sample):
            return ()
        moves_on = model.card.split.column if model.card.split else None
        watched = model.reference.histograms.keys() - {moves_on}
        columns = [column for column in model.reading.attributes if column.name in watched]
        importances = model.explainer().importances(sample[:_ROWS_FOR_TEXT])
        relation = relation.of_rows(sample.index.to_numpy())
        if relation.groups is not None:
            relation = Relation(groups=pd.factorize(relation.groups)[0])
        return drifts(model.reference, columns, sample, relation, importances)

    def _rival(self, against: str | tuple[str, Model], truth: np.ndarray) -> Rival:
        if isinstance(against, str):
            return column_rival(against, self._model, self._rows, truth)
        name, rival = against
        try:
            rows = NewRows(rival.reading, self._data, self._options)
        except MetalError as error:
            raise MetalError(error.note.after(f"For {name}: ")) from error
        if rival.card.target != self._model.card.target:
            self._notes.append(f"{name} was trained to predict {quoted(rival.card.target)}.")
        return model_rival(name, rival, self._model, rows)

    def _scored(
        self,
        result: Evaluation,
        scorer: Scorer,
        rival: Rival | None,
        truth: np.ndarray,
        chosen: np.ndarray,
        relation: Relation,
    ) -> Evaluation:
        model = self._model
        metric = self._metric
        truth = truth[chosen].astype(int if model.reading.target.levels else float)
        scorer = scorer.of_rows(chosen)
        promised = verdicts.promise_of(model.card, metric)
        result = replace(result, rows=len(truth), promised=promised, promised_range=model.card.expected_range)
        if not scorer.allows(metric):
            raise MetalError(f"{model.card.algorithm} gives no answers that {metric.title} can be taken of.")
        if count := np.count_nonzero(truth < metric.loss.least_target):
            raise MetalError(f"{metric.title} needs outcomes of 0 or more, but {count:,} are negative.", "Correct them")
        if not len(truth):
            return replace(result, verdict="too_few")
        blocks = blocks_of(relation.of_rows(np.flatnonzero(chosen)), len(truth))
        scores = jackknife(scorer, metric, truth, model.positive, blocks)
        if not np.isfinite(scores[0]) or (metric.needs == "order" and not np.ptp(truth)):
            self._notes.append(f"These outcomes are too alike for {metric.title}.")
            return replace(result, verdict="too_few")
        self.digest = hashlib.blake2b(truth.tobytes() + scorer.answers.tobytes(), digest_size=16).hexdigest()
        single = self._single_answer(np.concatenate(self._exposures)[chosen], scorer.row_weights)
        baselines = jackknife(single, metric, truth, model.positive, blocks) if single else np.full(len(scores), np.nan)
        baseline = float(baselines[0]) if np.isfinite(baselines[0]) else None
        still_leads = verdicts.leads_clearly(metric, scores, baselines)
        result = self._judged(replace(result, score=float(scores[0]), baseline=baseline), scores, still_leads)
        if rival is None:
            return result
        rival = replace(rival, scorer=rival.scorer.of_rows(chosen), has_answer=rival.has_answer[chosen])
        comparison, notes = compared(scorer, rival, metric, truth, model.positive, blocks)
        self._notes += notes
        return replace(result, against=comparison)

    def _single_answer(self, exposures: np.ndarray, row_weights: np.ndarray | None) -> Scorer | None:
        """The baseline on rows of these exposures."""
        model = self._model
        if not (model.reference and model.reference.single_answer):
            return None
        answers = np.tile(model.reference.single_answer, (len(exposures), 1))
        if not model.reading.target.levels:
            return Scorer(answers[:, 0] * exposures, "numbers", (), row_weights)
        rule = class_weights(baseline_goal(self._metric), (), model.positive, "probabilities")
        return Scorer(answers, "probabilities", rule, row_weights)

    def _judged(self, result: Evaluation, scores: np.ndarray, still_leads: bool) -> Evaluation:
        """The result with its range, its verdict and the rating that follows."""
        card = self._model.card
        reference = self._model.reference
        metric = self._metric
        score = float(scores[0])
        noise = noise_of(scores)
        if noise is None:
            self._notes.append("The score rests on one time, one group or one rare case, so its luck cannot be told.")
        if noise is None or result.rows < verdicts.LEAST_JUDGED_ROWS:
            return replace(result, verdict="too_few")
        error = verdicts.promise_error(card, noise, result.rows) / (reference.range_widening if reference else 1)
        noise = verdicts.with_floor(noise, result.rows, error, reference.tested_rows if reference else 0)
        margin = noise.margin(COVERAGE)
        result = replace(result, range=(metric.bounded(score - margin), metric.bounded(score + margin)))
        then = card.baseline.get(metric.key)
        if reference and reference.single_score is not None:  # the card's may be that of a naive forecast
            then = reference.single_score
        if result.promised is None or then is None:
            self._notes.append("The model was not tested, so there is no promise to hold it to.")
            return result
        lead = result.promised - then
        verdict = verdicts.verdict_of(metric, score, result.promised, lead, noise, error, still_leads=still_leads)
        if verdict == "better" and result.is_on_new_rows and card.last_time is None:
            self._notes.append("Check that none of these rows was among those that the model learned from.")
        later_lead = verdicts.lead_over(metric, score, then if result.baseline is None else result.baseline)
        rating = verdicts.proposed_rating(verdict, later_lead, verdicts.lead_over(metric, result.promised, then))
        return replace(result, verdict=verdict, proposed_rating=rating if result.is_on_new_rows else None)
