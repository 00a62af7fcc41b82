"""Whether two datasets are siblings: the same question, asked of the same columns, on other rows."""

import math
import re
import unicodedata
from collections.abc import Iterable

from kb.types.datasets import Characteristics, DatasetRecord
from kb.types.metrics import Metric

UNKNOWN_UNLIKENESS = 0.6  # of a sibling that has no characteristics to compare

_LEAST_OVERLAP = 2 / 3  # of all the names that either table has
_LEAST_TELLING_WORDS = 2
_GENERIC_WORD = re.compile(
    r"[a-z]?|attr?|attribute|col|column|dim|feat|feature|field|input|item|num|pc|unnamed|var|variable|val|value"
    r"|class|label|outcome|output|response|result|target|ds|date|datetime|time|timestamp|id|uniqueid|index|key|series"
)
# The characteristics that hardly depend on the number of rows, with their deviations over the shipped datasets.
_DEVIATIONS = {
    "missing_share": 0.15,
    "class_entropy": 0.65,
    "skewness": 1.2,
    "outlier_share": 0.036,
    "attribute_correlation": 0.48,
    "target_correlation": 0.51,
    "canonical_correlation": 0.44,
    "attribute_entropy": 0.4,
    "mutual_information": 0.61,
    "max_mutual_information": 0.78,
    "target_skewness": 1.9,
    "landmark_linear": 0.51,
    "landmark_additive": 0.5,
    "landmark_boosting": 0.53,
    "landmark_extra_trees": 0.76,
    "nonlinear_gain": 0.47,
    "interaction_gain": 0.33,
    "trend_strength": 0.68,
    "season_strength": 0.88,
    "persistence": 0.67,
    "noise": 0.85,
    "zero_share": 0.63,
    "size_spread": 0.87,
    "known_strength": 0.49,
    "horizon_share": 0.31,
    "landmark_lag_regression": 0.62,
}
_LINEAR_BELOW = 0.2  # larger values count by their logarithm
_SHAPE = ("n_numeric", "n_symbolic", "n_text", "n_classes")
# Most halves of one table are under the first. No two shipped tables of one shape but different families are.
_MOST_UNLIKENESS_OF_TWINS = 0.35
_MOST_UNLIKENESS_OF_ONE_FILE = 0.8


def is_sibling(ours: DatasetRecord, theirs: DatasetRecord, *, shares_file_name: bool) -> bool:
    """Whether they have one target and mostly the same columns.

    Names such as x1 prove nothing, and an anonymous export has none. Then the characteristics must nearly agree or,
    for files of one name, fairly well.
    """
    targets = {_normalise_name(name) for name in (_find_target(ours), _find_target(theirs)) if name}
    if len(targets) > 1:
        return False
    unlikeness = measure_unlikeness(ours.comparable, theirs.comparable)
    is_one_file = shares_file_name and unlikeness is not None and unlikeness <= _MOST_UNLIKENESS_OF_ONE_FILE
    if ours.columns and theirs.columns:
        our_names = set(map(_normalise_name, ours.columns))
        their_names = set(map(_normalise_name, theirs.columns))
        shared = our_names & their_names
        if len(shared) < _LEAST_OVERLAP * len(our_names | their_names):
            return False
        if _count_telling_words(shared) >= _LEAST_TELLING_WORDS:
            return True
    is_one_shape = _outline_shape(ours) == _outline_shape(theirs)
    return is_one_file or (is_one_shape and unlikeness is not None and unlikeness <= _MOST_UNLIKENESS_OF_TWINS)


def is_tested_alike(ours: DatasetRecord, theirs: DatasetRecord, metric: Metric) -> bool:
    """Whether their goals make scores in this metric mean the same."""
    positives = {record.goal.positive.casefold() for record in (ours, theirs) if record.goal.positive}
    if len(positives) > 1 and metric.needs in ("order", "flags"):
        return False
    return _outline_goal(ours, metric) == _outline_goal(theirs, metric)


def measure_unlikeness(ours: Characteristics, theirs: Characteristics) -> float | None:
    """The root mean square of their differences, in deviations; None if they have nothing to compare.

    It is about 0.2 for two halves of a table, and 1.3 for unrelated tables.
    """
    differences = [
        (math.asinh(ours[name] / _LINEAR_BELOW) - math.asinh(theirs[name] / _LINEAR_BELOW)) / deviation
        for name, deviation in _DEVIATIONS.items()
        if name in ours and name in theirs
    ]
    return math.hypot(*differences) / math.sqrt(len(differences)) if differences else None


def _outline_shape(record: DatasetRecord) -> list[str]:
    """Its counts of columns and classes, to the two digits that an anonymous export keeps."""
    return [f"{record.characteristics.get(count, 0):.2g}" for count in _SHAPE]


def _outline_goal(record: DatasetRecord, metric: Metric) -> tuple:
    """What a goal asks for, without the names of its columns. A panel's season tells its period."""
    goal = record.goal
    worth = (goal.gain, goal.cost) if metric.is_profit else None
    uses = map(bool, (goal.weight, goal.exposure, goal.monotone_columns, goal.protected))
    season = record.comparable.get("season") if goal.is_panel else None
    return goal.split.kind, goal.is_panel, season, goal.quantile or None, worth, *uses


def _find_target(record: DatasetRecord) -> str | None:
    """The target's name. A record of format 3 has it only in its request."""
    return record.columns[0] if record.columns else (record.request or {}).get("target")


def _normalise_name(name: str) -> str:
    """The name without case, spaces or punctuation, so that `Monthly Fee` is `monthly_fee`."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name).casefold()) or name


def _count_telling_words(names: Iterable[str]) -> int:
    """How many different words the names have that say something about a table. Their numbers do not count."""
    words = {re.sub(r"\d", "", name) for name in names}
    return sum(not _GENERIC_WORD.fullmatch(word) for word in words)
