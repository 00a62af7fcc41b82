"""An algorithm together with the features that suit it."""

from collections import defaultdict
from dataclasses import dataclass

from kb.recipes.algorithm import POISSON, Algorithm, Encoding
from kb.recipes.calls import Call, Constant
from kb.types.metrics import ABSOLUTE
from kb.types.reading import ONE_HOT_LEVELS, Reading

_MOST_LINEAR_COLUMNS = 60
_CENTRED = Call("kb.steps.features.Centred")
_FILLED = Call("kb.steps.features.Centred", fill_gaps=True)
_NUMBERS: dict[Encoding, list[Call]] = {
    "raw": [_CENTRED],
    "codes": [_CENTRED],
    "filled": [_FILLED],
    "scaled": [Call("kb.steps.features.Standardised")],
    "robust": [Call("kb.steps.features.Standardised", robust=True)],
    # Even knots on ranks follow the data, and unlike quantile knots never coincide.
    "splines": [
        _FILLED,
        Call("sklearn.preprocessing.QuantileTransformer", n_quantiles=50, random_state=0),
        Call("sklearn.preprocessing.SplineTransformer", n_knots=5),
    ],
}


@dataclass(frozen=True)
class TimeOrder:
    """The attribute that orders the rows. In a panel, each of the `entities` has one row at a time."""

    column: str
    entities: tuple[str, ...] = ()
    is_panel: bool = False


def pipeline_call(
    algorithm: Algorithm, reading: Reading, order: TimeOrder | None = None, *, shares_texts: bool = False
) -> Call:
    """The pipeline for the columns of this reading. With `shares_texts` a worker fits its text features only once."""
    n_classes = len(reading.target.levels)
    columns = columns_by_kind(reading)
    has_trend = order is not None and algorithm.has_trend and not n_classes and not algorithm.is_own
    steps = _feature_steps(algorithm.encoding, bool(n_classes), in_order=order is not None, has_trend=has_trend)
    if shares_texts:
        steps["texts"][0] = Call("kb.trials.sharing.Shared", steps["texts"][0])
    if order and order.column in columns["dates"]:
        columns["dates"].remove(order.column)
        columns["time"].append(order.column)
    elif order and has_trend:
        columns["numbers"].remove(order.column)
    blocks = [(Constant(kind.upper(), columns[kind]), steps[kind]) for kind in steps if columns[kind]]
    estimator = algorithm.estimator
    if wrapper := algorithm.wrapper:
        codes = {"n_categories": len(columns["categories"])} if algorithm.encoding == "codes" else {}
        estimator = Call(wrapper.path, estimator, **wrapper.kwargs, **codes)
    settings = {"n_classes": n_classes, "keeps_sign": algorithm.loss == POISSON}
    given = {name: value for name, value in settings.items() if value}
    pipeline = Call("kb.steps.pipeline.TablePipeline", blocks, estimator, **given)
    if order is None or not has_trend:
        return pipeline
    return Call("kb.steps.pipeline.ForecastPipeline", _trend(algorithm, order, columns), pipeline)


def _trend(algorithm: Algorithm, order: TimeOrder, columns: dict[str, list[str]]) -> Call:
    """A model that is to be read gets a trend with no other column in it, so that its own terms tell all of those."""
    fits = algorithm.reads_as is None and len(columns["numbers"]) + len(columns["categories"]) <= _MOST_LINEAR_COLUMNS
    linear = {
        kind: [name for name in columns[kind] if fits and name not in order.entities]
        for kind in ("numbers", "categories")
    }
    power = {"power": 1} if algorithm.loss == ABSOLUTE.name else {}
    return Call("kb.steps.trends.Trend", order.column, list(order.entities), **linear, **power)


def columns_by_kind(reading: Reading) -> dict[str, list[str]]:
    """The attributes' names. A column of many levels that are phrases, such as job titles, also counts as text."""
    names = defaultdict(list)
    for column in reading.attributes:
        if column.levels:
            names["categories" if len(column.levels) <= ONE_HOT_LEVELS else "many_levels"].append(column.name)
        elif column.format.kind != "text":
            names["dates" if column.format.kind == "date" else "numbers"].append(column.name)
        if column.has_words:
            names["texts"].append(column.name)
    return names


def _feature_steps(encoding: Encoding, classifies: bool, *, in_order: bool, has_trend: bool) -> dict[str, list[Call]]:
    is_smooth = encoding in ("scaled", "robust", "splines")
    derived = _NUMBERS["scaled" if encoding == "splines" else encoding]  # these are on the target's scale already
    dated = {"in_order": True} if in_order else {}
    steps = {
        "numbers": _NUMBERS[encoding],
        "time": [Call("kb.steps.features.Calendar", waves=is_smooth, in_order=True, has_trend=not has_trend), *derived],
        "dates": [Call("kb.steps.features.Calendar", waves=is_smooth, **dated), *derived],
        "categories": [Call("kb.steps.features.Categories")],
        "many_levels": [Call("kb.steps.features.TargetMeans", classifies=classifies), *derived],
        "texts": [Call("kb.steps.text.Words", classifies=classifies), *derived],
    }
    if encoding == "codes":
        del steps["categories"]
        return {"categories": [Call("kb.steps.features.Categories", as_codes=True)], **steps}
    return steps
