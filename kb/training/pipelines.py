"""An algorithm together with the preprocessing that suits it."""

from collections import defaultdict

from kb.model.reading import Reading
from kb.model.table import ONE_HOT_LEVELS, Table
from kb.training.calls import Call, Constant
from kb.training.catalogue import Algorithm, Encoding

_PIPELINE = "sklearn.pipeline.make_pipeline"
_SCALE = Call("sklearn.preprocessing.StandardScaler")


def pipeline_recipe(algorithm: Algorithm, table: Table) -> Call:
    """It takes a frame, and finds the columns by name."""
    numbers = _numeric_step(algorithm.encoding)
    days = Call("kb.training.features.DaysSinceStart")
    target_means = Call(
        "sklearn.preprocessing.TargetEncoder",
        target_type="auto" if table.task == "classification" else "continuous",
        cv=Call("sklearn.model_selection.KFold", 5, shuffle=True, random_state=0),
    )
    steps = {
        "numbers": numbers,
        "dates": days if numbers == "passthrough" else Call(_PIPELINE, days, numbers),
        "categories": Call("sklearn.preprocessing.OneHotEncoder", handle_unknown="ignore", sparse_output=False),
        "many_levels": Call(_PIPELINE, target_means, _SCALE)
        if algorithm.encoding in ("scaled", "splines")
        else target_means,
    }
    columns = columns_by_kind(table.reading)
    blocks = [(kind, step, Constant(kind.upper(), columns[kind])) for kind, step in steps.items() if columns[kind]]
    estimator = algorithm.estimator
    if algorithm.scale_target:
        estimator = Call("sklearn.compose.TransformedTargetRegressor", estimator, transformer=_SCALE)
    return Call(_PIPELINE, Call("sklearn.compose.ColumnTransformer", blocks), estimator)


def columns_by_kind(reading: Reading) -> dict[str, list[str]]:
    names = defaultdict(list)
    for column in reading.attributes:
        if column.levels:
            names["categories" if len(column.levels) <= ONE_HOT_LEVELS else "many_levels"].append(column.name)
        else:
            names["dates" if column.format.kind == "date" else "numbers"].append(column.name)
    return names


def _numeric_step(encoding: Encoding) -> Call | str:
    fill = Call("sklearn.impute.SimpleImputer", strategy="median", keep_empty_features=True)
    if encoding == "raw":
        return "passthrough"
    if encoding == "filled":
        return fill
    if encoding == "scaled":
        return Call(_PIPELINE, fill, _SCALE)
    # Even knots on ranks follow the data, and unlike quantile knots never coincide.
    ranks = Call("sklearn.preprocessing.QuantileTransformer", n_quantiles=50, random_state=0)
    return Call(_PIPELINE, fill, ranks, Call("sklearn.preprocessing.SplineTransformer", n_knots=5))
