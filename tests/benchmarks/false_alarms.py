"""How often `evaluate` raises an alarm on made-up later rows: from the same source, and from one that has changed.

python -m tests.benchmarks.false_alarms [TRAINING_TABLES]

Half of the models predict a number, and half a class. The baseline is the same model told that rows are independent.
"""

import sys
import tempfile
import warnings
from collections import Counter
from pathlib import Path

from kb import service
from tests.later import RELATIONS, ROWS_IN_A_CLUSTER, fitted, visits

TRAINING_ROWS = 2_000
LATER_ROWS = (100, 300, 600, 1_000, 2_000)
CHANGED_ROWS = 600
BASELINE_TABLES = 2


def counts(knowledge_base, workers, kind, relation, n_tables):
    found = Counter()
    for table in range(n_tables):
        classes = bool(table % 2)
        training = visits(kind, TRAINING_ROWS, table, classes=classes)
        algorithm, metric = ("logistic_regression", "roc_auc") if classes else ("ridge", "rmse")
        unused = [] if kind == relation else list(RELATIONS[kind].values())
        model = fitted(
            knowledge_base, workers, training, "result", algorithm, metric, ignore=unused, **RELATIONS[relation]
        )
        later = {"first_day": TRAINING_ROWS // ROWS_IN_A_CLUSTER, "classes": classes}
        for number, n_rows in enumerate(LATER_ROWS * 2):
            review = model.evaluate(visits(kind, n_rows, 1_000 * (table + 1) + number, **later))
            has_drift = any(drift.drifted for drift in review.drift)
            found.update({"reviews": 1, review.verdict: 1, "drift": has_drift})
            found["alarm"] += has_drift or review.verdict == "worse"
        changed = model.evaluate(visits(kind, CHANGED_ROWS, 500 + table, dose_shift=0.5, dose_effect=0.7, **later))
        found["found worse"] += changed.verdict == "worse"
        found["found drift"] += any(drift.drifted and drift.column == "dose" for drift in changed.drift)
    return found


def main(n_tables=10):
    warnings.simplefilter("ignore")
    keys = ("reviews", "worse", "drift", "alarm", "better", "too_few", "found worse", "found drift")
    print(f"| Rows | Taken as | {' | '.join(keys)} |")
    with tempfile.TemporaryDirectory() as scratch, service.Workers() as workers:
        for kind, relation in [
            *zip(RELATIONS, RELATIONS, strict=True),
            ("group", "independent"),
            ("time", "independent"),
        ]:
            knowledge_base = service.KnowledgeBase(Path(scratch) / f"{kind}-{relation}.db")
            found = counts(
                knowledge_base, workers, kind, relation, int(n_tables) if kind == relation else BASELINE_TABLES
            )
            print(f"| {kind} | {relation} | {' | '.join(str(found[key]) for key in keys)} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
