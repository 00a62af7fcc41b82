"""Split rows into parts, so that related rows stay together. Outer folds, inner folds and cross-fitting all do so."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from kb.steps.copies import find_originals
from kb.types.runs import PARTS

INNER_PARTS = 5
MANY_ROWS = 20_000  # from here on, a tenth of the rows is enough to hold out
INNER_WORK = 300_000  # rows times columns times classes, over all inner folds
LEAST_WIDTH = 25  # a narrower table takes about as long
LEAST_KNOWN_SHARE = 0.2  # of the rows, that a delay must leave to train on
TIME_TOLERANCE = 1e-9  # as a share of a span


class Fold(NamedTuple):
    """The indices of the rows to train on, and of those to test on."""

    train: np.ndarray
    test: np.ndarray


@dataclass(frozen=True, eq=False)
class Relation:
    """How rows are related: by `groups`, by `times`, or not at all. Every array has the shape (rows,).

    `weights` say how much each row counts. `people` has a code for the person that each row is about, or a negative
    one where that is unknown. In time order, a row's outcome is known only `delay` after its time. `protected`,
    of shape (rows, columns), has each row's group in each protected column. The rows that `only_stops` marks
    tell a booster when to stop, and nothing learns from them.
    """

    groups: np.ndarray | None = None
    times: np.ndarray | None = None
    weights: np.ndarray | None = None
    people: np.ndarray | None = None
    delay: float = 0.0
    protected: np.ndarray | None = None
    only_stops: np.ndarray | None = None

    @property
    def is_independent(self) -> bool:
        return self.groups is None and self.times is None

    def of_rows(self, places: np.ndarray) -> "Relation":
        """The relation of the rows at these indices."""
        groups = None if self.groups is None else self.groups[places]
        times = None if self.times is None else self.times[places]
        weights = None if self.weights is None else self.weights[places]
        people = None if self.people is None else self.people[places]
        protected = None if self.protected is None else self.protected[places]
        only_stops = None if self.only_stops is None else self.only_stops[places]
        return Relation(groups, times, weights, people, self.delay, protected, only_stops)

    def stopped_by(self, only_stops: np.ndarray | None) -> "Relation":
        return replace(self, only_stops=only_stops)

    def known_before(self, time: float) -> np.ndarray:
        """A mask of the earlier rows whose outcome is known at this time."""
        assert self.times is not None
        return (self.times < time) & (self.times + self.delay * (1 - TIME_TOLERANCE) <= time)

    def without_delay(self) -> "Relation":
        """The next best relation where the times are too few for the delay: each person's rows stay together."""
        if self.people is None:
            return replace(self, delay=0.0)
        return Relation(np.where(self.people < 0, -1 - np.arange(len(self.people)), self.people))

    def with_people(self, people: np.ndarray) -> "Relation":
        return replace(self, people=people)

    def weighted_by(self, factors: np.ndarray) -> "Relation":
        """The same rows with their weights multiplied, and brought to a mean of 1."""
        weights = factors if self.weights is None else self.weights * factors
        return replace(self, weights=weights / weights.mean())


INDEPENDENT = Relation()


def number_groups(values: Any) -> np.ndarray:
    """A number for each row's group, of shape (rows,). A row with no group gets a negative one of its own."""
    groups = pd.factorize(values)[0]
    return np.where(groups < 0, -1 - np.arange(len(groups)), groups)


def split_rows(
    y: np.ndarray, n_parts: int, relation: Relation, *, stratified: bool, random: np.random.RandomState | None = None
) -> np.ndarray:
    """Each row's part, from 0 to `n_parts` - 1, of shape (rows,).

    A group stays in one part. In time order the parts are consecutive spans, and the latest has the highest number.
    """
    random = random or np.random.RandomState(0)
    if relation.times is not None:
        starts = np.quantile(relation.times, np.arange(1, n_parts) / n_parts, method="higher")
        return np.searchsorted(starts, relation.times, side="right")
    if relation.groups is not None:
        members = pd.factorize(relation.groups, use_na_sentinel=False)[0]
        return random.permutation(members.max() + 1)[members] % n_parts
    order = random.permutation(len(y))
    if stratified:
        order = order[np.argsort(y[order], kind="stable")]  # so that each class reaches all parts in turn
    return np.argsort(order) % n_parts


def random_folds(labels: np.ndarray, originals: np.ndarray, count: int, *, stratified: bool) -> list[Fold]:
    """`count` folds of rows drawn at random, in which duplicate rows stay together.

    `originals`, of shape (rows,), has for each row the index of the row that it duplicates, or else its own.
    """
    distinct, copy_of = np.unique(originals, return_inverse=True)

    def split_once(random: np.random.RandomState) -> np.ndarray:
        return split_rows(labels[distinct], PARTS, INDEPENDENT, stratified=stratified, random=random)[copy_of]

    return _repeat_splits(split_once, count)


