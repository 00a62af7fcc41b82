"""The algorithms that METAL ships, each as a practitioner would run it without a search."""

from functools import partial
from importlib.metadata import version
from typing import Any

from kb.recipes.algorithm import Algorithm
from kb.recipes.calls import Call
from kb.types.table import TASKS, Task

_LOGISTIC = Call("sklearn.linear_model.LogisticRegression", max_iter=300)
_RIDGE = Call("sklearn.linear_model.RidgeCV", alphas=(0.001, 0.01, 0.1, 0.3, 1, 3, 10, 30, 100, 300, 1000, 10_000))
_HAS_ALPHA = tuple(map(int, version("scikit-learn").split(".")[:2])) >= (1, 10)
_PENALTIES = (0.01, 0.1, 1, 10, 100)


def _tuned(setting: str | None = None, values: tuple = (), **options: Any) -> Call:
    choice = {"setting": setting, "values": values} if setting else {}
    return Call("kb.training.estimators.Tuned", **choice, **options)


def _penalised(values_of_c: tuple[float, ...], step: str = "", **options: Any) -> Call:
    """For a logistic regression, whose C is 1 / alpha from scikit-learn 1.10 on."""
    if _HAS_ALPHA:
        return _tuned(f"{step}alpha", tuple(1 / value for value in values_of_c), **options)
    return _tuned(f"{step}C", values_of_c, **options)


def _stopped(n_models: int) -> Call:
    return Call("kb.training.estimators.EarlyStopped", n_models=n_models)


def _seeded(stem: str, task: Task, **settings: Any) -> Call:
    return Call(stem + ("Classifier" if task == "classification" else "Regressor"), **settings, random_state=0)


def _trees(task: Task) -> list[Algorithm]:
    classifies, seeded = task == "classification", partial(_seeded, task=task)
    tree, calibrated = "sklearn.tree.DecisionTree", _tuned(n_folds=2) if classifies else None
    shallow, full = seeded(tree, max_depth=3, min_samples_leaf=3), seeded(tree, min_samples_leaf=5)
    forest = seeded("sklearn.ensemble.RandomForest", max_features=0.33, min_samples_leaf=2, max_leaf_nodes=4000)
    extra = seeded("sklearn.ensemble.ExtraTrees", max_features=0.6, min_samples_leaf=2, max_leaf_nodes=4000)
    adaboost = seeded("sklearn.ensemble.AdaBoost", estimator=seeded(tree, max_depth=3), learning_rate=0.5)
    leaves = _tuned("max_leaf_nodes", (4, 8, 16, 32, 64, 128, 512, 2048))
    return [
        Algorithm("shallow_tree", "Decision tree of depth 3", 2, "raw", shallow, calibrated),
        Algorithm("decision_tree", "Decision tree", 1, "raw", full, leaves),
        Algorithm("random_forest", "Random forest", 0, "filled", forest),
        Algorithm("extra_trees", "Extremely randomised trees", 0, "filled", extra),
        Algorithm("adaboost", "AdaBoost", 0, "filled", adaboost, calibrated),
    ]


def _boosters(task: Task) -> list[Algorithm]:
    seeded = partial(_seeded, task=task)

    def for_mae(**settings: str) -> dict[str, str]:
        return settings if task == "regression" else {}

    histograms, absolute = "sklearn.ensemble.HistGradientBoosting", for_mae(loss="absolute_error")
    hist = seeded(
        histograms,
        max_iter=500,
        learning_rate=0.08,
        max_leaf_nodes=16,
        max_features=0.5,
        l2_regularization=1,
        early_stopping=True,
        n_iter_no_change=15,
    )
    small = seeded(
        histograms,
        max_iter=50,
        learning_rate=0.15,
        max_leaf_nodes=5,
        max_bins=64,
        l2_regularization=3,
        early_stopping=False,
    )
    lightgbm = seeded(
        "lightgbm.LGBM",
        n_estimators=1500,
        learning_rate=0.05,
        early_stopping_rounds=30,
        subsample=0.8,
        subsample_freq=1,
        colsample_bytree=0.7,
        n_jobs=1,
        verbose=-1,
    )
    xgboost = seeded(
        "xgboost.XGB",
        n_estimators=1000,
        learning_rate=0.07,
        early_stopping_rounds=25,
        max_depth=5,
        subsample=0.8,
        colsample_bytree=0.6,
        max_bin=128,
        n_jobs=1,
    )
    catboost = seeded(
        "catboost.CatBoost",
        iterations=1000,
        learning_rate=0.08,
        early_stopping_rounds=30,
        border_count=64,
        one_hot_max_size=40,
        thread_count=1,
        verbose=False,
        allow_writing_files=False,
    )
    ebm = seeded(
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
    )
    return [
        Algorithm("hist_gradient_boosting", "Histogram gradient boosting", 0, "codes", hist, _stopped(3), absolute),
        Algorithm("small_boosting", "Small boosted model", 0, "raw", small, None, absolute),
        Algorithm("lightgbm", "LightGBM", 0, "codes", lightgbm, _stopped(5), for_mae(objective="l1")),
        Algorithm("xgboost", "XGBoost", 0, "codes", xgboost, _stopped(3), for_mae(objective="reg:absoluteerror")),
        Algorithm("catboost", "CatBoost", 0, "codes", catboost, _stopped(3), for_mae(loss_function="MAE")),
        Algorithm("ebm", "Explainable boosting machine", 1, "raw", ebm),
    ]


