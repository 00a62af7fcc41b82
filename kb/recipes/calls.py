"""Objects described as plain data, so that a worker builds exactly what a script prints."""

from dataclasses import dataclass
from importlib import import_module
from typing import Any

_LINE = 100
_INDENT = 4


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

    def with_settings(self, **settings: Any) -> "Call":
        """The same call with these settings. Those of a pipeline go to its first step."""
        if self.args:
            return Call(self.path, self.args[0].with_settings(**settings), *self.args[1:])
        return Call(self.path, **(self.kwargs | settings))


@dataclass(frozen=True)
class Written:
    """A value that a script writes as `text`."""

    text: str
    value: Any = None


class Constant(Written):
    """A value that a script defines at its top, under the name `text`."""


def build(described: Any) -> Any:
    """The object that is described. This imports and runs what the calls name."""
    if isinstance(described, Call):
        module, _, name = described.path.rpartition(".")
        keywords = {key: build(value) for key, value in described.kwargs.items()}
        return getattr(import_module(module), name)(*build(described.args), **keywords)
    if isinstance(described, list | tuple):
        return type(described)(map(build, described))
    return described.value if isinstance(described, Written) else described


class Source:
    """Prints calls as Python, and collects the import paths and the constants that they need."""

    def __init__(self) -> None:
        self.paths: set[str] = set()
        self.constants: dict[str, Any] = {}

    def of(self, described: Any, indent: int = 0) -> str:
        """The Python expression for a call or a value, wrapped for a line that starts at this indent."""
        inner = indent + _INDENT
        if isinstance(described, Constant):
            self.constants[described.text] = described.value
        if isinstance(described, Written):
            return described.text
        if isinstance(described, Call):
            self.paths.add(described.path)
            parts = [self.of(value, inner) for value in described.args]
            parts += [f"{key}={self.of(value, inner)}" for key, value in described.kwargs.items()]
            module, _, name = described.path.rpartition(".")
            return _format_brackets(f"pd.{name}(" if module == "pandas" else f"{name}(", parts, ")", indent)
        if isinstance(described, dict):
            parts = [f"{key!r}: {self.of(value, inner)}" for key, value in described.items()]
            return _format_brackets("{", parts, "}", indent)
        if isinstance(described, list):
            return _format_brackets("[", [self.of(value, inner) for value in described], "]", indent)
        if isinstance(described, tuple) and len(described) > 1:
            return _format_brackets("(", [self.of(value, inner) for value in described], ")", indent)
        return repr(described)


def _format_brackets(opening: str, parts: list[str], closing: str, indent: int) -> str:
    one_line = opening + ", ".join(parts) + closing
    if indent + len(one_line) <= _LINE and "\n" not in one_line:
        return one_line
    lines: list[str] = []
    for part in parts:
        # Names and settings share a line, but each call has its own.
        if lines and "(" not in lines[-1] + part and indent + len(lines[-1] + part) < _LINE - _INDENT:
            lines[-1] += f" {part},"
        else:
            lines.append(f"{part},")
    return opening + "".join(f"\n{' ' * (indent + _INDENT)}{line}" for line in lines) + f"\n{' ' * indent}{closing}"
