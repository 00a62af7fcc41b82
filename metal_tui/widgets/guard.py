"""Keep an error in a handler from ending the app, or the widget that it happened in."""

from __future__ import annotations

from typing import TYPE_CHECKING, cast

from textual.message import Message
from textual.message_pump import MessagePump

if TYPE_CHECKING:
    from metal_tui.app import MetalApp


class Guarded(MessagePump):
    @property
    def metal(self) -> MetalApp:
        return cast("MetalApp", self.app)

    async def _dispatch_message(self, message: Message) -> None:
        # Textual stops a widget's message loop at the first error that escapes from here.
        try:
            await super()._dispatch_message(message)
        except Exception as error:
            self.app._handle_exception(error)
