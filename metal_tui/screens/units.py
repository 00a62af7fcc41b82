"""Rank my own table, first step: choose the file."""

from pathlib import Path

from metal_tui.screens.criteria import CriteriaScreen
from metal_tui.screens.sources import SourcePage
from metal_tui.screens.study import Study
from metal_tui.widgets.text import accent, muted


class UnitsScreen(SourcePage):
    HELP = """Choose a table with a row for each thing to compare, such as a branch or a model that you trained, and
    columns for what each one uses and achieves. Nothing of it is stored in the knowledge base."""
    NEXT_ACTION = "rank"

    def on_mount(self) -> None:
        self.welcome.say(
            accent("Rank my own table") + ": branches, suppliers, or your own results.",
            "Each has a row, and the columns say what it uses and what it achieves.",
            muted("Choose the file. You will mark its costs and benefits next."),
        )

    def open_file(self, path: str) -> None:
        self.session.files_read.add(path)
        self.app.push_screen(CriteriaScreen(Study(Path(path))))
