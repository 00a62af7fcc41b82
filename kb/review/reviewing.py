"""Score a delivered model on later outcomes, and look for drift."""

import hashlib
from dataclasses import replace

import numpy as np
import pandas as pd

from kb.delivery.later_rows import LaterRows
from kb.delivery.leads import measure_lead
from kb.delivery.new_rows import CheckedRows
from kb.delivery.predicting import FIT_AGAIN
from kb.delivery.predictor import Predictor
from kb.review import verdicts
from kb.review.blocks import number_blocks, number_periods
from kb.review.drift import detect_drift
from kb.review.groups import review_groups
from kb.review.rivals import Rival, check_comparable, column_rival, compare, model_rival, with_predictions
from kb.review.unseen import mark_unseen_rows
from kb.steps.decisions import default_rule
from kb.steps.splitting import INDEPENDENT, Relation
from kb.trials.baselines import baseline_goal
from kb.trials.delays import find_last_known_time
from kb.trials.scoring import Jackknife, ScoredRows
from kb.types.estimates import COVERAGE
from kb.types.evaluation import Comparison, Drift, Evaluation
from kb.types.request import ReadOptions, weight_sentence
from solver.errors import MetalError, Note
from solver.names import counted, quoted

_MOST_CELLS = 5_000_000  # of a larger table, evenly spaced rows show the drift
_ROWS_FOR_TEXT = 300
_NEIGHBOURHOODS = 40
_CLEAR_OF_TRAINING = 0.9  # of the delay, since months differ in length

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
        self._are_known: list[np.ndarray] = []  # whether the model has an effect for each row's group
        self._backtests = model.reference and model.reference.backtests
        self._recent_mean = self._backtests.recent_mean if self._backtests else ()
        self.digest = ""

    def evaluate(self, against: str | tuple[str, Predictor] | None = None) -> Evaluation:
        """The model's score, verdict and drift. `against` is a rival: a column's name, or a name with a model."""
        truth = self._read_outcomes(is_needed=against is not None)
        predictions, sample = self._predict_rows(predicts=truth is not None)
        relation = self._read_relation(self._rows.times(self._model.card.split))
        unseen = mark_unseen_rows(self._model, self._rows)
        is_on_new_rows = bool(unseen.mask.any())
        is_later = unseen.mask if is_on_new_rows else ~unseen.mask
        self._notes += unseen.notes if is_on_new_rows else [NOTHING_NEW]
        drift = self._detect_drift(sample[is_later[sample.index]], relation)
        result = Evaluation(self._metric.name, int(is_later.sum()), drift=drift, is_on_new_rows=is_on_new_rows)
        if truth is not None:
            if n_open := np.count_nonzero(is_later & np.isnan(truth)):
                self._notes.append(Note(f"The score leaves out {counted(int(n_open), 'row')} with no known outcome."))
            rival = None if against is None else self._read_rival(against, truth)
            chosen = self._keep_to_delay(is_later & ~np.isnan(truth), truth, relation.times)
            self._promise_for_groups(chosen)
            scored = self._collect_scored_rows(truth, predictions, relation, chosen)
            baseline = self._predict_baseline(scored, np.concatenate(self._exposures)[chosen])
            result = replace(result, is_baseline_naive=bool(self._recent_mean))
            n_times = 1 if relation.times is None else len(np.unique(relation.times[chosen]))
            result = self._score(result, scored, baseline, rival.take(chosen) if rival else None, n_times)
            if self._model.card.protected and len(scored) and is_on_new_rows:
                result, notes = review_groups(result, self._model, self._rows, scored, chosen)
                self._notes += notes
        return self._conclude(result if unseen.is_certain else _without_acquittal(result), against)

    def _conclude(self, result: Evaluation, against: str | tuple[str, Predictor] | None) -> Evaluation:
        """The result with all notes. Rows that the model learned from get no verdict."""
        if against and not result.against:
            name = against if isinstance(against, str) else against[0]
            result = replace(result, against=Comparison.without_rows(name, result.metric))
        if not result.is_on_new_rows:
            result = replace(result, verdict=None, proposed_rating=None)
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

    def _predict_rows(self, *, predicts: bool) -> tuple[np.ndarray, pd.DataFrame]:
        """The predictions, and a sample of the rows that is indexed by row number."""
        card = self._model.card
        step = 1 + self._rows.n_rows * len(card.columns) // _MOST_CELLS
        predictions = []
        samples = []
        for batch in self._checked:
            rows = batch.attributes
            predictions.append(self._model.predict(rows, batch.groups) if predicts else np.empty(0))
            if batch.groups is not None and self._model.group_effects:
                self._are_known.append(self._model.group_effects.is_known(batch.groups))
            self._exposures.append(rows[card.exposure].to_numpy() if card.exposure else np.ones(len(rows)))
            samples.append(rows[rows.index % step == 0])
        return np.concatenate(predictions), pd.concat(samples)

    def _promise_for_groups(self, chosen: np.ndarray) -> None:
        """Hold the model to its two promises, in the shares of the chosen rows that are of known and of new groups."""
        card = self._model.card
        known = card.known_groups
        share = np.concatenate(self._are_known)[chosen].mean() if self._are_known and chosen.any() else 0
        if not (share and known and card.expected is not None and card.expected_range):
            return
        promises = [[known.expected, *known.expected_range], [card.expected, *card.expected_range]]
        expected, low, high = np.average(promises, axis=0, weights=[share, 1 - share]).tolist()
        self._model = replace(self._model, card=replace(card, expected=expected, expected_range=(low, high)))
        cause = f"{share:.0%} of these rows have a {quoted(known.column)} that the model knows."
        self._notes.append(Note(f"{cause} The promise allows for that.", level="fact"))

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
        if times is not None:
            return Relation(times=np.where(np.isnan(times), np.nanmax(times), times))
        if split is None or split.column is None:
            return INDEPENDENT
        if split.kind == "group" and (name := self._rows.name_of(split.column)):
            return Relation(groups=self._rows.groups(name))
        self._notes.append(Note(f"Without {quoted(split.column)}, neighbouring rows are taken to be the related ones."))
        return Relation(groups=np.arange(self._rows.n_rows) * _NEIGHBOURHOODS // self._rows.n_rows)

    def _keep_to_delay(self, chosen: np.ndarray, truth: np.ndarray, times: np.ndarray | None) -> np.ndarray:
        """The chosen rows without open outcomes and, if enough are left, without those that overlap training's."""
        card = self._model.card
        if times is None or card.last_time is None or not (card.split and (delay := card.split.delay)):
            return chosen
        has_outcome = ~np.isnan(truth)
        n_classes = len(self._model.reading.target.levels)
        labels = truth[has_outcome].astype(int if n_classes else float)
        n_classes += bool(n_classes)  # one more for those that training never saw
        last_known = find_last_known_time(times[has_outcome], labels, n_classes, delay, is_dated=card.split.is_dated)
        if n_open := np.count_nonzero(chosen & (times > last_known)):
            cause = (
                f"The score leaves out {counted(int(n_open), 'row')} whose outcome, after {card.delay}, is still open."
            )
            self._notes.append(Note(cause))
        chosen = chosen & (times <= last_known)
        is_clear = chosen & (times >= card.last_time + _CLEAR_OF_TRAINING * delay)
        if n_near := np.count_nonzero(chosen & ~is_clear):
            near = f"{counted(int(n_near), 'row')} within {card.delay} of training, whose outcomes overlap with its own"
            if is_clear.sum() >= verdicts.LEAST_JUDGED_ROWS:
                self._notes.append(Note(f"The score leaves out {near}."))
                return is_clear
            self._notes.append(Note(f"The score may be a little high: it has {near}."))
        return chosen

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

    def _read_rival_rows(self, name: str, rival: Predictor) -> LaterRows:
        """The table as another model reads it. One that predicts something else is refused."""
        check_comparable(name, rival, self._model)
        try:
            rows = LaterRows(rival.reading, self._data, self._options)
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
            periods=number_periods(model.card.split, relation, len(truth)),
            blocks=number_blocks(relation, truth, predictions[chosen]),
            positive=model.positive,
            in_time=relation.times is not None,
        )
        return with_predictions(scored, scored.predictions, model.kind, model.rule) if len(truth) else scored

    def _score(
        self,
        result: Evaluation,
        scored: ScoredRows,
        baseline_rows: ScoredRows | None,
        rival: Rival | None,
        n_times: int,
    ) -> Evaluation:
        """The result with the score, the baseline's, the verdict and any comparison. The rows have `n_times`."""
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
        baseline = baseline_rows.jackknife(metric) if baseline_rows else None
        if baseline and np.isfinite(baseline.value):
            result = replace(result, baseline=baseline.value)
        result = self._add_verdict(result, own, baseline, n_times)
        if rival is None or not result.is_on_new_rows:
            return result
        comparison, notes = compare(scored, rival, metric)
        self._notes += notes
        return replace(result, against=comparison)

    def _predict_baseline(self, scored: ScoredRows, exposures: np.ndarray) -> ScoredRows | None:
        """The same rows with training's best constant or recent mean; None if the model file lacks that."""
        model = self._model
        if not (model.reference and model.reference.baseline_prediction):
            return None
        predictions = np.tile(self._recent_mean or model.reference.baseline_prediction, (len(exposures), 1))
        if not model.reading.target.levels:
            return replace(scored, predictions=predictions[:, 0] * exposures)
        rule = default_rule(baseline_goal(self._metric), (), model.positive, "probabilities")
        return with_predictions(scored, predictions, "probabilities", rule)

    def _add_verdict(self, result: Evaluation, own: Jackknife, baseline: Jackknife | None, n_times: int) -> Evaluation:
        """The result with its range, its verdict and the rating that follows."""
        card = self._model.card
        reference = self._model.reference
        metric = self._metric
        score = own.value
        noise = verdicts.estimate_noise(own)
        if noise is None:
            self._notes.append(Note("The score rests on one group or one rare case, so its noise is unknown."))
        if noise is None or result.rows < verdicts.LEAST_JUDGED_ROWS:
            return replace(result, verdict="too_few")
        error = verdicts.promise_error(card, noise, result.rows) / (reference.range_widening if reference else 1)
        times_smaller = (reference.tested_rows if reference else 0) / result.rows
        if backtests := self._backtests:
            times_smaller = max(times_smaller, backtests.n_times / n_times)
        noise = verdicts.apply_noise_floor(noise, backtests.error if backtests else error, times_smaller)
        margin = noise.margin(COVERAGE)
        result = replace(result, range=(metric.bounded(score - margin), metric.bounded(score + margin)))
        tested_baseline = card.baseline.get(metric.key)
        if reference and reference.baseline_score is not None:  # the card's may be that of a naive forecast
            tested_baseline = reference.baseline_score
        if result.promised is None or tested_baseline is None:
            self._notes.append(Note("The model was not tested, so there is no promise to hold it to."))
            return result
        lead = result.promised - tested_baseline
        still_leads = baseline is not None and verdicts.leads_clearly(metric, own - baseline)
        verdict = verdicts.decide_verdict(metric, score, result.promised, lead, noise, error, still_leads=still_leads)
        if backtests and baseline and verdict != "worse":
            gain = metric.sign * (score - result.promised)
            if verdicts.has_lost_lead(backtests, measure_lead(metric, own, baseline), times_smaller, gain, noise):
                cause = "Its lead over the baseline, on the same rows, is clearly smaller than in its backtests."
                self._notes.append(Note(cause, level="fact"))
                verdict = "worse"
        if result.is_baseline_naive:  # so that the rating compares two leads over the same baseline
            tested_baseline = card.baseline.get(metric.key, tested_baseline)
        later_lead = verdicts.lead_over(metric, score, tested_baseline if result.baseline is None else result.baseline)
        rating = verdicts.proposed_rating(
            verdict, later_lead, verdicts.lead_over(metric, result.promised, tested_baseline)
        )
        return replace(result, verdict=verdict, proposed_rating=rating)


def _without_acquittal(result: Evaluation) -> Evaluation:
    """The result on rows that may hold the training table. Those flatter the model, so only `worse` stands."""
    against = result.against if result.against and result.against.verdict == "worse" else None
    return replace(result, against=against, is_on_new_rows=result.verdict == "worse")