def _smooth_models(task: Task) -> list[Algorithm]:
    classifies = task == "classification"
    linear, penalty = (_LOGISTIC, _penalised(_PENALTIES)) if classifies else (_RIDGE, None)
    centres = Call("sklearn.kernel_approximation.Nystroem", n_components=300, random_state=0)
    network = Call("sklearn.pipeline.make_pipeline", centres, linear)
    network_penalty = _penalised(_PENALTIES[1:], "logisticregression__", n_folds=2) if classifies else None
    knn = Call(
        f"sklearn.neighbors.KNeighbors{'Classifier' if classifies else 'Regressor'}",
        weights="distance",
        algorithm="brute",
    )
    svm = Call("sklearn.svm.SVC" if classifies else "sklearn.svm.SVR")
    mlp = _seeded("sklearn.neural_network.MLP", task, hidden_layer_sizes=(64, 64), alpha=0.1, learning_rate_init=0.004)
    return [
        Algorithm("spline_gam", "Additive spline model", 1, "splines", linear, penalty),
        Algorithm("knn", "Nearest neighbours", 1, "robust", knn, _tuned("n_neighbors", (4, 8, 16, 32, 64))),
        Algorithm(
            "svm_rbf",
            "Support vector machine, RBF kernel",
            0,
            "robust",
            svm,
            _tuned("C", (0.3, 1, 3, 10, 30), n_folds=2),
        ),
        Algorithm("rbf_network", "Radial basis network", 0, "robust", network, network_penalty),
        Algorithm("mlp", "Neural network", 0, "robust", mlp, _tuned("max_iter", (6, 15, 40, 100), n_folds=1)),
    ]


def _classifiers() -> list[Algorithm]:
    sparse = Call(_LOGISTIC.path, l1_ratio=1, solver="saga", tol=0.01, random_state=0)
    lda = Call("sklearn.discriminant_analysis.LinearDiscriminantAnalysis", solver="lsqr")
    qda = Call("sklearn.discriminant_analysis.QuadraticDiscriminantAnalysis", solver="eigen")
    bayes = Call("sklearn.naive_bayes.GaussianNB")
    return [
        Algorithm("logistic_regression", "Logistic regression", 2, "robust", _LOGISTIC, _penalised(_PENALTIES)),
        Algorithm(
            "sparse_logistic", "Sparse logistic regression", 2, "robust", sparse, _penalised((0.03, 0.1, 0.3, 1))
        ),
        Algorithm("lda", "Linear discriminant", 1, "robust", lda, _tuned("shrinkage", (0.5, 0.1, 0.01, 0.001))),
        Algorithm("qda", "Quadratic discriminant", 1, "robust", qda, _tuned("shrinkage", (0.7, 0.3, 0.1, 0.01))),
        Algorithm("naive_bayes", "Naive Bayes", 1, "robust", bayes, _tuned("var_smoothing", (0.3, 0.03, 0.003))),
    ]


def _regressors() -> list[Algorithm]:
    lasso = Call("sklearn.linear_model.LassoCV", alphas=20, cv=3)
    return [
        Algorithm("ridge", "Ridge regression", 2, "robust", _RIDGE),
        Algorithm("lasso", "Lasso", 2, "robust", lasso),
    ]


CATALOGUE: dict[Task, dict[str, Algorithm]] = {
    task: {algorithm.id: algorithm for algorithm in (*_trees(task), *_boosters(task), *_smooth_models(task), *own())}
    for task, own in zip(TASKS, (_classifiers, _regressors), strict=True)
}
