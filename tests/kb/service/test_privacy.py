"""What goes to a client holds nothing of other clients, and nothing that singles out a row."""

import io
import json
import stat
import zipfile

import numpy as np
import pandas as pd
import pytest

import kb
from kb import service
from kb.service import Consultation
from kb.types.profiles import BUILT_IN
from kb.types.request import DataRequest
from metal_tui.report import html_report
from tests.simulation import SimulatedWorkers

pytestmark = [pytest.mark.few_datasets, pytest.mark.filterwarnings("ignore")]


def unpacked(content):
    if not zipfile.is_zipfile(io.BytesIO(content)):
        return content
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return b"".join(unpacked(archive.read(name)) for name in archive.namelist())


def test_an_explainable_booster_keeps_no_row_s_extreme_value(base, customers):
    pytest.importorskip("interpret")
    model = kb.fit(customers[["age", "spend"]], "spend", algorithm="ebm", kb=base.path)
    content = unpacked(model.packed.content)
    assert b"term_scores_" in content
    assert [name for name in (b"_bounds_", b"histogram_edges_", b"_target_") if name in content] == []


def test_a_report_names_no_other_client(base, customers):
    kb.advise(customers[3:], name="Acme", kb=base.path)
    assert "Acme" in [each.dataset for each in kb.advise(customers, name="Bolt", kb=base.path).neighbours]
    report = html_report(Consultation.resume(base, "Bolt"))
    assert "Acme" not in report and "earlier consultation" in report


@pytest.mark.parametrize("algorithm", ["ridge", "shallow_tree"])
def test_neither_the_file_nor_the_report_holds_a_rare_level_or_word_a_group_or_a_cell(
    base, customers, tmp_path, algorithm
):
    customers["mail"] = [f"secret{row % 40}@example.org" if row < 130 else f"secret{row}" for row in range(150)]
    customers["doctor"] = [f"secret doctor {row % 15}" for row in range(150)]
    customers["remark"] = [f"client secretword{row} says it is fine" for row in range(150)]
    customers["age"] = ["secret cell", *customers.age[1:]]
    customers.loc[0, "city"] = "Secretville"
    customers.to_csv(tmp_path / "clients.csv", index=False)
    model = kb.fit(tmp_path / "clients.csv", "spend", algorithm=algorithm, group="doctor", kb=base.path)
    assert b"secret" not in unpacked(model.packed.content).lower()
    assert "secret" not in html_report(Consultation.resume(base, "clients")).lower()


@pytest.mark.parametrize(
    ("algorithm", "split"),
    [("ridge", {}), ("shallow_tree", {"independent": True}), ("rbf_network", {}), ("ridge", {"group": "patient_no"})],
)
def test_nothing_that_leaves_holds_what_only_one_or_two_people_have(base, tmp_path, algorithm, split):
    random = np.random.RandomState(0)
    person = np.tile(np.arange(24), 5)
    visits = {
        "patient_no": 7_654_300 + person,
        "who": [f"Qzx{chr(97 + at)} Qzxson" for at in person],
        "visit_date": pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(120) // 24 * 30, "D"),
        "job": np.where(person < 2, "qzx astronaut", np.where(person % 2, "nurse", "baker")),
        "remark": [f"{'qzx' if at < 2 else 'he'} feels fine on day {row}" for row, at in enumerate(person)],
        "pressure": 120 + 40 * (person < 2) + 9 * (person % 2) + random.normal(size=120),
    }
    pd.DataFrame(visits).to_csv(tmp_path / "visits.csv", index=False)
    model = kb.fit(tmp_path / "visits.csv", algorithm=algorithm, kb=base.path, **split)
    consultation = Consultation.resume(base, "visits")
    assert model.card.columns == ("visit_date", "job", "remark")
    assert b"baker" in unpacked(model.packed.content)
    for content in (unpacked(model.packed.content), html_report(consultation).encode()):
        assert b"qzx" not in content.lower() and b"76543" not in content


def test_a_race_delivers_no_training_row_though_neighbours_would_win(base):
    points = np.random.RandomState(0).uniform(-2, 2, (200, 2))
    rows = {"a": points[:, 0], "b": points[:, 1], "y": np.sin(3 * points).prod(axis=1)}
    with base.store.write() as db:
        db.execute("DELETE FROM runs WHERE algorithm NOT IN ('knn', 'svm_rbf', 'ridge', 'shallow_tree')")
    dataset = service.describe(DataRequest("frame"), rows)
    consultation = Consultation.open(base, dataset, BUILT_IN["accuracy"])
    service.try_algorithms(consultation, SimulatedWorkers(), ["knn", "svm_rbf", "ridge"])
    assert consultation.advice.ranking[0].algorithm in ("knn", "svm_rbf")
    workers = SimulatedWorkers(seconds_of=lambda *_: 1)
    for budget in (None, workers.budget(5)):
        card = service.fit(consultation, workers, budget=budget).card
        assert not card.holds_rows and not {"knn", "svm_rbf"} & {card.algorithm, *card.members}
    assert "holds training rows" in " ".join(service.fit(consultation, workers, "knn").notes)


def test_an_export_is_as_private_as_the_knowledge_base_and_its_choice_imports_nothing(
    metal, toy, customers_csv, tmp_path, monkeypatch
):
    kb.advise(customers_csv, kb=toy.path)
    kb.choose("customers", "lda", kb=toy.path)
    metal("export", tmp_path / "all", kb=toy.path)
    assert {stat.S_IMODE(path.stat().st_mode) for path in (tmp_path / "all").iterdir()} == {0o600}

    knowledge = tmp_path / "all" / "knowledge.json"
    text = json.dumps(json.loads(knowledge.read_text()))
    assert '"chosen": "lda"' in text
    knowledge.write_text(text.replace('"chosen": "lda"', '"chosen": "planted:Model"'))
    (tmp_path / "planted.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    monkeypatch.syspath_prepend(tmp_path)
    metal("init", "--empty")
    metal("import", tmp_path / "all")
    assert "not ours" in metal("fit", "customers", "--budget", 3, "-o", tmp_path / "m", status=1).stderr
    assert not (tmp_path / "ran").exists()
