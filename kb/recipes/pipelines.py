"""An algorithm together with the features that suit it."""

from collections import defaultdict
from dataclasses import dataclass, replace

from kb.recipes.algorithm import Algorithm, Encoding
from kb.recipes.calls import Call, Constant
from kb.types.losses import SQUARED, PinballLoss
from kb.types.reading import ONE_HOT_LEVELS, Reading

_MOST_LINEAR_COLUMNS = 60
_ROWS_FOR_GENERATING = 2_500
_DIRECTIONS = {"increasing": 1, "decreasing": -1}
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
    "bands": [Call("kb.steps.tariffs.Bands")],
}


@dataclass(frozen=True)
class TimeOrder:
    """The attribute that orders the rows. In a panel, each of the `entities` has one row at a time."""

    column: str
    entities: tuple[str, ...] = ()
    is_panel: bool = False


@dataclass(frozen=True)
class Shape:
    """The attribute that the target is proportional to, and those that the number or class 1 rises or falls with."""

    exposure: str | None = None
    increasing: tuple[str, ...] = ()
    decreasing: tuple[str, ...] = ()

    @property
    def columns(self) -> list[str]:
        return [*filter(None, [self.exposure]), *self.increasing, *self.decreasing]


FREE_SHAPE = Shape()


def pipeline_call(
    algorithm: Algorithm,
    reading: Reading,
    order: TimeOrder | None = None,
    shape: Shape = FREE_SHAPE,
    *,
    shares_texts: bool = False,
) -> Call:
    """The pipeline for the columns of this reading. With `shares_texts` a worker fits its text features only once."""
    n_classes = len(reading.target.levels)
    loss = algorithm.loss or SQUARED
    takes_any_target = not (n_classes or algorithm.is_own or loss.has_log_link)  # what a trend leaves may be negative
    has_trend = order is not None and algorithm.has_trend and takes_any_target
    columns = _columns_of_blocks(reading, order, shape, has_trend=has_trend)
    is_quantile = isinstance(loss, PinballLoss)
    if is_quantile and shape.exposure:  # the rate of a short exposure scatters more, so its quantile differs
        columns["numbers"].append(shape.exposure)
    steps = _feature_steps(algorithm.encoding, bool(n_classes), in_order=order is not None, has_trend=has_trend)
    if shares_texts and algorithm.encoding != "ngrams":
        steps["texts"][0] = Call("kb.trials.sharing.Shared", steps["texts"][0])
    if algorithm.generates and columns["numbers"]:
        categories = [*columns["categories"], *columns["many_levels"]]
        columns["combined"] = [*columns["numbers"], *categories]
        named = (Constant("NUMBERS", columns["numbers"]), categories)
        steps["combined"] = [Call("kb.steps.generated.Generated", *named, classifies=bool(n_classes))]
    kinds = [kind for kind in steps if columns[kind]]
    settings: dict[str, object] = {
        "n_classes": n_classes,
        "keeps_sign": loss.has_log_link,
        "balances": (loss.has_log_link or bool(shape.exposure)) and loss.balances and not has_trend,
        "reweighs": algorithm.reweighs,
    }
    if shape.increasing or shape.decreasing:
        algorithm = replace(algorithm, **algorithm.monotone_form)
        settings["directions"] = [_DIRECTIONS.get(kind, 0) for kind in kinds]
        settings["direction_setting"] = ("estimator__" if algorithm.wrapper else "") + algorithm.direction_setting
    pipeline = Call(
        "kb.steps.pipeline.TablePipeline",
        [(Constant(kind.upper(), columns[kind]), steps[kind]) for kind in kinds],
        _wrap_estimator(algorithm, len(columns["categories"])),
        **{name: value for name, value in settings.items() if value},
    )
    if order and has_trend:
        offset = {"keeps_offset": True} if is_quantile else {}
        pipeline = Call(
            "kb.steps.pipeline.ForecastPipeline", _trend_call(algorithm, order, columns), pipeline, **offset
        )
    return Call("kb.steps.pipeline.ExposurePipeline", shape.exposure, pipeline) if shape.exposure else pipeline


def _columns_of_blocks(
    reading: Reading, order: TimeOrder | None, shape: Shape, *, has_trend: bool
) -> dict[str, list[str]]:
    columns = columns_by_kind(reading)
    if order and order.column in columns["dates"]:
        columns["dates"].remove(order.column)
        columns["time"].append(order.column)
    elif order and has_trend:
        columns["numbers"].remove(order.column)
    columns["numbers"] = [name for name in columns["numbers"] if name not in shape.columns]
    columns["increasing"] = list(shape.increasing)
    columns["decreasing"] = list(shape.decreasing)
    return columns


def _wrap_estimator(algorithm: Algorithm, n_categories: int) -> Call:
    wrapper = algorithm.wrapper
    if wrapper is None:
        return algorithm.estimator
    if algorithm.is_booster:
        wrapper = wrapper.with_settings(n_categories=n_categories)
    elif algorithm.loss and algorithm.loss.has_log_link:
        wrapper = wrapper.with_settings(power=algorithm.loss.power)
    return Call(wrapper.path, algorithm.estimator, **wrapper.kwargs)


def _trend_call(algorithm: Algorithm, order: TimeOrder, columns: dict[str, list[str]]) -> Call:
    """The call that builds the trend. For a readable model it has no other column, so the model's terms show all."""
    fits = algorithm.reads_as is None and len(columns["numbers"]) + len(columns["categories"]) <= _MOST_LINEAR_COLUMNS
    linear = {
        kind: [name for name in columns[kind] if fits and name not in order.entities]
        for kind in ("numbers", "categories")
    }
    power = {"power": 1} if algorithm.loss and not algorithm.loss.balances else {}
    return Call("kb.steps.trends.Trend", order.column, list(order.entities), **linear, **power)


def gains_from_generating(reading: Reading, n_rows: int) -> bool:
    """Whether features of several columns are worth a try: with many rows or many levels, and something to combine."""
    columns = columns_by_kind(reading)
    can_combine = len(columns["numbers"]) + bool(columns["categories"] or columns["many_levels"]) >= 2
    return can_combine and (n_rows >= _ROWS_FOR_GENERATING or bool(columns["many_levels"]))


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
    if encoding == "ngrams":
        others = _feature_steps("robust", classifies, in_order=in_order, has_trend=has_trend)
        return others | {"texts": [Call("kb.steps.text.NGrams")]}
    is_smooth = encoding in ("scaled", "robust", "splines")
    derived = _NUMBERS["scaled" if encoding == "splines" else encoding]  # these are on the target's scale already
    dated = {"in_order": True} if in_order else {}
    # Every feature of a monotone column is constrained, so it gets no flag for missing values.
    monotone = [Call("kb.steps.tariffs.Bands", flags_gaps=False)] if encoding == "bands" else [_FILLED]
    if encoding == "robust":  # but here a flag with the wrong sign only drops out, and the column keeps its usual shape
        monotone = _NUMBERS[encoding]
    steps = {
        "numbers": _NUMBERS[encoding],
        **dict.fromkeys(_DIRECTIONS, monotone),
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
