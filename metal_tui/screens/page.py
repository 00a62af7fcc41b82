"""What all screens share: the masthead, the footer, the way back, and the actions on a table."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.screen import Screen

from kb import service
from metal_tui.host import Hosted
from metal_tui.widgets.keybar import KeyBar
from metal_tui.widgets.masthead import Masthead

if TYPE_CHECKING:
    from kb.model.advice import Advice

T = TypeVar("T")


class Page(Hosted, Screen[None]):
    """`TOPIC` names the screen's section of the help."""

    TOPIC: ClassVar[str]
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (132, "-wide")]  # noqa: RUF012
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape,q", "back", "Back", show=False, tooltip="Go back"),
        Binding("question_mark,f1", "help", "Help", show=False, tooltip="Explain this screen, its keys and its terms"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.masthead = Masthead()
        self.presented: Advice | None = None

    @property
    def advice(self) -> Advice:
        assert self.metal.advice is not None
        return self.metal.advice

    def compose(self) -> ComposeResult:
        yield self.masthead
        yield from self.body()
        yield KeyBar()

    def body(self) -> ComposeResult:
        raise NotImplementedError

    def present(self, advice: Advice) -> None:
        """Called with each advice that this screen has not shown yet; `presented` is still the one before."""

    def may_leave(self) -> bool:
        return True

    def remedy_keys(self) -> dict[str, str]:
        """The key that changes each setting here."""
        return {}

    def show_status(self) -> None:
        self.masthead.catch_up()

    def catch_up(self) -> None:
        self.show_status()
        if (advice := self.metal.advice) and advice is not self.presented:
            self.present(advice)
            self.presented = advice

    def ask(
        self, name: str, work: Callable[[service.KnowledgeBase], T], done: Callable[[T], object], **options: Any
    ) -> None:
        """Put a question to the service in the background. The options are those of `Jobs.start`."""
        session = self.metal.session
        self.metal.jobs.start(self, name, lambda: work(session.knowledge_base), done, **options)

    def on_screen_resume(self) -> None:
        self.catch_up()

    def action_back(self) -> None:
        self.metal.go_back()

    def action_help(self) -> None:
        from metal_tui.screens.help import HelpDialog

        self.app.push_screen(HelpDialog(self))
