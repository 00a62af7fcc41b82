"""The first screen: come back to a consultation, or choose a file, a sample, or counts to type in."""

from __future__ import annotations

from functools import partial
from typing import ClassVar

from textual.binding import Binding

from kb import service
from kb.types.datasets import Recent
from kb.types.request import DataRequest
from metal_tui.screens.dialogs import FormDialog, Question, whole_number
from metal_tui.screens.sources import CHOOSING, Offer, SourcePage
from metal_tui.widgets.text import accent, muted

_MAX_RECENT = 5
_SAMPLES = {
    "sample:wine": "Tell three growers apart from 178 wines",
    "sample:iris": "Name the species of 150 flowers",
    "sample:breast-cancer": "Diagnose 569 tumours",
    "sample:diabetes": "Predict a number: the progress of 442 patients",
}
_COUNTS = (
    Question("rows", "Rows", hint="such as 25,000"),
    Question("numeric", "Number columns", hint="such as age or price"),
    Question("symbolic", "Category columns", hint="such as city or colour"),
    Question("classes", "Classes", hint="empty if the target is a number"),
)


class DataScreen(SourcePage):
    HELP = """Type the path of a table, or choose a sample or a recent consultation. Without the file at
    hand, a few counts will do. To rank the rows of a table, such as branches or your own results, press F8."""
    NEXT_ACTION = "advise"
    BINDINGS: ClassVar = [
        *CHOOSING,
        Binding("ctrl+n", "counts", "No file", tooltip="Get advice from the numbers of rows and columns alone"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._recent: list[Recent] = []

    def on_mount(self) -> None:
        self._show_recent([])
        if request := self.metal.request:
            self.path.fill(request.source)
            self.call_after_refresh(self._review, request)

    def on_screen_resume(self) -> None:
        self.call_after_refresh(self._look_for_recent)  # a job loads the libraries, which would delay the first paint

    def offers(self, typed: str) -> list[Offer]:
        files = super().offers(typed)
        samples = [
            Offer(name, note, partial(self.open_file, name), name)
            for name, note in _SAMPLES.items()
            if name.startswith(typed.lower())
        ]
        if typed:
            return files + samples
        new = [
            *samples,
            Offer("No file", "Type in the numbers of rows and columns", self.action_counts),
            Offer("Rank my own table", "Compare branches, or results (F8)", partial(self.metal.action_go, "units")),
            *files,
        ]
        recent = [Offer(each.name, _summary(each), partial(self._reopen, each)) for each in self._recent]
        return [Offer("Recent, with the first pick (F7 has all)"), *recent, Offer("New"), *new] if recent else new

    def open_file(self, path: str) -> None:
        self._review(DataRequest(path))

    def leave(self) -> None:
        if self.metal.advice:
            self.metal.action_go("ranking")

    def action_counts(self) -> None:
        def advise(name: str, **typed: str) -> service.Consultation:
            rows, numeric, symbolic, classes = (whole_number(typed[count.key], count.label) or 0 for count in _COUNTS)
            dataset = service.from_counts(rows, numeric, symbolic, classes, name=name or None)
            return service.Consultation.advise(self.session.knowledge_base, dataset)

        intro = "A few counts give rougher advice than the data itself. Leave the target out of the columns."
        questions = [*_COUNTS, Question("name", "Name", hint="optional")]
        FormDialog("Advice without a file", intro, questions, advise, "Advise").open(self.metal.begin)

    def _look_for_recent(self) -> None:
        # Only the job may name the service's function, since that imports libraries which may still be loading.
        self.ask(lambda base: service.list_recent_consultations(base, _MAX_RECENT), then=self._show_recent)

    def _show_recent(self, recent: list[Recent]) -> None:
        self._recent = recent
        first_step = (
            "Enter reopens the marked consultation."
            if recent
            else "New here? Press Enter three times for advice on a sample."
        )
        self.welcome.say(
            accent("METAL") + " ranks machine-learning algorithms for your table,",
            "from how they did on similar ones. Your rows stay on this machine.",
            muted(first_step),
        )
        self.list_offers()

    def _reopen(self, recent: Recent) -> None:
        def opened(consultation: service.Consultation) -> None:
            if self.is_active:
                self.metal.begin(consultation)
                if recent.is_file_newer:
                    self.notify("The file was saved after this advice was given. F9 advises it again.")

        self.ask(service.Consultation.resume, recent.name, then=opened, label=f"Opening {recent.name}")

    def _review(self, request: DataRequest) -> None:
        from metal_tui.screens.review import ReviewScreen

        self.app.push_screen(ReviewScreen(request))


def _summary(recent: Recent) -> str:
    summary = f"{recent.date}  {recent.pick or 'no pick'}"
    return f"{summary}  (file is newer)" if recent.is_file_newer else summary
