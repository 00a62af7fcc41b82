"""One dataset of the knowledge base in depth: its ranking, its measurements and each algorithm's DEA peers."""

from typing import ClassVar

from textual.binding import Binding

from kb import service
from kb.types.advice import FORGOTTEN, Advice
from kb.types.criteria import describe_peers
from kb.types.profiles import Profile
from metal_tui.output.advice import neighbours_sheet
from metal_tui.output.datasets import characteristics_sheet, measurements_sheet
from metal_tui.output.ranks import GIVE_WAY, ranks_sheet
from metal_tui.output.sheet import Field, Sheet
from metal_tui.output.wording import in_plain_headings
from metal_tui.screens.page import BACK
from metal_tui.screens.tables import TablePage
from metal_tui.widgets.table import SheetTable
from metal_tui.widgets.text import Prose, accent, muted
from solver.dea.results import UnitResult

# Its ranking; its measurements, or its neighbours if it has only advice; and each algorithm's DEA result
Findings = tuple[Advice, Sheet, dict[str, UnitResult]]


class DatasetScreen(TablePage):
    HELP = "What is known of one dataset. An algorithm's peers are the rivals that set its score."
    BINDINGS: ClassVar = [BACK, Binding("enter", "open", "Open", show=False)]

    def __init__(self, name: str, profile: Profile) -> None:
        super().__init__()
        self._dataset = name
        self.file_stem = name
        self._profile = profile
        self._findings: Findings | None = None
        self._ranking = SheetTable(id="ranking", bar="score", optional=GIVE_WAY)
        self._peers = Prose("Peers", id="peers", classes="pane -shown")
        self._evidence = SheetTable(id="measurements", optional=("roc_auc", "balanced_accuracy"), classes="pane")
        self._characteristics = SheetTable(id="characteristics", optional=("characteristic",), classes="pane")
        self.panels = (self._ranking, self._peers, self._evidence, self._characteristics)

    def on_mount(self) -> None:
        self.ask(self._look_up, then=self._show, failed=self.summary.refuse, label=f"Opening {self._dataset}")

    def pane_changed(self, shown: str | None) -> None:
        self.set_class(shown != "peers", "-tall-pane")
        (self._ranking if shown == "peers" else self.query_one(f"#{shown}")).focus()

    def action_open(self) -> None:
        row = self._evidence.row
        if self.focused is self._evidence and row and row["dataset"] not in (self._dataset, FORGOTTEN):
            self.app.push_screen(DatasetScreen(row["dataset"], self._profile))

    def on_sheet_table_moved(self, event: SheetTable.Moved) -> None:
        if event.table is not self._ranking or not self._findings or not (row := self._ranking.row):
            return
        advice, _, units = self._findings
        name = row["algorithm"]
        if unit := units.get(name):
            self._peers.say(*describe_peers(unit, advice.task), title=f"Peers of {name}")
        elif advice.canonical:
            self._peers.say(f"{name} has no score here: it {row['note']}.", title=f"Peers of {name}")
        else:
            self._peers.say("This dataset was advised, not measured, so it has no peers. Open one of its neighbours.")

    def _look_up(self, knowledge_base: service.KnowledgeBase) -> Findings:
        advice = service.Consultation.resume(knowledge_base, self._dataset, self._profile).advice
        if not advice.canonical:
            return advice, in_plain_headings(neighbours_sheet(advice)), {}
        taken = [run.measurement for run in knowledge_base.runs(advice.dataset) if not run.trial]
        units = service.analyse_efficiency(knowledge_base, advice.dataset, self._profile).ranking
        return advice, measurements_sheet(advice.dataset, advice.task, taken), {unit.unit: unit for unit in units}

    def _show(self, findings: Findings) -> None:
        self._findings = findings
        advice, evidence, units = findings
        state = "measured in full" if advice.canonical else "advised, not measured"
        rows = int(advice.characteristics["n_examples"])
        self.summary.say(accent(advice.dataset) + muted(f" · {rows:,} rows · {state}"))
        sheet = ranks_sheet(advice)
        peers = {name: unit.peers for name, unit in units.items()}
        with_peers = [{**row, "peers": peers.get(row["algorithm"])} for row in sheet.rows]
        sheet = Sheet(sheet.title, [*sheet.fields, Field("peers")], with_peers)
        self._ranking.show(sheet, f"Its ranking under {advice.preferences.label}")
        self._evidence.show(evidence)
        self._characteristics.show(characteristics_sheet(advice.characteristics))
