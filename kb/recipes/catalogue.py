"""The algorithms that METAL ships, each as a practitioner would run it without a search.

A variant has other settings than its algorithm, and so makes other errors, which is what a blend gains from.
"""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from kb.environment import library_version
from kb.libraries import catboost, interpret, lightgbm, scikit_learn, xgboost
from kb.recipes.algorithm import EARLY_STOPPED, GENERATED, Algorithm
from kb.recipes.calls import Call
from kb.recipes.forecasters import list_forecasters
from kb.types.losses import POISSON_DEVIANCE, TWEEDIE_DEVIANCE
from kb.types.table import TASKS, Task

_LOGISTIC = Call("sklearn.linear_model.LogisticRegression", max_iter=300)
_RIDGE = Call("sklearn.linear_model.RidgeCV", alphas=(0.001, 0.01, 0.1, 0.3, 1, 3, 10, 30, 100, 300, 1000, 10_000))
_HAS_ALPHA = tuple(map(int, library_version("sklearn").split(".")[:2])) >= (1, 10)
_PENALTIES = (0.01, 0.1, 1, 10, 100)
# What a race tries after the first picks: quick ones that err in different ways, which is what a blend gains from.
PORTFOLIO = (
    "linear_ngrams",
    "lightgbm",
    "logistic_regression",
    "ridge",
    "qda",
    "lasso",
    "rbf_network",
    "catboost",
    "lightgbm/generated",
    "mlp/smooth",
    "spline_gam",
    "lightgbm/linear_leaves",
    "sparse_logistic",
    "mlp",
    "lightgbm/random_cuts",
    "extra_trees/fine",
    "ebm",
    "lightgbm/slow",
    "lightgbm/many_leaves",
)
_LEAST_LEAF_ROWS = 3  # the mean of fewer rows gives their targets away


def _tune(setting: str | None = None, values: tuple = (), **options: Any) -> Call:
    choice = {"setting": setting, "values": values} if setting else {}
    return Call("kb.steps.tuning.Tuned", **choice, **options)


def _tune_penalty(values_of_c: tuple[float, ...], step: str = "", **options: Any) -> Call:
    """The tuning of a logistic regression, whose C is 1 / alpha from scikit-learn 1.10 on."""
    if _HAS_ALPHA:
        return _tune(f"{step}alpha", tuple(1 / value for value in values_of_c), **options)
    return _tune(f"{step}C", values_of_c, **options)


def _estimator_call(task: Task, stem: str, **settings: Any) -> Call:
    return Call(stem + ("Classifier" if task == "classification" else "Regressor"), **settings)


def _seeded_call(task: Task, stem: str, **settings: Any) -> Call:
    return _estimator_call(task, stem, **settings, random_state=0)


def _trees(task: Task) -> list[Algorithm]:
    tree = "sklearn.tree.DecisionTree"
    calibrated = _tune(n_folds=2) if task == "classification" else None
    forest = {"min_samples_leaf": _LEAST_LEAF_ROWS, "max_leaf_nodes": 4000}
    boosted_tree = f"{tree}Classifier" if task == "classification" else "kb.steps.leaves.DistinctRowsTree"
    return [
        Algorithm(
            "shallow_tree",
            "Decision tree of depth 3",
            understandability=2,
            encoding="raw",
            estimator=_seeded_call(task, tree, max_depth=3, min_samples_leaf=_LEAST_LEAF_ROWS),
            wrapper=calibrated,
            losses=scikit_learn.TREE_LOSSES,
            direction_setting="monotonic_cst",
            reads_as="rules",
            landmark="shallow_tree",
        ),
        Algorithm(
            "decision_tree",
            "Decision tree",
            understandability=1,
            encoding="raw",
            estimator=_seeded_call(task, tree, min_samples_leaf=5),
            wrapper=_tune("max_leaf_nodes", (4, 8, 16, 32, 64, 128, 512, 2048)),
            losses=scikit_learn.TREE_LOSSES,
            direction_setting="monotonic_cst",
            reads_as="rules",
            landmark="tree",
        ),
        Algorithm(
            "random_forest",
            "Random forest",
            understandability=0,
            encoding="filled",
            estimator=_seeded_call(task, "sklearn.ensemble.RandomForest", max_features=0.33, **forest),
            direction_setting="monotonic_cst",
            version=3,
        ),
        Algorithm(
            "extra_trees",
            "Extremely randomised trees",
            understandability=0,
            encoding="filled",
            estimator=_seeded_call(task, "sklearn.ensemble.ExtraTrees", max_features=0.6, **forest),
            direction_setting="monotonic_cst",
            variants={"fine": {"max_features": 1.0}},
            landmark="extra_trees",
            version=3,
        ),
        Algorithm(
            "adaboost",
            "AdaBoost",
            understandability=0,
            encoding="filled",
            estimator=_seeded_call(
                task,
                "sklearn.ensemble.AdaBoost",
                estimator=Call(boosted_tree, max_depth=3, min_samples_leaf=_LEAST_LEAF_ROWS, random_state=0),
                learning_rate=0.5,
            ),
            wrapper=calibrated,
            version=3,
        ),
    ]


