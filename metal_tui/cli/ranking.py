"""`rank`: data envelopment analysis of any table."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from kb import service
from kb.types.request import ReadOptions
from kb.types.units import RankedUnits
from metal_tui.cli.options import PATH, choice, printer_or_report_options, read_options
from metal_tui.cli.printing import Printer, progress_bar, say
from metal_tui.output.studies import study_legends, study_sheets
from metal_tui.output.study_export import exported_sheets, records_sheet, study_document
from metal_tui.output.study_finding import caution_notes, comparison_sentences, finding_sentence
from metal_tui.output.units import (
    details_sheet,
    latest_period,
    savings_legend,
    score_legend,
    scores_sheet,
    unit_notes,
    units_of,
)
from solver.dea.ranker import MODELS, NORMALISATIONS, ORIENTATIONS, RETURNS_TO_SCALE, SOLVERS


def _setting(flag: str, values: tuple[str, ...], help: str) -> Any:
    return click.option(flag, type=choice(values), default=values[0], show_default=True, help=help)


@click.command()
@click.argument("table", type=PATH)
@click.option("--inputs", multiple=True, required=True, metavar="A,B", help="What a unit uses: less is better.")
@click.option("--outputs", multiple=True, required=True, metavar="C,D", help="What it makes: more is better.")
@click.option("--undesirable", multiple=True, metavar="COL", help="A by-product of which less is better: complaints.")
@click.option("--unit", metavar="COL", help="The column that names the rows. Default: the first.")
@click.option("--period", metavar="COL", help="Rank each period, and measure change. Default: where names repeat.")
@click.option(
    "--fixed", multiple=True, metavar="COL", help="What a unit cannot change. More helps, unless in --outputs."
)
@click.option("--scale", is_flag=True, help="Add scale efficiency and the direction of returns.")
@click.option("--bootstrap", default=0, metavar="N", help="Add corrected scores and intervals, from N draws: 2000.")
@click.option("--seed", default=0, metavar="N", help="For the bootstrap. Default: 0.")
@_setting("--model", MODELS, "radial is CCR or BCC; super is Andersen-Petersen.")
@_setting("--rts", RETURNS_TO_SCALE, "Returns to scale.")
@_setting("--orientation", ORIENTATIONS, "Whether a radial score cuts inputs or raises outputs.")
@_setting("--normalise", NORMALISATIONS, "The units of --prefer in radial and super.")
@click.option("--ordinal", multiple=True, metavar="COL[:cook|single][=low<high]", help="An ordinal criterion.")
@click.option("--prefer", multiple=True, help="A restriction on weights: 'nurses <= 5*doctors'.")
@click.option("--trade", multiple=True, help="Points of the first output that ten times an input is worth: cost=1:2.")
@_setting("--solver", SOLVERS, "The back end.")
@click.option("--details", is_flag=True, help="Also show each unit's targets, weights and slack.")
@read_options
@printer_or_report_options
def rank(table: Path, details: bool, reading: ReadOptions, printer: Printer, **settings: Any) -> None:
    """Rank the rows of any table by data envelopment analysis. -o FILE.html writes a report."""
    with progress_bar() as move_bar:
        ranked = service.rank_file(
            table, reading, progress=lambda done, total: move_bar("Ranking", done / total), **settings
        )
    _print_study(ranked, details, printer)
    say(*unit_notes(ranked))


def _print_study(ranked: RankedUnits, details: bool, printer: Printer) -> None:
    period = latest_period(ranked)
    cautions = caution_notes(ranked, period)
    if printer.format == "json":
        printer.json(study_document(ranked))
    elif printer.format == "csv":
        printer.sheets(None, records_sheet(ranked))
        say(*cautions)
    elif printer.format == "xlsx":
        printer.sheets(None, *exported_sheets(ranked))
        say(*cautions)
    elif printer.format == "html":
        from metal_tui.report.study import study_report

        printer.text(study_report(ranked))
    else:
        sheets = [scores_sheet(ranked, ranked.result.ranking), *study_sheets(ranked)]
        legends = [score_legend(ranked), *study_legends(ranked)]
        if details:
            sheets.append(details_sheet(ranked))
            legends.append(savings_legend(ranked))
        finding = finding_sentence(ranked, units_of(ranked, period))
        if period:
            cautions = [caution.after(f"{period}: ") for caution in cautions]
            finding = f"{period}: {finding}"
        opening = [*cautions, " ".join([finding, *comparison_sentences(ranked.ranker)])]
        replace(printer, always_fits=details).sheets(None, *sheets, opening=opening, caption=" ".join(legends))


COMMANDS = (rank,)
