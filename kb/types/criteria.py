"""The criteria on which algorithms are judged."""

METRICS_OF_TASK = {
    "classification": ("accuracy", "balanced_accuracy", "roc_auc", "average_precision", "log_loss", "brier"),
    "regression": ("accuracy", "r2", "rmse", "mae"),
}
METRICS = tuple(dict.fromkeys(metric for metrics in METRICS_OF_TASK.values() for metric in metrics))
# People see a loss in its own units. The ranking uses its skill, 1 - loss / the baseline's loss.
LOSSES = ("log_loss", "brier", "rmse", "mae")
SKILLS = tuple(f"{loss}_skill" for loss in LOSSES)
# What ranks in a metric's place where the knowledge base lacks it.
STAND_INS = {
    "average_precision": "roc_auc",
    "log_loss": "roc_auc",
    "brier": "roc_auc",
    "rmse": "accuracy",
    "mae": "accuracy",
}

SHARES = ("accuracy", "balanced_accuracy", "roc_auc")  # an import may give these as percentages
COSTS = ("train_time", "test_time", "model_size")
ALL_COSTS = (*COSTS, "latency", "train_memory")  # the last two count only where a preference names them
SIZES = ("model_size", "train_memory")
TIMES = ("train_time", "test_time", "latency")
QUALITIES = (*SHARES, "average_precision", *SKILLS)
MEASURED = (*SHARES, "train_accuracy", *COSTS)  # those that have a column in the store
OUTPUTS = (*QUALITIES, "train_accuracy", "understandability")
STANDARD = (*QUALITIES, "train_accuracy", *ALL_COSTS, "understandability")

PLAIN_NAMES = {
    "balanced_accuracy": "balanced accuracy",
    "roc_auc": "ROC AUC",
    "average_precision": "average precision",
    "log_loss": "log loss",
    "brier": "Brier score",
    "r2": "R²",
    "rmse": "RMSE",
    "mae": "MAE",
    "train_accuracy": "training accuracy",
    "train_time": "training time",
    "test_time": "time for 1,000 rows",
    "model_size": "model size",
    "latency": "time for one row",
    "train_memory": "training memory",
}
UNDERSTANDABILITY_WORDS = ("low", "medium", "high")

_TIME_UNITS = ((3600, "h"), (60, "min"), (1, "s"), (1e-3, "ms"))
_SIZE_UNITS = ((1e9, "GB"), (1e6, "MB"), (1e3, "kB"), (1, "B"))


def value_key(metric: str) -> str:
    """Where a measurement holds the metric in its own units."""
    return "accuracy" if metric == "r2" else metric


def criterion_of(metric: str) -> str:
    """Where a measurement holds the metric as the ranking uses it: more is better, and a point is 0.01."""
    return f"{metric}_skill" if metric in LOSSES else value_key(metric)


def in_own_units(metric: str, quality: float, baseline: float | None) -> float:
    """The way back from `criterion_of`. For a loss it takes the baseline's, and is NaN without."""
    if metric not in LOSSES:
        return quality
    return float("nan") if baseline is None else baseline * (1 - quality)


def plain_name(criterion: str, task: str = "classification") -> str:
    if criterion in SKILLS:
        return f"{plain_name(criterion.removesuffix('_skill'))} skill"
    name = PLAIN_NAMES.get(criterion, criterion)
    return name.replace("accuracy", "R²") if task == "regression" else name


def in_human_units(criterion: str, value: float | None) -> str:
    """Such as 12 ms, 1.5 MB, 0.873 or high; a dash where the value is unknown."""
    if value is None:
        return "-"
    if criterion == "understandability" and value in range(len(UNDERSTANDABILITY_WORDS)):
        return UNDERSTANDABILITY_WORDS[int(value)]
    if criterion in ("rmse", "mae"):
        return f"{value:,.0f}" if 1e3 <= value < 1e15 else f"{value:.4g}"
    if criterion not in ALL_COSTS:
        return f"{value:.3f}"
    units = _SIZE_UNITS if criterion in SIZES else _TIME_UNITS
    size, unit = next((entry for entry in units if value >= entry[0] * 0.9995), units[-1])
    amount = value / size
    return f"{amount:.0f} {unit}" if amount >= 9.95 else f"{amount:.2g} {unit}"


def baseline_name(metric: str, task: str) -> str:
    """The one answer for all rows that does best by this metric."""
    if task == "regression":
        return "median" if metric == "mae" else "mean"
    return "class shares" if metric in LOSSES else "majority class"
