"""Quality measures of held-out predictions, and of the baseline that always gives one answer."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn import metrics

from kb.model.criteria import LOSSES, criterion_of
from kb.model.table import Task
from kb.training.job import Problem

_LEAST_PROBABILITY = 1e-6  # or one class that training lacked would decide the whole log loss


@dataclass(frozen=True, eq=False)
class Answers:
    """For the rows of a test. `scores` has a column for every class, and holds probabilities if `are_probabilities`."""

    predicted: np.ndarray
    scores: np.ndarray | None = None
    are_probabilities: bool = False
    balanced: np.ndarray | None = None  # the classes that it gives when all count alike
    medians: np.ndarray | None = None  # the numbers that it gives when it is trained for absolute errors

    @staticmethod
    def joined(parts: Sequence["Answers"]) -> "Answers":
        def whole(field: str) -> Any:
            pieces = [getattr(part, field) for part in parts]
            return None if any(piece is None for piece in pieces) else np.concatenate(pieces)

        return Answers(
            whole("predicted"), whole("scores"), parts[0].are_probabilities, whole("balanced"), whole("medians")
        )


def accuracy(task: Task, truth: np.ndarray, predicted: np.ndarray) -> float:
    """R² for regression, with a floor of -1."""
    if task == "classification":
        return float(metrics.accuracy_score(truth, predicted))
    return max(float(metrics.r2_score(truth, predicted)), -1.0) if len(truth) > 1 else 0.0


def cross_validated(problem: Problem, answers: Sequence[Answers]) -> tuple[dict[str, float], dict[str, float]]:
    """Each measure over all folds, and its standard deviation between them."""
    truths = [problem.labels[test] for _, test in problem.folds]
    by_fold = [_pooled(problem, *fold) | _of_order(problem, *fold) for fold in zip(truths, answers, strict=True)]
    taken = {name: [scores[name] for scores in by_fold if name in scores] for name in set().union(*by_fold)}
    values = {name: float(np.mean(scores)) for name, scores in sorted(taken.items())}
    values |= _pooled(problem, np.concatenate(truths), Answers.joined(answers))
    return values, {name: float(np.std(scores, ddof=1)) for name, scores in sorted(taken.items()) if len(scores) > 1}


def with_skills(values: Mapping[str, float], baseline: Mapping[str, float]) -> dict[str, float]:
    losses = (loss for loss in LOSSES if loss in values and baseline[loss] > 0)
    return {**values, **{criterion_of(loss): max(1 - values[loss] / baseline[loss], -1.0) for loss in losses}}


def baseline_scores(problem: Problem) -> dict[str, float]:
    """What the majority class, the class shares, the mean or the median scores on the same folds."""
    answers = []
    for train, test in problem.folds:
        seen, ones = problem.labels[train], np.ones(len(test))
        if problem.task == "regression":
            answers.append(Answers(seen.mean() * ones, medians=np.median(seen) * ones))
        else:
            shares = np.bincount(seen, minlength=problem.n_classes) / len(seen)
            answers.append(Answers(np.full(len(test), shares.argmax()), np.outer(ones, shares), are_probabilities=True))
    values = cross_validated(problem, answers)[0]
    return with_skills(values, values)


def _pooled(problem: Problem, truth: np.ndarray, answers: Answers) -> dict[str, float]:
    """These are taken over the rows of all folds at once, since R² and balanced accuracy are unstable on a few."""
    found = {"accuracy": accuracy(problem.task, truth, answers.predicted)}
    if problem.task == "regression":
        found["rmse"] = metrics.root_mean_squared_error(truth, answers.predicted)
        found["mae"] = metrics.mean_absolute_error(
            truth, answers.predicted if answers.medians is None else answers.medians
        )
        return found
    balanced = answers.predicted if answers.balanced is None else answers.balanced
    found["balanced_accuracy"] = float(metrics.recall_score(truth, balanced, labels=np.unique(truth), average="macro"))
    if answers.scores is not None and answers.are_probabilities:
        shares, classes = np.clip(answers.scores, _LEAST_PROBABILITY, 1), np.arange(problem.n_classes)
        shares /= shares.sum(axis=1, keepdims=True)
        found["log_loss"] = metrics.log_loss(truth, shares, labels=classes)
        found["brier"] = metrics.brier_score_loss(truth, shares, labels=classes)
    return found


def _of_order(problem: Problem, truth: np.ndarray, answers: Answers) -> dict[str, float]:
    """For the positive class or, if there is none, the mean over the classes, each against the rest.

    They are taken fold by fold, since two models' scores do not sort together.
    """
    if answers.scores is None:
        return {}
    classes = range(problem.n_classes) if problem.positive is None else [problem.positive]
    pairs = [(truth == label, answers.scores[:, label]) for label in classes if 0 < (truth == label).sum() < len(truth)]
    measures = {"roc_auc": metrics.roc_auc_score, "average_precision": metrics.average_precision_score}
    return {name: float(np.mean([measure(*pair) for pair in pairs])) for name, measure in measures.items() if pairs}
