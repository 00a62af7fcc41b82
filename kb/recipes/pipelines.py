"""An algorithm together with the features that suit it."""

import math
from collections import defaultdict
from typing import Any

from kb.recipes.algorithm import Algorithm, Encoding
from kb.recipes.calls import Call, Constant, Twins, Written
from kb.types.reading import ONE_HOT_LEVELS, Reading
from kb.types.table import Table, Task

_PIPELINE = "sklearn.pipeline.make_pipeline"
_FILLED = Call("kb.features.Centred", fill_gaps=True)
_NUMBERS: dict[Encoding, tuple[Call, ...]] = {
    "raw": (Call("kb.features.Centred"),),
    "codes": (Call("kb.features.Centred"),),
    "filled": (_FILLED,),
    "scaled": (Call("kb.features.Standardised"),),
    "robust": (Call("kb.features.Standardised", robust=True),),
    # Even knots on ranks follow the data, and unlike quantile knots never coincide.
    "splines": (
        _FILLED,
        Call("sklearn.preprocessing.QuantileTransformer", n_quantiles=50, random_state=0),
        Call("sklearn.preprocessing.SplineTransformer", n_knots=5),
    ),
}
_CODES = Twins(
    Call("kb.features.Categories", as_codes=True),
    Call(
        "sklearn.preprocessing.OrdinalEncoder",
        handle_unknown="use_encoded_value",
        unknown_value=Written("np.nan", math.nan),
    ),
)
_ONE_HOT = Twins(
    Call("kb.features.Categories"),
    Call("sklearn.preprocessing.OneHotEncoder", handle_unknown="ignore", sparse_output=False),
)


def pipeline_recipe(algorithm: Algorithm, table: Table, *, shares_texts: bool = False) -> Call:
    """It takes a frame, and finds the columns by name."""
    if algorithm.members:
        members = [pipeline_recipe(member, table) for member, _ in algorithm.members]
        weights, balances = [weight for _, weight in algorithm.members], algorithm.aim == "balanced_accuracy"
        return Call(algorithm.estimator.path, members, weights, **({"balances": True} if balances else {}))
    columns, steps = columns_by_kind(table.reading), _feature_steps(algorithm.encoding, table.task)
    chains = {kind: _chained(*steps[kind]) for kind in steps if columns[kind]}
    if shares_texts and "texts" in chains:
        chains["texts"] = Call(_PIPELINE, *steps["texts"], memory=Call("kb.trials.sharing.SharedFits"))
    blocks = [(kind, chain, Constant(kind.upper(), columns[kind])) for kind, chain in chains.items()]
    estimator = algorithm.estimator
    if wrapper := algorithm.wrapper:
        codes = {"n_categories": len(columns["categories"])} if algorithm.encoding == "codes" else {}
        estimator = Call(wrapper.path, estimator, **wrapper.kwargs, **codes)
    if algorithm.aim == "balanced_accuracy":
        estimator = Call("kb.training.estimators.Balanced", estimator)
    pipeline = _chained(
        Twins(Call("kb.features.ByName", blocks), Call("sklearn.compose.ColumnTransformer", blocks)), estimator
    )
    if table.task == "classification":
        return pipeline
    scale = Call("sklearn.preprocessing.StandardScaler")  # so that no result depends on the target's unit
    return Call("sklearn.compose.TransformedTargetRegressor", pipeline, transformer=scale, check_inverse=False)


def columns_by_kind(reading: Reading) -> dict[str, list[str]]:
    """A column of many levels that are phrases, such as job titles, also counts as text."""
    names = defaultdict(list)
    for column in reading.attributes:
        if column.levels:
            names["categories" if len(column.levels) <= ONE_HOT_LEVELS else "many_levels"].append(column.name)
        elif column.format.kind != "text":
            names["dates" if column.format.kind == "date" else "numbers"].append(column.name)
        if column.has_words:
            names["texts"].append(column.name)
    return names


def _feature_steps(encoding: Encoding, task: Task) -> dict[str, tuple[Any, ...]]:
    numbers, is_smooth = _NUMBERS[encoding], encoding in ("scaled", "robust", "splines")
    derived = _NUMBERS["scaled"] if encoding == "splines" else numbers  # these are on the target's scale already
    target_means = Call(
        "sklearn.preprocessing.TargetEncoder",
        target_type="auto" if task == "classification" else "continuous",
        cv=Call("sklearn.model_selection.KFold", 5, shuffle=True, random_state=0),
    )
    steps: dict[str, tuple[Any, ...]] = {
        "numbers": numbers,
        "dates": (Call("kb.features.Calendar", waves=is_smooth), *derived),
        "categories": (_ONE_HOT,),
        "many_levels": (target_means, *derived),
        "texts": (Call("kb.features.Words", classifies=task == "classification"), *derived),
    }
    if encoding == "codes":
        del steps["categories"]
        return {"categories": (_CODES,), **steps}
    return steps


def _chained(*steps: Any) -> Call:
    return steps[0] if len(steps) == 1 else Call(_PIPELINE, *steps)
