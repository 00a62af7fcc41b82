"""The criteria on which algorithms are judged."""

METRICS = ("accuracy", "balanced_accuracy", "roc_auc")
COSTS = ("train_time", "test_time", "model_size")
MEASURED = (*METRICS, "train_accuracy", *COSTS)
OUTPUTS = (*METRICS, "train_accuracy", "understandability")
STANDARD = (*MEASURED, "understandability")

PLAIN_NAMES = {
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced accuracy",
    "roc_auc": "ROC AUC",
    "train_accuracy": "training accuracy",
    "train_time": "training time",
    "test_time": "prediction time",
    "model_size": "model size",
    "understandability": "understandability",
}
UNDERSTANDABILITY_WORDS = ("low", "medium", "high")

_TIME_UNITS = ((3600, "h"), (60, "min"), (1, "s"), (1e-3, "ms"))
_SIZE_UNITS = ((1e9, "GB"), (1e6, "MB"), (1e3, "kB"), (1, "B"))


def plain_name(criterion: str, task: str = "classification") -> str:
    name = PLAIN_NAMES.get(criterion, criterion)
    return name.replace("accuracy", "R²") if task == "regression" else name


def in_human_units(criterion: str, value: float | None) -> str:
    """Such as 12 ms, 1.5 MB, 0.873 or high; a dash where the value is unknown."""
    if value is None:
        return "-"
    if criterion == "understandability" and value in range(len(UNDERSTANDABILITY_WORDS)):
        return UNDERSTANDABILITY_WORDS[int(value)]
    if criterion not in COSTS:
        return f"{value:.3f}"
    units = _SIZE_UNITS if criterion == "model_size" else _TIME_UNITS
    size, unit = next((entry for entry in units if value >= entry[0] * 0.9995), units[-1])
    amount = value / size
    return f"{amount:.0f} {unit}" if amount >= 9.95 else f"{amount:.2g} {unit}"
