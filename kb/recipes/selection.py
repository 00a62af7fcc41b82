"""Which algorithms a user means: ours by id, and their own by import path or entry point.

Code is imported only if the user types its path or has installed its entry point, never because a knowledge base
names it.
"""

import hashlib
import inspect
import os
import re
import sys
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

from kb.recipes.algorithm import Algorithm
from kb.recipes.calls import Call, build
from kb.recipes.catalogue import NAMEABLE, list_catalogue
from kb.types.losses import POISSON_DEVIANCE
from kb.types.recipes import BLEND, REWEIGHTED
from kb.types.table import Task
from solver.errors import MetalError
from solver.names import find_name, quoted

ENTRY_POINT_GROUP = "metal.algorithms"

_IMPORT_PATH = re.compile(r"[^\W\d]\w*(\.[^\W\d]\w*)+")
_LOSSES_OF_AMOUNTS = ("poisson", "gamma", "tweedie")


def select_algorithms(typed: Iterable[str], task: Task, *, is_panel: bool = False) -> list[Algorithm]:
    """The algorithms that the texts name, without those that are for the other task.

    Each text is an id, `all`, `module:Class` or `name=module:Class`.
    """
    plugged_in = {point.name: point.value for point in entry_points(group=ENTRY_POINT_GROUP)}
    ours = NAMEABLE[task]
    chosen: dict[str, Algorithm | None] = {}
    for text in list(typed) or ["all"]:
        if "." in text or ":" in text:
            name, _, path = text.rpartition("=")
            name = name.strip() or re.split("[.:]", path)[-1]
            chosen[name] = _import_own_algorithm(name, path.strip(), task)
            continue
        if text.endswith(REWEIGHTED) and text not in _our_names() and text.removesuffix(REWEIGHTED) in ours:
            cause = f"There is no {text}, since that algorithm takes no weights, or keeps its training rows."
            raise MetalError(cause, "Name another algorithm")
        name = find_name(text, ["all", *sorted(_our_names()), *plugged_in], "algorithm")
        for each in [*list_catalogue(task, is_panel=is_panel), *plugged_in] if name == "all" else [name]:
            chosen[each] = (
                ours.get(each) if each in _our_names() else _import_own_algorithm(each, plugged_in[each], task)
            )
    if not any(chosen.values()):
        raise MetalError(f"None of the algorithms named is for {task}.", "See metal algorithms")
    return [algorithm for algorithm in chosen.values() if algorithm]


def _our_names() -> set[str]:
    return {name for algorithms in NAMEABLE.values() for name in algorithms}


def is_plugged_in(name: str) -> bool:
    return name in entry_points(group=ENTRY_POINT_GROUP).names


def own_algorithm(name: str, path: str) -> Algorithm:
    """A user's own algorithm, not yet imported. It gets filled, standardised and encoded features, which suit most."""
    dotted = path.replace(":", ".")
    if not _IMPORT_PATH.fullmatch(dotted):
        raise MetalError(f"{quoted(path)} is no import path.", "Write it as package.module:Estimator")
    return Algorithm(name, name, None, "scaled", Call(dotted), own_source="")


def allow_own_modules() -> None:
    """Put the current folder on the import path. It comes last, so that a user's module can shadow no library."""
    if os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())


def _import_own_algorithm(name: str, path: str, task: Task) -> Algorithm | None:
    """A user's own algorithm, once its estimator is built and checked; None if that is for the other task."""
    from sklearn.base import is_classifier, is_regressor
    from sklearn.utils.validation import has_fit_parameter

    if name.casefold() in (*_our_names(), "all", BLEND):
        raise MetalError(f"The name {name!r} is taken.", f"Choose another, as in my_{name}={path}")
    algorithm = own_algorithm(name, path)
    allow_own_modules()
    try:
        estimator = build(algorithm.estimator)
    except Exception as error:
        raise MetalError(
            f"{quoted(path)} cannot be used ({type(error).__name__}: {error}).",
            "Name an estimator class, or a function that returns an estimator; either is called with no arguments",
        ) from error
    if not (hasattr(estimator, "fit") and hasattr(estimator, "predict")):
        raise MetalError(f"{quoted(path)} gives no estimator: it needs the methods fit and predict.")
    is_other_kind = is_regressor if task == "classification" else is_classifier
    if hasattr(estimator, "__sklearn_tags__") and is_other_kind(estimator):
        return None
    loss = POISSON_DEVIANCE if task == "regression" and _needs_amounts(estimator) else None
    source = _source_digest(algorithm.estimator.path, estimator)
    last_step = estimator.steps[-1][1] if hasattr(estimator, "steps") else estimator
    return replace(algorithm, own_source=source, loss=loss, takes_weights=has_fit_parameter(last_step, "sample_weight"))


def _needs_amounts(estimator: Any) -> bool:
    """Whether it needs a target of 0 or more, as its tags or the name of its loss say."""
    if not hasattr(estimator, "__sklearn_tags__"):
        return False
    settings = estimator.get_params()
    steps = [estimator, *(value for value in settings.values() if hasattr(value, "__sklearn_tags__"))]
    if any(step.__sklearn_tags__().target_tags.positive_only for step in steps):
        return True
    texts = " ".join(value for value in settings.values() if isinstance(value, str)).casefold()
    return any(loss in texts for loss in _LOSSES_OF_AMOUNTS)


def _source_digest(path: str, estimator: Any) -> str:
    """A digest of its settings, and of the files of its module and of the user's own modules that this one uses."""
    module = sys.modules[path.rpartition(".")[0]]
    folder = Path(getattr(module, "__file__", None) or "").parent
    used = [module, *map(inspect.getmodule, vars(module).values()), inspect.getmodule(type(estimator))]
    files = {Path(each.__file__) for each in used if each and getattr(each, "__file__", None) and each.__file__}
    settings = estimator.get_params() if hasattr(estimator, "get_params") else {}
    plain = {name: value for name, value in settings.items() if isinstance(value, str | int | float | tuple)}
    digest = hashlib.blake2b(repr(plain).encode(), digest_size=8)
    for file in sorted(file for file in files if file.is_relative_to(folder)):
        with suppress(OSError):
            digest.update(file.read_bytes())
    return digest.hexdigest()
