"""The terminal app: the consultation at hand, the way between its screens, and what happens on an error."""

from __future__ import annotations

import os
import signal
import sys
import traceback
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from textual.app import App, SystemCommand
from textual.binding import Binding, BindingType
from textual.screen import Screen
from textual.worker import WorkerFailed

from metal_tui.actions import actions_of, keys_of
from metal_tui.jobs import Failed, Jobs
from metal_tui.output.text import visible_lines
from metal_tui.screens.page import Page
from metal_tui.session import Session
from metal_tui.themes import METAL_THEME, remember_theme, remembered_theme
from metal_tui.widgets.guard import Guarded
from metal_tui.widgets.masthead import PLACES
from solver.errors import MetalError

if TYPE_CHECKING:
    from kb.advice.model import Advice
    from kb.advice.profiles import Profile
    from kb.advisor import Advisor
    from kb.data.options import DataRequest
    from kb.measuring.trial import Trial

_PAUSE_IN_TYPING = 0.4
_GRACE_SECONDS = 2.0


def _screen(place: str) -> Screen:
    """Each is imported when it is first shown, which keeps the first paint quick."""
    return getattr(import_module(f"metal_tui.screens.{place}"), f"{place.title()}Screen")()


class MetalApp(Guarded, App[None]):
    TITLE = "METAL"
    CSS_PATH: ClassVar = [Path(__file__).parent / "styles" / name for name in ("app.tcss", "screens.tcss")]
    MODES: ClassVar = {place: partial(_screen, place) for place in PLACES}
    BINDINGS: ClassVar[list[BindingType]] = [
        *(
            Binding(place.keys, f"go('{name}')", name.title(), show=False, tooltip=place.purpose)
            for name, place in PLACES.items()
        ),
        Binding("ctrl+q", "quit", "Quit", show=False, priority=True, tooltip="Leave METAL, and stop any training"),
    ]

    def __init__(self, kb_path: Path | None = None, request: DataRequest | None = None) -> None:
        super().__init__()
        self.session = Session(kb_path)
        self.jobs = Jobs(self.session.warm, self.complain, self._refresh_masthead)
        self.advice: Advice | None = None
        self.trial: Trial | None = None
        self.faults: dict[str, Exception] = {}
        self.request = request
        self._came_from = {"ranking": "data", "knowledge": "data"}
        self._has_painted = False
        self.animation_level = "none"  # scrolling in one step is kinder to a slow connection
        self.register_theme(METAL_THEME)
        self.theme = theme if (theme := remembered_theme() or "") in self.available_themes else METAL_THEME.name

    async def on_mount(self) -> None:
        await self.switch_mode("data")
        self.watch(self, "theme", remember_theme, init=False)
        self.screen.call_after_refresh(self.after_first_paint)

    def after_first_paint(self) -> None:
        self._has_painted = True
        self.jobs.start(self, "warm", lambda: self.session.advisor, lambda advisor: None)

    def on_unmount(self) -> None:
        self.session.stop_training.set()

    def action_go(self, place: str) -> None:
        if isinstance(self.screen, Page) and not self.screen.may_leave():
            return
        if PLACES[place].needs_advice and self.advice is None:
            self.notify("There is no advice yet. Choose a dataset first, or reopen one with F7.")
        elif place != "data" and not self.session.is_warm:
            self.jobs.start(self, "go", lambda: place, self.action_go, label="Starting")
        else:
            while len(self.screen_stack) > 1 and self.current_mode != "data":
                self.pop_screen()
            if place == "knowledge" != self.current_mode:
                self._came_from[place] = self.current_mode
            self.switch_mode(place)

    def go_back(self) -> None:
        if len(self.screen_stack) > 1:
            self.pop_screen()
        else:
            self.action_go(self._came_from.get(self.current_mode, "ranking") if self.advice else "data")

    def open_advice(self, advice: Advice) -> None:
        """Begin a consultation."""
        self.workers.cancel_group(self, "advice")
        self.advice, self.trial = advice, None
        self._came_from["ranking"] = "knowledge" if self.current_mode == "knowledge" else "data"
        self.action_go("ranking")
        self._came_from["knowledge"] = "data"  # or Esc would go round in a circle

    def show_advice(self, advice: Advice | None) -> None:
        self.advice = advice
        if isinstance(self.screen, Page):
            self.screen.catch_up()

    def revise(self, work: Callable[[Advisor], Advice], label: str) -> None:
        """Replace the advice by what `work` gives, unless a later change overtakes it."""
        self.jobs.start(self, "advice", lambda: work(self.session.advisor), self.show_advice, label=label)

    def rerank(self, profile: Profile, failed: Failed | None = None) -> None:
        """The new order comes at once, and its reliability when the user pauses."""
        advice = self.advice
        assert advice is not None

        def ranked(fresh: Advice) -> None:
            self.show_advice(replace(fresh, saved=advice.saved and profile == advice.preferences))
            self._add_reliability()

        self.jobs.start(self, "advice", lambda: self.session.advisor.rerank(advice, profile), ranked, failed=failed)

    def _add_reliability(self) -> None:
        advice = self.advice
        assert advice is not None

        def found(complete: Advice) -> None:
            if self.advice and self.advice.ranking is advice.ranking:
                self.show_advice(replace(self.advice, reliability=complete.reliability))

        self.jobs.start(
            self, "reliability", lambda: self.session.advisor.with_reliability(advice), found, delay=_PAUSE_IN_TYPING
        )

    def get_system_commands(self, screen: Screen) -> Iterable[SystemCommand]:
        for node in (screen, self):
            for binding in actions_of(node):
                run = partial(self.run_action, binding.action, node)
                yield SystemCommand(binding.description, f"{binding.tooltip} ({keys_of(binding)})", run)
        yield SystemCommand("Theme", "Change the colours; the choice is remembered", self.action_change_theme)

    def notify(self, message: str, **options: Any) -> None:
        options["markup"] = False
        super().notify(visible_lines(message), **options)

    def message_for(self, error: Exception) -> str:
        """What to tell the user. An unexpected error is also kept, to be printed on leaving."""
        if isinstance(error, MetalError):
            return str(error)
        message = f"Something unexpected went wrong ({type(error).__name__}: {error}). All that was saved is safe."
        self.faults[message] = error
        return message

    def complain(self, error: Exception) -> None:
        message = self.message_for(error)
        if not any(shown.message == visible_lines(message) for shown in self._notifications):
            self.notify(message, title="That did not work", severity="error", timeout=10)

    def _handle_exception(self, error: Exception) -> None:
        """Textual's last resort, which would end the app."""
        if self._has_painted:
            cause = error.error if isinstance(error, WorkerFailed) else error
            self.complain(cause if isinstance(cause, Exception) else error)
        else:
            super()._handle_exception(error)

    def _refresh_masthead(self) -> None:
        for screen in self.screen_stack:
            if isinstance(screen, Page):
                screen.masthead.catch_up()


def run_app(kb_path: Path | None, request: DataRequest | None) -> None:
    app = MetalApp(kb_path, request)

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
