import csv
import io
import json

import openpyxl
import pytest

import kb
from kb import service
from kb.store import datasets
from tests.later import delivered, visits

pytestmark = pytest.mark.few_datasets


def test_an_outcome_stays_with_its_consultation(metal, base, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    visits("independent", 400, 0).to_csv("visits.csv", index=False)
    visits("independent", 400, 1, dose_effect=1).to_csv("later.csv", index=False)
    metal("fit", "visits.csv", "ridge", "-o", "m.metal")
    metal("rename", "visits", "clinic")
    kb.evaluate("m.metal", "later.csv", save=False)
    metal("evaluate", "m.metal", "later.csv", "--no-save", "--check", status=3)
    metal("evaluate", "m.metal", "visits.csv", "--check", status=4)
    assert service.outcomes(base, "clinic") == []

    result = metal("evaluate", "m.metal", "later.csv", "--against", "m.metal", "--format", "json")
    review = json.loads(result.stdout)
    assert review["verdict"] == "worse" and 0.1 < review["proposed_rating"] < 0.8
    assert review["against"].items() >= {"name": "m.metal", "score": review["score"], "difference": 0}.items()
    assert f"metal rate clinic {review['proposed_rating']}" in result.stderr
    assert kb.evaluate("m.metal", "later.csv", kb=base.path).dataset == "clinic"
    (outcome,) = service.outcomes(base, "clinic")
    with base.store.write() as db:
        datasets.set_proposal(db, datasets.find(db, "clinic").id, 1.0, "A later trial")
    assert base.record("clinic").proposed_rating == outcome.proposed_rating == review["proposed_rating"]

    metal("export", "out")
    metal("forget", "clinic", "--yes")
    assert "does not hold the model's consultation" in metal("evaluate", "m.metal", "later.csv").stderr
    metal("import", "out")
    assert service.outcomes(base, "clinic") == [outcome]
    assert base.record("clinic").proposal_reason.startswith("On 400 later rows, ridge had RMSE")


def test_ranges_and_reasons_in_each_format_keep_text_as_text(metal, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = visits("independent", 300, 0).replace("west", "=1+1").rename(columns={"dose": "=dose"})
    model = delivered(frame, "result", "ridge")
    model.save("m.metal")
    rows = frame[frame.ward == "=1+1"][:1].assign(**{"=dose": 2.5, "level": 0})
    rows.to_csv("new.csv", index=False)
    words = ("predict", "m.metal", "new.csv", "--range", 0.8, "--reasons", 2)

    (record,) = json.loads(metal(*words, "--format", "json").stdout)["predictions"]
    assert [record[key] for key in ("prediction", "low", "high")] == pytest.approx(
        list(model.predict_range(rows).iloc[0])
    )
    assert [(each["column"], each["value"]) for each in record["reasons"]] == [("=dose", 2.5), ("ward", "=1+1")]
    (line,) = csv.DictReader(io.StringIO(metal(*words).stdout))
    assert (line["reason_1"], line["value_2"], float(line["effect_1"])) == (
        "'=dose",
        "'=1+1",
        pytest.approx(5, abs=0.5),
    )
    assert "=dose 2.5 (+" in metal(*words, "--format", "table").stdout
    metal(*words, "-o", "out.xlsx")
    cells = list(openpyxl.load_workbook("out.xlsx").active.rows)[1]
    assert [cell.data_type for cell in cells] == list("nnnsnnssn")
