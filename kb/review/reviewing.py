"""Score a delivered model on later outcomes, and look for drift."""

import hashlib
from dataclasses import replace

import numpy as np
import pandas as pd

from kb.delivery.clusters import number_time_clusters
from kb.delivery.later_rows import LaterRows
from kb.delivery.new_rows import CheckedRows, as_times
from kb.delivery.predicting import FIT_AGAIN
from kb.delivery.predictor import Predictor
from kb.delivery.training_rows import row_hashes
from kb.reading.applying import NewRows
from kb.review import verdicts
from kb.review.drift import are_training_rows, detect_drift
from kb.review.rivals import Rival, check_comparable, column_rival, compare, model_rival, with_predictions
from kb.steps.decisions import default_rule
from kb.steps.splitting import INDEPENDENT, Relation
from kb.trials.baselines import baseline_goal
from kb.trials.scoring import Jackknife, ScoredRows
from kb.types.card import Card
from kb.types.estimates import COVERAGE
from kb.types.evaluation import Drift, Evaluation
from kb.types.request import ReadOptions, weight_sentence
from solver.errors import MetalError, Note
from solver.names import counted, quoted

_MOST_CELLS = 5_000_000  # of a larger table, evenly spaced rows show the drift
_ROWS_FOR_TEXT = 300
_BLOCKS = 40
_TIME_BLOCKS = 6  # few, since neighbouring blocks of time share their noise too

NOTHING_NEW = Note(
    "these are rows that the model learned from, so they prove nothing.", "Give later rows", level="warning"
)


