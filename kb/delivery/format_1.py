"""Turn the pipeline of a model file of format 1 into today's, which gives the same predictions.

That format nested scikit-learn's pipelines and classes of ours that have since become data. Those are loaded as the
bare stand-ins below, and then taken apart.
"""

import io
import json
import zipfile
from typing import Any

import numpy as np
from sklearn.compose import TransformedTargetRegressor
from sklearn.pipeline import Pipeline

from kb.steps import text
from kb.steps.boosting import EarlyStopped
from kb.steps.features import Calendar
from kb.steps.pipeline import TablePipeline
from kb.steps.tuning import Tuned

_SCHEMA = "schema.json"


class ByName:
    blocks: list[tuple[str, Any, list[str]]]
    steps_: list[Any]


class Words:
    classifies: bool
    n_directions: int


class Balanced:
    model_: Any
    sizes_: np.ndarray


class Blend:
    models_: list[Any]
    weights: list[float]
    sizes_: np.ndarray | None


STAND_INS = frozenset(f"{__name__}.{kind.__name__}" for kind in (ByName, Words, Balanced, Blend))
_MODULES = {
    "kb.features": {"ByName": __name__, "Words": __name__}
    | dict.fromkeys(("Calendar", "Categories", "Centred", "Standardised"), "kb.steps.features"),
    "kb.training.estimators": {
        "Balanced": __name__,
        "Blend": __name__,
        "EarlyStopped": "kb.steps.boosting",
        "Tuned": "kb.steps.tuning",
    },
}


def migrate_class_names(packed: bytes) -> bytes:
    """The skops archive, with each class of ours under the module that has it now."""

    def rename_module(node: dict[str, Any]) -> dict[str, Any]:
        module = node.get("__module__")
        if isinstance(module, str) and module in _MODULES:
            node["__module__"] = _MODULES[module].get(node["__class__"], module)
        return node

    rewritten = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(packed)) as old, zipfile.ZipFile(rewritten, "w") as new:
        for name in old.namelist():
            content = old.read(name)
            new.writestr(
                name, json.dumps(json.loads(content, object_hook=rename_module)) if name == _SCHEMA else content
            )
    return rewritten.getvalue()


def migrate_pipelines(loaded: Any, n_classes: int) -> tuple[list[TablePipeline], tuple[float, ...], tuple[float, ...]]:
    """Today's pipelines for a loaded model of format 1, their weights in the blend, and the classes' weights."""
    is_blend = isinstance(loaded, Blend)
    members = loaded.models_ if is_blend else [loaded]
    decider = loaded if is_blend else getattr(loaded, "regressor_", loaded).steps[-1][1]
    sizes = decider.sizes_ if isinstance(decider, Blend | Balanced) else None
    class_weights = () if sizes is None else tuple((sizes.min() / sizes).tolist())
    weights = tuple(loaded.weights) if is_blend else (1.0,)
    return [_migrate_pipeline(member, n_classes) for member in members], weights, class_weights


def _migrate_pipeline(member: Any, n_classes: int) -> TablePipeline:
    is_regressor = isinstance(member, TransformedTargetRegressor)
    (_, features), (_, estimator) = (member.regressor_ if is_regressor else member).steps
    if isinstance(estimator, Balanced):
        estimator = estimator.model_
    if isinstance(estimator, EarlyStopped):
        estimator.decay = 0
    if isinstance(estimator, Tuned):
        estimator.power = 0
    blocks = [(columns, _migrate_steps(chain)) for _, chain, columns in features.blocks]
    pipeline = TablePipeline(blocks, estimator, n_classes)
    pipeline.steps_ = list(map(_migrate_steps, features.steps_))
    pipeline.estimator_ = estimator
    if is_regressor:
        pipeline.least_ = -np.inf
        pipeline.offset_ = float(member.transformer_.mean_[0])
        pipeline.scale_ = float(member.transformer_.scale_[0])
    else:
        pipeline.classes_ = np.arange(n_classes)
    return pipeline


def _migrate_steps(chain: Any) -> list[Any]:
    steps = [step for _, step in chain.steps] if isinstance(chain, Pipeline) else [chain]
    for step in steps:
        if isinstance(step, Calendar):
            step.in_order = False
            step.has_trend = True
    return [_migrate_words(step) if isinstance(step, Words) else step for step in steps]


def _migrate_words(stored: Words) -> text.Words:
    """Today's step for a stored one. The earliest files hold each vocabulary as a dict, and later ones as one text."""
    state = {**vars(text.Words(stored.classifies)), **vars(stored)}
    for vectoriser in state.get("vectorisers_", []):
        if isinstance(terms := vectoriser.vocabulary_, dict):
            vectoriser.vocabulary_ = "\n".join(sorted(terms, key=terms.__getitem__))
    words = text.Words(stored.classifies)
    words.__setstate__(state)
    return words
