"""Take something away, as a file or by the clipboard."""

import os
import re
from collections.abc import Callable
from pathlib import Path

from kb.files import write_whole
from metal_tui.screens.dialogs import Confirm, FormDialog, Question
from metal_tui.screens.page import Page
from solver.errors import MetalError


def save_file(page: Page, title: str, suggestion: str, content: Callable[[Path], str], intro: str = "") -> None:
    """Ask where, and before overwriting. `content` is called in the background."""
    app = page.metal

    def write(path: Path) -> None:
        # The app owns the job, so that leaving the screen does not drop it.
        app.jobs.start(
            app,
            f"write {path}",
            lambda: write_whole(path, content(path)),
            lambda _: app.notify(f"Saved {path}"),
            label=f"Writing {path.name}",
        )

    def chosen(path: Path) -> None:
        if os.path.lexists(path):
            Confirm("Overwrite the file?", f"{path} exists already.", "Overwrite").open(app, lambda _: write(path))
        else:
            write(path)

    question = Question("path", "File", re.sub(r"[^\w.-]+", "-", suggestion).strip("-.")[-100:])
    FormDialog(title, intro, [question], lambda answers: _destination(answers["path"]), "Save").open(app, chosen)


def copy(page: Page, what: str, text: str) -> None:
    page.app.copy_to_clipboard(text)
    page.notify(f"Sent the {what} to the clipboard. If your terminal or tmux blocks that, e writes a file.")


def _destination(typed: str) -> Path:
    path = Path(os.path.expanduser(typed)).absolute()
    if os.path.isdir(path):
        raise MetalError("Give the name of a file, not of a folder.")
    if not os.path.isdir(path.parent):
        raise MetalError(f"There is no folder {path.parent}. Choose another place.")
    return path