def _boosters(task: Task) -> list[Algorithm]:
    histograms = "sklearn.ensemble.HistGradientBoosting"
    # A row's Hessian is 1 for amounts. For classes it is under a half, so XGBoost's own minimum of 1 is enough.
    xgboost_leaves = {"min_child_weight": _LEAST_LEAF_ROWS} if task == "regression" else {}
    return [
        Algorithm(
            "hist_gradient_boosting",
            "Histogram gradient boosting",
            understandability=0,
            encoding="codes",
            estimator=_seeded_call(
                task,
                histograms,
                max_iter=500,
                learning_rate=0.08,
                max_leaf_nodes=16,
                max_features=0.5,
                l2_regularization=1,
                early_stopping=True,
                n_iter_no_change=15,
            ),
            wrapper=Call(EARLY_STOPPED),
            fold_models=3,
            losses=scikit_learn.BOOSTER_LOSSES,
            direction_setting="monotonic_cst",
        ),
        Algorithm(
            "small_boosting",
            "Small boosted model",
            understandability=0,
            encoding="raw",
            estimator=_seeded_call(
                task,
                histograms,
                max_iter=50,
                learning_rate=0.15,
                max_leaf_nodes=5,
                max_bins=64,
                l2_regularization=3,
                early_stopping=False,
            ),
            losses=scikit_learn.BOOSTER_LOSSES,
            direction_setting="monotonic_cst",
        ),
        Algorithm(
            "lightgbm",
            "LightGBM",
            understandability=0,
            encoding="codes",
            estimator=_seeded_call(
                task,
                "lightgbm.LGBM",
                n_estimators=1500,
                learning_rate=0.05,
                early_stopping_rounds=30,
                subsample=0.8,
                subsample_freq=1,
                colsample_bytree=0.7,
                n_jobs=1,
                verbose=-1,
            ),
            wrapper=Call(EARLY_STOPPED),
            fold_models=5,
            losses=lightgbm.LOSSES,
            direction_setting="monotone_constraints",
            variants={
                "few_leaves": {"num_leaves": 5, "min_child_samples": 10, "learning_rate": 0.08},
                "random_cuts": {"extra_trees": True, "min_child_samples": 5, "learning_rate": 0.08},
                "linear_leaves": {"linear_tree": True, "num_leaves": 4, "linear_lambda": 0.3, "learning_rate": 0.1},
                "many_leaves": {"num_leaves": 127, "min_child_samples": 5, "colsample_bytree": 0.5},
                GENERATED: {"colsample_bytree": 0.4},
                "slow": {"learning_rate": 0.015, "n_estimators": 5000, "early_stopping_rounds": 100},
            },
        ),
        Algorithm(
            "xgboost",
            "XGBoost",
            understandability=0,
            encoding="codes",
            estimator=_seeded_call(
                task,
                "xgboost.XGB",
                n_estimators=1000,
                learning_rate=0.07,
                early_stopping_rounds=25,
                max_depth=5,
                subsample=0.8,
                colsample_bytree=0.6,
                max_bin=128,
                n_jobs=1,
                **xgboost_leaves,
            ),
            wrapper=Call(EARLY_STOPPED),
            fold_models=3,
            losses=xgboost.LOSSES,
            direction_setting="monotone_constraints",
            variants={"deep": {"max_depth": 9, "learning_rate": 0.05}},
            landmark="boosting",
            version=3 if task == "regression" else 2,
        ),
        Algorithm(
            "catboost",
            "CatBoost",
            understandability=0,
            encoding="codes",
            estimator=_seeded_call(
                task,
                "catboost.CatBoost",
                iterations=1000,
                learning_rate=0.08,
                early_stopping_rounds=30,
                border_count=64,
                one_hot_max_size=40,
                thread_count=1,
                verbose=False,
                allow_writing_files=False,
            ),
            wrapper=Call(EARLY_STOPPED),
            fold_models=3,
            losses=catboost.LOSSES,
            direction_setting="monotone_constraints",
            variants={
                "shallow": {"depth": 4, "border_count": 254},
                "deep": {"depth": 8, "learning_rate": 0.06},
                "slow": {"learning_rate": 0.03, "iterations": 3000, "early_stopping_rounds": 100, "border_count": 254},
            },
            version=3,
        ),
        Algorithm(
            "ebm",
            "Explainable boosting machine",
            understandability=1,
            encoding="raw",
            estimator=_seeded_call(
                task,
                "interpret.glassbox.ExplainableBoosting",
                outer_bags=1,
                interactions=8,
                learning_rate=0.05,
                max_bins=256,
                smoothing_rounds=100,
                interaction_smoothing_rounds=30,
                max_rounds=1000,  # where a few held-out rows are all right, nothing else would stop it
                early_stopping_rounds=30,
                n_jobs=1,
            ),
            losses=interpret.LOSSES,
            direction_setting="monotone_constraints",
            reads_as="scorecard",
        ),
    ]


