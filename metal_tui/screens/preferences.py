"""Say what matters, and watch the ranking follow."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, VerticalScroll

from kb.model.advice import Advice
from kb.model.datasets import checked_name
from kb.model.profiles import BUILT_IN, Profile
from metal_tui.screens.dialogs import Confirm, FormDialog, Question
from metal_tui.screens.preference_form import HINTS, PreferenceForm
from metal_tui.screens.sheets import GIVE_WAY, change_sentence, ranks_sheet
from metal_tui.screens.tables import TablePage
from metal_tui.widgets.fields import Choice
from metal_tui.widgets.table import SheetTable
from metal_tui.widgets.text import Words, mistake, muted
from solver.errors import MetalError


class PreferencesScreen(TablePage):
    TOPIC = "preferences"
    AUTO_FOCUS = "#profile"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("down", "app.focus_next", "Field", key_display="↑↓"),
        Binding("ctrl+s", "save", "Save as profile", tooltip="Keep these preferences under a name"),
        Binding("ctrl+r", "reset", "Reset", tooltip="Undo the changes made to this profile"),
        Binding("escape,q", "back", "Back", tooltip="Go back to the ranking"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._profiles = dict(BUILT_IN)
        self._start = self._asked = next(iter(BUILT_IN.values()))  # before the edits, and with them
        self._before: Advice | None = None
        self._mistake = ""
        self._form = PreferenceForm()
        self._hint = Words(id="hint", classes="panel")
        self._effect = Words(classes="summary")
        self._table = SheetTable(id="ranking", bar="score", optional=GIVE_WAY)

    def body(self) -> ComposeResult:
        yield self._effect
        with Horizontal():
            with VerticalScroll(id="choices", classes="panel", can_focus=False) as choices:
                choices.border_title = "What matters to you"
                yield self._form
            yield self._table
        yield self._hint

    def on_screen_resume(self) -> None:
        self.ask("profiles", lambda knowledge_base: knowledge_base.profiles(), self._offer)

    def present(self, advice: Advice) -> None:
        last = self.presented
        is_other_case = last is None or (last.dataset, last.basis) != (advice.dataset, advice.basis)
        is_from_form = advice.preferences is self._asked
        if is_other_case or not (is_from_form or (last and advice.preferences is last.preferences)):
            self._before = advice
            self._load(advice.preferences)
        elif is_from_form:
            self._set_mistake("")
        assert self._before is not None
        self._table.show(ranks_sheet(advice, self._before), "Ranking")
        has_changed = advice.preferences != self._before.preferences
        aside = f" {len(advice.set_aside)} set aside." if advice.set_aside and advice.ranking else ""
        self._effect.say(
            change_sentence(self._before, advice) + aside
            if has_changed
            else muted("Change a field, and the ranking follows.")
        )

    def on_descendant_focus(self) -> None:
        self._show_hint()

    def on_input_changed(self) -> None:
        self._apply(self._form.read(self._start))

    def on_choice_changed(self, event: Choice.Changed) -> None:
        if event.choice.id == "profile":
            self._start_from(self._profiles[event.choice.value])
        else:
            self._apply(self._form.read(self._start))

    def action_reset(self) -> None:
        self._start_from(self._profiles.get(self._start.name, self._start))

    def action_save(self) -> None:
        if self._mistake:
            self.notify("Put the mistake right first, or undo it with Ctrl+R.", severity="warning")
            return
        session, profile = self.metal.session, self._asked

        def checked(answers: dict[str, str]) -> tuple[str, str, bool]:
            name = checked_name(answers["name"])
            if name.casefold() in BUILT_IN:
                raise MetalError(f"{name} is a built-in profile.", "Choose another name")
            return name, answers["summary"], name.casefold() in map(str.casefold, session.knowledge_base.profiles())

        def save(name: str, summary: str) -> None:
            self.ask("save", lambda knowledge_base: knowledge_base.save_profile(name, profile, summary), self._saved)

        def named(answer: tuple[str, str, bool]) -> None:
            name, summary, exists = answer
            if exists:
                dialog = Confirm("Replace the profile?", f"You have a profile called {name} already.", "Replace")
                dialog.open(self.app, lambda _: save(name, summary))
            else:
                save(name, summary)

        own_name = "" if profile.name in BUILT_IN else profile.name
        questions = [Question("name", "Name", own_name), Question("summary", "Description", hint="optional")]
        FormDialog("Save as a profile", "", questions, checked, "Save").open(self.app, named)

    def _saved(self, profile: Profile) -> None:
        self.notify(f"Saved the profile {profile.name}.")
        self._offer(self._profiles | {profile.name: profile})
        self._start_from(profile)

    def _offer(self, profiles: dict[str, Profile]) -> None:
        self._profiles = profiles
        self.query_one("#profile", Choice).fill(self._start.name, {name: name for name in profiles})

    def _load(self, profile: Profile) -> None:
        self._start = self._asked = profile
        self._form.fill(profile)
        self._set_mistake("")

    def _start_from(self, profile: Profile) -> None:
        self._load(profile)
        self._apply(profile)

    def _apply(self, profile: Profile) -> None:
        self._asked = profile
        self.metal.rerank(profile, lambda error: self._set_mistake(self.metal.message_for(error)))

    def _set_mistake(self, message: str) -> None:
        self._mistake = message
        self._show_hint()

    def _show_hint(self) -> None:
        field = self.focused.id if self.focused else None
        if self._mistake:
            self._hint.say(mistake(self._mistake))
        elif field == "profile" and self._start.summary:
            self._hint.say(f"{self._start.summary}.", muted(HINTS["profile"]))
        else:
            self._hint.say(muted(HINTS.get(field or "", "")))
