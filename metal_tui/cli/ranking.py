"""`rank`: data envelopment analysis of any table."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from kb import service
from kb.types.request import ReadOptions
from metal_tui.cli.options import PATH, choice, printer_options, read_options
from metal_tui.cli.printing import Printer, progress_bar, say
from metal_tui.output.units import details_sheet, exported_sheets, scores_sheet, unit_notes
from solver.dea.ranker import MODELS, NORMALISATIONS, ORIENTATIONS, RETURNS_TO_SCALE, SOLVERS


def _setting(flag: str, values: tuple[str, ...], help: str) -> Any:
    return click.option(flag, type=choice(values), default=values[0], show_default=True, help=help)


@click.command()
@click.argument("table", type=PATH)
@click.option("--inputs", multiple=True, required=True, metavar="A,B", help="Columns of which less is better.")
@click.option("--outputs", multiple=True, required=True, metavar="C,D", help="Columns of which more is better.")
@click.option("--unit", metavar="COL", help="The column that names the rows. Default: the first.")
@_setting("--model", MODELS, "radial is CCR or BCC; super is Andersen-Petersen.")
@_setting("--rts", RETURNS_TO_SCALE, "Returns to scale.")
@_setting("--orientation", ORIENTATIONS, "For the models radial and super.")
@_setting("--normalise", NORMALISATIONS, "The units of --prefer in radial and super.")
@click.option("--ordinal", multiple=True, metavar="COL[:cook|single][=low<high]", help="An ordinal criterion.")
@click.option("--prefer", multiple=True, help="A restriction on weights: 'nurses <= 5*doctors'.")
@click.option("--trade", multiple=True, help="Points of the first output that ten times an input is worth: cost=1:2.")
@_setting("--solver", SOLVERS, "The back end.")
@click.option("--details", is_flag=True, help="Also show each unit's targets beside its values, and its weights.")
@read_options
@printer_options
def rank(table: Path, details: bool, reading: ReadOptions, printer: Printer, **settings: Any) -> None:
    """Rank the rows of any table by data envelopment analysis."""
    with progress_bar() as move_bar:
        ranked = service.rank_file(
            table, reading, progress=lambda done, total: move_bar("Ranking", done / total), **settings
        )
    result, notes, scores = ranked.result, unit_notes(ranked), scores_sheet(ranked)
    head = {"model": result.model, "rts": result.rts, "orientation": result.orientation}
    document = head | {"ranking": list(map(vars, result.ranking)), "notes": notes}
    if printer.format == "xlsx":
        printer.sheets(document, *exported_sheets(ranked))
    elif details and printer.format in ("table", "markdown"):
        replace(printer, always_fits=True).sheets(document, scores, details_sheet(ranked))
    else:
        printer.sheets(document, scores)
    say(*notes)


COMMANDS = (rank,)
