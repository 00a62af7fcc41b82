"""How the user's own table is to be ranked, and the questions on that which two screens share."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar

from textual.binding import Binding

from kb import service
from kb.types.request import NO_OPTIONS, ReadOptions
from kb.types.units import CRITERION_ROLES, RankedUnits, UnitColumn, UnitRole
from metal_tui.screens.dialogs import FormDialog, Pick, Question
from metal_tui.screens.tables import TablePage
from solver.dea.progress import Progress
from solver.names import listed

# For each method: its meaning, then the model, the returns to scale and the orientation
_METHODS = {
    "Standard": ("Tells the leaders apart too (Universal Radial)", "universal-radial", "vrs", "in"),
    "All shortfalls": ("Adds up every shortfall (Universal Additive)", "universal-additive", "vrs", "in"),
    "Cut costs": ("Share of its costs that would do (BCC)", "radial", "vrs", "in"),
    "Cut costs, any size": ("Also compares large with small (CCR)", "radial", "crs", "in"),
    "Raise benefits": ("How many times more it could achieve (BCC)", "radial", "vrs", "out"),
    "Raise, any size": ("Also compares large with small (CCR)", "radial", "crs", "out"),
    "Lead": ("Cut costs, with leaders above 1 (super, VRS)", "super", "vrs", "in"),
    "Lead, any size": ("Also compares large with small (super, CRS)", "super", "crs", "in"),
}
_LEAST_FIELDS = 2
_MOST_NAMES = 8

RESTRICT = Binding("r", "restrict", "Restrict", tooltip="Restrict the weights: say what counts for more than what")
METHOD = Binding("m", "method", "Method", tooltip="Score the rows in another way")


@dataclass(frozen=True)
class Study:
    path: Path
    options: ReadOptions = NO_OPTIONS
    columns: tuple[UnitColumn, ...] = ()
    restrictions: tuple[str, ...] = ()
    method: str = "Standard"
    scale: bool = False
    bootstrap: int = 0

    def named(self, role: UnitRole) -> list[str]:
        return [column.name for column in self.columns if column.role == role]

    @property
    def criteria(self) -> list[str]:
        return [name for role in CRITERION_ROLES for name in self.named(role)]

    @property
    def description(self) -> str:
        return f"Method: {self.method}. Restrictions: {'; '.join(self.restrictions) or 'none (r adds one)'}."

    @property
    def plain(self) -> "Study":
        """The study without scale and bootstrap, which other settings may not allow."""
        return replace(self, scale=False, bootstrap=0)

    def ranked(self, progress: Progress | None = None) -> tuple["Study", RankedUnits]:
        """For a job. The file is read each time, so a corrected cell counts at once."""
        _, model, rts, orientation = _METHODS[self.method]
        costs = self.named("cost")
        benefits = self.named("benefit")
        ordinal = [f"{c.name}={c.order}" for c in self.columns if c.order and c.role in CRITERION_ROLES]
        return self, service.rank_file(
            self.path,
            self.options,
            costs,
            benefits,
            next(iter(self.named("names")), None),
            ordinal,
            undesirable=self.named("by-product"),
            fixed=[column.name for column in self.columns if column.fixed],
            period=next(iter(self.named("period")), ""),
            scale=self.scale,
            bootstrap=self.bootstrap,
            numbered=True,
            progress=progress,
            prefer=self.restrictions,
            model=model,
            rts=rts,
            orientation=orientation,
        )


class StudyPage(TablePage):
    BINDINGS: ClassVar = [RESTRICT, METHOD]

    def __init__(self, study: Study) -> None:
        super().__init__()
        self.study = study
        self.file_stem = study.path.stem

    def change(self, study: Study) -> None:
        raise NotImplementedError

    def show_scores(self, found: tuple[Study, RankedUnits]) -> None:
        raise NotImplementedError

    def action_method(self) -> None:
        dialog = Pick("How to score", {name: facts[0] for name, facts in _METHODS.items()}, self.study.method)
        dialog.open(lambda method: self.change(replace(self.study.plain, method=method)))

    def action_restrict(self) -> None:
        study = self.study
        costs = self.study.named("cost")
        benefits = self.study.named("benefit")
        if len(study.criteria) < 2:
            self.notify("A restriction compares two columns. Mark the costs and benefits first.")
            return
        first, second = next(names for names in (costs, benefits, study.criteria) if len(names) > 1)[:2]
        intro = (
            "Each row is judged by the weights that suit it best, unless you restrict them. The example below says "
            f"that {first} counts at least twice as much as {second}, whatever their units. "
            f"You can name {listed(study.criteria, _MOST_NAMES)}."
        )
        texts = [*study.restrictions, *[""] * max(_LEAST_FIELDS - len(study.restrictions), 1)]
        hints = {len(study.restrictions): f"such as {first} >= 2 * {second}"}
        questions = [
            Question(f"rule{at}", f"Restriction {at + 1}", text, hints.get(at, "")) for at, text in enumerate(texts)
        ]

        def rank(**typed: str) -> tuple[Study, RankedUnits]:
            rules = (rule.strip() for text in typed.values() for rule in text.split(";"))
            return replace(study.plain, restrictions=tuple(filter(None, rules))).ranked()

        FormDialog("Restrict the weights", intro, questions, rank, "Rank").open(self.show_scores)
