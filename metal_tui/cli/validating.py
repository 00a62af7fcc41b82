"""`validate`: how good the advice of this knowledge base is."""

from typing import Any

import click

from kb import service
from kb.model.advice import METHODS
from kb.model.profiles import DEFAULT_PROFILE
from kb.model.table import TASKS, Task
from metal_tui.cli.options import choice, open_knowledge_base, printer_options
from metal_tui.cli.printing import Printer, progress_bar
from metal_tui.output.experiments import figures_sheet


@click.command()
@click.option("--stage", type=click.IntRange(1, 4), help="One of the paper's experiments. Default: the summary.")
@click.option("--task", "tasks", type=choice(TASKS), multiple=True, help="Default: each that is known.")
@click.option("--profile", "profiles", multiple=True, help="Default: balanced. Repeatable.")
@click.option("--method", "methods", type=choice(["fixed", *METHODS]), multiple=True, help="Default: all.")
@click.option("--seed", type=click.IntRange(0, 2**32 - 1), default=0, help="For the splits and the simulation.")
@click.option("--by-dataset", is_flag=True, help="In stages 1 and 3: the table with a row for each dataset.")
@click.option("--forecasts", is_flag=True, help="Judge the forecasts of time and size instead.")
@click.option("--untuned", is_flag=True, help="Judge only the families that played no part in choosing the method.")
@printer_options
def validate(tasks: tuple[Task, ...], profiles: tuple[str, ...], printer: Printer, **settings: Any) -> None:
    """Measure how good the advice is, with whole families of datasets held out.

    \b
    1  ideal rankings and average ranks, for each ranker
    2  neighbour settings against the leave-one-out null
    3  ranker variants, focused against plain averaging, with Wilcoxon tests
    4  the incremental simulation, with reliability and ratings
    """
    experiment, knowledge_base = service.Experiment(**settings), open_knowledge_base()
    chosen = [knowledge_base.profile(name) for name in profiles]
    with progress_bar() as move_bar:
        rows = service.validate(
            knowledge_base, experiment, tasks, chosen or [knowledge_base.profile(DEFAULT_PROFILE)], move_bar
        )
    document = {"stage": experiment.stage, "results": rows}
    printer.sheets(document, figures_sheet(experiment.title, rows), caption=experiment.caption)


COMMANDS = (validate,)
