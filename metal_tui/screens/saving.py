"""Take something away, as a file or by the clipboard."""

from __future__ import annotations

import re
from collections.abc import Callable
from pathlib import Path

from kb import service
from metal_tui.screens.dialogs import Confirm, FormDialog, Question
from metal_tui.screens.page import Page


def save_file(page: Page, title: str, suggestion: str, content: Callable[[Path], str], intro: str = "") -> None:
    """Ask where, and before overwriting. `content` is called in the background."""
    app = page.metal

    def write(file: service.Destination) -> None:
        # The app owns the job, so that leaving the screen does not drop it.
        app.jobs.start(
            app,
            f"write {file.path}",
            lambda: file.write(content(file.path)),
            lambda _: app.notify(f"Saved {file.path.absolute()}"),
            label=f"Writing {file.path.name}",
        )

    def chosen(file: service.Destination) -> None:
        if file.exists:
            Confirm("Overwrite the file?", f"{file.path} exists already.", "Overwrite").open(app, lambda _: write(file))
        else:
            write(file)

    question = Question("path", "File", re.sub(r"[^\w.-]+", "-", suggestion).strip("-.")[-100:])
    FormDialog(title, intro, [question], lambda answers: app.session.destination(answers["path"]), "Save").open(
        app, chosen
    )


def copy(page: Page, what: str, text: str) -> None:
    page.app.copy_to_clipboard(text)
    page.notify(f"Sent the {what} to the clipboard. If your terminal or tmux blocks that, e writes a file.")
