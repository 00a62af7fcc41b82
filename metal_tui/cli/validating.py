"""`validate`: how good the advice of this knowledge base is."""

from typing import Any

import click

from kb import service
from kb.types.advice import METHODS
from kb.types.metrics import MASE, METRICS
from kb.types.profiles import DEFAULT_PROFILE
from kb.types.table import TASKS, Task
from metal_tui.cli.options import choice, open_knowledge_base, printer_options
from metal_tui.cli.printing import Printer, progress_bar
from metal_tui.output.experiments import figures_sheet


@click.command()
@click.option("--stage", type=click.IntRange(1, 4), help="One of the paper's experiments. Default: the summary.")
@click.option("--task", "tasks", type=choice(TASKS), multiple=True, help="Default: each that is known.")
@click.option("--profile", "profiles", multiple=True, help="Default: balanced. Repeatable.")
@click.option("--metric", type=choice(METRICS), help="The quality measure. Default: the profile's.")
@click.option("--method", "methods", type=choice(["fixed", *METHODS]), multiple=True, help="Default: all.")
@click.option("--seed", type=click.IntRange(0, 2**32 - 1), default=0, help="For the splits and the simulation.")
@click.option("--by-dataset", is_flag=True, help="In stages 1 and 3: the table with a row for each dataset.")
@click.option("--forecasts", is_flag=True, help="Judge the forecasts of costs, quality and risk instead.")
@click.option("--untuned", is_flag=True, help="Judge only the families that played no part in choosing the method.")
@click.option("--panels", is_flag=True, help="Judge the advice on panels of series, by default on MASE.")
@printer_options
def validate(
    tasks: tuple[Task, ...], profiles: tuple[str, ...], metric: str | None, printer: Printer, **settings: Any
) -> None:
    """Measure how good the advice is, with whole families of datasets held out, and replay the race.

    \b
    1  ideal rankings and average ranks, for each ranker
    2  neighbour settings against the leave-one-out null
    3  ranker variants, focused against plain averaging, with Wilcoxon tests
    4  the incremental simulation, with reliability and ratings
    """
    settings["panels"] |= metric == MASE.name
    if settings["panels"]:
        metric = metric or MASE.name
    experiment = service.Experiment(**settings)
    knowledge_base = open_knowledge_base()
    chosen = [knowledge_base.profile(name).amended(metric=metric) for name in profiles or [DEFAULT_PROFILE]]
    parts = [experiment, *([] if printer.format == "csv" else experiment.supplements)]  # CSV holds one table
    with progress_bar() as move_bar:
        found = {
            part.supplement or "results": service.validate(knowledge_base, part, tasks, chosen, move_bar)
            for part in parts
        }
    sheets = [
        figures_sheet(part.title, rows)
        for part, rows in zip(parts, found.values(), strict=True)
        if rows or part is experiment
    ]
    caption = " ".join(filter(None, (part.caption for part in parts)))
    printer.sheets({"stage": experiment.stage, **found}, *sheets, caption=caption)


COMMANDS = (validate,)
