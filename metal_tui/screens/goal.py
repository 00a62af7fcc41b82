"""The screen that asks for the goal and the preferences before advice, with the proposed ones filled in."""

from dataclasses import replace
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import VerticalScroll

from kb import service
from kb.types.advice import Advice
from kb.types.datasets import Dataset, Proposal
from kb.types.metrics import METRICS, PINBALL, RMSE, Metric, metric_named, metrics_of
from kb.types.profiles import PAPERS_PROFILES, Profile
from kb.types.request import Goal
from metal_tui.output.text import visible
from metal_tui.screens.dialogs import Pick
from metal_tui.screens.limit_fields import LIMIT_HINTS, fill_limits, limit_fields, read_limits
from metal_tui.screens.page import BACK, Page
from metal_tui.screens.use_fields import USE_HINTS, fill_use, parse_names, use_fields, with_use
from metal_tui.widgets.fields import Choice, Form, LabelledField, Line
from metal_tui.widgets.text import TextBlock, accent, literal, muted
from solver.errors import MetalError
from solver.names import find_name, listed

_RELATIONS = {"": "Each row stands alone", "time": "They follow in time", "group": "Some belong together"}
_USES_WITH_A_METRIC = ("gain", "quantile", "exposure")
_HINTS = {
    "positive": "The one that you are looking for. A gain, a rise or fall, and the curves in the report are for it.",
    "relation": "If rows follow in time, models are tested on later rows. If some belong together, such as the visits "
    "of one patient, they are tested on new groups. Otherwise they would look better than they are.",
    "horizon": "How far ahead you will predict, such as 3 months. Empty means a third of the table's span.",
    "delay": "How long after its row an outcome is known. For 'stops within 90 days', that is 90 days.",
    "series": "The columns that tell the series apart, such as the shop and the product. Empty means as proposed.",
    "every": "If each row is one sale or event, name a period such as week. Their sums are then forecast.",
    "priority": "How much quality you would give for speed, size or clarity. F5 has more, once there is advice.",
    **USE_HINTS,
    **LIMIT_HINTS,
}


