"""A model as one file: a zip of `model.json`, which holds all that is data, and `pipeline.skops`.

The latter has the pipelines and, where the card says that it `holds_series`, the summary of the panel after them.

Opening one builds only scikit-learn's estimators, the types below and those that the user trusts.
"""

import io
import json
import shlex
import zipfile
import zlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, BinaryIO

import msgspec

from kb.environment import installable, library_version
from kb.libraries import LIBRARIES
from kb.reading import limits
from kb.recipes.catalogue import NAMEABLE
from kb.recipes.selection import allow_own_modules
from kb.steps.decisions import LIKELIEST_CLASS, DecisionRule
from kb.types.card import Card
from kb.types.profiles import Profile
from kb.types.reading import Reading
from solver.errors import MetalError, Remedy
from solver.names import listed

FORMAT = 3
_INDEX = "model.json"
_PIPELINE = "pipeline.skops"
_BASE_LIBRARIES = ("numpy", "scipy", "scikit-learn")
_EXTRAS = tuple(package for package in LIBRARIES if package != "sklearn")
# A file may unpack to this size or, if it is large itself, to so many times its own.
_MOST_BYTES = 1e9
_MOST_GROWTH = 30
# On top of that: each node of a forest holds a share for every class, nearly all 0, which packs far better.
_BYTES_FOR_A_CLASS = 1e7
_MOST_FORESTS = 3  # in a blend

# A released entry is never taken out.
_OUR_TYPES = {
    "kb.forecasting.forecaster.Forecaster",
    "kb.forecasting.grid.Grid",
    "kb.forecasting.learning.BoostedTables",
    "kb.forecasting.outline.Outline",
    "kb.forecasting.ranges.Ranges",
    "kb.forecasting.summary.PanelSummary",
    "kb.steps.boosting.EarlyStopped",
    "kb.steps.features.Calendar",
    "kb.steps.features.Categories",
    "kb.steps.features.Centred",
    "kb.steps.features.Standardised",
    "kb.steps.features.TargetMeans",
    "kb.steps.fold_models.FoldMean",
    "kb.steps.generated.Generated",
    "kb.steps.kernels.RadialBasis",
    "kb.steps.leaves.DistinctRowsTree",
    "kb.steps.logistic.MonotoneLogistic",
    "kb.steps.pipeline.ExposurePipeline",
    "kb.steps.pipeline.ForecastPipeline",
    "kb.steps.pipeline.TablePipeline",
    "kb.steps.tariffs.Bands",
    "kb.steps.tariffs.LogLinear",
    "kb.steps.text.NGrams",
    "kb.steps.text.Words",
    "kb.steps.trends.Trend",
    "kb.steps.tuning.Tuned",
}
# Beside scikit-learn's estimators and NumPy's arrays, which skops allows.
TRUSTED_TYPES = frozenset(_OUR_TYPES).union(*(library.trusted_types for library in LIBRARIES.values()))


@dataclass(frozen=True)
class Index:
    """The content of `model.json`. `weights` are those of the pipelines.

    `probe` holds made-up rows by column, and `predictions` the model's for them, to check it after an upgrade.
    `reference` and `group_effects` stay plain here, so that reading a card needs no numerical library.
    """

    card: Card
    reading: Reading
    probe: Mapping[str, list]
    predictions: list
    weights: tuple[float, ...] = (1.0,)
    rule: DecisionRule = LIKELIEST_CLASS
    reference: Mapping[str, Any] | None = None
    preferences: Profile | None = None
    group_effects: Mapping[str, Any] | None = None
    format: int = FORMAT


def library_versions(packages: Collection[str]) -> dict[str, str]:
    """The installed versions of what a pipeline on these packages depends on."""
    names = [*_BASE_LIBRARIES, *(name for name in _EXTRAS if name in packages)]
    return {name: library_version(name) for name in names if library_version(name)}


def is_ours(card: Card) -> bool:
    """Whether the model is of the catalogue's algorithms, and of none of a user's own."""
    return bool(card.members) or card.algorithm in NAMEABLE[card.task]


def write_model(file: BinaryIO, index: Index, pipelines: Sequence[Any]) -> list[str]:
    """The types that a user must trust to load the model, once it is written to the file."""
    import skops.io  # here, so that reading a card stays quick

    packed = skops.io.dumps(list(pipelines))
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr(_INDEX, json.dumps(asdict(index), indent=1, allow_nan=False))
        is_within_limit = len(packed) + archive.infolist()[0].file_size <= _allowed_bytes(index)
        archive.writestr(_PIPELINE, packed, None if is_within_limit else zipfile.ZIP_STORED)  # so that it opens
    if is_ours(index.card):
        return []  # the search would take a third as long as the writing
    return sorted(set(skops.io.get_untrusted_types(data=packed)) - TRUSTED_TYPES)


def read_index(path: Path) -> Index:
    """The index of a model file of any format, without loading its pipelines."""
    with _open_archive(path) as archive:
        return _parse_index(path, archive)


def _parse_index(path: Path, archive: zipfile.ZipFile) -> Index:
    try:
        stored = json.loads(_read_member(path, archive, _INDEX, _MOST_BYTES))
        if stored["format"] > FORMAT:
            raise MetalError(f"{path} was written by a newer METAL.", "Upgrade METAL to open it")
        return msgspec.convert(_migrate_index_keys(stored) if stored["format"] < FORMAT else stored, Index)
    except (ValueError, KeyError, TypeError, AttributeError, msgspec.ValidationError) as error:
        raise not_a_model(path) from error


