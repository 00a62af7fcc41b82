"""Say what matters, and watch the ranking follow."""

from dataclasses import replace
from functools import partial
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, VerticalScroll

from kb.service import KnowledgeBase
from kb.types.advice import Advice
from kb.types.criteria import DISPARITY
from kb.types.datasets import checked_name
from kb.types.metrics import metric_named, metrics_for
from kb.types.profiles import BUILT_IN, DEFAULT_PROFILE, PAPERS_PROFILES, Profile
from metal_tui.output.ranks import GIVE_WAY, change_sentence, ranks_sheet
from metal_tui.output.wording import point_sentence
from metal_tui.screens.dialogs import Confirm, FormDialog, Question
from metal_tui.screens.expert_form import HINTS, ExpertForm
from metal_tui.screens.limit_fields import LIMIT_HINTS
from metal_tui.screens.page import BACK
from metal_tui.screens.plain_form import PlainForm
from metal_tui.screens.tables import TablePage
from metal_tui.widgets.fields import Choice, Form, LabelledField
from metal_tui.widgets.table import SheetTable
from metal_tui.widgets.text import TextBlock, mistake, muted
from solver.errors import MetalError

_TITLE = "What matters to you"


class PreferencesScreen(TablePage):
    HELP = """Each change ranks again at once; ▲ and ▼ count the places gained or lost. Changes last for this
    consultation unless you save them as a profile. Ctrl+E opens the expert's pane, with exact trade-offs, restrictions
    on the weights, the scoring models and the papers' profiles."""
    AUTO_FOCUS = "#profile"
    REMEDY_KEYS: ClassVar = {"metric": "under Judge by", "model": "Ctrl+E"}
    BINDINGS: ClassVar = [
        Binding("down", "app.focus_next", "Field", key_display="↑↓"),
        Binding("ctrl+e", "expert", "Expert", priority=True, tooltip="Switch between the plain and the expert's pane"),
        Binding("ctrl+s", "save", "Save as profile", tooltip="Keep these preferences under a name"),
        Binding("ctrl+r", "reset", "Reset", tooltip="Undo the changes made to this profile"),
        BACK,
    ]

    def __init__(self) -> None:
        super().__init__()
        self._profiles = dict(BUILT_IN)
        self._unedited = BUILT_IN[DEFAULT_PROFILE]
        self._edited = self._unedited
        self._before: Advice | None = None  # the moves in rank are counted from here
        self._mistake = ""
        self._profile = Choice({}, id="profile")
        self._metric = Choice({}, id="metric")
        self._plain = PlainForm()
        self._expert = ExpertForm()
        self._expert.display = False
        self._hint = TextBlock(id="hint", classes="panel")
        self._table = SheetTable(id="ranking", bar="score", optional=GIVE_WAY)

    def body(self) -> ComposeResult:
        yield self.summary
        with Horizontal():
            with VerticalScroll(id="choices", classes="panel", can_focus=False) as choices:
                choices.border_title = _TITLE
                with Form():
                    yield LabelledField("Profile", self._profile)
                    yield LabelledField("Judge by", self._metric)
                    yield self._plain
                    yield self._expert
            yield self._table
        yield self._hint

    @property
    def _form(self) -> PlainForm | ExpertForm:
        return self._expert if self._expert.display else self._plain

    def on_screen_resume(self) -> None:
        self.ask(KnowledgeBase.profiles, then=self._offer)

    def present(self, advice: Advice) -> None:
        last = self.presented
        is_other_case = last is None or (last.dataset, last.basis) != (advice.dataset, advice.basis)
        is_from_form = advice.preferences is self._edited
        if is_other_case or not (is_from_form or (last and advice.preferences is last.preferences)):
            self._before = advice
            self._load(advice.preferences)
        elif is_from_form:
            self._set_mistake("")
        assert self._before is not None
        self._table.show(ranks_sheet(advice, self._before), "Ranking")
        if advice.preferences == self._before.preferences:
            self.summary.say(muted("Change a field, and the ranking follows."))
        else:
            aside = f" {len(advice.set_aside)} set aside." if advice.set_aside and advice.ranking else ""
            self.summary.say(change_sentence(self._before, advice) + aside)

    def on_descendant_focus(self) -> None:
        self._show_hint()

    def on_input_changed(self) -> None:
        self._read_form()

    def on_choice_changed(self, event: Choice.Changed) -> None:
        if event.choice.id == "profile":
            self._start_from(self._profiles[event.choice.value].with_goal_of(self._edited))
        else:
            self._read_form()

    def action_expert(self) -> None:
        self._expert.display = not self._expert.display
        self._plain.display = not self._expert.display
        self.query_one("#choices").border_title = "The expert's pane" if self._expert.display else _TITLE
        self._profile.focus()
        self._load(self.advice.preferences)
        self._offer(self._profiles)

    def action_reset(self) -> None:
        self._start_from(replace(self._profiles.get(self._unedited.name, self._unedited), metric=self._edited.metric))

    def action_save(self) -> None:
        if self._mistake:
            self.notify("Put the mistake right first, or undo it with Ctrl+R.", severity="warning")
            return
        profile = self._edited

        def checked(name: str, summary: str) -> tuple[str, str, bool]:
            name = checked_name(name)
            if name.casefold() in BUILT_IN:
                raise MetalError(f"{name} is a built-in profile.", "Choose another name")
            return name, summary, name.casefold() in map(str.casefold, self.session.knowledge_base.profiles())

        def save(answer: tuple[str, str, bool]) -> None:
            name, summary, exists = answer
            store = partial(self.ask, KnowledgeBase.save_profile, name, profile, summary, then=self._saved)
            warning = Confirm("Replace the profile?", f"You have a profile called {name} already.", "Replace")
            warning.guard(store, needed=exists)

        own_name = "" if profile.name in BUILT_IN else profile.name
        questions = [Question("name", "Name", own_name), Question("summary", "Description", hint="optional")]
        FormDialog("Save as a profile", "", questions, checked, "Save").open(save)

    def _saved(self, profile: Profile) -> None:
        self.notify(f"Saved the profile {profile.name}.")
        self._offer(self._profiles | {profile.name: profile})
        self._start_from(profile)

    def _offer(self, profiles: dict[str, Profile]) -> None:
        self._profiles = profiles
        names = [name for name in profiles if self._expert.display or name not in PAPERS_PROFILES]
        self._profile.fill(self._unedited.name, dict(zip(names, names, strict=True)))

    def _load(self, profile: Profile) -> None:
        self._unedited = profile
        self._edited = profile
        task = self.advice.task
        self._profile.fill(profile.name)
        usual = metrics_for(task, self.advice.worth, 0, is_panel=self.advice.goal.is_panel)
        possible = [self.advice.metric] if self.advice.goal.quantile else usual
        titles = {metric.key: metric.title for metric in possible}
        self._metric.fill(metric_named(profile.metric, task).key, titles)
        self._form.fill(profile)
        for field in self.query(f"#{DISPARITY}, #price-{DISPARITY}, #most-{DISPARITY}"):
            field.query_ancestor(LabelledField).display = bool(self.advice.goal.protected)
        self._set_mistake("")

    def _start_from(self, profile: Profile) -> None:
        self._load(profile)
        self._apply(profile)

    def _read_form(self) -> None:
        try:
            self._apply(replace(self._form.read(self._unedited), metric=self._metric.value))
        except MetalError as error:
            self._set_mistake(self.metal.message_for(error))

    def _apply(self, profile: Profile) -> None:
        self._edited = profile
        self.metal.rerank(profile, lambda error: self._set_mistake(self.metal.message_for(error)))

    def _set_mistake(self, message: str) -> None:
        self._mistake = message
        self._show_hint()

    def _show_hint(self) -> None:
        field = (self.focused.id if self.focused else None) or ""
        advice = self.metal.advice
        if self._mistake or advice is None:
            self._hint.say(mistake(self._mistake))
        elif field == "profile":
            self._hint.say(
                f"{self._unedited.summary}.", muted("A set of preferences to start from. ← and → change it.")
            )
        elif field == "metric":
            self._hint.say(f"{advice.metric.aim}.", muted(advice.metric.meaning))
        elif field.startswith("price-"):
            self._hint.say(_worth(advice, field.removeprefix("price-")), muted(point_sentence(advice)))
        else:
            self._hint.say(muted((HINTS | LIMIT_HINTS).get(field, "")))


def _worth(advice: Advice, criterion: str) -> str:
    profile = advice.preferences
    trade_offs = (each for each in profile.ranker()[0].trade_offs if each.criterion == criterion)
    return next((profile.worth_sentence(each, advice.task) for each in trade_offs), "It plays no part in the ranking.")
