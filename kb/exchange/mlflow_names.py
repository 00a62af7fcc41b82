"""What the names in an MLflow export mean: which algorithm a model is, and which score a column holds."""

import re
from dataclasses import dataclass

from kb.types.metrics import ACCURACY, AVERAGE_PRECISION, BALANCED_ACCURACY, BRIER, LOG_LOSS, MAE, R2, RMSE, ROC_AUC

MSE = "mse"  # whose root is stored
SEARCH_SCORE = "score"  # of a parameter search: whatever its `scoring` says
SPLITS = ("test", "validation", "cross-validation", "")  # the most trusted first; the last is a score with no label

# Names are written in lower case, and without what separates their words.
_SPELLINGS = {
    "logistic_regression": "logisticregression logisticregressioncv logreg logistic logit",
    "ridge": "ridge ridgecv ridgeregression linearregression ols",
    "lasso": "lasso lassocv elasticnet elasticnetcv",
    "glm": "glm poisson tweedie",
    "lda": "lda lineardiscriminantanalysis",
    "qda": "qda quadraticdiscriminantanalysis",
    "naive_bayes": "naivebayes gaussiannb",
    "knn": "knn kneighbors",
    "svm_rbf": "svmrbf svm svc svr",
    "mlp": "mlp",
    "decision_tree": "decisiontree",
    "shallow_tree": "shallowtree",
    "random_forest": "randomforest rf",
    "extra_trees": "extratrees",
    "adaboost": "adaboost",
    "hist_gradient_boosting": "histgradientboosting gradientboosting",
    "small_boosting": "smallboosting",
    "lightgbm": "lightgbm lgbm lgb",
    "xgboost": "xgboost xgb",
    "catboost": "catboost",
    "ebm": "ebm explainableboosting",
    "spline_gam": "splinegam lineargam logisticgam",
    "rbf_network": "rbfnetwork",
    "sparse_logistic": "sparselogistic",
}
_ALGORITHMS = {spelling: algorithm for algorithm, text in _SPELLINGS.items() for spelling in text.split()}
_WRAPPER = re.compile(r"(?i)(.*search.*cv|pipeline|calibratedclassifiercv|transformedtargetregressor|sklearn|none)")
_PIPELINE_STEP = re.compile(r"\(['\"][^'\"]+['\"],\s*(\w+)\(")

_SCORES = {  # without the fillers, such as "mean"
    ACCURACY.name: "accuracy acc",
    BALANCED_ACCURACY.name: "balancedaccuracy balancedacc",
    ROC_AUC.name: "rocauc auc auroc aucroc rocaucovr",
    AVERAGE_PRECISION.name: "averageprecision prauc aucpr precisionrecallauc",
    LOG_LOSS.name: "logloss mlogloss binarylogloss multilogloss",
    BRIER.name: "brier brierloss",
    R2.name: "r2",
    RMSE.name: "rmse rootsquarederror",
    MAE.name: "mae absoluteerror l1",
    MSE: "mse squarederror l2",
}
SCORE_NAMES = tuple(_SCORES)
_METRICS = {spelling: metric for metric, text in _SCORES.items() for spelling in text.split()}
_ALSO_SETTINGS = ("l1", "l2")  # the runs page does not say which columns are metrics
_SPLIT_WORDS = {
    **dict.fromkeys(("test", "testing", "holdout"), "test"),
    **dict.fromkeys(("val", "valid", "validation", "eval", "dev"), "validation"),
    **dict.fromkeys(("cv", "oof"), "cross-validation"),
}
_FILLERS = {"score", "mean", "avg", "best", "final", "neg", "x", "df", "data", "set", "unknown", "dataset"}


@dataclass(frozen=True)
class ScoreKind:
    """`metric` is one of `SCORE_NAMES` or `SEARCH_SCORE`, and `split` one of `SPLITS`."""

    metric: str
    split: str = ""


def name_estimator(text: str) -> str:
    """The model's own name in a cell, without its module or its settings; empty if it only wraps another.

    Of a pipeline's steps, that is the last.
    """
    is_pipeline = text.startswith(("[", "Pipeline("))
    if is_pipeline and (steps := _PIPELINE_STEP.findall(text)):
        text = steps[-1]
    name = text.partition("(")[0].strip()
    if path := re.fullmatch(r"(?:<class ')?(?:[A-Za-z_]\w*\.)+([A-Z]\w*)(?:'>)?", name):
        name = path[1]
    return "" if _WRAPPER.fullmatch(name) else name


def find_algorithm(name: str) -> str | None:
    """The catalogue's algorithm that a class or a run is named after; None if it names none, or several."""
    words = [re.sub("(classifier|regressor)$", "", word) for word in re.findall("[a-z]+", name.casefold())]
    if "linear" in words and {"svm", "svc", "svr"} & set(words):
        return None
    found = set()
    while words:
        length = next((n for n in range(len(words), 0, -1) if "".join(words[:n]) in _ALGORITHMS), 0)
        if length:
            found.add(_ALGORITHMS["".join(words[:length])])
        words = words[length or 1 :]
    return found.pop() if len(found) == 1 else None


def find_score_kind(key: str) -> ScoreKind | None:
    """The held-out score that a metric's key names, such as val_auc or accuracy_score-2_X_test; else None.

    A word that is not known, such as training or std, rules the key out.
    """
    words = [word for word in re.findall("[a-z0-9]+", key.casefold()) if not word.isdigit()]
    splits = [_SPLIT_WORDS[word] for word in words if word in _SPLIT_WORDS]
    is_of_search = words[:2] in (["mean", "test"], ["best", "cv"])
    split = "cross-validation" if is_of_search else next(iter(splits), "")
    stem = "".join(word for word in words if word not in _FILLERS and word not in _SPLIT_WORDS)
    if stem in _METRICS and (split or stem not in _ALSO_SETTINGS):
        return ScoreKind(_METRICS[stem], split)
    if is_of_search and not stem:
        return ScoreKind(SEARCH_SCORE, split)
    if "score" in words and (metric := find_default_metric(stem)):  # such as XGBClassifier_score_X_test
        return ScoreKind(metric, split)
    return None


def find_default_metric(estimator: str) -> str | None:
    """What the `score` method of a class of this name gives; None if the name does not tell."""
    if re.search(r"(?i)(classifier|logisticregression|svc|nb|discriminantanalysis)$", estimator):
        return ACCURACY.name
    return R2.name if re.search(r"(?i)(regressor|linearregression|ridge|lasso|elasticnet|svr)$", estimator) else None
