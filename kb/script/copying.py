"""Copy METAL's own classes and functions into a script, with all that they use, so that the script needs no METAL."""

import ast
import inspect
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cache
from importlib import import_module

_OUR_PACKAGE = "kb."


@dataclass(frozen=True)
class _Definition:
    """The `source` of a module's class, function or constant, and the names that it `uses`."""

    source: str
    uses: tuple[str, ...]
    is_constant: bool


class Copies:
    """The copied definitions, each after those that it uses. `imports` has the statements that they need.

    The script defines the `own_names` itself, so they are not copied.
    """

    def __init__(self, own_names: Collection[str] = ()) -> None:
        self.imports: set[tuple[str, str]] = set()  # a module, and a name in it or else an empty text
        self._own_names = own_names
        self._homes: dict[str, str] = {}
        self._definitions: list[_Definition] = []

    @property
    def source(self) -> str:
        parts = []
        follows_a_constant = False
        for definition in self._definitions:
            parts += ["\n" if definition.is_constant and follows_a_constant else "\n\n\n", definition.source]
            follows_a_constant = definition.is_constant
        return "".join(parts[1:])

    @property
    def names(self) -> set[str]:
        """All names that the copies define or import."""
        return {*self._homes, *(name or module for module, name in self.imports)}

    def add(self, module: str, name: str) -> None:
        """Copy what this name stands for in one of our modules, or else import it. A local name stands for nothing."""
        if not module.startswith(_OUR_PACKAGE):
            self.imports.add((module, name))
            return
        definitions, imports = _read_module(module)
        if name in imports:
            self.add(*imports[name])
        elif name in definitions and name not in self._own_names and self._homes.get(name) != module:
            assert name not in self._homes, f"{name} is defined in both {module} and {self._homes[name]}"
            self._homes[name] = module
            for used in definitions[name].uses:
                self.add(module, used)
            self._definitions.append(definitions[name])


@cache
def _read_module(module: str) -> tuple[dict[str, _Definition], dict[str, tuple[str, str]]]:
    """By name, a module's own definitions, and the module and name behind each of its imports."""
    lines = inspect.getsource(import_module(module)).splitlines()
    definitions = {}
    imports: dict[str, tuple[str, str]] = {}
    for node in _top_statements(ast.parse("\n".join(lines)).body):
        if isinstance(node, ast.ImportFrom):
            imports |= {alias.name: (str(node.module), alias.name) for alias in node.names}
        elif isinstance(node, ast.Import):
            imports |= {alias.asname or alias.name: (alias.name, "") for alias in node.names}
        elif name := _defined_name(node):
            first = min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))
            uses = dict.fromkeys(each.id for each in ast.walk(node) if isinstance(each, ast.Name))
            is_constant = not isinstance(node, ast.ClassDef | ast.FunctionDef)
            definitions[name] = _Definition("\n".join(lines[first - 1 : node.end_lineno]), tuple(uses), is_constant)
    return definitions, imports


def _top_statements(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    """A module's statements, with those under `if TYPE_CHECKING`, since a script evaluates its annotations."""
    for node in body:
        yield from node.body if isinstance(node, ast.If) else [node]


def _defined_name(node: ast.stmt) -> str | None:
    if isinstance(node, ast.ClassDef | ast.FunctionDef):
        return node.name
    target = node.targets[0] if isinstance(node, ast.Assign) else getattr(node, "target", None)
    return target.id if isinstance(target, ast.Name) else None
