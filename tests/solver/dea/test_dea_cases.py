"""Every expected score in ../shared/dea-cases. GLPK is slow, so it takes only the small tables under VRS."""

import csv
import shutil
from collections import defaultdict
from pathlib import Path

import pytest

import solver

CASES = Path(__file__).resolve().parents[4] / "shared" / "dea-cases"
LARGEST_TABLE_FOR_GLPK = 6
SPECIAL_MODELS = {
    "profile:balanced": {
        "inputs": ["train_time", "test_time", "model_size"],
        "outputs": ["accuracy"],
        "trade": ["train_time=0.1:0.5@1s", "test_time=0.1:0.5@10ms", "model_size=0.1:0.5@1MB"],
    },
    "assurance_region_0.2_5": {
        "model": "radial",
        "normalise": "none",
        "prefer": ["0.2 <= in_nurses/in_doctors <= 5", "0.2 <= out_inpatients/out_outpatients <= 5"],
    },
}


def read_rows(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def all_cases():
    if not CASES.is_dir():
        return [pytest.param(*[None] * 6, marks=pytest.mark.skip(reason="../shared/dea-cases is absent"))]
    groups = defaultdict(list)
    for path in sorted(CASES.glob("*.expected.csv")):
        for row in read_rows(path):
            groups[path.name.split(".")[0], row["model"], row["rts"], row["orientation"]].append(row)
    return [
        pytest.param(*case, rows, back_end, id="-".join([*case, back_end]))
        for case, rows in groups.items()
        for back_end in ("highs", "glpk")
        if back_end == "highs" or (len(rows) <= LARGEST_TABLE_FOR_GLPK and case[2] == "vrs")
    ]


@pytest.mark.parametrize(("name", "model", "rts", "orientation", "expected", "back_end"), all_cases())
def test_scores_match_the_case(name, model, rts, orientation, expected, back_end):
    if back_end == "glpk" and not shutil.which("glpsol"):
        pytest.skip("glpsol is not installed")
    rows = read_rows(CASES / f"{name}.csv")
    table = {column: [row[column] for row in rows] for column in rows[0]}
    settings = {
        "inputs": [column for column in table if column.startswith("in_")],
        "outputs": [column for column in table if column.startswith("out_")],
        "orientation": orientation.replace("none", "in"),
    } | SPECIAL_MODELS.get(model, {"model": model})

    results = {result.unit: result for result in solver.rank(table, rts=rts, solver=back_end, **settings).ranking}

    for row in expected:
        result = results[row["unit"]]
        if row["expected"] == "infeasible":
            assert (result.status, result.score, result.rank) == ("infeasible", None, None)
        else:
            assert result.score == pytest.approx(float(row["expected"]), abs=float(row["tolerance"]))
