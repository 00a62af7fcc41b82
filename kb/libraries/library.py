"""What METAL must know of a library: how to install it, train with it, open its models and convert them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from kb.libraries.trees import Booster
from kb.types.losses import LOG, SQUARED, Loss

Settings = Mapping[str, Any]
LossSettings = Mapping[str, Settings | Callable[[Loss], Settings]]  # by the loss's name

USUAL_LOSSES: LossSettings = {LOG.name: {}, SQUARED.name: {}}  # an estimator trains for these as it comes
BOOSTER_CONVERTER = "kb.conversion.tree_models:booster_predictions"
STEP_EXPONENT = 0.75  # under 1, since long steps overshoot
ROWS_IN_A_BATCH = 2000  # bounds the memory of a matrix of rows by trees


class Boosting:
    """How one library's booster is trained and stopped. The first `n_categories` features are codes of levels.

    `rounds` names its setting for the number of trees, and `without_stopping` the one that turns early stopping off.
    """

    rounds = "n_estimators"
    without_stopping: tuple[str, Any] = ("early_stopping_rounds", None)

    def __init__(self, n_categories: int) -> None:
        self.categories = list(range(n_categories))

    def as_input(self, X: np.ndarray) -> Any:
        """The features in the form that the library takes."""
        return X

    def fit(self, model: Any, X: Any, y: np.ndarray, held_out: tuple | None, weights: np.ndarray | None) -> None:
        """Train the model. `held_out` has the features, the target and the weights of the rows that stop it."""
        raise NotImplementedError

    def blank_small_leaves(self, model: Any, X: Any, weights: np.ndarray | None, least_rows: int) -> None:
        """Take out of the model each leaf of fewer training rows, which would give their targets away."""

    def hasten(self, model: Any, haste: float) -> None:
        """Have the model take so many times fewer steps, and longer ones."""
        given = model.get_params()
        rate = given["learning_rate"] * haste**STEP_EXPONENT
        model.set_params(**{self.rounds: round(given[self.rounds] / haste)}, learning_rate=rate)

    def best_rounds(self, model: Any) -> int:
        """The number of rounds after which the held-out rows were predicted best."""
        raise NotImplementedError

    def predict(self, model: Any, method: str, X: Any) -> np.ndarray:
        """What the model's `predict` or `predict_proba` gives, on one thread."""
        return getattr(model, method)(X)


def count_leaf_rows(
    find_leaves: Callable[[Any], np.ndarray], X: Any, weights: np.ndarray | None, tree_sizes: np.ndarray
) -> np.ndarray:
    """How many rows of positive weight end in each node, tree by tree, with shape (sum of `tree_sizes`,).

    `find_leaves` gives the number of each row's leaf in each tree, with shape (rows, trees).
    """
    rows = X if weights is None else X[weights > 0]
    first_nodes = np.cumsum(tree_sizes) - tree_sizes
    counts = np.zeros(tree_sizes.sum(), dtype=int)
    for start in range(0, len(rows), ROWS_IN_A_BATCH):
        leaves = find_leaves(rows[start : start + ROWS_IN_A_BATCH]).astype(int).reshape(-1, len(tree_sizes))
        counts += np.bincount((first_nodes + leaves).ravel(), minlength=len(counts))
    return counts


def snap_to_large_leaves(values: np.ndarray, is_large: np.ndarray) -> np.ndarray:
    """Each of one tree's values as the nearest value of a large leaf, or 0 if it has none. All have shape (nodes,).

    Unlike blanking, this never reverses the order of two leaves, so a monotone tree stays monotone.
    """
    allowed = np.sort(values[is_large]) if is_large.any() else np.zeros(1)
    return np.where(is_large, values, allowed[np.searchsorted((allowed[1:] + allowed[:-1]) / 2, values)])


@dataclass(frozen=True)
class Library:
    """`package` is the name to import, and `distributions` are those that pip knows it by, the usual one first.

    A model file may hold the `trusted_types`; a released one is never taken out. `converters` has, by the name of an
    estimator's class, the function that writes its predictions into an ONNX graph. Those in `margin_converters` write
    a classifier's margins instead. An estimator in neither does not convert.

    A library of boosters has `boosting`. Its `read_booster` takes a fitted one, the codes of each categorical feature
    and the number of all features.
    """

    package: str
    distributions: tuple[str, ...]
    trusted_types: frozenset[str]
    converters: Mapping[str, str]
    margin_converters: Mapping[str, str] = field(default_factory=dict)
    boosting: type[Boosting] | None = None
    read_booster: Callable[[Any, Sequence[np.ndarray], int], Booster] | None = None

    def converts(self, class_name: str) -> bool:
        return class_name in self.converters or class_name in self.margin_converters


def for_both_tasks(*stems: str) -> list[str]:
    """The names of the classifier and of the regressor for each stem, such as LGBMClassifier and LGBMRegressor."""
    return [stem + ending for stem in stems for ending in ("Classifier", "Regressor")]
