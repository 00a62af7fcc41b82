"""Quality measures of held-out predictions, and of the baseline that always gives one answer."""

from collections.abc import Mapping, Sequence

import numpy as np
from sklearn import metrics

from kb.trials.held_out import Answers, FoldResult, by_name
from kb.trials.job import Fold, Problem
from kb.types.criteria import LOSSES, criterion_of
from kb.types.table import Task

LEAST_PROBABILITY = 1e-6  # or one class that training lacked would decide the whole log loss


def accuracy(task: Task, truth: np.ndarray, predicted: np.ndarray) -> float:
    """R² for regression, with a floor of -1."""
    if task == "classification":
        return float(metrics.accuracy_score(truth, predicted))
    return max(float(metrics.r2_score(truth, predicted)), -1.0) if len(truth) > 1 else 0.0


def next_result(
    problem: Problem, earlier: Sequence[FoldResult], answers: Answers, costs: Mapping[str, float]
) -> FoldResult:
    """For the answers on the fold that follows those of `earlier`."""
    folds = problem.folds[: len(earlier) + 1]
    truth = problem.labels[folds[-1][1]]
    pooled = _pooled(problem, truth, answers)
    scores = pooled | _of_order(problem, truth, answers)
    truth = np.concatenate([problem.labels[test] for _, test in folds])
    if earlier:
        pooled = _pooled(problem, truth, Answers.joined([*(result.answers for result in earlier), answers]))
    means = {name: float(np.mean(seen)) for name, seen in by_name([*(r.scores for r in earlier), scores]).items()}
    baseline = _losses(problem, truth, Answers.joined([_baseline_answers(problem, fold) for fold in folds]))
    return FoldResult(answers, scores, _with_skills(means | pooled, baseline), costs)


def baseline_scores(problem: Problem) -> dict[str, float]:
    """What the majority class, the class shares, the mean or the median scores on the same folds."""
    truth = np.concatenate([problem.labels[test] for _, test in problem.folds])
    answers = [_baseline_answers(problem, fold) for fold in problem.folds]
    by_fold = (
        _of_order(problem, problem.labels[test], own) for (_, test), own in zip(problem.folds, answers, strict=True)
    )
    values = {name: float(np.mean(seen)) for name, seen in by_name(list(by_fold)).items()}
    values |= _pooled(problem, truth, Answers.joined(answers))
    return _with_skills(values, values)


def _with_skills(values: Mapping[str, float], baseline: Mapping[str, float]) -> dict[str, float]:
    losses = (loss for loss in LOSSES if loss in values and baseline[loss] > 0)
    return {**values, **{criterion_of(loss): max(1 - values[loss] / baseline[loss], -1.0) for loss in losses}}


def _baseline_answers(problem: Problem, fold: Fold) -> Answers:
    seen, ones = problem.labels[fold[0]], np.ones(len(fold[1]))
    if problem.task == "regression":
        return Answers(seen.mean() * ones, medians=np.median(seen) * ones)
    shares = np.bincount(seen, minlength=problem.n_classes) / len(seen)
    return Answers(np.full(len(ones), shares.argmax()), np.outer(ones, shares), are_probabilities=True)


def _pooled(problem: Problem, truth: np.ndarray, answers: Answers) -> dict[str, float]:
    """These are taken over the rows of all folds at once, since R² and balanced accuracy are unstable on a few."""
    found = {"accuracy": accuracy(problem.task, truth, answers.predicted)}
    if problem.task == "classification":
        balanced = answers.predicted if answers.balanced is None else answers.balanced
        found["balanced_accuracy"] = float(
            metrics.recall_score(truth, balanced, labels=np.unique(truth), average="macro")
        )
    return found | _losses(problem, truth, answers)


def _losses(problem: Problem, truth: np.ndarray, answers: Answers) -> dict[str, float]:
    if problem.task == "regression":
        medians = answers.predicted if answers.medians is None else answers.medians
        rmse = metrics.root_mean_squared_error(truth, answers.predicted)
        return {"rmse": rmse, "mae": metrics.mean_absolute_error(truth, medians)}
    if answers.scores is None or not answers.are_probabilities:
        return {}
    shares, classes = np.clip(answers.scores, LEAST_PROBABILITY, 1), np.arange(problem.n_classes)
    shares /= shares.sum(axis=1, keepdims=True)
    brier = metrics.brier_score_loss(truth, shares, labels=classes)
    return {"log_loss": metrics.log_loss(truth, shares, labels=classes), "brier": brier}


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
