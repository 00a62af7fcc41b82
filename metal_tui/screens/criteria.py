"""Rank my own table, second step: mark the costs, the benefits and the by-products."""

from collections import Counter
from dataclasses import replace
from functools import partial
from typing import ClassVar

from textual.binding import Binding

from kb import service
from kb.types.units import CRITERION_ROLES, RankedUnits, UnitColumn, UnitRole, UnitTable
from metal_tui.output.sheet import Field, Sheet
from metal_tui.screens.dialogs import FormDialog, Question
from metal_tui.screens.read_options import OPTION_KEYS, answered_options, option_questions
from metal_tui.screens.scores import ScoresScreen
from metal_tui.screens.study import METHOD, RESTRICT, Study, StudyPage
from metal_tui.widgets.table import SheetTable
from metal_tui.widgets.text import Prose, caution, literal, muted
from solver.dea.grammar import PreferenceError
from solver.dea.preferences import parse_ordinal
from solver.errors import MetalError
from solver.names import counted, joined, loose, quoted

_ROLE_WORDS = {"cost": "▼ cost", "benefit": "▲ benefit", "by-product": "▼ by-product", "ignored": "left out"}
_FIXED_WORDS = {"cost": "fixed: more helps", "benefit": "fixed: more hinders"}
_CHOSEN = "your choice"
_FIELDS = (
    Field("name", "Column"),
    Field("role_words", "Role"),
    Field("unsure", "", lambda unsure: "?" if unsure else ""),
    Field("reason", "Why"),
    Field("examples", "Examples", lambda text: text if len(text) <= 24 else f"{text[:23]}…"),
)


