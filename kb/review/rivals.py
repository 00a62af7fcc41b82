"""Compare a model, row by row, with another model or with a column of the client's own predictions."""

from dataclasses import dataclass, replace

import numpy as np

from kb.delivery.later_rows import UNKNOWN_CLASS, LaterRows
from kb.delivery.new_rows import CheckedRows
from kb.delivery.predictor import Predictor
from kb.review.unseen import UnseenRows, mark_unseen_rows
from kb.review.verdicts import CONFIDENCE, LEAST_JUDGED_ROWS, estimate_noise
from kb.steps.decisions import LIKELIEST_CLASS, DecisionRule
from kb.trials.scoring import ScoredRows
from kb.types.estimates import COVERAGE
from kb.types.evaluation import Comparison
from kb.types.metrics import BALANCED_ACCURACY, ROC_AUC, Metric
from kb.types.reading import CellFormat
from solver.errors import MetalError, Note
from solver.names import counted, find_name, listed, quoted

_GUESSING = 0.5  # in ROC AUC


@dataclass(frozen=True, eq=False)
class Rival:
    """The predictions that a model is compared with.

    Its `predictions` are of this `kind`, for the rows that `has_prediction` marks. A mere score has no `rule`. A
    model has the rows that are `unseen` by it.
    """

    name: str
    predictions: np.ndarray
    kind: str
    has_prediction: np.ndarray
    rule: DecisionRule | None = LIKELIEST_CLASS
    unseen: UnseenRows | None = None

    def take(self, chosen: np.ndarray) -> "Rival":
        unseen = self.unseen and replace(self.unseen, mask=self.unseen.mask[chosen])
        return replace(
            self, predictions=self.predictions[chosen], has_prediction=self.has_prediction[chosen], unseen=unseen
        )


def with_predictions(rows: ScoredRows, predictions: np.ndarray, kind: str, rule: DecisionRule) -> ScoredRows:
    """The same rows with these predictions. A class that training never saw gets a column that never wins."""
    if predictions.ndim == 2 and rows.truth.max() >= predictions.shape[1]:
        never = np.full(len(predictions), predictions.min() - 1 if kind == "margins" else 0)
        predictions = np.column_stack([predictions, never])
        rule = DecisionRule((*rule.class_weights, 0.0)) if rule.class_weights else rule
    return replace(rows, predictions=predictions, kind=kind, rule=rule)


def check_comparable(name: str, rival: Predictor, model: Predictor) -> None:
    """Refuses a rival that predicts other classes, another kind of amount, or sums over other periods."""
    ours = model.reading.target
    theirs = rival.reading.target
    if set(ours.levels) != set(theirs.levels) or (not ours.levels and ours.format.kind != theirs.format.kind):
        kinds = [
            f"the classes {listed(each.levels)}" if each.levels else f"{each.format.kind}s" for each in (theirs, ours)
        ]
        raise MetalError(f"{name} predicts {kinds[0]}, and the model {kinds[1]}.", "Name a model of the same target")
    lengths = [each.panel and each.panel.grid.period_length for each in (rival, model)]
    if (rival.card.every or model.card.every or all(lengths)) and lengths[0] != lengths[1]:
        units = [f"each {each.panel.grid.period_name}" if each.panel else "single rows" for each in (rival, model)]
        raise MetalError(f"{name} predicts {units[0]}, and the model {units[1]}.", "Name a model of the same periods")


def model_rival(name: str, rival: Predictor, model: Predictor, rows: LaterRows) -> Rival:
    """The rival made of another model's predictions for these rows, with its classes in this model's order."""
    batches = CheckedRows(rows, rival.card)
    predictions = np.concatenate(
        [rival.blank_off_grid(each.attributes, rival.predict(each.attributes, each.groups)) for each in batches]
    )
    order = [rival.reading.target.levels.index(level) for level in model.reading.target.levels]
    weights = rival.rule.class_weights
    rule = DecisionRule(tuple(weights[at] for at in order)) if weights else LIKELIEST_CLASS
    is_predicted = np.ones(len(predictions), dtype=bool) if order else ~np.isnan(predictions)
    predictions = predictions[:, order] if order else predictions
    return Rival(name, predictions, rival.kind, is_predicted, rule, mark_unseen_rows(rival, rows))


def column_rival(typed: str, model: Predictor, rows: LaterRows, truth: np.ndarray) -> Rival:
    """The rival made of a column of numbers, of classes, or of scores for the positive class.

    Scores count as probabilities if all lie between 0 and 1.
    """
    target = model.reading.target
    name = find_name(typed, rows.names, "model file or column")
    if name == rows.name_of(target.name):
        raise MetalError(f"{quoted(name)} is the target itself.", "Name a column of other predictions")
    if not target.levels:
        amounts = rows.amounts(name, target.format)
        return Rival(name, amounts, "numbers", np.isfinite(amounts))
    places = rows.classes(name)
    if UNKNOWN_CLASS not in places:
        return Rival(name, np.eye(len(target.levels))[np.maximum(places, 0)], "labels", places >= 0)
    if model.positive is None:
        cause = f"{quoted(name)} holds more than the target's classes, and there is no positive class to score."
        raise MetalError(cause, "Name a column of predicted classes")
    try:
        scores = rows.amounts(name, CellFormat("number", units=("", "%")))
    except MetalError as error:
        cause = f"{quoted(name)} holds neither the target's classes nor scores that can be read."
        raise MetalError(f"{cause} {error.cause}", *error.remedies) from error
    return _score_rival(name, scores, model, rows, truth)