class GoalScreen(Page):
    HELP = """Say what the model is for. The answers that are filled in come from your data, and suit most cases.
    ↑ and ↓ move between the questions, ← and → change an answer, and Enter gives the advice."""
    AUTO_FOCUS = "#metric"
    REMEDY_KEYS: ClassVar = {
        "time": "under By the column",
        "group": "under By the column",
        "horizon": "under Ahead by",
        "delay": "under Known after",
        "series": "under One series for",
        "every": "under Add rows up by",
        "gain": "under A real case gains",
        "cost": "under Acting costs",
        "quantile": "under Cover a share of",
        "exposure": "under In proportion to",
        "weight": "under Weigh rows by",
        "protected": "under Be fair by",
    }
    BINDINGS: ClassVar = [
        Binding("enter", "advise", "Advise", priority=True, tooltip="Rank the algorithms for this goal"),
        Binding("down", "app.focus_next", "Question", key_display="↑↓"),
        Binding("right", "app.bell", "Answer", key_display="←→"),
        BACK,
    ]

    def __init__(self, dataset: Dataset, advice: Advice | None = None, *, is_accepted: bool = False) -> None:
        """With `advice`, the answers start from it. `is_accepted` says that Enter was pressed ahead of this screen."""
        super().__init__()
        self._dataset = dataset
        self._given = advice
        self._proposal: Proposal | None = None
        self._profiles: dict[str, Profile] = {}
        self._advise_when_ready = is_accepted
        self._is_positive_chosen = False
        self._is_metric_chosen = False
        self._followed_use: list[str] = []
        self._metric = Choice({}, id="metric")
        self._positive = Choice({}, id="positive")
        self._priority = Choice({}, id="priority")
        self._relation = Choice(_RELATIONS, id="relation")
        self._column = Line(id="column")
        self._horizon = Line(placeholder="such as 3 months", id="horizon")
        self._delay = Line(placeholder="optional: such as 90 days", id="delay")
        self._series = Line(placeholder="optional: columns, with commas between", id="series")
        self._every = Line(placeholder="optional: day, week or month", id="every")
        self._time_fields = [LabelledField("Ahead by", self._horizon), LabelledField("Known after", self._delay)]
        if dataset.rows.task == "regression" or dataset.rows.could_be_either_task:
            self._time_fields += [
                LabelledField("One series for", self._series),
                LabelledField("Add rows up by", self._every),
            ]
        self._hint = TextBlock(id="hint", classes="panel")

    def body(self) -> ComposeResult:
        yield self.summary
        with VerticalScroll(id="questions", can_focus=False), Form():
            yield TextBlock("What counts as good?", classes="heading")
            yield LabelledField("I want", self._metric)
            if self._dataset.rows.class_counts:
                yield LabelledField("The key class", self._positive)
            yield LabelledField("What matters", self._priority)
            yield TextBlock("How are the rows related?", classes="heading")
            yield LabelledField("The rows", self._relation)
            yield LabelledField("By the column", self._column)
            yield from self._time_fields
            yield TextBlock("How will it be used? All of these may stay empty.", classes="heading")
            yield from use_fields(self._dataset.rows)
            yield TextBlock("What must the model fit into? Empty means no limit.", classes="heading")
            yield from limit_fields(("latency", "train_time", "model_size", "disparity"))
        yield self._hint

    def on_mount(self) -> None:
        self.ask(lambda base: (service.propose(base, self._dataset), base.profiles()), then=self._fill)

    def on_descendant_focus(self) -> None:
        self._show_hint()

    def on_choice_changed(self, event: Choice.Changed) -> None:
        if event.choice is self._relation:
            self._follow_relation(next(iter(self._likely_columns), ""))
            self._offer_metrics(self._metric.value)
        if event.choice is self._metric:
            self._is_metric_chosen = True
        if event.choice is self._positive:
            self._is_positive_chosen = True
        self._show_hint()

    def on_input_changed(self) -> None:
        self._follow_use()
        self._offer_metrics(self._metric.value)

    def _read_use(self) -> list[str]:
        """Which of the fields that bring their own metric are filled."""
        return [
            key for key in _USES_WITH_A_METRIC for line in self.query(Line) if line.id == key and line.value.strip()
        ]

    def _follow_use(self) -> None:
        """A gain, a quantile or an exposure brings its metric with it, and takes it away again."""
        if self._proposal is None or self._read_use() == self._followed_use:
            return
        self._followed_use = self._read_use()
        given = set(self._followed_use)
        if "quantile" in given:
            self._metric.fill(PINBALL.key)
        elif not given & {"gain", "exposure"}:
            self._metric.fill(METRICS[self._proposal.plain_metric].key)
        elif not METRICS[self._metric.value].loss.has_log_link:
            self._metric.fill(METRICS[self._proposal.metric_of_use].key)

    async def action_advise(self) -> None:
        for line in self.query(Line):
            await line.take_keys()
        self._follow_use()
        self._advise()

    def _advise(self) -> None:
        self._advise_when_ready = self._proposal is None
        if self._proposal is None:
            return
        try:
            goal, profile = self._read_fields(self._proposal.profile)
        except MetalError as error:
            self._hint.refuse(error)
            return
        is_open = self._proposal.is_positive_guessed and not self._is_positive_chosen
        if is_open and (goal.gain or goal.monotone_columns or goal.weight):
            # Proposed again, since a weight that was just typed can make the other class the rarer.
            self.ask(
                service.propose, self._dataset.asking_for(goal), then=self._ask_for_positive, failed=self._hint.refuse
            )
            return

        proposed = self._proposal.goal
        may_turn = bool(goal.time or proposed.is_panel) and _list_panel_settings(goal) != _list_panel_settings(proposed)
        is_metric_open = may_turn and (not self._is_metric_chosen or METRICS[self._metric.value].is_scaled)

        def advise(knowledge_base: service.KnowledgeBase) -> service.Consultation:
            dataset = service.reread_for_metric(self._dataset.asking_for(goal), None)
            wanted = profile
            is_other_task = dataset.record.task != self._dataset.record.task
            if is_other_task:  # few whole numbers were taken for classes, and are now known to be a series
                dataset = dataset.asking_for(replace(goal, positive=""))
            if is_other_task or is_metric_open:
                proposal = service.propose(knowledge_base, dataset)
                is_kept = self._is_metric_chosen and proposal.goal.is_panel
                if is_other_task or (proposal.goal.is_panel != proposed.is_panel and not is_kept):
                    wanted = replace(profile, metric=proposal.profile.metric)
            focusing = vars(self._given.focusing) if self._given else None
            return service.Consultation.advise(knowledge_base, dataset, wanted, focusing)

        label = "Finding similar datasets and ranking the algorithms"
        self.ask(advise, then=self._advised, failed=self._hint.refuse, label=label)

    def _ask_for_positive(self, proposal: Proposal) -> None:
        """Ask which class is the positive one, and then advise."""

        def picked(label: str) -> None:
            self._positive.fill(label)
            self._is_positive_chosen = True
            self._advise()

        table = self._dataset.rows
        shares = {label: f"{count / table.n_examples:.0%} of the rows" for label, count in table.class_counts.items()}
        if self.is_active:
            Pick("Which class are you looking for?", shares, proposal.positive or "").open(picked)

    def _advised(self, consultation: service.Consultation) -> None:
        if self.is_current:
            self.app.pop_screen()
        self.metal.begin(consultation)

    def _read_fields(self, start: Profile) -> tuple[Goal, Profile]:
        """The goal and the profile that the fields hold. `start` gives whatever they do not ask for."""
        table = self._dataset.rows
        relation = self._relation.value
        typed = self._column.value.strip()
        if relation and not typed:
            raise MetalError("Name the column that says how the rows are related.")
        column = find_name(typed, [each.name for each in table.columns], "column") if relation else ""
        # A mere guess is left to the service, so that it is not stored as the user's word.
        is_guess = self._proposal and self._proposal.is_positive_guessed and not self._is_positive_chosen
        positive = None if is_guess else self._positive.value
        goal = Goal(column if relation == "group" else "", column if relation == "time" else "", positive)
        horizon, delay, series, every = (
            line.value.strip() if relation == "time" else ""
            for line in (self._horizon, self._delay, self._series, self._every)
        )
        goal = replace(goal, horizon=horizon, delay=delay, series=parse_names(series, table), every=every)
        goal = with_use(self, goal, table)
        profile = self._profiles[self._priority.value].with_goal_of(start)
        profile = replace(profile, metric=self._metric.value, limits=read_limits(self, profile.limits))
        profile.parsed_limits()
        return goal, profile

    def _fill(self, found: tuple[Proposal, dict[str, Profile]]) -> None:
        """Fill the fields from the proposal, and the profiles that there are to choose from."""
        proposal, profiles = found
        table = self._dataset.rows
        if self._given:
            proposal = replace(
                proposal, profile=self._given.preferences, why_the_metric="", why_the_split="", is_kept=False
            )
        self._proposal = proposal
        profile = proposal.profile
        goal = proposal.goal
        self._profiles = {name: each for name, each in profiles.items() if name not in PAPERS_PROFILES}
        self._profiles[profile.name] = profile
        classes = sorted(
            table.class_counts, key=lambda label: (table.class_counts[label], -table.reading.target.levels.index(label))
        )
        labels = {
            label: f"{label} ({table.class_counts[label] / table.n_examples:.0%} of the rows)" for label in classes
        }
        labels = labels if len(classes) == 2 else {"": "None in particular", **labels}
        self._positive.fill(proposal.positive or "", labels)
        self._priority.fill(profile.name, {name: f"{each.summary} ({name})" for name, each in self._profiles.items()})
        self._relation.fill("time" if goal.time else "group" if goal.group else "")
        self._follow_relation(goal.time or goal.group or "")
        self._horizon.fill(goal.horizon or "")
        self._delay.fill(goal.delay or "")
        self._series.fill(", ".join(goal.series or ()))
        if goal.panel_series and not goal.series:
            self._series.placeholder = f"proposed: {visible(', '.join(goal.panel_series))}"
        self._every.fill(goal.every or "")
        fill_use(self, goal)
        self._followed_use = self._read_use()
        self._offer_metrics(metric_named(profile.metric, table.task).key)
        fill_limits(self, profile.limits)
        lead = literal("To predict ") + accent(table.target) + muted(": Enter takes these answers.")
        self.summary.say(
            lead,
            *filter(None, [proposal.why_the_metric, proposal.why_the_split]),
            *(f"{hint.action} ({self.REMEDY_KEYS[hint.setting]})." for hint in proposal.hints),
            *(["These are your answers from last time."] if proposal.is_kept else []),
        )
        self._show_hint()
        if self._advise_when_ready:
            self._advise()

    def _offer_metrics(self, wanted: str) -> None:
        """Offer the metrics that suit the answers so far, and mark the one of this key if it is among them."""
        if self._proposal:
            aims = {metric.key: f"{metric.aim} ({metric.title})" for metric in self._possible_metrics()}
            self._metric.fill(RMSE.key if METRICS[wanted].is_scaled and wanted not in aims else wanted, aims)

    def _possible_metrics(self) -> list[Metric]:
        table = self._dataset.rows
        is_named = bool(self._series.value.strip() or self._every.value.strip())
        is_found = self._proposal is not None and self._proposal.goal.is_panel
        is_panel = self._relation.value == "time" and (is_named or is_found)
        metrics = [each for each in metrics_of(table.task) if len(table.class_counts) == 2 or not each.is_profit]
        metrics = [each for each in metrics if is_panel or not each.is_scaled]
        return [each for each in metrics if table.labels.min() >= each.loss.least_target]

    @property
    def _likely_columns(self) -> tuple[str, ...]:
        if self._proposal is None or not self._relation.value:
            return ()
        return self._proposal.time_columns if self._relation.value == "time" else self._proposal.group_columns

    def _follow_relation(self, column: str) -> None:
        """Show the fields that the chosen relation of the rows needs, with this column filled in."""
        self._column.fill(column)
        self._column.disabled = not self._relation.value
        for field in self._time_fields:
            field.display = self._relation.value == "time"

    def _show_hint(self) -> None:
        field = self.focused.id if self.focused else ""
        table = self._dataset.rows
        columns = self._likely_columns or [column.name for column in table.columns if column.role != "target"]
        own = {
            "metric": metric_named(self._metric.value, table.task).meaning if self._metric.value else "",
            "column": f"Type its name, such as {listed(columns, 6, conjunction='or')}.",
        }
        self._hint.say(muted((_HINTS | own).get(field or "", "")))


def _list_panel_settings(goal: Goal) -> list[object]:
    """The settings that decide whether a table is taken for a panel."""
    return [
        *(setting or None for setting in (goal.time, goal.horizon, goal.delay, goal.series, goal.every)),
        goal.known_ahead,
    ]
