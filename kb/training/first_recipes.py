"""Version 1 of each recipe: one fixed configuration. A knowledge base that was measured with these trains these."""

from typing import Any

from kb.model.table import Task
from kb.training.algorithm import Encoding
from kb.training.calls import Call


def first_recipes(task: Task) -> dict[str, tuple[Encoding, Call]]:
    classifies = task == "classification"
    kind, features = ("Classifier", "sqrt") if classifies else ("Regressor", 0.33)

    def seeded(stem: str, **settings: Any) -> Call:
        return Call(stem + kind, **settings, random_state=0)

    def linear(penalty: float) -> Call:
        if classifies:
            return Call("sklearn.linear_model.LogisticRegression", C=1 / penalty, max_iter=300)
        return Call("sklearn.linear_model.Ridge", alpha=penalty)

    stump = seeded("sklearn.tree.DecisionTree", max_depth=3)
    centres = Call("sklearn.kernel_approximation.Nystroem", n_components=200, random_state=0)
    quiet = {"thread_count": 1, "verbose": False, "allow_writing_files": False}
    network = {"hidden_layer_sizes": (64,), "alpha": 0.1, "learning_rate_init": 0.003, "max_iter": 100, "tol": 0.001}
    discriminant = "sklearn.discriminant_analysis.{}DiscriminantAnalysis".format
    return {
        "shallow_tree": ("filled", stump),
        "decision_tree": ("filled", seeded("sklearn.tree.DecisionTree", min_samples_leaf=5)),
        "random_forest": ("filled", seeded("sklearn.ensemble.RandomForest", max_features=features)),
        "extra_trees": ("filled", seeded("sklearn.ensemble.ExtraTrees", max_features=features)),
        "adaboost": ("filled", seeded("sklearn.ensemble.AdaBoost", estimator=stump, learning_rate=0.5)),
        "hist_gradient_boosting": ("filled", seeded("sklearn.ensemble.HistGradientBoosting")),
        "lightgbm": ("raw", seeded("lightgbm.LGBM", n_jobs=1, verbose=-1)),
        "xgboost": ("raw", seeded("xgboost.XGB", learning_rate=0.1, max_bin=128, n_jobs=1)),
        "catboost": ("raw", seeded("catboost.CatBoost", iterations=200, learning_rate=0.08, border_count=64, **quiet)),
        "spline_gam": ("splines", linear(1.0)),
        "knn": ("scaled", Call(f"sklearn.neighbors.KNeighbors{kind}", 10, weights="distance", algorithm="brute")),
        "svm_rbf": ("scaled", Call("sklearn.svm.SVC" if classifies else "sklearn.svm.SVR")),
        "rbf_network": ("scaled", Call("sklearn.pipeline.make_pipeline", centres, linear(0.1))),
        "mlp": ("scaled", seeded("sklearn.neural_network.MLP", **network)),
        "logistic_regression": ("scaled", linear(1.0)),
        "lda": ("scaled", Call(discriminant("Linear"))),
        "qda": ("scaled", Call(discriminant("Quadratic"), solver="eigen", shrinkage=0.1)),
        "naive_bayes": ("scaled", Call("sklearn.naive_bayes.GaussianNB", var_smoothing=0.01)),
        "ridge": ("scaled", linear(1.0)),
        "lasso": ("scaled", Call("sklearn.linear_model.Lasso", alpha=0.01)),
    }