def _smooth_models(task: Task) -> list[Algorithm]:
    classifies = task == "classification"
    linear = _LOGISTIC if classifies else _RIDGE
    return [
        Algorithm(
            "spline_gam",
            "Additive spline model",
            understandability=1,
            encoding="splines",
            estimator=linear,
            wrapper=_tune_penalty(_PENALTIES) if classifies else None,
            reads_as="scorecard",
            landmark="additive",
        ),
        Algorithm(
            "knn",
            "Nearest neighbours",
            understandability=1,
            encoding="robust",
            estimator=_estimator_call(task, "sklearn.neighbors.KNeighbors", weights="distance", algorithm="brute"),
            wrapper=_tune("n_neighbors", (4, 8, 16, 32, 64)),
            landmark="10nn",
            takes_weights=False,
            holds_rows=True,
        ),
        Algorithm(
            "svm_rbf",
            "Support vector machine, RBF kernel",
            understandability=0,
            encoding="robust",
            estimator=Call("sklearn.svm.SVC" if classifies else "sklearn.svm.SVR"),
            wrapper=_tune("C", (0.3, 1, 3, 10, 30), n_folds=2),
            holds_rows=True,
        ),
        Algorithm(
            "rbf_network",
            "Radial basis network",
            understandability=0,
            encoding="robust",
            estimator=Call("sklearn.pipeline.make_pipeline", Call("kb.steps.kernels.RadialBasis"), linear),
            wrapper=_tune_penalty(_PENALTIES[1:], "logisticregression__", n_folds=2) if classifies else None,
            variants={
                "laplacian": {"kernel": "laplacian", "n_centres": 600},
                "cubic": {"kernel": "poly", "n_centres": 400},
            },
            landmark="kernel",
        ),
        Algorithm(
            "mlp",
            "Neural network",
            understandability=0,
            encoding="robust",
            estimator=_seeded_call(
                task, "sklearn.neural_network.MLP", hidden_layer_sizes=(64, 64), alpha=0.1, learning_rate_init=0.004
            ),
            wrapper=_tune("max_iter", (6, 15, 40, 100), n_folds=1),
            losses=scikit_learn.NETWORK_LOSSES,
            variants={
                "smooth": {"hidden_layer_sizes": (24,), "activation": "tanh", "solver": "lbfgs", "alpha": 0.3},
                "wide": {"hidden_layer_sizes": (192, 96), "alpha": 0.01, "learning_rate_init": 2e-3, "random_state": 1},
            },
        ),
    ]


def _classifiers() -> list[Algorithm]:
    return [
        Algorithm(
            "logistic_regression",
            "Logistic regression",
            understandability=2,
            encoding="robust",
            estimator=_LOGISTIC,
            wrapper=_tune_penalty(_PENALTIES),
            direction_setting="directions",
            monotone_form={"estimator": Call("kb.steps.logistic.MonotoneLogistic"), "wrapper": _tune("C", _PENALTIES)},
            reads_as="scorecard",
        ),
        Algorithm(
            "sparse_logistic",
            "Sparse logistic regression",
            understandability=2,
            encoding="robust",
            estimator=Call(_LOGISTIC.path, l1_ratio=1, solver="saga", tol=0.01, random_state=0),
            wrapper=_tune_penalty((0.03, 0.1, 0.3, 1)),
            reads_as="scorecard",
        ),
        Algorithm(
            "lda",
            "Linear discriminant",
            understandability=1,
            encoding="robust",
            estimator=Call("sklearn.discriminant_analysis.LinearDiscriminantAnalysis", solver="lsqr"),
            wrapper=_tune("shrinkage", (0.5, 0.1, 0.01, 0.001)),
            reads_as="scorecard",
            landmark="linear",
            takes_weights=False,
        ),
        Algorithm(
            "qda",
            "Quadratic discriminant",
            understandability=1,
            encoding="robust",
            estimator=Call("sklearn.discriminant_analysis.QuadraticDiscriminantAnalysis", solver="eigen"),
            wrapper=_tune("shrinkage", (0.7, 0.3, 0.1, 0.01)),
            landmark="quadratic",
            takes_weights=False,
        ),
        Algorithm(
            "naive_bayes",
            "Naive Bayes",
            understandability=1,
            encoding="robust",
            estimator=Call("sklearn.naive_bayes.GaussianNB"),
            wrapper=_tune("var_smoothing", (0.3, 0.03, 0.003)),
            reads_as="scorecard",
            landmark="naive_bayes",
        ),
    ]