class Review:
    """One model on one table of later rows. After `evaluate`, `digest` identifies the predictions and outcomes."""

    def __init__(self, model: Predictor, data: object, options: ReadOptions) -> None:
        self._model = model
        self._data = data
        self._options = options
        self._metric = model.card.goal_metric
        self._rows = LaterRows(model.reading, data, options)
        self._checked = CheckedRows(self._rows, model.card)
        self._notes: list[Note] = []
        self._exposures: list[np.ndarray] = []  # of each batch
        self._hashes: list[np.ndarray] = []
        self.digest = ""

    def evaluate(self, against: str | tuple[str, Predictor] | None = None) -> Evaluation:
        """The model's score, verdict and drift. `against` is a rival: a column's name, or a name with a model."""
        truth = self._read_outcomes(is_needed=against is not None)
        predictions, sample, times = self._predict_rows(predicts=truth is not None)
        relation = self._read_relation(times)
        is_later = self._find_later_rows(times, truth)
        is_on_new_rows = bool(is_later.any()) and not self._is_training_table(sample)
        if not is_on_new_rows:
            self._notes.append(NOTHING_NEW)
            is_later = np.ones(len(is_later), dtype=bool)
        elif not is_later.all():
            self._notes.append(Note(f"Left out {counted(int((~is_later).sum()), 'row')} from training or its time."))
        drift = self._detect_drift(sample[is_later[sample.index]], relation)
        result = Evaluation(self._metric.name, int(is_later.sum()), drift=drift, is_on_new_rows=is_on_new_rows)
        if truth is not None:
            if n_open := np.count_nonzero(is_later & np.isnan(truth)):
                self._notes.append(Note(f"The score leaves out {counted(int(n_open), 'row')} with no known outcome."))
            rival = None if against is None else self._read_rival(against, truth)
            chosen = is_later & ~np.isnan(truth)
            scored = self._collect_scored_rows(truth, predictions, relation, chosen)
            baseline = self._predict_baseline(scored, np.concatenate(self._exposures)[chosen])
            result = self._score(result, scored, baseline, rival.take(chosen) if rival else None)
        return replace(result, notes=(*self._checked.notes, *self._notes))

    def _read_outcomes(self, *, is_needed: bool) -> np.ndarray | None:
        """Each row's outcome, of shape (rows,), with NaN where it is unknown; None if the table has none."""
        truth = self._rows.outcomes()
        if truth is not None and not np.isnan(truth).all():
            return truth
        cause = f"The table has no outcomes in a column {quoted(self._model.card.target)}"
        if is_needed:
            raise MetalError(f"{cause}, so nothing can be compared.", "Add them")
        if not self._model.reference:
            raise MetalError(f"{cause}, and a model from an earlier METAL cannot tell drift.", "Add them", FIT_AGAIN)
        self._notes.append(Note(f"{cause}, so this is the drift alone."))
        return None

    def _predict_rows(self, *, predicts: bool) -> tuple[np.ndarray, pd.DataFrame, np.ndarray | None]:
        """The predictions, a sample of the rows indexed by row number, and each row's time or else None."""
        card = self._model.card
        step = 1 + self._rows.n_rows * len(card.columns) // _MOST_CELLS
        column = card.split.column if card.split and card.split.kind == "time" else None
        predictions = []
        samples = []
        times = []
        for batch in self._checked:
            rows = batch.attributes
            predictions.append(self._model.predict(rows) if predicts else np.empty(0))
            self._exposures.append(rows[card.exposure].to_numpy() if card.exposure else np.ones(len(rows)))
            self._hashes.append(row_hashes(rows))
            samples.append(rows[rows.index % step == 0])
            if column in rows:
                times.append(as_times(rows[column]))
        if column and not times and (unlearned_times := self._rows.goal_amounts(column)) is not None:
            times = [unlearned_times]
        return np.concatenate(predictions), pd.concat(samples), np.concatenate(times) if times else None

    def _read_weights(self) -> np.ndarray | None:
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

    def _read_relation(self, times: np.ndarray | None) -> Relation:
        split = self._model.card.split
        if times is not None and not np.isnan(times).all():
            return Relation(times=np.where(np.isnan(times), np.nanmax(times), times))
        if split is None or split.column is None:
            return INDEPENDENT
        if split.kind == "group" and (name := self._rows.name_of(split.column)):
            return Relation(groups=self._rows.groups(name))
        self._notes.append(Note(f"Without {quoted(split.column)}, neighbouring rows are taken to be the related ones."))
        return INDEPENDENT

    def _find_later_rows(self, times: np.ndarray | None, truth: np.ndarray | None) -> np.ndarray:
        """A mask of the rows that may be new to the model. A file that has grown still holds the training rows."""
        last_time = self._model.card.last_time
        if times is not None and last_time is not None:
            return ~(times <= last_time)
        is_later = np.ones(self._rows.n_rows, dtype=bool)
        reference = self._model.reference
        if reference and reference.checksum:
            could_be = is_later.copy() if truth is None else ~np.isnan(truth)  # training took no row without a target
            is_later[could_be] = ~reference.checksum.find_rows(np.concatenate(self._hashes)[could_be])
        return is_later

    def _is_training_table(self, sample: pd.DataFrame) -> bool:
        reference = self._model.reference
        if reference is None:
            return False
        columns = [column for column in self._model.reading.attributes if column.name in reference.histograms]
        return are_training_rows(reference, columns, sample)

    def _detect_drift(self, sample: pd.DataFrame, relation: Relation) -> tuple[Drift, ...]:
        model = self._model
        if model.reference is None:
            self._notes.append(Note("A model from an earlier METAL has no drift and no baseline to tell.", FIT_AGAIN))
            return ()
        if not len(sample):
            return ()
        split_column = model.card.split.column if model.card.split else None
        watched = model.reference.histograms.keys() - {split_column}
        columns = [column for column in model.reading.attributes if column.name in watched]
        importances = model.explainer.importances(sample[:_ROWS_FOR_TEXT])
        relation = relation.of_rows(sample.index.to_numpy())
        if relation.groups is not None:
            relation = Relation(groups=pd.factorize(relation.groups)[0])
        return detect_drift(model.reference, columns, sample, relation, importances)

    def _read_rival(self, against: str | tuple[str, Predictor], truth: np.ndarray) -> Rival:
        if isinstance(against, str):
            return column_rival(against, self._model, self._rows, truth)
        name, rival = against
        return model_rival(name, rival, self._model, self._read_rival_rows(name, rival))

    def _read_rival_rows(self, name: str, rival: Predictor) -> NewRows:
        """The table as another model reads it. One that predicts something else is refused."""
        check_comparable(name, rival, self._model)
        try:
            rows = NewRows(rival.reading, self._data, self._options)
        except MetalError as error:
            raise MetalError(error.note.after(f"For {name}: ")) from error
        if rival.card.target != self._model.card.target:
            self._notes.append(Note(f"{name} was trained to predict {quoted(rival.card.target)}."))
        return rows

    def _collect_scored_rows(
        self, truth: np.ndarray, predictions: np.ndarray, relation: Relation, chosen: np.ndarray
    ) -> ScoredRows:
        """The chosen rows with the model's predictions, weighted and cut into periods as its trial's were."""
        model = self._model
        truth = truth[chosen].astype(int if model.reading.target.levels else float)
        weights = self._read_weights()
        relation = relation.of_rows(np.flatnonzero(chosen))
        scored = ScoredRows(
            truth=truth,
            predictions=predictions[chosen],
            kind=model.kind,
            weights=np.ones(len(truth)) if weights is None else weights[chosen],
            periods=_number_periods(model.card, relation, len(truth)),
            blocks=_number_blocks(relation, len(truth)),
            positive=model.positive,
            in_time=relation.times is not None,
        )
        return with_predictions(scored, scored.predictions, model.kind, model.rule) if len(truth) else scored

    def _score(
        self, result: Evaluation, scored: ScoredRows, baseline_rows: ScoredRows | None, rival: Rival | None
    ) -> Evaluation:
        """The result with the score, the baseline's, the verdict and the comparison with any rival."""
        model = self._model
        metric = self._metric
        truth = scored.truth
        promised = verdicts.promised_score(model.card, metric)
        result = replace(result, rows=len(truth), promised=promised, promised_range=model.card.expected_range)
        if not scored.allows(metric):
            raise MetalError(f"{model.card.algorithm} gives no predictions that {metric.title} can be taken of.")
        if count := np.count_nonzero(truth < metric.loss.least_target):
            raise MetalError(f"{metric.title} needs outcomes of 0 or more, but {count:,} are negative.", "Correct them")
        if not len(truth):
            return replace(result, verdict="too_few")
        own = scored.jackknife(metric)
        if not np.isfinite(own.value):
            self._notes.append(Note(f"These outcomes are too alike for {metric.title}."))
            return replace(result, verdict="too_few")
        self.digest = hashlib.blake2b(truth.tobytes() + scored.predictions.tobytes(), digest_size=16).hexdigest()
        result = replace(result, score=own.value)
        if metric.coverage:
            aim = f"{100 * metric.coverage:g}%"
            covered = np.average(truth <= scored.predictions, weights=scored.weights)
            cause = f"{covered:.0%} of the outcomes were at or below their prediction, for an aim of {aim}."
            self._notes.append(Note(cause, level="fact"))
        still_leads = False
        if baseline_rows:
            baseline = baseline_rows.jackknife(metric)
            result = replace(result, baseline=baseline.value if np.isfinite(baseline.value) else None)
            still_leads = verdicts.leads_clearly(metric, own - baseline)
        result = self._add_verdict(result, own, still_leads)
        if rival is None:
            return result
        comparison, notes = compare(scored, rival, metric)
        self._notes += notes
        return replace(result, against=comparison)

    def _predict_baseline(self, scored: ScoredRows, exposures: np.ndarray) -> ScoredRows | None:
        """The same rows with training's best constant; None if the model file lacks that."""
        model = self._model
        if not (model.reference and model.reference.baseline_prediction):
            return None
        predictions = np.tile(model.reference.baseline_prediction, (len(exposures), 1))
        if not model.reading.target.levels:
            return replace(scored, predictions=predictions[:, 0] * exposures)
        rule = default_rule(baseline_goal(self._metric), (), model.positive, "probabilities")
        return with_predictions(scored, predictions, "probabilities", rule)

    def _add_verdict(self, result: Evaluation, own: Jackknife, still_leads: bool) -> Evaluation:
        """The result with its range, its verdict and the rating that follows."""
        card = self._model.card
        reference = self._model.reference
        metric = self._metric
        score = own.value
        noise = verdicts.estimate_noise(own)
        if noise is None:
            self._notes.append(
                Note("The score rests on one time, one group or one rare case, so its noise is unknown.")
            )
        if noise is None or result.rows < verdicts.LEAST_JUDGED_ROWS:
            return replace(result, verdict="too_few")
        error = verdicts.promise_error(card, noise, result.rows) / (reference.range_widening if reference else 1)
        noise = verdicts.apply_noise_floor(noise, result.rows, error, reference.tested_rows if reference else 0)
        margin = noise.margin(COVERAGE)
        result = replace(result, range=(metric.bounded(score - margin), metric.bounded(score + margin)))
        tested_baseline = card.baseline.get(metric.key)
        if reference and reference.baseline_score is not None:  # the card's may be that of a naive forecast
            tested_baseline = reference.baseline_score
        if result.promised is None or tested_baseline is None:
            self._notes.append(Note("The model was not tested, so there is no promise to hold it to."))
            return result
        lead = result.promised - tested_baseline
        verdict = verdicts.decide_verdict(metric, score, result.promised, lead, noise, error, still_leads=still_leads)
        if verdict == "better" and result.is_on_new_rows and card.last_time is None:
            self._notes.append(Note("Check that none of these rows was among those that the model learned from."))
        if result.is_baseline_naive:  # so that the rating compares two leads over the same baseline
            tested_baseline = card.baseline.get(metric.key, tested_baseline)
        later_lead = verdicts.lead_over(metric, score, tested_baseline if result.baseline is None else result.baseline)
        rating = verdicts.proposed_rating(
            verdict, later_lead, verdicts.lead_over(metric, result.promised, tested_baseline)
        )
        return replace(result, verdict=verdict, proposed_rating=rating if result.is_on_new_rows else None)


def _number_blocks(relation: Relation, n_rows: int) -> np.ndarray:
    """Each row's block. Rows that are not known to be related stay with their neighbours in the table."""
    if relation.times is not None:
        return number_time_clusters(relation.times, _TIME_BLOCKS)
    if relation.groups is not None:
        return pd.factorize(relation.groups)[0] % _BLOCKS
    return np.arange(n_rows) * min(_BLOCKS, n_rows) // max(n_rows, 1)


def _number_periods(card: Card, relation: Relation, n_rows: int) -> np.ndarray:
    """Each row's period. In time order those are as long as the horizon, like the backtests behind the card."""
    if relation.times is None or not (n_rows and card.split and card.split.horizon):
        return np.zeros(n_rows, dtype=int)
    return pd.factorize((relation.times - relation.times.min()) // card.split.horizon)[0]
