"""What every screen relies on: the consultation at hand, the way between places, and what happens on an error.

It knows no screen, so the screens can import it, and app.py can import them.
"""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, TypeVar, TypeVarTuple, cast

from textual.app import App
from textual.dom import DOMNode
from textual.message import Message
from textual.message_pump import MessagePump
from textual.worker import WorkerFailed

from kb import service
from kb.types.advice import Advice
from kb.types.profiles import Profile
from kb.types.request import DataRequest
from metal_tui.jobs import BackgroundJobs, Failed
from metal_tui.output.text import visible_lines
from metal_tui.session import Session
from solver.errors import MetalError, Note, worded

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")

_PAUSE_IN_TYPING = 0.4
_NOTICE_SECONDS = 10
_LONGEST_CAUSE = 300
_REMEDY_KEYS = {
    "data": "F2",
    "advise": "F9",
    "metric": "F5",
    "model": "F5",
    "kb": "start with metal --kb FILE",
    "restore": "metal restore FILE",
    "limits": "F5",
    "trade": "F5",
}


@dataclass(frozen=True)
class Place:
    """With `keeps_screens`, a visit elsewhere leaves its screens open, since they are steps of one piece of work."""

    keys: str
    purpose: str
    needs_advice: bool = True
    keeps_screens: bool = False
    title: str = ""


PLACES = {
    "data": Place("f2,d", "Choose a dataset", needs_advice=False, keeps_screens=True),
    "ranking": Place("f3", "See the algorithms in order"),
    "neighbours": Place("f4,n", "See the similar datasets behind the advice"),
    "preferences": Place("f5,p", "Say what matters to you"),
    "rating": Place("f6,r", "Rate this advice"),
    "knowledge": Place("f7,b", "Browse the knowledge base", needs_advice=False),
    "units": Place(
        "f8", "Rank my own table of branches or results", needs_advice=False, keeps_screens=True, title="Own table"
    ),
}


class Hosted(MessagePump):
    """A part of the app, which an error in one of its handlers does not end."""

    @property
    def metal(self) -> Host:
        return cast(Host, self.app)

    def ask(
        self,
        work: Callable[[service.KnowledgeBase, *Arguments], T],
        *arguments: *Arguments,
        then: Callable[[T], object],
        job: str = "",
        **options: Any,
    ) -> None:
        """Call `work(knowledge_base, *arguments)` as a job, by default named after it. `options` go to the job."""
        session = self.metal.session
        owner = cast(DOMNode, self)
        job = job or work.__qualname__
        self.metal.jobs.start(owner, job, lambda: work(session.knowledge_base, *arguments), then, **options)

    async def _dispatch_message(self, message: Message) -> None:
        # Textual stops a widget's message loop at the first error that escapes from here, and has no public hook.
        try:
            await super()._dispatch_message(message)
        except Exception as error:
            self.metal._handle_exception(error)


class Follower(Hosted):
    """A screen that follows the consultation. `REMEDY_KEYS` says how each setting is changed from there."""

    REMEDY_KEYS: ClassVar[dict[str, str]] = {}

    def catch_up(self) -> None: ...

    def show_status(self) -> None: ...

    def may_leave(self) -> bool:
        return True