class CriteriaScreen(StudyPage):
    HELP = """A cost is what a row uses, and a benefit what it makes. A by-product, such as complaints, comes with the
    work, and less of it is better. METAL guesses each from the column's name, and a ? marks an unsure guess. A column
    of words, such as low and high, can count too, once you have put them in order. A fixed column is one that a row
    cannot change: more of it helps, as a town's wealth does, or hinders, as deprivation does. With a period, such as
    the year, each period is ranked on its own, and change is measured from one to the next."""
    REMEDY_KEYS: ClassVar = {
        **OPTION_KEYS,
        "unit": "key n",
        "period": "key p",
        "fixed": "key f",
        "model": "key m",
        "rts": "key m",
        "orientation": "key m",
        "prefer": "key r",
    }
    BINDINGS: ClassVar = [
        Binding("enter", "rank", "Rank", tooltip="Rank the rows"),
        Binding("c", "mark('cost')", "Cost", tooltip="Less is better in the marked column"),
        Binding("b", "mark('benefit')", "Benefit", tooltip="More is better in the marked column"),
        Binding("u", "mark('by-product')", "By-product", tooltip="The marked column is an undesirable by-product"),
        Binding("x", "mark('ignored')", "Leave out", tooltip="Leave the marked column out"),
        Binding("n", "mark('names')", "Names", tooltip="Name the rows by the marked column"),
        Binding("p", "mark('period')", "Period", tooltip="The marked column holds the year or date"),
        Binding("f", "fix", "Fixed", tooltip="A row cannot change the marked column: more helps, or more hinders"),
        RESTRICT,
        METHOD,
        Binding("o", "options", "Options", tooltip="Read the file again; set its sheet, separator or header"),
    ]

    def __init__(self, study: Study) -> None:
        super().__init__(study)
        self._read_table: UnitTable | None = None
        self._is_reading = True
        self._rank_when_read = False
        self._columns = SheetTable(id="columns", key="name", optional=("examples",))
        self._notes = Prose("Notes", id="notes")
        self.panels = (self._columns, self._notes)

    def on_mount(self) -> None:
        self._read(self.study)

    def change(self, study: Study) -> None:
        self.workers.cancel_group(self, "rank")  # a ranking under way is for the old settings
        self.study = study
        if (table := self._read_table) is None:
            return
        counts = Counter("fixed column" if column.fixed else column.role for column in study.columns)
        criteria = [counted(counts[kind], kind) for kind in (*CRITERION_ROLES, "fixed column") if counts[kind]]
        on_what = joined(criteria) or "nothing yet"
        unsure = sum(column.unsure for column in study.columns)
        check = f"Check the {'guess' if unsure == 1 else f'{unsure} guesses'} marked ?, then press Enter."
        by_period = "".join(f", each {period} apart" for period in study.named("period"))
        self.summary.say(
            literal(f"{study.path.name}: rank {counted(table.n_rows, 'row')} on {on_what}{by_period}."),
            caution(check) if unsure else muted("Press Enter to rank."),
        )
        rows = [
            vars(column)
            | {"role_words": _describe_role(column), "examples": column.order or ", ".join(column.examples)}
            for column in study.columns
        ]
        self._columns.show(Sheet("Columns: ▼ less is better, ▲ more is better", _FIELDS, rows))
        faults = (column.fault for column in study.columns if column.unsure and column.fault)
        keys = muted(
            "n names the rows, p marks the period, and f what a row cannot change: press it again if more hinders. "
            "o sets how the file is read."
        )
        unnamed = [] if study.named("names") else ["No column names the rows, so they will be numbered."]
        self._notes.say(*faults, *unnamed, *table.notes, study.description, keys)

    def show_scores(self, found: tuple[Study, RankedUnits]) -> None:
        self.change(found[0])
        if self.is_active:
            self.app.push_screen(ScoresScreen(*found, changed=self.change))

    def action_rank(self) -> None:
        study = self.study
        if self._is_reading:
            self._rank_when_read = True
        elif not study.columns:
            self._read(study)
        elif study.criteria:
            self.ask(lambda _: study.ranked(), then=self.show_scores, failed=self._refused, job="rank", label="Ranking")
        else:
            self._refused(MetalError("There is nothing to rank on.", "Mark a cost with c, or a benefit with b"))

    def action_mark(self, role: UnitRole) -> None:
        if column := self._marked_column():
            self._give_role(replace(column, fixed=False), role)

    def action_fix(self) -> None:
        """Fix the marked column, or turn a fixed one round. More of it helps, unless it was a benefit or by-product."""
        if column := self._marked_column():
            hinders = column.role == "cost" if column.fixed else column.role in ("benefit", "by-product")
            self._give_role(replace(column, fixed=True), "benefit" if hinders else "cost")

    def _marked_column(self) -> UnitColumn | None:
        row = self._columns.row
        return next((column for column in self.study.columns if row and column.name == row["name"]), None)

    def _give_role(self, column: UnitColumn, role: UnitRole) -> None:
        column = replace(column, role=role, reason=_CHOSEN, unsure=False)
        if column.words and role in CRITERION_ROLES:
            order = column.order or " < ".join(f'"{word}"' if "<" in word else word for word in column.words)
            intro = "Put its words in order, from the least to the most, with < between them."
            question = Question("order", "Order", order)
            FormDialog(
                f"{column.name}: {_describe_role(column)}", intro, [question], partial(_ordered, column), "Use"
            ).open(self._set)
        else:
            self._set(column)

    def action_options(self) -> None:
        questions = option_questions(self.study.options)
        intro = "An empty field is left to METAL."
        dialog = FormDialog("How to read the file", intro, questions, answered_options, "Read")
        dialog.open(lambda options: self._read(replace(self.study, options=options)))

    def _set(self, changed: UnitColumn) -> None:
        def follow(column: UnitColumn) -> UnitColumn:
            is_replaced = column.role == changed.role and changed.role in ("names", "period")
            return replace(column, role="ignored", reason="another label") if is_replaced else column

        columns = tuple(changed if column.name == changed.name else follow(column) for column in self.study.columns)
        self.change(replace(self.study, columns=columns))

    def _read(self, study: Study) -> None:
        """A reading that is refused leaves the last good one in force."""

        def show(table: UnitTable) -> None:
            self._read_table = table
            self._is_reading = False
            chosen = [column for column in study.columns if column.reason == _CHOSEN]
            is_same_table = [column.name for column in study.columns] == [column.name for column in table.columns]
            self.change(replace(study, columns=table.columns, restrictions=study.restrictions if is_same_table else ()))
            for column in chosen if is_same_table else ():
                self._set(column)
            if self._rank_when_read:
                self._rank_when_read = False
                self.action_rank()

        self._is_reading = True
        if not self.study.columns:
            self.study = study
        label = f"Reading {study.path.name}"
        self.ask(lambda _: service.read_units(study.path, study.options), then=show, failed=self._refused, label=label)

    def _refused(self, error: Exception) -> None:
        self._is_reading = False
        self._rank_when_read = False
        if isinstance(error, PreferenceError):
            way_out = "Press r to change the restrictions."
        else:
            way_out = (
                "Enter tries again."
                if self.study.columns
                else "Press o to say how to read it, or Esc for another file."
            )
        self.summary.refuse(error, muted(way_out))


def _describe_role(column: UnitColumn) -> str:
    return _FIXED_WORDS[column.role] if column.fixed else _ROLE_WORDS.get(column.role, column.role)


def _ordered(column: UnitColumn, order: str) -> UnitColumn:
    levels = parse_ordinal(f"order={order}", ["order"]).levels
    if lacking := [word for word in column.words if loose(word) not in map(loose, levels)]:
        raise MetalError(f"The order lacks {quoted(lacking[0])}.")
    return replace(column, order=order)
