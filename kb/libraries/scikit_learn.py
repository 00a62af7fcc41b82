"""scikit-learn, and the estimators of METAL's own that are built on it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from kb.libraries.library import BOOSTER_CONVERTER, USUAL_LOSSES, Boosting, Library, LossSettings, for_both_tasks
from kb.libraries.trees import NO_CHILD, Booster, Tree, set_bits, unrounded

# An estimator that has Poisson's deviance but not Tweedie's trains for that: both have the mean as their optimum.
TREE_LOSSES = {**USUAL_LOSSES, "poisson": {"criterion": "poisson"}, "tweedie": {"criterion": "poisson"}}
NETWORK_LOSSES = {**USUAL_LOSSES, "poisson": {"loss": "poisson"}, "tweedie": {"loss": "poisson"}}
BOOSTER_LOSSES: LossSettings = {
    **NETWORK_LOSSES,
    "absolute": {"loss": "absolute_error"},
    "pinball": lambda loss: {"loss": "quantile", "quantile": loss.quantile},
}


class HistogramBoosting(Boosting):
    rounds = "max_iter"
    without_stopping = ("early_stopping", False)

    def fit(self, model: Any, X: Any, y: np.ndarray, held_out: tuple | None, weights: np.ndarray | None) -> None:
        X = np.where(np.isnan(X).all(axis=0), 0, X)  # it refuses a column in which every value is missing
        stopping = dict(zip(("X_val", "y_val", "sample_weight_val"), held_out, strict=True)) if held_out else {}
        model.set_params(categorical_features=self.categories or None).fit(X, y, weights, **stopping)

    def best_rounds(self, model: Any) -> int:
        return int(np.argmax(model.validation_score_))


def _read_booster(model: Any, codes: Sequence[np.ndarray], width: int) -> Booster:
    has_levels = model.is_categorical_ is not None
    known = model._preprocessor.named_transformers_["encoder"].categories_ if has_levels else []
    trees = [_read_tree(tree, known, output) for each in model._predictors for output, tree in enumerate(each)]
    return Booster(trees, model._baseline_prediction.ravel(), model.loss, unrounded)


def _read_tree(predictor: Any, known_codes: list[np.ndarray], output: int) -> Tree:
    """One tree, with our codes of levels in place of the booster's own numbering of those that it saw.

    An unseen code goes the way of a missing value, so each set holds the codes that go the other way.
    """
    nodes = predictor.nodes
    left = np.where(nodes["is_leaf"], NO_CHILD, nodes["left"].astype(int))
    right = nodes["right"].astype(int)
    missing_goes_left = nodes["missing_go_to_left"].astype(bool)
    sets = {}
    for node in np.flatnonzero(nodes["is_categorical"] & ~nodes["is_leaf"]).tolist():
        going_left = set_bits(predictor.raw_left_cat_bitsets[nodes["bitset_idx"][node]])
        codes = enumerate(known_codes[nodes["feature_idx"][node]])
        sets[node] = {
            int(code) for at, code in codes if not np.isnan(code) and (at in going_left) != missing_goes_left[node]
        }
        if missing_goes_left[node]:
            left[node], right[node] = right[node], left[node]
            missing_goes_left[node] = False
    values = nodes["value"][:, None]
    return Tree(
        nodes["feature_idx"], nodes["num_threshold"], missing_goes_left, left, right, values, sets, output=output
    )


LIBRARY = Library(
    package="sklearn",
    distributions=("scikit-learn",),
    trusted_types=frozenset(
        {
            "functools.partial",
            "numpy.dtype",
            "scipy._lib.array_api_compat.numpy._aliases.asarray",
            "scipy.interpolate._bsplines.BSpline",
            "scipy.interpolate._bsplines._BSpline",
            "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
            "sklearn.model_selection._split.KFold",
            "sklearn.neural_network._stochastic_optimizers.AdamOptimizer",
            "sklearn.tree._tree.Tree",
            "sklearn.utils.validation.check_array",
        }
    ),
    converters={
        **dict.fromkeys(
            for_both_tasks("DecisionTree", "ExtraTrees", "RandomForest"), "kb.conversion.tree_models:forest_predictions"
        ),
        **dict.fromkeys(for_both_tasks("HistGradientBoosting"), BOOSTER_CONVERTER),
        **dict.fromkeys(for_both_tasks("MLP"), "kb.conversion.smooth_models:network_predictions"),
        "AdaBoostRegressor": "kb.conversion.tree_models:adaboost_amounts",
        "GaussianNB": "kb.conversion.smooth_models:naive_bayes_probabilities",
        "LogLinear": "kb.conversion.smooth_models:log_linear_amounts",
    },
    margin_converters={
        **dict.fromkeys(
            ("LassoCV", "LinearDiscriminantAnalysis", "LogisticRegression", "MonotoneLogistic", "RidgeCV"),
            "kb.conversion.smooth_models:linear_scores",
        ),
        **dict.fromkeys(("make_pipeline", "Pipeline"), "kb.conversion.smooth_models:radial_scores"),
        "AdaBoostClassifier": "kb.conversion.tree_models:adaboost_margins",
        "QuadraticDiscriminantAnalysis": "kb.conversion.smooth_models:quadratic_margins",
    },
    boosting=HistogramBoosting,
    read_booster=_read_booster,
)
