"""The coming periods of a table's series: what to ask first, and then the plot, the totals and the export."""

from dataclasses import replace
from typing import ClassVar

from textual.binding import Binding

from kb import service
from kb.types.advice import Advice
from kb.types.estimates import COVERAGE
from kb.types.panel_forecast import Course, ForecastOptions, PanelForecast
from kb.types.profiles import AS_STORED
from kb.types.runs import FIT_LIMITS, Progress
from metal_tui.output.forecast_curves import curves_of
from metal_tui.output.forecasts import (
    amount_shower,
    periods_sheet,
    range_sentence,
    sort_by_size,
    totals_sheet,
    totals_title,
    whole_sheets,
)
from metal_tui.output.models import algorithm_text
from metal_tui.output.wording import with_titles
from metal_tui.screens.dialogs import FormDialog, Question
from metal_tui.screens.page import BACK, Page
from metal_tui.screens.predicting import parse_share, typed_file
from metal_tui.screens.tables import NEXT_PANE, TablePage
from metal_tui.screens.training import STOP, TrainingPage
from metal_tui.widgets.forecast_plot import ForecastPlot
from metal_tui.widgets.table import SheetTable
from metal_tui.widgets.text import Prose, accent, caution, literal, muted
from solver.errors import MetalError
from solver.names import counted

_PAST_HORIZONS = 3  # of history in the plot, so that the forecast has a quarter of its width
_LEAST_PAST_PERIODS = 24


def may_forecast(advice: Advice) -> bool:
    """Whether it is on numbers in time order. Those may be series even where they are advised on as single rows."""
    return bool(advice.goal.time) and advice.task == "regression"


def offer_forecast(page: Page, typed: dict[str, str] | None = None) -> None:
    """Ask what to forecast, and open the screen that does it. `typed` are the fields of an earlier attempt."""
    goal = page.advice.goal
    series = goal.panel_series or ()
    start = typed or {"horizon": goal.horizon or "", "total_by": series[0] if len(series) > 1 else ""}

    def prepare(**fields: str) -> tuple[dict[str, str], ForecastOptions]:
        if not fields["horizon"]:
            raise MetalError("Say how far ahead, such as 8 weeks.")
        future = typed_file(page, fields["future"]) if fields["future"] else None
        coverage = parse_share(fields["coverage"], "Range") if fields["coverage"] else COVERAGE
        assert coverage is not None
        names = [name.strip() for name in fields["total_by"].split(",") if name.strip()]
        return fields, ForecastOptions(
            future, coverage, [fields["total_by"]] if fields["total_by"] in series else names
        )

    def asked(answers: tuple[dict[str, str], ForecastOptions]) -> None:
        if isinstance(page, ForecastScreen):
            page.start(*answers)
        else:
            page.app.push_screen(ForecastScreen(*answers))

    hints = {
        "horizon": ("Ahead by", "such as 8 weeks"),
        "total_by": ("Totals by", "optional: columns, such as a region"),
        "future": ("Future file", "optional: coming prices, holidays and so on"),
        "coverage": ("Range", "how often it holds; 80% if empty"),
    }
    questions = [Question(key, label, start.get(key, ""), hint) for key, (label, hint) in hints.items()]
    intro = "Each series' coming periods, from its history. This takes from some seconds to a few minutes."
    FormDialog("Forecast", intro, questions, prepare, "Forecast").open(asked)