class Host(Hosted, App[None]):
    def __init__(self, kb_path: Path | None = None, request: DataRequest | None = None) -> None:
        super().__init__()
        self.session = Session(kb_path)
        self.jobs = BackgroundJobs(self.session.warm, self.complain, self._show_status)
        self.consultation: service.Consultation | None = None
        self.faults: dict[str, Exception] = {}
        self.request = request
        self.painted_at = math.inf  # on the clock of Textual's events
        self._came_from = {"ranking": "data", "knowledge": "data"}
        self._shown_until: dict[str, float] = {}

    @property
    def advice(self) -> Advice | None:
        return self.consultation.advice if self.consultation else None

    def action_go(self, place: str) -> None:
        if isinstance(self.screen, Follower) and not self.screen.may_leave():
            return
        if PLACES[place].needs_advice and self.advice is None:
            self.notify("There is no advice yet. Choose a dataset first, or reopen one with F7.")
        elif place != "data" and not self.session.is_warm:
            self.jobs.start(self, "go", lambda: place, self.action_go, label="Starting")
        else:
            while len(self.screen_stack) > 1 and not PLACES[self.current_mode].keeps_screens:
                self.pop_screen()
            if place == "knowledge" and self.current_mode != "knowledge":
                self._came_from[place] = self.current_mode
            self.switch_mode(place)

    def go_back(self) -> None:
        if len(self.screen_stack) > 1:
            self.pop_screen()
        else:
            self.action_go(self._came_from.get(self.current_mode, "ranking") if self.advice else "data")

    def begin(self, consultation: service.Consultation) -> None:
        """Go to this consultation's ranking."""
        self.workers.cancel_group(self, "advice")
        self.consultation = consultation.without_rows()
        self._came_from["ranking"] = "knowledge" if self.current_mode == "knowledge" else "data"
        self.action_go("ranking")
        self._came_from["knowledge"] = "data"  # or Esc would go round in a circle
        self.follow(consultation)  # the ranking may be on screen already

    def action_advise_again(self) -> None:
        if (consultation := self.consultation) is None:
            self.action_go("ranking")  # which says that there is no advice yet
        elif self._followers[-1].may_leave():
            self.ask(lambda _: consultation.advise_again(), then=self._advised_again, label="Reading the file again")

    def _advised_again(self, consultation: service.Consultation) -> None:
        self.begin(consultation)
        self.notify(f"Advised {consultation.record.name} again, on its file as it is now.")

    def follow(self, consultation: service.Consultation | None) -> None:
        """Show the consultation as it is now."""
        self.consultation = consultation.without_rows() if consultation else None
        if isinstance(self.screen, Follower):
            self.screen.catch_up()

    def revise(self, change: Callable[[service.Consultation], service.Consultation], label: str) -> None:
        """Follow what `change` makes of the consultation, unless a later change overtakes it."""
        consultation = self.consultation
        assert consultation is not None
        self.ask(lambda _: change(consultation.without_rows()), then=self.follow, job="advice", label=label)

    def rerank(self, profile: Profile, failed: Failed | None = None) -> None:
        """The new order comes at once, and its reliability when the user pauses."""
        consultation = self.consultation
        assert consultation is not None

        def ranked(fresh: service.Consultation) -> None:
            self.follow(fresh)
            then = partial(completed, fresh.advice)
            self.ask(lambda _: fresh.with_reliability(), then=then, job="reliability", delay=_PAUSE_IN_TYPING)

        def completed(without_reliability: Advice, complete: service.Consultation) -> None:
            if self.advice is without_reliability and not self.advice.saved:
                self.follow(complete)

        self.ask(lambda _: consultation.with_preferences(profile), then=ranked, job="advice", failed=failed)

    def notify(self, message: str, **options: Any) -> None:
        options["markup"] = False
        super().notify(visible_lines(message), **options)

    def worded(self, message: object) -> str:
        """A note or a refusal, with the keys that lead to its remedies from the screen at hand."""
        keys = _REMEDY_KEYS | (self._followers[-1].REMEDY_KEYS if self._followers else {})
        return worded(message, lambda remedy: keys.get(remedy.setting, ""))

    def message_for(self, error: Exception) -> str:
        """What to tell the user. An unexpected error is also kept, to be printed on leaving."""
        if isinstance(error, MetalError):
            return self.worded(Note(_shortened(error.cause), *error.remedies))
        cause = _shortened(f"{type(error).__name__}: {error}")
        message = f"Something unexpected went wrong ({cause}). All that was saved is safe."
        self.faults[message] = error
        return message

    def complain(self, error: Exception) -> None:
        message = self.message_for(error)
        if time.monotonic() > self._shown_until.get(message, 0):
            self._shown_until[message] = time.monotonic() + _NOTICE_SECONDS
            self.notify(message, title="That did not work", severity="error", timeout=_NOTICE_SECONDS)

    def _handle_exception(self, error: Exception) -> None:
        """Textual's last resort, which would end the app."""
        if self.painted_at < math.inf:
            cause = error.error if isinstance(error, WorkerFailed) else error
            self.complain(cause if isinstance(cause, Exception) else error)
        else:
            super()._handle_exception(error)

    @property
    def _followers(self) -> list[Follower]:
        return [screen for screen in self.screen_stack if isinstance(screen, Follower)]

    def _show_status(self) -> None:
        for screen in self._followers:
            screen.show_status()


def _shortened(cause: str) -> str:
    """It may quote whatever was pasted. Its two ends say what is wrong."""
    end = _LONGEST_CAUSE // 2
    return cause if len(cause) <= _LONGEST_CAUSE else f"{cause[:end]}…{cause[-end:]}"