def _score_rival(name: str, scores: np.ndarray, model: Predictor, rows: LaterRows, truth: np.ndarray) -> Rival:
    has_prediction = np.isfinite(scores)
    known = has_prediction & np.isfinite(truth)
    is_case = truth[known] == model.positive
    n_classes = len(model.reading.target.levels)
    are_probabilities = n_classes == 2 and bool(((scores >= 0) & (scores <= 1))[has_prediction].all())
    if 0 < is_case.sum() < len(is_case) and ROC_AUC.score(is_case, scores[known], known[known][None])[0] < _GUESSING:
        rows.notes.append(Note(f"In {quoted(name)}, a lower score is taken to mean {model.card.positive!r}."))
        scores = 1 - scores if are_probabilities else -scores
    predictions = np.repeat((1 - scores if are_probabilities else -scores)[:, None], n_classes, axis=1)
    predictions[:, model.positive] = scores
    return Rival(name, predictions, "probabilities" if are_probabilities else "margins", has_prediction, rule=None)


def compare(own: ScoredRows, rival: Rival, goal: Metric) -> tuple[Comparison | None, list[Note]]:
    """The comparison on the rows that the rival has not learned from either, or else None; and notes on it."""
    unseen = rival.unseen
    if unseen is None:
        return _compare_pairwise(own, rival, goal)
    if not unseen.mask.any():
        cause = f"{rival.name} has learned from these rows, so it is not compared."
        return None, [Note(cause, "Give rows that came after both models", level="warning")]
    comparison, notes = _compare_pairwise(own.take(unseen.mask), rival.take(unseen.mask), goal)
    if not unseen.is_certain and comparison.verdict != "better":  # its own rows would flatter it
        return None, [note.after(f"{rival.name} is not compared. ") for note in unseen.notes]
    if n_seen := int((~unseen.mask).sum()):
        notes.append(
            Note(f"The comparison leaves out {counted(n_seen, 'row')} that {rival.name} may have learned from.")
        )
    return comparison, notes


def _compare_pairwise(own: ScoredRows, rival: Rival, goal: Metric) -> tuple[Comparison, list[Note]]:
    """The comparison and notes on it. Both are scored on the same blocks, so the noise that they share cancels."""
    other = with_predictions(own, rival.predictions, rival.kind, rival.rule or LIKELIEST_CLASS)
    metric = _common_metric(own, other, rival, goal)
    notes = []
    if metric is not goal:
        notes.append(Note(f"{quoted(rival.name)} allows no {goal.title}, so {metric.title} compares them."))
    shared = rival.has_prediction
    if not shared.any():
        raise MetalError(f"{quoted(rival.name)} is empty in every row that has an outcome.", "Name another column")
    if not shared.all():
        notes.append(
            Note(f"The comparison leaves out {counted(int((~shared).sum()), 'row')} with no {quoted(rival.name)}.")
        )
    theirs = other.take(shared).jackknife(metric)
    lead = own.take(shared).jackknife(metric) - theirs
    difference = lead.value
    if not np.isfinite(difference):
        raise MetalError(f"The rows that have {quoted(rival.name)} are too alike for {metric.title}.", "Add more rows")
    facts = (rival.name, theirs.value, difference)
    n_rows = int(shared.sum())
    noise = estimate_noise(lead)
    if noise is None or n_rows < LEAST_JUDGED_ROWS:
        return Comparison(*facts, None, metric.name, n_rows, "too_few"), notes
    ends = (difference - noise.margin(COVERAGE), difference + noise.margin(COVERAGE))
    if abs(difference) <= noise.margin(CONFIDENCE):
        return Comparison(*facts, ends, metric.name, n_rows, "tied"), notes
    return Comparison(*facts, ends, metric.name, n_rows, "better" if metric.sign * difference > 0 else "worse"), notes


def _common_metric(own: ScoredRows, other: ScoredRows, rival: Rival, goal: Metric) -> Metric:
    """The first of the goal, ROC AUC and balanced accuracy that both sets of predictions allow."""
    for metric in (goal, ROC_AUC, BALANCED_ACCURACY):
        if own.allows(metric) and other.allows(metric) and (rival.rule or not metric.needs_rule):
            return metric
    cause = f"The model gives labels alone, and {quoted(rival.name)} scores alone."
    raise MetalError(cause, "Name a column of predicted classes")
