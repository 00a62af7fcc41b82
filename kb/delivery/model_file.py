"""A model as one file: a zip of `model.json`, which holds the card and the reading, and `pipeline.skops`.

Opening one runs nothing that it holds or names, beyond the types below and those that the user trusts.
"""

import json
import shlex
import zipfile
import zlib
from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass, is_dataclass
from importlib import import_module
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Any, BinaryIO, get_args, get_origin, get_type_hints

from kb.recipes.algorithm import installable
from kb.recipes.catalogue import CATALOGUE
from kb.recipes.selection import allow_own_modules
from kb.types.card import Card
from kb.types.reading import Reading
from solver.errors import MetalError, Remedy
from solver.names import listed

FORMAT = 1
_INDEX, _PIPELINE = "model.json", "pipeline.skops"
_LIBRARIES = ("numpy", "scipy", "scikit-learn")
_BOOSTERS = ("lightgbm", "xgboost", "catboost", "interpret")

# Beside scikit-learn's estimators and NumPy's arrays, which skops allows. A released entry is never taken out.
TRUSTED_TYPES = frozenset(
    {
        "catboost.core.CatBoostClassifier",
        "catboost.core.CatBoostRegressor",
        "collections.OrderedDict",
        "functools.partial",
        "interpret.glassbox._ebm._ebm.ExplainableBoostingClassifier",
        "interpret.glassbox._ebm._ebm.ExplainableBoostingRegressor",
        "kb.features.ByName",
        "kb.features.Calendar",
        "kb.features.Categories",
        "kb.features.Centred",
        "kb.features.Standardised",
        "kb.features.Words",
        "kb.training.estimators.Balanced",
        "kb.training.estimators.Blend",
        "kb.training.estimators.EarlyStopped",
        "kb.training.estimators.Tuned",
        "lightgbm.basic.Booster",
        "lightgbm.sklearn.LGBMClassifier",
        "lightgbm.sklearn.LGBMRegressor",
        "numpy.dtype",
        "scipy._lib.array_api_compat.numpy._aliases.asarray",
        "scipy.interpolate._bsplines.BSpline",
        "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
        "sklearn.model_selection._split.KFold",
        "sklearn.neural_network._stochastic_optimizers.AdamOptimizer",
        "sklearn.tree._tree.Tree",
        "sklearn.utils.validation.check_array",
        "xgboost.core.Booster",
        "xgboost.sklearn.XGBClassifier",
        "xgboost.sklearn.XGBRegressor",
    }
)


@dataclass(frozen=True)
class Index:
    """`probe` holds made-up rows by column, and `answers` the pipeline's on them, to check it after an upgrade."""

    card: Card
    reading: Reading
    probe: Mapping[str, list]
    answers: list


def library_versions(packages: Collection[str]) -> dict[str, str]:
    """Of what a pipeline on these packages depends on. Each module is asked, since XGBoost has two names on PyPI."""
    versions = {library: version(library) for library in _LIBRARIES}
    return versions | {name: import_module(name).__version__ for name in _BOOSTERS if name in packages}


def write_model(file: BinaryIO, index: Index, pipeline: Any) -> list[str]:
    """Gives the types in it that a user must trust to load it."""
    import skops.io  # here, so that reading a card stays quick

    packed = skops.io.dumps(pipeline)
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr(_INDEX, json.dumps({"format": FORMAT, **asdict(index)}, indent=1, allow_nan=False))
        archive.writestr(_PIPELINE, packed)
    if index.card.members or index.card.algorithm in CATALOGUE[index.card.task]:
        return []  # the search would take a third as long as the writing
    return sorted(set(skops.io.get_untrusted_types(data=packed)) - TRUSTED_TYPES)


def read_index(path: Path) -> Index:
    try:
        stored = json.loads(_member(path, _INDEX))
        if stored.pop("format") > FORMAT:
            raise MetalError(f"{path} was written by a newer METAL.", "Upgrade METAL to open it")
        return _from_plain(Index, stored)
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise _not_a_model(path) from error


def read_pipeline(path: Path, card: Card, trust: Collection[str]) -> Any:
    import skops.io

    packed = _member(path, _PIPELINE)
    try:
        types = skops.io.get_untrusted_types(data=packed)
        if strangers := [name for name in types if name not in TRUSTED_TYPES and name not in trust]:
            raise MetalError(
                f"{path} holds {listed(strangers)}, which METAL does not know. Loading that runs its code.",
                Remedy("If you trust the file and that code, name each type", "trust"),
            )
        if trust:
            allow_own_modules()
        return skops.io.loads(packed, trusted=types)
    except MetalError:
        raise
    except ImportError as error:
        if error.name in _BOOSTERS:
            raise MetalError(
                f"{path} needs {error.name}.", f"Install it with: pip install {installable(error.name)}"
            ) from error
        raise (version_clash(path, card) or MetalError(f"{path} needs a module that is absent ({error}).")) from error
    except Exception as error:  # each library fails in its own way on what another version wrote
        raise (version_clash(path, card) or _not_a_model(path)) from error


def other_versions(card: Card) -> dict[str, str]:
    """The libraries whose version here is not the one that trained the model, with that one."""
    here = library_versions([name for name in _BOOSTERS if name in card.versions and find_spec(name)])
    return {name: card.versions[name] for name in here if card.versions.get(name, here[name]) != here[name]}


def version_clash(path: Path, card: Card) -> MetalError | None:
    if not (wanted := other_versions(card)):
        return None
    pins = shlex.join(f"{installable(name)}=={number}" for name, number in wanted.items())
    return MetalError(
        f"{path} was made with other library versions, and does not work with those installed here.",
        f"Fit it again, or install them (pip install {pins})",
    )


def _member(path: Path, name: str) -> bytes:
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.read(name)
    except OSError as error:
        raise MetalError(f"Cannot read {path}: {str(error.strerror).lower()}.", "Check the path") from error
    except (zipfile.BadZipFile, zlib.error, KeyError, EOFError, NotImplementedError, RuntimeError) as error:
        raise _not_a_model(path) from error


def _not_a_model(path: Path) -> MetalError:
    return MetalError(f"{path} is not a METAL model, or is damaged.", "Name a file that metal fit wrote")


def _from_plain(kind: Any, value: Any) -> Any:
    """Undo `asdict` and JSON, by the annotations of a dataclass."""
    if is_dataclass(kind) and isinstance(kind, type):
        kinds = get_type_hints(kind)
        return kind(**{name: _from_plain(kinds[name], inner) for name, inner in value.items()})
    if get_origin(kind) is tuple:
        return tuple(_from_plain(get_args(kind)[0], inner) for inner in value)
    return value
