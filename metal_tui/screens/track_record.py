"""How past advice turned out on the user's own tables, oldest first."""

from collections.abc import Mapping
from typing import ClassVar

from textual.app import ComposeResult

from kb import service
from kb.types.datasets import PastAdvice
from metal_tui.output.track_record import LEGEND, NO_TRACK_RECORD, summarise_track_record, track_record_sheet
from metal_tui.screens.page import BACK
from metal_tui.screens.tables import TablePage
from metal_tui.widgets.table import SheetTable
from metal_tui.widgets.text import Prose


class TrackRecordScreen(TablePage):
    HELP = "The advice on your own tables, held against the trials that followed it."
    file_stem = "metal"
    BINDINGS: ClassVar = [BACK]

    def __init__(self) -> None:
        super().__init__()
        self._guide = Prose("In all", id="guide")

    def body(self) -> ComposeResult:
        yield SheetTable(id="track-record", optional=("n_tried", "best"), empty=NO_TRACK_RECORD)
        yield self._guide

    def on_mount(self) -> None:
        def show(track_record: Mapping[str, PastAdvice]) -> None:
            self.table.show(track_record_sheet(track_record))
            self._guide.say(*(summarise_track_record(track_record) if track_record else ()), LEGEND)

        self.ask(service.list_track_record, then=show, label="Reading the track record")
