"""An algorithm together with the preprocessing that suits it."""

from importlib import import_module
from typing import Any

from kb.data.model import Layout, Task
from kb.measuring.catalogue import Algorithm, Call, Encoding

_PIPELINE = "sklearn.pipeline.make_pipeline"
_SCALE = Call("sklearn.preprocessing.StandardScaler")


def pipeline_recipe(algorithm: Algorithm, layout: Layout, task: Task) -> Call:
    one_hot = Call("sklearn.preprocessing.OneHotEncoder", handle_unknown="ignore", sparse_output=False)
    target_means = Call(
        "sklearn.preprocessing.TargetEncoder",
        target_type="auto" if task == "classification" else "continuous",
        cv=Call("sklearn.model_selection.KFold", 5, shuffle=True, random_state=0),
    )
    if algorithm.encoding in ("scaled", "splines"):
        target_means = Call(_PIPELINE, target_means, _SCALE)

    blocks, start = [], 0
    for name, step, width in (
        ("numeric", _numeric_step(algorithm.encoding), layout.numeric),
        ("few_levels", one_hot, layout.few),
        ("many_levels", target_means, layout.many),
    ):
        if width:
            blocks.append((name, step, slice(start, start + width)))
        start += width

    estimator = algorithm.estimator
    if algorithm.scale_target:
        estimator = Call("sklearn.compose.TransformedTargetRegressor", estimator, transformer=_SCALE)
    return Call(_PIPELINE, Call("sklearn.compose.ColumnTransformer", blocks), estimator)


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


def build(recipe: Any) -> Any:
    """Make the object that a recipe describes. This imports and runs what the recipe names."""
    if isinstance(recipe, Call):
        module, _, name = recipe.path.rpartition(".")
        keywords = {key: build(value) for key, value in recipe.kwargs.items()}
        return getattr(import_module(module), name)(*build(recipe.args), **keywords)
    if isinstance(recipe, list | tuple):
        return type(recipe)(build(item) for item in recipe)
    return recipe
