"""The questions before a history is imported, and before datasets are exported."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import ClassVar

from textual.binding import Binding
from textual.containers import VerticalScroll
from textual.content import Content

from kb import service
from kb.types.exchange import Exported, Imported, parse_hints
from metal_tui.screens.dialogs import Dialog, FormDialog, Question, whole_number
from metal_tui.screens.page import Page
from metal_tui.widgets.text import TextBlock, literal
from solver.errors import MetalError
from solver.names import counted, find_name

# The field that each remedy means.
REMEDY_FIELDS = {
    "name": "Dataset",
    "examples": "Rows",
    "column": "Columns",
    "alias": "Aliases",
    "datasets": "Counts",
    "mix": "metal import FILE --mix",
    "empty": "metal --kb NEW.db init --empty",
    "force": "Replace: yes",
}
_SEPARATOR = ";"


class _Outcome(Dialog[None]):
    """What was done, with its notes, which are too many for a passing notice."""

    BINDINGS: ClassVar = [Binding("enter,q", "cancel", show=False)]
    DEFAULT_CSS = "_Outcome VerticalScroll { height: auto; max-height: 18; }"

    def __init__(self, title: str, paragraphs: Sequence[Content]) -> None:
        super().__init__(title, "Enter Close", VerticalScroll(TextBlock(*paragraphs)))


def offer_import(page: Page, imported: Callable[[], object]) -> None:
    def work(path: str, name: str, examples: str, columns: str, aliases: str, counts: str) -> Imported:
        hints = parse_hints(name, whole_number(examples, "Rows", 1), _split(columns), _split(aliases))
        results = _as_path(path, "the file or the folder to import")
        table = Path(counts).expanduser() if counts else None
        return service.import_results(page.session.knowledge_base.path, results, table, hints=hints)

    def show(done: Imported) -> None:
        imported()
        page.app.push_screen(_Outcome("Imported", [*map(literal, done.summary), *map(page.noted, done.notes)]))

    questions = [
        Question("path", "File", hint="MLflow's runs as CSV, or an export's folder"),
        Question("name", "Dataset", hint="only if the runs name none"),
        Question("examples", "Rows", hint="only if the runs do not say"),
        Question("columns", "Columns", hint="if asked: dataset=COL; roc_auc=COL"),
        Question("aliases", "Aliases", hint="if asked: MyNet=mlp; MyTrees=lightgbm"),
        Question("counts", "Counts", hint="if asked: a table of the datasets"),
    ]
    FormDialog("Import a history", "", questions, work, "Import").open(show)


def offer_export(page: Page, marked: str) -> None:
    """`marked` is the name of the dataset that is proposed, or empty for all."""

    def work(folder: str, only: str, anonymous: str, force: str) -> tuple[Path, Exported]:
        path = _as_path(folder, "the folder to write")
        names = [marked] if marked and only == marked else _split(only)
        knowledge_base = page.session.knowledge_base
        return path, service.export(
            knowledge_base, path, only=names, anonymous=_is_yes(anonymous), force=_is_yes(force)
        )

    def show(found: tuple[Path, Exported]) -> None:
        path, done = found
        summary = literal(f"Exported {counted(done.datasets, 'dataset')} to {path.absolute()}.")
        page.app.push_screen(_Outcome("Exported", [summary, *map(page.noted, done.notes)]))

    questions = [
        Question("folder", "Folder", "metal-export"),
        Question("only", "Datasets", marked, "all; or names, with ; between them"),
        Question("anonymous", "Anonymous", "yes"),
        Question("force", "Replace", "no"),
    ]
    intro = "For a colleague to import. An anonymous export holds no names, columns, paths or notes."
    FormDialog("Share what was learned", intro, questions, work, "Export").open(show)


def _split(typed: str) -> list[str]:
    return [part for part in map(str.strip, typed.split(_SEPARATOR)) if part]


def _is_yes(typed: str) -> bool:
    return find_name(typed, ("yes", "no"), "answer") == "yes"


def _as_path(typed: str, what: str) -> Path:
    if not typed:
        raise MetalError(f"Name {what}.")
    return Path(typed).expanduser()
