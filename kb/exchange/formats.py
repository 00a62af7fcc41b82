"""Bring an export of an earlier format up to today's, as the store's migrations do with a knowledge base."""

from dataclasses import replace

from kb.exchange.bundle import Bundle, BundledDataset
from kb.store import upgrades
from kb.types.recipes import Recipe
from kb.types.runs import Run


def upgraded(bundle: Bundle) -> Bundle:
    for item in bundle.items:
        if bundle.export_format == 1:
            item.runs = [_from_format_1(run, bundle) for run in item.runs]
        if bundle.export_format in (1, 2):
            _from_format_2(item, bundle)
    return bundle


def _from_format_1(run: Run, bundle: Bundle) -> Run:
    """The run with a recipe and a split, which format 1 does not name."""
    if run.trial and run.measurement.status == "ok":
        run = replace(run, split=run.measurement.detail)
    if run.environment is None:
        return run
    known = bundle.algorithms.get(run.algorithm)
    recipe = Recipe((known and known.import_path) or "1")
    return replace(run, recipe=recipe, split=run.split if run.trial else "protocol 1")


def _from_format_2(item: BundledDataset, bundle: Bundle) -> None:
    problems = upgrades.problems_of([(run.split, run.measurement.status) for run in item.runs if run.trial])
    of_trials = iter(problems)
    item.runs = [
        replace(
            run,
            recipe=upgrades.recipe_of(run.algorithm, run.recipe.version),
            problem=next(of_trials) if run.trial else "",
        )
        for run in item.runs
    ]
    if made := (bundle.personal or {}).get("datasets", {}).get(item.record.name):
        made["problem"] = problems[-1] if problems else ""
        made["request"] = upgrades.request_of(made["request"])
        made["warnings"] = upgrades.notes_of(made.get("warnings", ()))
        if made["advice"]:
            made["profile"] = made["advice"]["preferences"]
            made["advice"]["notes"] = upgrades.notes_of(made["advice"]["notes"])