class ForecastScreen(TrainingPage, TablePage):
    HELP = """The table has the total of all series, and then each series, the largest first. ↑ and ↓ choose the one
    that is plotted. Outcomes should lie between Low and High as often as you asked. A total's range comes from its own
    past errors, so Lows and Highs do not add up. v shows the periods, the totals and the notes."""
    AUTO_FOCUS = "#series"
    AFTERWARDS = ("export", "again", "zoom", "sort", "reverse", "copy")
    REMEDY_KEYS: ClassVar = {
        **dict.fromkeys(("horizon", "future", "total_by"), "key F"),
        **dict.fromkeys(("series", "every", "time", "metric", "independent"), "key o in the ranking"),
        "budget": "key t in the ranking",
        "as_symbolic": "F2",
    }
    BINDINGS: ClassVar = [
        STOP,
        Binding("e", "export", "Export", tooltip="Write all forecasts to a CSV file or an Excel workbook"),
        NEXT_PANE,
        Binding("z", "zoom", "Zoom", tooltip="Plot the whole history, or only its end"),
        Binding("F", "again", "Change", tooltip="Forecast again, with another horizon, future or totals"),
        BACK,
    ]

    def __init__(self, typed: dict[str, str], options: ForecastOptions) -> None:
        super().__init__()
        self._typed = typed
        self._options = options
        self._forecast: PanelForecast | None = None
        self._courses: list[Course] = []
        self._is_history_whole = False
        self._series = SheetTable(id="series", key="place", optional=("before",))
        self._plot = ForecastPlot(id="plot", classes="pane -shown")
        self._periods = SheetTable(id="periods", classes="pane")
        self._totals = SheetTable(id="totals", optional=("before",), classes="pane")
        self._notes = Prose("Notes", id="notes", classes="pane")
        self.panels = (self._series, self._plot, self._periods, self._totals, self._notes)

    def on_mount(self) -> None:
        self.start(self._typed, self._options)

    def start(self, typed: dict[str, str], options: ForecastOptions) -> None:
        """Forecast as these fields and options ask, and show the result."""
        self._typed = typed
        consultation = self.consultation

        def forecast(
            knowledge_base: service.KnowledgeBase, workers: service.Workers
        ) -> tuple[PanelForecast, service.Consultation]:
            dataset = consultation.read_rows(whole=True)
            dataset = dataset.asking_for(replace(dataset.record.goal, horizon=typed["horizon"]))
            advice = consultation.advice
            made = service.forecast(
                knowledge_base,
                dataset,
                workers,
                options,
                preferences=advice.preferences if advice.goal.is_panel else AS_STORED,  # whose metric is proposed anew
                refocusing=vars(advice.focusing),
            )
            return made, service.Consultation.resume(knowledge_base, made.card.dataset)

        self.summary.say("Reading the history…", muted("Esc stops it."))
        self.train(forecast, lambda found: self._show(*found), FIT_LIMITS)

    def show_progress(self, progress: Progress) -> None:
        name = self.advice.title(progress.algorithm)
        doing = f"Training {name}" if progress.fraction is None else f"Testing {name} on past periods"
        self.summary.say(f"{doing}…", muted("Esc stops it."))

    def show_refusal(self, error: Exception) -> None:
        self.summary.refuse(error, muted("F asks again, and Esc goes back."))

    def on_sheet_table_moved(self, event: SheetTable.Moved) -> None:
        if event.table is self._series:
            self._show_course()

    def pane_changed(self, shown: str | None) -> None:
        """A pane that scrolls takes the keys, and the plot leaves them to the series."""
        (self._series if shown == "plot" else self.query_one(f"#{shown}")).focus()

    def action_zoom(self) -> None:
        self._is_history_whole = not self._is_history_whole
        self._show_course()

    def action_again(self) -> None:
        offer_forecast(self, self._typed)

    def action_export(self) -> None:
        """CSV gets all forecasts, or the totals if their table has the focus. A workbook gets both."""
        if (forecast := self._forecast) is None:
            self.notify("There is no forecast to export.")
        elif self.focused is self._totals:
            self.export(f"{self.advice.dataset}-totals.csv", lambda: whole_sheets(forecast)[::-1])
        else:
            self.export(f"{self.advice.dataset}-forecast.csv", lambda: whole_sheets(forecast))

    def _show(self, forecast: PanelForecast, consultation: service.Consultation) -> None:
        self.metal.follow(consultation)
        self._forecast = forecast
        self._courses = (
            [forecast.overall, *sort_by_size(forecast.series)] if forecast.series[1:] else [*forecast.series]
        )
        totals = totals_sheet(forecast, [forecast.overall.total, *forecast.group_totals], "Totals")
        grand, low, high = (amount_shower(forecast)(totals.rows[0][key]) for key in ("prediction", "low", "high"))
        lines = [literal(f"{totals_title(forecast)}: ") + accent(grand)]
        lines.append(literal(f"Its {100 * forecast.coverage:g}% range is {low} to {high}. "))
        if n_warnings := sum(note.level == "warning" for note in forecast.notes):
            lines[-1] += caution(f"See the {counted(n_warnings, 'warning')} in the notes.")
        self.summary.say(*lines)
        self._series.show(totals_sheet(forecast, [course.total for course in self._courses], "Series"), from_top=True)
        self._totals.show(totals)
        notes = sorted(forecast.notes, key=lambda note: note.level != "warning")
        model = with_titles(consultation.advice, [f"Model: {algorithm_text(forecast.card)}."])
        self._notes.say(*map(self.noted, notes), range_sentence(forecast), *model)

    def _show_course(self) -> None:
        if not (self._forecast and (row := self._series.row)):
            return
        forecast = self._forecast
        course = self._courses[row["place"]]
        n_recent = max(_PAST_HORIZONS * len(forecast.times), _LEAST_PAST_PERIODS)
        self._plot.show(curves_of(forecast, course, len(forecast.past_times) if self._is_history_whole else n_recent))
        self._periods.show(periods_sheet(forecast, course), f"{row['name']} by {forecast.period}")
