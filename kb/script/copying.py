"""Copy METAL's own classes and functions into a script, with all that they use, so that the script needs no METAL."""

import ast
import inspect
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import cache
from importlib import import_module

_OUR_PACKAGES = ("kb.", "solver.")


@dataclass(frozen=True)
class _Definition:
    """The `source` of a module's class, function or constant, and the names that it `uses`."""

    source: str
    uses: tuple[str, ...]
    is_constant: bool


class Copies:
    """The copied definitions, each after those that it uses. `imports` has the statements that they need.

    The script defines the `own_names` itself, so they are not copied. Where two modules define one name, the later copy
    gets its module's name as a suffix.
    """

    def __init__(self, own_names: Collection[str] = ()) -> None:
        self.imports: set[tuple[str, str]] = set()  # a module, and a name in it or else an empty text
        self._own_names = own_names
        self._copied: dict[tuple[str, str], str] = {}  # from a module and a name in it to the script's name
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
        return {*self._copied.values(), *(name or module for module, name in self.imports)}

    def add(self, module: str, name: str) -> str:
        """The script's name for what this name stands for in a module, which is copied if ours and else imported.

        A local name stands for nothing, and stays as it is.
        """
        if not module.startswith(_OUR_PACKAGES):
            self.imports.add((module, name))
            return name
        definitions, imports = _read_module(module)
        if name in imports:
            copied = self.add(*imports[name])
            return copied if imports[name][1] else name
        if name not in definitions or name in self._own_names:
            return name
        if (module, name) not in self._copied:
            suffix = module.rpartition(".")[2]
            renamed = f"{name}_{suffix.upper() if name.isupper() else suffix}"
            self._copied[module, name] = renamed if name in self._copied.values() else name
            source = definitions[name].source
            for used in dict.fromkeys([name, *definitions[name].uses]):
                if (copied := self.add(module, used)) != used:
                    source = re.sub(rf"(?<![\w.]){used}\b", copied, source)
            self._definitions.append(replace(definitions[name], source=source))
        return self._copied[module, name]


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
