"""The criteria on which algorithms are judged: each metric, the costs, and understandability."""

from kb.types.metrics import METRICS, metric_named
from solver.dea.results import UnitResult
from solver.names import quoted

SKILLS = tuple(metric.criterion for metric in METRICS.values() if metric.criterion != metric.key)
SHARES = ("accuracy", "balanced_accuracy", "roc_auc")  # those with a column in the store; imports may give percentages
QUALITIES = tuple(dict.fromkeys([*SHARES, *(metric.criterion for metric in METRICS.values())]))

COSTS = ("train_time", "test_time", "model_size")
ALL_COSTS = (*COSTS, "latency", "train_memory")  # the last two count only where a preference names them
SIZES = ("model_size", "train_memory")
TIMES = ("train_time", "test_time", "latency")
ONNX_LATENCY = "onnx_latency"  # which is the latency under the limit on portability
READING_LATENCY = "reading_latency"  # the part of the latency that the members of a blend share
BATCH_ROWS = 1_000  # that `test_time` is for
PROFIT_UNITS = 1_000  # the rows, or units of weight, that a profit is stated for

DISPARITY = "disparity"  # between protected groups. Only a trial tells it, and it counts where a preference names it.

MEASURED = (*SHARES, "train_accuracy", *COSTS)  # those that have a column in the store
OUTPUTS = (*QUALITIES, "train_accuracy", "understandability")
STANDARD = (*QUALITIES, "train_accuracy", *ALL_COSTS, "understandability", DISPARITY)

PORTABLE = "portable"  # 1 where a model converts to ONNX, and else 0. It is for limits alone.
PORTABLE_LIMIT = f"{PORTABLE}>=1"

UNDERSTANDABILITY_WORDS = ("low", "medium", "high")

_PLAIN_NAMES = {
    "train_time": "training time",
    "test_time": "time for 1,000 rows",
    "model_size": "model size",
    "latency": "time for one row",
    "train_memory": "training memory",
}
_TIME_UNITS = ((3600, "h"), (60, "min"), (1, "s"), (1e-3, "ms"))
_SIZE_UNITS = ((1e9, "GB"), (1e6, "MB"), (1e3, "kB"), (1, "B"))
_ROUNDS_UP_TO_ONE = 0.9995
_ROUNDS_UP_TO_TEN = 9.95


def plain_name(criterion: str, task: str = "classification") -> str:
    if criterion in SKILLS:
        return f"{plain_name(criterion.removesuffix('_skill'))} skill"
    if criterion in METRICS:
        return metric_named(criterion, task).title
    if criterion == "train_accuracy":
        return f"training {plain_name('accuracy', task)}"
    return _PLAIN_NAMES.get(criterion, criterion)


def in_human_units(criterion: str, value: float | None) -> str:
    """The value as people write it, such as 12 ms, 1.5 MB, 0.873 or high; a dash where it is unknown."""
    if value is None:
        return "-"
    if criterion == "understandability" and value in range(len(UNDERSTANDABILITY_WORDS)):
        return UNDERSTANDABILITY_WORDS[int(value)]
    if criterion in METRICS and METRICS[criterion].is_in_target_units:
        return f"{value:,.0f}" if 1e3 <= abs(value) < 1e15 else f"{value:.4g}"
    if criterion not in ALL_COSTS:
        return f"{value:.3f}"
    units = _SIZE_UNITS if criterion in SIZES else _TIME_UNITS
    size, unit = next((entry for entry in units if value >= entry[0] * _ROUNDS_UP_TO_ONE), units[-1])
    amount = value / size
    return f"{amount:.0f} {unit}" if amount >= _ROUNDS_UP_TO_TEN else f"{amount:.2g} {unit}"


def describe_peers(unit: UnitResult, task: str) -> list[str]:
    """Sentences on an algorithm's peers, target and weights in the DEA of one dataset."""
    peers = ", ".join(f"{peer} ({share:.2f})" for peer, share in unit.peers.items())
    target = ", ".join(f"{plain_name(key, task)} {in_human_units(key, value)}" for key, value in unit.target.items())
    weights = ", ".join(f"{plain_name(key, task)} {weight:.2g}" for key, weight in unit.weights.items())
    return [
        f"It is judged against this mix of the others: {peers}." if peers else "It has no peers.",
        f"The point on the frontier that it is held to: {target}.",
        f"The weights that show it at its best: {weights}.",
    ]


def profit_base(weight: str | None) -> str:
    """What a profit is stated for: so many rows or, where rows have weights, so many units of the weight."""
    return f"{PROFIT_UNITS:,} " + (f"units of {quoted(weight)}" if weight else "rows")


def money(amount: float) -> str:
    """The amount in whole units or, if it is small, to three digits."""
    return f"{amount:,.0f}" if abs(amount) >= 100 else f"{amount + 0.0:.3g}"
