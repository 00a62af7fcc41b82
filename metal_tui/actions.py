"""The actions on offer, for the footer, the command palette and the help. A binding with a tooltip is one."""

from collections.abc import Iterator

from textual.binding import Binding
from textual.dom import DOMNode


def bindings_of(node: DOMNode) -> Iterator[Binding]:
    """Those that apply now, the screen's own first. It includes those whose key a focused input would swallow."""
    seen: set[str] = set()
    for owner in type(node).__mro__:
        for binding in vars(owner).get("BINDINGS", ()):
            if owner.__module__.startswith("metal_tui") and binding.key not in seen:
                seen.add(binding.key)
                if node.check_action(binding.action.partition("(")[0], ()):
                    yield binding


def actions_of(node: DOMNode) -> Iterator[Binding]:
    return (binding for binding in bindings_of(node) if binding.tooltip)


def keys_of(binding: Binding) -> str:
    names = {"question_mark": "?", "slash": "/", "escape": "Esc"}
    return " or ".join(names.get(key, key if len(key) == 1 else key.title()) for key in binding.key.split(","))
