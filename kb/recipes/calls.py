"""Objects described as plain data, so that a worker builds exactly what a script prints."""

from dataclasses import dataclass
from importlib import import_module
from typing import Any

_LINE = 100


@dataclass(frozen=True, init=False)
class Call:
    """A call of the class or function at an import path. Arguments may hold further calls."""

    path: str
    args: tuple[Any, ...]
    kwargs: dict[str, Any]

    def __init__(self, path: str, *args: Any, **kwargs: Any) -> None:
        object.__setattr__(self, "path", path)
        object.__setattr__(self, "args", args)
        object.__setattr__(self, "kwargs", kwargs)


@dataclass(frozen=True)
class Written:
    """A value that a script writes as `text`."""

    text: str
    value: Any = None


class Constant(Written):
    """A value that a script defines at its top, under the name `text`."""


@dataclass(frozen=True)
class Twins:
    """Two calls that give the same results: `quick` is built, and `familiar` is printed."""

    quick: Call
    familiar: Call


def build(recipe: Any) -> Any:
    """Make the object that a recipe describes. This imports and runs what the recipe names."""
    if isinstance(recipe, Twins):
        return build(recipe.quick)
    if isinstance(recipe, Call):
        module, _, name = recipe.path.rpartition(".")
        keywords = {key: build(value) for key, value in recipe.kwargs.items()}
        return getattr(import_module(module), name)(*build(recipe.args), **keywords)
    if isinstance(recipe, list | tuple):
        return type(recipe)(map(build, recipe))
    return recipe.value if isinstance(recipe, Written) else recipe


class Source:
    """Prints recipes as Python, and collects the import paths and the constants that they need."""

    def __init__(self) -> None:
        self.paths: set[str] = set()
        self.constants: dict[str, Any] = {}

    def of(self, recipe: Any, indent: int = 0) -> str:
        inner = indent + 4
        if isinstance(recipe, Twins):
            return self.of(recipe.familiar, indent)
        if isinstance(recipe, Constant):
            self.constants[recipe.text] = recipe.value
        if isinstance(recipe, Written):
            return recipe.text
        if isinstance(recipe, Call):
            self.paths.add(recipe.path)
            parts = [self.of(value, inner) for value in recipe.args]
            parts += [f"{key}={self.of(value, inner)}" for key, value in recipe.kwargs.items()]
            module, _, name = recipe.path.rpartition(".")
            return _bracketed(f"pd.{name}(" if module == "pandas" else f"{name}(", parts, ")", indent)
        if isinstance(recipe, dict):
            return _bracketed("{", [f"{key!r}: {self.of(value, inner)}" for key, value in recipe.items()], "}", indent)
        if isinstance(recipe, list) or (isinstance(recipe, tuple) and len(recipe) > 1):
            opening, closing = ("[", "]") if isinstance(recipe, list) else ("(", ")")
            return _bracketed(opening, [self.of(value, inner) for value in recipe], closing, indent)
        return repr(recipe)


def _bracketed(opening: str, parts: list[str], closing: str, indent: int) -> str:
    one_line = opening + ", ".join(parts) + closing
    if indent + len(one_line) <= _LINE and "\n" not in one_line:
        return one_line
    lines: list[str] = []
    for part in parts:
        # Names and settings share a line, but each call has its own.
        if lines and "(" not in lines[-1] + part and indent + len(lines[-1] + part) < _LINE - 4:
            lines[-1] += f" {part},"
        else:
            lines.append(f"{part},")
    return opening + "".join(f"\n{' ' * (indent + 4)}{line}" for line in lines) + f"\n{' ' * indent}{closing}"