def read_model(path: Path, trust: Collection[str]) -> tuple[Index, list[Any]]:
    """The index and the pipelines of a model file, migrated to today's format."""
    with _open_archive(path) as archive:  # only once, since a refresh may replace the file at any moment
        index = _parse_index(path, archive)
        packed = _read_member(path, archive, _PIPELINE, _allowed_bytes(index))
    try:
        with zipfile.ZipFile(io.BytesIO(packed)) as archive:
            _check_size(path, sum(member.file_size for member in archive.infolist()), _allowed_bytes(index))
        if index.format > 1:
            return index, _load_skops(path, packed, TRUSTED_TYPES, trust)
        from kb.delivery import format_1

        loaded = _load_skops(path, format_1.migrate_class_names(packed), TRUSTED_TYPES | format_1.STAND_INS, trust)
        pipelines, weights, class_weights = format_1.migrate_pipelines(loaded, len(index.reading.target.levels))
        return replace(index, weights=weights, rule=DecisionRule(class_weights)), pipelines
    except MetalError:
        raise
    except ImportError as error:
        if error.name and error.name in _EXTRAS:
            remedy = f"Install it with: pip install {installable(error.name)}"
            raise MetalError(f"{path} needs {error.name}.", remedy) from error
        absent = MetalError(f"{path} needs a module that is absent ({error}).")
        raise (version_clash(path, index.card) or absent) from error
    except Exception as error:  # each library fails in its own way on what another version wrote
        raise (version_clash(path, index.card) or not_a_model(path)) from error


def other_versions(card: Card) -> dict[str, str]:
    """The version that trained the model, for each library whose installed version differs."""
    here = library_versions(card.versions)
    return {name: card.versions[name] for name in here if card.versions.get(name, here[name]) != here[name]}


def version_clash(path: Path, card: Card) -> MetalError | None:
    """The error to raise should the model fail under the installed libraries; None if their versions are its own."""
    if not (wanted := other_versions(card)):
        return None
    pins = shlex.join(f"{installable(name)}=={number}" for name, number in wanted.items())
    return MetalError(
        f"{path} was made with other library versions, and does not work with those installed here.",
        f"Fit it again, or install them (pip install {pins})",
    )


def _migrate_index_keys(stored: dict[str, Any]) -> dict[str, Any]:
    """The index of a file of format 1 or 2 with today's keys, and with its class weights as a decision rule."""
    reference = stored.get("reference") or {}
    for part, old, new in (
        (stored, "answers", "predictions"),
        (reference, "single_answer", "baseline_prediction"),
        (reference, "single_score", "baseline_score"),
        (reference.get("errors") or {}, "by_answer", "by_prediction"),
    ):
        if old in part:
            part[new] = part.pop(old)
    return stored | {"rule": {"class_weights": stored.get("class_weights", ())}}


def _load_skops(path: Path, packed: bytes, known: Collection[str], trust: Collection[str]) -> Any:
    """The object in a skops archive. It is refused if it holds a type that is neither `known` nor in `trust`."""
    import skops.io

    types = skops.io.get_untrusted_types(data=packed)
    if unknown := [name for name in types if name not in known and name not in trust]:
        raise MetalError(
            f"{path} holds {listed(unknown)}, which METAL does not know. Loading that runs its code.",
            Remedy("If you trust the file and that code, name each type", "trust"),
        )
    if trust:
        allow_own_modules()
    return skops.io.loads(packed, trusted=types)


def _allowed_bytes(index: Index) -> float:
    """The size that this model's file may unpack to, however small the file is."""
    n_classes = min(len(index.reading.target.levels), limits.MAX_CLASSES)
    return _MOST_BYTES + _BYTES_FOR_A_CLASS * (n_classes if n_classes > 2 else 0) * min(
        len(index.weights), _MOST_FORESTS
    )


def _check_size(path: Path, size: int, allowed: float) -> None:
    if size > max(allowed, _MOST_GROWTH * path.stat().st_size):
        limit = f"{allowed / 1e9:.3g} GB, or {_MOST_GROWTH} times the file's size"
        raise MetalError(f"{path} would unpack to {size / 1e9:.1f} GB, and the limit is {limit}.")


def _read_member(path: Path, archive: zipfile.ZipFile, name: str, allowed: float) -> bytes:
    _check_size(path, archive.getinfo(name).file_size, allowed)
    return archive.read(name)


@contextmanager
def _open_archive(path: Path) -> Iterator[zipfile.ZipFile]:
    """Yields the file's archive, and words what goes wrong in reading it."""
    try:
        with zipfile.ZipFile(path) as archive:
            yield archive
    except OSError as error:
        raise MetalError(f"Cannot read {path}: {str(error.strerror).lower()}.", "Check the path") from error
    except (zipfile.BadZipFile, zlib.error, KeyError, EOFError, NotImplementedError, RuntimeError) as error:
        raise not_a_model(path) from error


def not_a_model(path: Path) -> MetalError:
    return MetalError(f"{path} is not a METAL model, or is damaged.", "Name a file that metal fit wrote")
