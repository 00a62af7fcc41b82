"""The landmark models. Each predicts a row of class shares, or one number, for every test row.

The trees are scikit-learn's. Its other estimators take 1.4 to 11 times as long on so few rows, or fail on a small
class.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from sklearn.tree import DecisionTreeRegressor, ExtraTreeRegressor

_KNOTS = 5
_CENTRES = 200


@dataclass(frozen=True, eq=False)
class TrainTestArrays:
    train: np.ndarray
    responses: np.ndarray
    test: np.ndarray
    n_numeric: int
    classifies: bool

    @cached_property
    def squared_distances(self) -> np.ndarray:
        return _squared_distances(self.test.astype(np.float32), self.train.astype(np.float32))

    @cached_property
    def for_trees(self) -> tuple[np.ndarray, np.ndarray]:
        """In the form that lets trees skip their input checks, which cost more than these fits."""
        return np.asfortranarray(self.train, dtype=np.float32), np.ascontiguousarray(self.test, dtype=np.float32)


def single_tree(split: TrainTestArrays, **settings: int) -> np.ndarray:
    train, test = split.for_trees
    tree = DecisionTreeRegressor(random_state=0, **settings).fit(train, split.responses, check_input=False)
    return _predict(tree, test)


def grow_extra_trees(split: TrainTestArrays, rows: int) -> list[ExtraTreeRegressor]:
    train = np.asfortranarray(split.for_trees[0][:rows])
    random = np.random.RandomState(0)
    features = "sqrt" if split.classifies else 0.33
    return [
        ExtraTreeRegressor(max_features=features, random_state=random).fit(
            train, split.responses[:rows], check_input=False
        )
        for _ in range(12)
    ]


def vote(trees: list[ExtraTreeRegressor], split: TrainTestArrays) -> np.ndarray:
    return np.mean([_predict(tree, split.for_trees[1]) for tree in trees], axis=0)


def boosting(split: TrainTestArrays) -> np.ndarray:
    train, test = split.for_trees
    random = np.random.RandomState(0)
    start = split.responses.mean(axis=0)
    residuals = split.responses - start
    predictions = np.tile(start, (len(test), 1))
    for _ in range(16):
        tree = DecisionTreeRegressor(max_depth=4, min_samples_leaf=5, max_features=0.4, random_state=random)
        tree.fit(train, residuals, check_input=False)
        residuals = residuals - 0.25 * _predict(tree, train)
        predictions += 0.25 * _predict(tree, test)
    return predictions


def linear(split: TrainTestArrays) -> np.ndarray:
    return _linear_model(split.train, split.test, split, penalty=1.0)


def additive(split: TrainTestArrays) -> np.ndarray:
    """A linear model on tent functions of each numeric attribute's ranks."""
    rows = np.vstack([split.train, split.test])
    blocks = [rows[:, split.n_numeric :]]
    for column in rows[:, : split.n_numeric].T:
        knots = np.unique(np.quantile(column[: len(split.train)], np.linspace(0, 1, _KNOTS), method="lower"))
        places = np.asarray(np.interp(column, knots, np.arange(len(knots))))
        blocks.append(np.maximum(1 - np.abs(places[:, None] - np.arange(len(knots))), 0))
    features = np.hstack(blocks)
    return _linear_model(features[: len(split.train)], features[len(split.train) :], split, penalty=3.0)


def kernel(split: TrainTestArrays) -> np.ndarray:
    """Kernel ridge regression on a few centres."""
    centres = split.train[:_CENTRES]
    width = max(split.train.var(axis=0).sum(), 1e-9)
    train, test = (np.exp(-_squared_distances(rows, centres) / width) for rows in (split.train, split.test))
    mean = split.responses.mean(axis=0)
    gram = train.T @ train + 0.5 * train[:_CENTRES] + 1e-6 * np.eye(len(centres))
    return test @ np.linalg.solve(gram, train.T @ (split.responses - mean)) + mean


def nearest(split: TrainTestArrays, k: int) -> np.ndarray:
    distances = split.squared_distances
    if k == 1:
        return split.responses[distances.argmin(axis=1)]
    near = np.argpartition(distances, min(k, len(split.train)) - 1, axis=1)[:, :k]
    weights = 1 / np.sqrt(np.take_along_axis(distances, near, axis=1) + 1e-4)
    return np.einsum("ij,ijk->ik", weights / weights.sum(axis=1, keepdims=True), split.responses[near])


def gaussian(split: TrainTestArrays, *, independent: bool) -> np.ndarray:
    """One normal distribution for each class: naive Bayes if `independent`, else a quadratic discriminant."""
    scores = np.full((len(split.test), split.responses.shape[1]), -np.inf)
    for label in np.flatnonzero(split.responses.any(axis=0)):
        members = split.train[split.responses[:, label] > 0]
        centred = members - members.mean(axis=0)
        offsets = split.test - members.mean(axis=0)
        variances = centred.var(axis=0)
        if independent:
            variances = variances + 0.01
        else:
            floor = 0.1 * variances.mean() + 1e-3
            _, singular, axes = np.linalg.svd(np.linalg.qr(centred, mode="r"))
            variances = np.pad(0.9 * singular**2 / len(members), (0, len(axes) - len(singular))) + floor
            offsets = offsets @ axes.T
        scores[:, label] = np.log(len(members)) - 0.5 * (np.log(variances).sum() + offsets**2 @ (1 / variances))
    return _softmax(scores)


def _linear_model(train: np.ndarray, test: np.ndarray, split: TrainTestArrays, penalty: float) -> np.ndarray:
    """Ridge regression. For classes, a linear discriminant on its predictions, which undoes masking."""
    centre = train.mean(axis=0)
    mean = split.responses.mean(axis=0)
    train = train - centre
    test = test - centre
    responses = split.responses - mean
    rows, columns = train.shape
    if columns <= rows:
        slopes = np.linalg.solve(train.T @ train + penalty * np.eye(columns), train.T @ responses)
    else:
        slopes = train.T @ np.linalg.solve(train @ train.T + penalty * np.eye(rows), responses)
    if not split.classifies:
        return test @ slopes + mean
    fitted = train @ slopes
    centroids = split.responses.T @ fitted / np.maximum(mean * rows, 1)[:, None]
    within = fitted - split.responses @ centroids
    directions = np.linalg.solve(within.T @ within / rows + 1e-4 * np.eye(len(mean)), centroids.T)
    priors = np.log(np.maximum(mean, 1e-300))
    return _softmax(test @ slopes @ directions - 0.5 * np.diag(centroids @ directions) + priors)


def _predict(tree: DecisionTreeRegressor, rows: np.ndarray) -> np.ndarray:
    return tree.predict(rows, check_input=False).reshape(len(rows), -1)


def _squared_distances(rows: np.ndarray, others: np.ndarray) -> np.ndarray:
    distances = rows @ (-2 * others.T)
    distances += (rows**2).sum(axis=1)[:, None]
    distances += (others**2).sum(axis=1)
    return np.maximum(distances, 0, out=distances)


def _softmax(scores: np.ndarray) -> np.ndarray:
    shares = np.exp(scores - scores.max(axis=1, keepdims=True))
    return shares / shares.sum(axis=1, keepdims=True)
