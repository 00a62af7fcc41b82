"""The keys on offer: the footer, and the actions for the help and the palette. An action has a tooltip."""

from collections.abc import Iterator

from textual.binding import Binding
from textual.content import Content
from textual.dom import DOMNode
from textual.style import Style
from textual.widget import Widget
from textual.widgets import Input

from metal_tui.widgets.text import accent, literal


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


class KeyBar(Widget):
    """A footer that always fits: the screen's keys for as long as there is room, then the way to all the others."""

    ALLOW_SELECT = False

    def on_mount(self) -> None:
        self.auto_links = False
        self.screen.bindings_updated_signal.subscribe(self, lambda _: self.refresh())

    def render(self) -> Content:
        help_key = "f1" if isinstance(self.screen.focused, Input) else "question_mark"
        always = [(help_key, "Help"), ("ctrl+p", "More"), ("ctrl+q", "Quit")]
        right = Content("").join(self._hint(Binding(key, "", name)) for key, name in always)
        active, left = self.screen.active_bindings, Content("")
        for binding in bindings_of(self.screen):
            key = binding.key.partition(",")[0]
            if binding.show and key in active:
                hint = self._hint(binding.with_key(key, binding.key_display))
                if len(left) + len(hint) + len(right) > self.size.width:
                    break
                left += hint
        return left + " " * (self.size.width - len(left) - len(right)) + right

    def _hint(self, binding: Binding) -> Content:
        key = accent(f" {self.app.get_key_display(binding)}")
        hint = key + literal(f" {binding.description} ")
        return hint.stylize(Style.from_meta({"@click": f"app.simulate_key('{binding.key}')"}))