def group_folds(labels: np.ndarray, relation: Relation, count: int) -> list[Fold]:
    """`count` folds in which no group is in both the training and the test rows."""
    return _repeat_splits(lambda random: split_rows(labels, PARTS, relation, stratified=False, random=random), count)


def learnable_folds(folds: list[Fold], labels: np.ndarray) -> list[Fold]:
    """The folds whose training rows have more than one value of the target."""
    return [fold for fold in folds if np.ptp(labels[fold.train]) > 0]


def _repeat_splits(split_once: Callable[[np.random.RandomState], np.ndarray], count: int) -> list[Fold]:
    """`count` folds by repeated k-fold splitting. Each call of `split_once` gives every row's part, shape (rows,)."""
    folds: list[Fold] = []
    random = np.random.RandomState(0)
    while len(folds) < count:
        parts = split_once(random)
        folds += [Fold(np.flatnonzero(parts != part), np.flatnonzero(parts == part)) for part in np.unique(parts)]
    return folds[:count]


def trial_folds(X: pd.DataFrame, y: np.ndarray, relation: Relation, count: int, *, stratified: bool) -> list[Fold]:
    """The first folds that a trial has for these rows, unless they are in time order."""
    if relation.groups is not None:
        folds = group_folds(y, relation, count)
    else:
        folds = random_folds(y, find_originals(X, y), count, stratified=stratified)
    return learnable_folds([fold for fold in folds if len(fold.train)], y)


def fit_estimator(estimator: Any, X: Any, y: np.ndarray, weights: np.ndarray | None, **settings: Any) -> Any:
    """The estimator, once it is fitted. It needs to take weights only if there are some."""
    if weights is not None:
        step = f"{estimator.steps[-1][0]}__" if hasattr(estimator, "steps") else ""
        settings[f"{step}sample_weight"] = weights
    estimator.fit(X, y, **settings)
    return estimator


def cross_fitting_folds(y: np.ndarray, n_parts: int, relation: Relation) -> tuple[np.ndarray, list[np.ndarray]]:
    """Each row's part, with at least two in use; and for each part, a mask of the rows that its features may come from.

    Under a delay, those lie at least that far from the part, since nearer outcomes are partly the same events.
    """
    parts = split_rows(y, n_parts, relation, stratified=False)
    parts = parts if np.ptp(parts) else split_rows(y, n_parts, INDEPENDENT, stratified=False)
    others = [parts != part for part in range(n_parts)]
    if relation.delay and relation.times is not None:
        for part in np.unique(parts):
            own = relation.times[parts == part]
            is_later = relation.times >= own.max() + relation.delay * (1 - TIME_TOLERANCE)
            others[part] = relation.known_before(own.min()) | is_later
        if min(each.mean() for each in others) < LEAST_KNOWN_SHARE:
            return cross_fitting_folds(y, n_parts, relation.without_delay())
    return parts, others


def inner_folds(
    X: np.ndarray, y: np.ndarray, classifies: bool, most: int, relation: Relation
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Masks of the rows to train on and to hold out, for as many folds as are affordable."""
    parts = split_rows(y, 2 * INNER_PARTS if len(y) > MANY_ROWS else INNER_PARTS, relation, stratified=classifies)
    folds = []
    for part in np.unique(parts) if relation.times is None else [parts.max()]:
        held_out = parts == part
        if classifies:
            held_out &= np.isin(y, y[~held_out])  # every model must learn every class
        if not 0 < held_out.sum() <= len(y) / 2:
            continue
        train = ~held_out
        if relation.delay and relation.times is not None:
            train = relation.known_before(relation.times[held_out].min())
            if train.mean() < LEAST_KNOWN_SHARE:
                continue
            if classifies:
                train |= ~held_out & ~np.isin(y, y[train])
        folds.append((train, held_out))
    if not folds and relation.delay:
        return inner_folds(X, y, classifies, most, relation.without_delay())
    if not folds and not relation.is_independent:  # too few groups or times to hold some out
        return inner_folds(X, y, classifies, most, INDEPENDENT)
    folds.sort(key=lambda fold: not np.ptp(y[fold[1]]))  # rows of one class alone would reward overconfidence
    return folds[: count_affordable_folds(len(y), X.shape[1] * (y.max() if classifies else 1), most)]


def count_affordable_folds(n_rows: int, width: int, most: int) -> int:
    """Up to `most` folds, and fewer where a fit is costly. `width` is the columns times the classes less one."""
    return int(np.clip(INNER_WORK // (n_rows * max(width, LEAST_WIDTH)), 1, most))
