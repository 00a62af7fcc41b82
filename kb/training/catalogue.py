"""The algorithms that METAL ships, each in one fixed configuration.

A recipe is plain data, so that a worker can build it and `metal script` can print it.
Understandability (0 opaque, 1 readable with effort, 2 readable) is model-labelled.
"""

from dataclasses import dataclass
from typing import Any, Literal

from kb.model.runs import AlgorithmRecord
from kb.model.table import Task
from kb.training.calls import Call

# How attributes reach the estimator: gaps left in, gaps filled, also standardised, or expanded into splines.
Encoding = Literal["raw", "filled", "scaled", "splines"]


@dataclass(frozen=True)
class Algorithm:
    """Raise `version` with any change to what is trained, so that runs of the old recipe are told apart."""

    id: str
    title: str
    understandability: int | None
    encoding: Encoding
    estimator: Call
    scale_target: bool = False
    is_own: bool = False
    version: int = 1

    @property
    def recipe(self) -> str:
        return self.estimator.path if self.is_own else str(self.version)

    @property
    def record(self) -> AlgorithmRecord:
        return AlgorithmRecord(
            self.id, self.title, self.understandability, self.estimator.path if self.is_own else None
        )

    @property
    def package(self) -> str:
        return self.estimator.path.partition(".")[0]


def _shared(task: Task) -> list[Algorithm]:
    classifies = task == "classification"
    kind = "Classifier" if classifies else "Regressor"
    scale = not classifies

    def seeded(stem: str, **settings: Any) -> Call:
        return Call(stem + kind, **settings, random_state=0)

    def linear(penalty: float) -> Call:
        if classifies:
            return Call("sklearn.linear_model.LogisticRegression", C=1 / penalty, max_iter=300)
        return Call("sklearn.linear_model.Ridge", alpha=penalty)

    features = "sqrt" if classifies else 0.33
    tree = "sklearn.tree.DecisionTree"
    rbf_network = Call(
        "sklearn.pipeline.make_pipeline",
        Call("sklearn.kernel_approximation.Nystroem", n_components=200, random_state=0),
        linear(0.1),
    )
    return [
        Algorithm("shallow_tree", "Decision tree of depth 3", 2, "filled", seeded(tree, max_depth=3)),
        Algorithm("decision_tree", "Decision tree", 1, "filled", seeded(tree, min_samples_leaf=5)),
        Algorithm(
            "random_forest",
            "Random forest",
            0,
            "filled",
            seeded("sklearn.ensemble.RandomForest", n_estimators=100, max_features=features),
        ),
        Algorithm(
            "extra_trees",
            "Extremely randomised trees",
            0,
            "filled",
            seeded("sklearn.ensemble.ExtraTrees", n_estimators=100, max_features=features),
        ),
        Algorithm(
            "adaboost",
            "AdaBoost",
            0,
            "filled",
            seeded("sklearn.ensemble.AdaBoost", estimator=seeded(tree, max_depth=3), learning_rate=0.5),
        ),
        Algorithm(
            "hist_gradient_boosting",
            "Histogram gradient boosting",
            0,
            "filled",
            seeded("sklearn.ensemble.HistGradientBoosting"),
        ),
        Algorithm("lightgbm", "LightGBM", 0, "raw", seeded("lightgbm.LGBM", n_jobs=1, verbose=-1)),
        Algorithm("xgboost", "XGBoost", 0, "raw", seeded("xgboost.XGB", learning_rate=0.1, max_bin=128, n_jobs=1)),
        Algorithm(
            "catboost",
            "CatBoost",
            0,
            "raw",
            seeded(
                "catboost.CatBoost",
                iterations=200,
                learning_rate=0.08,
                border_count=64,
                thread_count=1,
                verbose=False,
                allow_writing_files=False,
            ),
        ),
        Algorithm("spline_gam", "Additive spline model", 1, "splines", linear(1.0)),
        Algorithm(
            "knn",
            "10 nearest neighbours",
            1,
            "scaled",
            Call(f"sklearn.neighbors.KNeighbors{kind}", n_neighbors=10, weights="distance", algorithm="brute"),
        ),
        Algorithm(
            "svm_rbf",
            "Support vector machine, RBF kernel",
            0,
            "scaled",
            Call("sklearn.svm.SVC" if classifies else "sklearn.svm.SVR"),
            scale,
        ),
        Algorithm("rbf_network", "Radial basis network of 200 centres", 0, "scaled", rbf_network),
        Algorithm(
            "mlp",
            "Neural network of 64 units",
            0,
            "scaled",
            seeded(
                "sklearn.neural_network.MLP",
                hidden_layer_sizes=(64,),
                alpha=0.1,
                learning_rate_init=0.003,
                max_iter=100,
                tol=0.001,
            ),
            scale,
        ),
    ]


_CLASSIFIERS = [
    Algorithm(
        "logistic_regression",
        "Logistic regression",
        2,
        "scaled",
        Call("sklearn.linear_model.LogisticRegression", max_iter=300),
    ),
    Algorithm(
        "lda", "Linear discriminant", 1, "scaled", Call("sklearn.discriminant_analysis.LinearDiscriminantAnalysis")
    ),
    Algorithm(
        "qda",
        "Quadratic discriminant",
        1,
        "scaled",
        Call("sklearn.discriminant_analysis.QuadraticDiscriminantAnalysis", solver="eigen", shrinkage=0.1),
    ),
    Algorithm("naive_bayes", "Naive Bayes", 1, "scaled", Call("sklearn.naive_bayes.GaussianNB", var_smoothing=0.01)),
]

_REGRESSORS = [
    Algorithm("ridge", "Ridge regression", 2, "scaled", Call("sklearn.linear_model.Ridge")),
    Algorithm("lasso", "Lasso", 2, "scaled", Call("sklearn.linear_model.Lasso", alpha=0.01), scale_target=True),
]

CATALOGUE: dict[Task, dict[str, Algorithm]] = {
    "classification": {algorithm.id: algorithm for algorithm in _shared("classification") + _CLASSIFIERS},
    "regression": {algorithm.id: algorithm for algorithm in _shared("regression") + _REGRESSORS},
}
