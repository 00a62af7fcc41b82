"""A footer that always fits: the screen's keys for as long as there is room, then the way to all the others."""

from textual.binding import Binding
from textual.content import Content
from textual.style import Style
from textual.widget import Widget
from textual.widgets import Input

from metal_tui.actions import bindings_of
from metal_tui.widgets.text import accent, literal


class KeyBar(Widget):
    ALLOW_SELECT = False

    def on_mount(self) -> None:
        self.auto_links = False
        self.screen.bindings_updated_signal.subscribe(self, lambda _: self.refresh())

    def render(self) -> Content:
        help_key = "f1" if isinstance(self.screen.focused, Input) else "question_mark"
        always = [(help_key, "Help"), ("ctrl+p", "More"), ("ctrl+q", "Quit")]
        right = Content("").join(self._hint(Binding(key, "", name)) for key, name in always)
        active = self.screen.active_bindings
        left = Content("")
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