def _regressors() -> list[Algorithm]:
    return [
        Algorithm(
            "ridge",
            "Ridge regression",
            understandability=2,
            encoding="robust",
            estimator=_RIDGE,
            reads_as="scorecard",
            landmark="linear",
        ),
        Algorithm(
            "lasso",
            "Lasso",
            understandability=2,
            encoding="robust",
            estimator=Call("sklearn.linear_model.LassoCV", alphas=20, cv=3),
            reads_as="scorecard",
        ),
        Algorithm(
            "glm",
            "Generalised linear model",
            understandability=2,
            encoding="bands",
            estimator=Call("kb.steps.tariffs.LogLinear"),
            losses={loss.name: {"power": loss.power} for loss in (POISSON_DEVIANCE, TWEEDIE_DEVIANCE)},
            direction_setting="directions",
            reads_as="scorecard",
        ),
    ]


def _linear_ngrams(task: Task) -> Algorithm:
    """The linear model for texts. For classes it is a calibrated support vector machine, which is quickest on them."""
    classifies = task == "classification"
    machine = Call("sklearn.svm.LinearSVC", dual=True, tol=0.01, random_state=0)
    return Algorithm(
        "linear_ngrams",
        "Linear model on n-grams",
        understandability=0,
        encoding="ngrams",
        estimator=machine if classifies else Call("sklearn.linear_model.Ridge", tol=1e-3),
        wrapper=_tune("C", (0.03, 0.1, 0.3, 1), n_folds=1) if classifies else _tune("alpha", (30, 10, 3, 1), n_folds=1),
        parent="logistic_regression" if classifies else "ridge",
    )


def _algorithms(task: Task) -> list[Algorithm]:
    for_this_task_alone = _classifiers() if task == "classification" else _regressors()
    return [*_trees(task), *_boosters(task), *_smooth_models(task), *for_this_task_alone]


CATALOGUE = {task: {algorithm.id: algorithm for algorithm in _algorithms(task)} for task in TASKS}
FOR_TEXTS = {task: _linear_ngrams(task) for task in TASKS}  # raced as a variant, where a column has words
WITH_VARIANTS = {
    task: {variant.id: variant for each in (*ours.values(), FOR_TEXTS[task]) for variant in each.with_variants()}
    for task, ours in CATALOGUE.items()
}
_TREND_BOOSTING = replace(
    CATALOGUE["regression"]["hist_gradient_boosting"],
    id="trend_boosting",
    title="Boosting on what a trend leaves",
    variants={},
    landmark=None,
    for_panels=True,
)
FORECASTERS = {algorithm.id: algorithm for algorithm in (*list_forecasters(), _TREND_BOOSTING)}
REWEIGHTED_VARIANTS = {  # by the name of their algorithm
    task: {name: each.reweighted() for name, each in ours.items() if each.takes_weights and not each.holds_rows}
    for task, ours in CATALOGUE.items()
}
NAMEABLE: dict[Task, dict[str, Algorithm]] = {
    task: CATALOGUE[task]
    | (FORECASTERS if task == "regression" else {})
    | {variant.id: variant for variant in REWEIGHTED_VARIANTS[task].values()}
    for task in TASKS
}
TRAINABLE = {task: WITH_VARIANTS[task] | NAMEABLE[task] for task in TASKS}


def list_catalogue(task: Task, *, is_panel: bool) -> dict[str, Algorithm]:
    """The algorithms that are measured and raced for a dataset. For a panel, a user can name the others too.

    The pretrained forecasters are ranked but are not among them, since few machines have their weights.
    """
    return {name: each for name, each in FORECASTERS.items() if not each.is_pretrained} if is_panel else CATALOGUE[task]


def unportable(names: Iterable[str], task: Task) -> list[str]:
    """The names of those algorithms that do not convert to ONNX, which includes all that are not ours."""
    ours = TRAINABLE[task]
    return [name for name in names if not (name in ours and ours[name].is_portable)]
