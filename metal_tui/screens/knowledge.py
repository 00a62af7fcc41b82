"""The knowledge base: search its datasets, and reopen, rename or forget one."""

from collections.abc import Mapping
from dataclasses import replace
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal

from kb import service
from kb.service import KnowledgeBase
from kb.types.datasets import DatasetRecord, PastAdvice
from metal_tui.output.datasets import characteristics_sheet, listing_sheet
from metal_tui.output.sheet import Sheet
from metal_tui.output.track_record import summarise_track_record
from metal_tui.output.wording import in_plain_headings
from metal_tui.screens.dialogs import Confirm, FormDialog, Question
from metal_tui.screens.exchange import REMEDY_FIELDS, offer_export, offer_import
from metal_tui.screens.tables import TablePage
from metal_tui.screens.track_record import TrackRecordScreen
from metal_tui.screens.validation import ValidationScreen
from metal_tui.widgets.fields import LabelledField, Line
from metal_tui.widgets.table import SheetTable


class KnowledgeScreen(TablePage):
    HELP = "All datasets that METAL knows, your own first. A measured one has results for every algorithm."
    file_stem = "metal"
    REMEDY_KEYS: ClassVar = REMEDY_FIELDS
    AUTO_FOCUS = "#datasets"
    BINDINGS: ClassVar = [
        Binding("enter", "open", "Open", tooltip="Reopen the marked dataset's consultation"),
        Binding("t", "track_record", "Record", tooltip="See how past advice on your tables turned out, over time"),
        Binding("slash", "search", "Search", tooltip="Find datasets by name, task or origin"),
        Binding("m", "rename", "Rename", tooltip="Give the marked dataset another name"),
        Binding("x,delete", "forget", "Forget", tooltip="Remove the marked dataset for good"),
        Binding("i", "import", "Import", tooltip="Import MLflow's runs, or a colleague's export"),
        Binding("w", "share", "Share", tooltip="Export what was learned, with or without names"),
        Binding("a", "validate", "Validate", tooltip="See how good the advice is on datasets held out"),
        Binding("down", "to_table", show=False),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._all = Sheet("Datasets", [], [])
        self._search = Line(placeholder="/ to search by name, task, or origin (own, shipped, imported)", id="search")
        self._table = SheetTable(id="datasets", key="name", optional=("n_attributes",), empty="No dataset matches.")
        self._characteristics = SheetTable(id="characteristics", optional=("characteristic",))

    def body(self) -> ComposeResult:
        yield self.summary
        yield LabelledField("Search", self._search)
        yield Horizontal(self._table, self._characteristics)

    def on_screen_resume(self) -> None:
        self._reload()

    def on_input_changed(self) -> None:
        self._filter(from_top=True)

    def on_input_submitted(self) -> None:
        self._table.focus()

    def on_sheet_table_moved(self, event: SheetTable.Moved) -> None:
        def show(record: DatasetRecord) -> None:
            self._characteristics.show(characteristics_sheet(record.shown_characteristics), record.name)

        def clear(_: Exception) -> None:  # the dataset has just been renamed or forgotten
            self._characteristics.show(Sheet("", [], []))

        if event.table is self._table and self._characteristics.display and (row := self._table.row):
            self.ask(KnowledgeBase.record, row["name"], then=show, failed=clear, delay=0.1)

    def action_search(self) -> None:
        self._search.focus()

    def action_to_table(self) -> None:
        self._table.focus()

    def action_back(self) -> None:
        if self.focused is self._search or self._search.value:
            self._search.clear()
            self._table.focus()
        else:
            super().action_back()

    def action_open(self) -> None:
        def opened(consultation: service.Consultation) -> None:
            if self.is_active:
                self.metal.begin(consultation)

        if row := self._table.row:
            self.ask(service.Consultation.resume, row["name"], then=opened, label=f"Opening {row['name']}")

    def action_track_record(self) -> None:
        self.app.push_screen(TrackRecordScreen())

    def action_validate(self) -> None:
        self.app.push_screen(ValidationScreen())

    def action_import(self) -> None:
        offer_import(self, self._reload)

    def action_share(self) -> None:
        row = self._table.row
        offer_export(self, row["name"] if row and row["origin"] == "own" else "")

    def action_rename(self) -> None:
        if not (row := self._table.row):
            return
        old_name = row["name"]

        def rename(name: str) -> str:
            return self.session.knowledge_base.rename(old_name, name)

        dialog = FormDialog(f"Rename {old_name}", "", [Question("name", "Name", old_name)], rename, "Rename")
        dialog.open(lambda name: self._changed(old_name, name))

    def action_forget(self) -> None:
        if not (row := self._table.row):
            return
        name = row["name"]

        def forget() -> None:
            self.ask(KnowledgeBase.forget, name, then=lambda _: self._changed(name, None), job=f"forget {name}")

        consequence = (
            f"{name} is removed for good, with its advice, measurements and ratings. "
            "Advice that leaned on it still opens. Your data file is not touched."
        )
        Confirm("Forget this dataset?", consequence, "Forget").guard(forget)

    def _changed(self, name: str, new_name: str | None) -> None:
        """The open consultation may be about that dataset, or lean on it, so it is read again."""
        self.notify(f"Renamed {name} to {new_name}." if new_name else f"Forgot {name}.")
        self._reload()
        if (advice := self.metal.advice) is None:
            return
        if advice.dataset == name and new_name is None:
            self.workers.cancel_group(self.app, "advice")
            self.metal.follow(None)
        else:
            self.metal.revise(service.Consultation.reload, "Updating the consultation")

    def _reload(self) -> None:
        def loaded(sheet: Sheet) -> None:
            self._all = sheet
            self._filter(from_top=False)

        def load(knowledge_base: KnowledgeBase) -> Sheet:
            return in_plain_headings(listing_sheet(knowledge_base.datasets()))

        self.ask(load, then=loaded, label="Listing the datasets")
        self.ask(service.list_track_record, then=self._show_track_record)

    def _show_track_record(self, track_record: Mapping[str, PastAdvice]) -> None:
        self.summary.display = bool(track_record)
        self.summary.say(*summarise_track_record(track_record))

    def _filter(self, from_top: bool) -> None:
        rows = self._all.rows
        for word in self._search.value.casefold().split():
            rows = [row for row in rows if word in row["name"].casefold() or word in (row["task"], row["origin"])]
        count = f"{len(rows):,}" if rows is self._all.rows else f"{len(rows):,} of {len(self._all.rows):,}"
        self._table.show(replace(self._all, rows=rows), f"Datasets: {count}", from_top=from_top)
