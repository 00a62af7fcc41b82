"""List what deserves a second look in a knowledge base's measurements: leaks, broken runs and timing outliers.

python scripts/screen_repository.py KNOWLEDGE_BASE MANIFEST
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from kb.advice.costs import fit_costs, forecast_costs
from kb.advice.distances import family_splits
from kb.advice.knowledge import Knowledge
from kb.advice.matrices import shared_names
from kb.characteristics.leaks import telltale_columns
from kb.exchange.manifest import read_manifest
from kb.reading.load import read_table
from kb.service import KnowledgeBase
from kb.types.metrics import metrics_of
from kb.types.table import TASKS

PERFECT = 0.999
OUTLIER_FACTOR = 5


def leaks(manifest: Path) -> Iterator[str]:
    for row in read_manifest(manifest):
        table = read_table(row.request)
        for column, share in telltale_columns(table).items():
            yield f"leak?    {table.name}: {column} alone explains {share:.1%}"


def broken_runs(knowledge: Knowledge) -> Iterator[str]:
    for record, status, accuracy in zip(knowledge.records, knowledge.status, knowledge.values["accuracy"], strict=True):
        if np.nanmax(accuracy) >= PERFECT:
            yield f"perfect  {record.name}: best {np.nanmax(accuracy):.4f}, median {np.nanmedian(accuracy):.4f}"
        for algorithm, ending in zip(knowledge.algorithms, status, strict=True):
            if ending != "ok":
                yield f"broken   {record.name}: {algorithm} {ending or 'never ran'}"


def timing_outliers(knowledge: Knowledge) -> Iterator[str]:
    """Times far from what the other families lead one to expect."""
    names = shared_names(knowledge)
    for tested, others in family_splits(knowledge):
        targets = [knowledge.characteristics[position] for position in tested]
        forecasts = forecast_costs(fit_costs(knowledge.subset(others), names), names, targets, knowledge.rows[tested])
        for cost in ("train_time", "test_time"):
            ratios = knowledge.values[cost][tested] / forecasts[cost][0]
            for row, column in np.argwhere(np.abs(np.log(ratios)) > np.log(OUTLIER_FACTOR)):
                name = knowledge.records[tested[row]].name
                algorithm = knowledge.algorithms[column]
                yield f"outlier  {name}: {algorithm} {cost} is {ratios[row, column]:.2f} times the forecast"


def main(path: str, manifest: str) -> None:
    base = KnowledgeBase(path)
    findings = list(leaks(Path(manifest)))
    known = {listing.task for listing in base.datasets() if listing.canonical}
    for task in (task for task in TASKS if task in known):
        knowledge = base.engine(metrics_of(task)[0]).knowledge
        findings += [*broken_runs(knowledge), *timing_outliers(knowledge)]
    print(*sorted(findings), sep="\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
