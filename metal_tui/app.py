"""The terminal app: its screens, keys and theme, and how it starts and ends."""

import os
import signal
import sys
import traceback
from collections.abc import Iterable
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import ClassVar

from textual import events
from textual.app import SystemCommand
from textual.binding import Binding
from textual.screen import Screen
from textual.widgets import Input

from kb.types.request import DataRequest
from metal_tui.actions import actions_of, keys_of
from metal_tui.host import PLACES, Host
from metal_tui.output.text import visible_lines
from metal_tui.themes import METAL_THEME, remember_theme, remembered_theme

_GRACE_SECONDS = 2.0


def _screen(place: str) -> Screen:
    """Each is imported when it is first shown, which keeps the first paint quick."""
    return getattr(import_module(f"metal_tui.screens.{place}"), f"{place.title()}Screen")()


class MetalApp(Host):
    TITLE = "METAL"
    CSS_PATH: ClassVar = [Path(__file__).parent / "styles" / name for name in ("app.tcss", "screens.tcss")]
    MODES: ClassVar = {place: partial(_screen, place) for place in PLACES}
    BINDINGS: ClassVar = [
        *(
            Binding(place.keys, f"go('{name}')", place.title or name.title(), show=False, tooltip=place.purpose)
            for name, place in PLACES.items()
        ),
        # With priority, since the refusal that names this key may stand in a dialog.
        Binding(
            "f9",
            "advise_again",
            "Advise again",
            False,
            priority=True,
            tooltip="Advise again, after the file has changed",
        ),
        Binding("ctrl+q", "quit", "Quit", show=False, priority=True, tooltip="Leave METAL, and stop any training"),
    ]

    def __init__(self, kb_path: Path | None = None, request: DataRequest | None = None) -> None:
        super().__init__(kb_path, request)
        self.animation_level = "none"  # scrolling in one step is kinder to a slow connection
        self.register_theme(METAL_THEME)
        theme = remembered_theme()
        self.theme = theme if theme in self.available_themes else METAL_THEME.name

    async def on_mount(self) -> None:
        await self.switch_mode("data")
        self.watch(self, "theme", remember_theme, init=False)
        self.screen.call_after_refresh(self.after_first_paint)

    async def on_event(self, event: events.Event) -> None:
        """Text from before the first paint is not meant for a field: stray keys, or the terminal's reply to a shell."""
        is_text = isinstance(event, events.Key) and event.character and event.key != "ctrl+q"
        if event.time <= self.painted_at and (is_text or isinstance(event, events.Paste)):
            return
        if not (isinstance(event, events.Key) and not event.is_forwarded and await self._run_binding(event.key)):
            await super().on_event(event)

    async def _run_binding(self, key: str) -> bool:
        """Whether the key's binding has run. A field of text keeps its keys, and a screen must first have its focus.

        Left to Textual, a binding waits for its key to pass through the widgets. A key with priority that arrives in
        the same packet, as over SSH, would overtake it: Enter would act on the line that was marked before.
        """
        if self.focused is None or isinstance(self.focused, Input):
            return False
        active = self.active_bindings.get(key)
        return active is not None and await self.run_action(active.binding.action, active.node)

    async def action_press(self, key: str) -> None:
        """Do what another key does. Textual's `simulate_key` would queue it behind later ones."""
        await self._run_binding(key)

    def after_first_paint(self) -> None:
        self.painted_at = events.Event().time
        self.ask(lambda _: None, then=lambda _: None)  # any job first loads the libraries and the knowledge base

    def get_system_commands(self, screen: Screen) -> Iterable[SystemCommand]:
        for node in (screen, self):
            for binding in actions_of(node):
                run = partial(self.run_action, binding.action, node)
                yield SystemCommand(binding.description, f"{binding.tooltip} ({keys_of(binding)})", run)
        yield SystemCommand("Theme", "Change the colours; the choice is remembered", self.action_change_theme)


def run_app(kb_path: Path | None, request: DataRequest | None) -> None:
    app = MetalApp(kb_path, request)
    if sys.platform != "win32" and sys.stdin.isatty():
        import termios

        # Textual would hold back a waiting escape sequence, and type it after the first paint.
        termios.tcflush(sys.stdin, termios.TCIFLUSH)

    def hang_up(number: int, _frame: object) -> None:
        """The terminal is gone, so there is nothing to restore, and writing to it could block."""
        app.session.stop_training.set()
        app.jobs.wait(_GRACE_SECONDS)
        os._exit(128 + number)

    if hasattr(signal, "SIGHUP"):
        signal.signal(signal.SIGHUP, hang_up)
    signal.signal(signal.SIGTERM, lambda *_: app.call_later(app.exit))
    app.run()
    app.session.stop_training.set()
    for fault in app.faults.values():
        print("METAL met an unexpected error. These details help to find its cause:", file=sys.stderr)
        print(visible_lines("".join(traceback.format_exception(fault))), file=sys.stderr)
    if not app.jobs.wait(_GRACE_SECONDS if app.session.is_warm else 0):
        # Python cannot shut down cleanly around a thread in native code. Each write is whole or absent anyway.
        sys.stdout.flush()
        os._exit(app.return_code or 0)
