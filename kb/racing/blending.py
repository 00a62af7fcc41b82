"""Weights for a blend of the finishers, from their held-out answers, and its score on rows that did not set them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from kb.racing.field import Field
from kb.trials.held_out import Answers, FoldResult, measurement_of
from kb.trials.job import Problem
from kb.trials.scores import LEAST_PROBABILITY, next_result
from kb.types.criteria import ALL_COSTS
from kb.types.runs import BLEND, Measurement

_PULL = 6.0  # towards the weights that the forecast suggests, in rows' worth of loss
_TRUST = 1.0  # in the forecast: one deviation behind the best is worth so much in the logarithm of a weight
_LEAST_WEIGHT = 0.05
_LEARNING = 0.05  # the loss falls about as this power of the rows
_MOST_ROWS = 10_000
_CROSS_PARTS = 4


@dataclass(frozen=True, eq=False)
class Blending:
    """The finishers on the largest sample. They need not have the same number of folds."""

    field: Field
    names: Sequence[str]
    rows: int
    answers: np.ndarray  # tested rows by runners: the true class's probability, or the error; NaN where it has none
    share_of_rows: Callable[[Sequence[str]], float] = lambda names: 1.0  # that these members could all be trained on

    @staticmethod
    def of(field: Field) -> "Blending | None":
        """None where no blend could be wanted or made."""
        if field.leader is None or np.isinf(field.price_of_blending(field.leader)):
            return None
        rows, evidence = field.progress(field.leader)[0], field.evidence
        names = [
            name
            for name in field.finishers
            if (name, rows) in field.results
            and evidence.is_allowed[evidence.place[name]]
            and not field.runners[name].is_own  # a stored blend must be trainable without importing a user's code
            and (not field.problem.n_classes or all(r.answers.are_probabilities for r in field.results[name, rows]))
        ]
        columns = [_on_the_truth(field.problem, field.results[name, rows]) for name in names]
        answers = np.full((max(map(len, columns), default=0), len(names)), np.nan)
        for at, column in enumerate(columns):
            answers[: len(column), at] = column
        return Blending(field, names, rows, answers) if names else None

    def members(self) -> dict[str, float]:
        """Heaviest first."""
        weights = self._weights(np.arange(len(self.answers)))
        return {self.names[at]: round(float(weights[at]), 3) for at in np.argsort(-weights) if weights[at]}

    def measured(self, members: Mapping[str, float]) -> tuple[Measurement, list[FoldResult]]:
        """Each row is answered by weights from other rows. A fold that a member lacks has the rest of the blend."""
        problem, places = self.field.problem_of(self.rows), np.arange(len(self.answers))
        parts = np.concatenate([test for _, test in problem.folds])[places] % _CROSS_PARTS  # a row is in one part only
        weights = np.array([self._weights(places[parts != part]) for part in range(_CROSS_PARTS)])[parts] + 1e-9
        results: list[FoldResult] = []
        for fold, (_, test) in enumerate(problem.folds):
            has_it = [len(self.field.results[name, self.rows]) > fold for name in self.names]
            if sum(members.get(name, 0) for name, has in zip(self.names, has_it, strict=True) if has) < 0.5:
                break
            answers = self._blended(problem, fold, np.flatnonzero(has_it), weights[: len(test)])
            results.append(next_result(problem, results, answers, {}))
            weights = weights[len(test) :]
        taken = measurement_of(BLEND, self.rows, results)
        return replace(taken, values={**taken.values, **self._costs(list(members), self.rows)}), results

    def _blended(self, problem: Problem, fold: int, present: np.ndarray, weights: np.ndarray) -> Answers:
        shares = weights[:, present] / weights[:, present].sum(axis=1, keepdims=True)
        answers = [self.field.results[self.names[at], self.rows][fold].answers for at in present]
        if not problem.n_classes:
            return Answers(np.einsum("rm,mr->r", shares, np.array([each.predicted for each in answers])))
        scores = np.einsum("rm,mrc->rc", shares, np.array([each.scores for each in answers]))
        sizes = np.maximum(np.bincount(problem.labels[problem.folds[fold][0]], minlength=problem.n_classes), 1)
        balances = any(self.field.runners[name].aim == "balanced_accuracy" for name in self.names)
        return Answers((scores / sizes if balances else scores).argmax(axis=1), scores, are_probabilities=True)

    def _weights(self, places: np.ndarray) -> np.ndarray:
        """The best in loss, less any member that weighs little, costs more than it adds, or breaks a limit."""
        evidence, metric = self.field.evidence, self.field.evidence.profile.metric
        at = [evidence.place[name] for name in self.names]
        favour = _TRUST * evidence.prior.means[at] / np.median(evidence.prior.deviations[at])
        kind = "log" if self.field.problem.n_classes else "absolute" if metric == "mae" else "squared"
        objective = _Objective(self.answers[places[:: len(places) // _MOST_ROWS + 1]], kind, log_softmax(favour))
        logits = minimize(objective, objective.prior, jac=True, method="L-BFGS-B", options={"maxiter": 40}).x
        logits[softmax(logits) < min(_LEAST_WEIGHT, softmax(logits).max())] = -np.inf
        loss = max(1 - evidence.qualities[at].max(), 0) / (2 if metric == "rmse" else 1)

        def burden(logits: np.ndarray) -> float:
            names = [name for name, logit in zip(self.names, logits, strict=True) if logit > -np.inf]
            logarithm = objective(logits)[0] - _LEARNING * np.log(self.share_of_rows(names))
            return loss * logarithm + min(self.field.handicap(self._costs(names)), 1e3 * len(names))

        while len(kept := np.flatnonzero(logits > -np.inf)) > 1:
            fewer = min((np.where(np.arange(len(logits)) == gone, -np.inf, logits) for gone in kept), key=burden)
            if burden(fewer) >= burden(logits):
                break
            logits = fewer
        return softmax(logits)

    def _costs(self, names: Sequence[str], rows: int | None = None) -> dict[str, float]:
        """The members are trained one after the other, and all are kept."""
        evidence = self.field.evidence
        each = {cost: evidence.costs(rows)[cost][[evidence.place[name] for name in names]] for cost in ALL_COSTS}
        costs = {cost: values.sum() for cost, values in each.items()}
        costs["train_memory"] = costs["model_size"] + (each["train_memory"] - each["model_size"]).max()
        return {cost: float(value) for cost, value in costs.items() if np.isfinite(value)}


class _Objective:
    """The logarithm of the mean loss, plus the pull towards `prior`; and the gradient of that in the logits."""

    def __init__(self, answers: np.ndarray, kind: str, prior: np.ndarray) -> None:
        self._is_there, self._kind, self.prior = (~np.isnan(answers)).astype(float), kind, prior
        self._answers = np.nan_to_num(answers)

    def __call__(self, logits: np.ndarray) -> tuple[float, np.ndarray]:
        weights = np.exp(logits - logits.max()) + 1e-12
        weights /= weights.sum()
        present = self._is_there @ weights
        blended = self._answers @ weights / present
        if self._kind == "log":
            losses, slopes = -np.log(blended), -1 / blended
        else:
            losses, slopes = (blended**2, 2 * blended) if self._kind == "squared" else (abs(blended), np.sign(blended))
        total, pull, surprise = losses.sum() + 1e-300, _PULL / len(losses), np.log(weights) - self.prior
        gradient = (slopes / present @ self._answers - slopes * blended / present @ self._is_there) / total
        gradient += pull * surprise
        return np.log(total) + pull * weights @ surprise, weights * (gradient - weights @ gradient)


def _on_the_truth(problem: Problem, results: Sequence[FoldResult]) -> np.ndarray:
    answers = Answers.joined([result.answers for result in results])
    truth = np.concatenate([problem.labels[test] for _, test in problem.folds[: len(results)]])
    if answers.scores is None:
        return answers.predicted - truth
    return np.clip(answers.scores[np.arange(len(truth)), truth], LEAST_PROBABILITY, 1 - LEAST_PROBABILITY)
