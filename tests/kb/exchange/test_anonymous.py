import re
import shutil
from dataclasses import replace

import pytest

import kb
from kb.service import KnowledgeBase
from kb.store import datasets, runs, settings
from kb.types.recipes import BLEND, Recipe
from kb.types.runs import AlgorithmRecord, Measurement, Run
from solver.errors import MetalError, Note
from tests.toy import contents

pytestmark = pytest.mark.few_datasets

MARK = "zqx"


@pytest.fixture
def marked(base, customers, tmp_path):
    """A knowledge base with trials on one client's table, and the mark in every text that it can hold."""
    frame = customers.assign(churn=MARK + customers.churn, city=MARK + customers.city, hours=1 + customers.age % 3)
    (folder := tmp_path / MARK).mkdir()
    frame.add_prefix(MARK).iloc[:149].to_csv(path := folder / f"{MARK}.csv", index=False)
    goal = {"positive": f"{MARK}yes", "weight": f"{MARK}hours", "gain": 7654.0, "cost": 3217.0}
    for algorithm in ("logistic_regression", "shallow_tree"):
        kb.fit(path, f"{MARK}churn", algorithm=algorithm, metric="roc_auc", kb=base.path, **goal)
    base.rate(MARK, 0.9, MARK)
    base.save_profile(MARK, base.profile("balanced"), MARK)
    with base.store.write() as db:
        record = datasets.find(db, MARK)
        described = {**record.characteristics, MARK: 1}
        datasets.save(db, replace(record, family=MARK, source=MARK, warnings=(Note(MARK),), characteristics=described))
        runs.add_algorithms(db, [AlgorithmRecord(MARK, MARK, 0, MARK), AlgorithmRecord(BLEND, MARK)])
        runs.update_algorithm(db, AlgorithmRecord("knn", MARK, 1, MARK))
        runs.add_environments(db, {MARK: {"processor": MARK, "reference_seconds": "0.03"}})
        settings.save_values(db, {MARK: MARK})
        run = replace(runs.history_of(db, record.id)[-1], environment=MARK, split=MARK, taken_at=MARK)
        for algorithm, status, recipe in [
            (MARK, "ok", Recipe(MARK)),
            (BLEND, "ok", Recipe(members={MARK: 0.5, "knn": 0.5})),
            ("knn", "failed", Recipe(MARK, code=MARK)),
            ("lda", "ok", Recipe(MARK, code=MARK)),
        ]:
            values = {**run.measurement.values, MARK: 1} if status == "ok" else {}
            taken = replace(run.measurement, algorithm=algorithm, status=status, detail=MARK, values=values)
            runs.add(db, record.id, [replace(run, measurement=taken, recipe=recipe)])
    return base


def read_all(folder):
    return "".join(path.name + path.read_text() for path in folder.iterdir())


def test_an_anonymous_export_names_no_client_and_imports_once(marked, metal, thinned_file, tmp_path):
    metal("export", tmp_path / "shared", "--only", MARK, marked.datasets()[-1].name, "--anonymous")
    text = read_all(tmp_path / "shared")
    assert MARK not in text.casefold() and str(tmp_path) not in text
    assert not re.search(
        r"[0-9a-f]{8}|\d\.\d{6}|\b(149|7654|3217)(\.0)?[,\n](?<!\.149,)", text
    )  # digests, exact figures

    colleague = KnowledgeBase(shutil.copy(thinned_file, tmp_path / "colleague.db"))
    kb.import_results(tmp_path / "shared", kb=colleague.path)
    statuses = {run.algorithm: run.measurement.status for run in colleague.runs("shared-1")}
    assert statuses == {"logistic_regression": "ok", "shallow_tree": "ok", "lda": "ok", "knn": "failed"}
    record = colleague.record("shared-1")
    assert (record.canonical, record.goal.weight, record.characteristics["n_examples"]) == (False, "weight", 150)
    before = contents(colleague)
    kb.import_results(tmp_path / "shared", kb=colleague.path)
    assert contents(colleague) == before


def test_a_colleagues_advice_learns_from_the_shared_trials(base, thinned_file, customers, tmp_path):
    def consult(knowledge_base, frame):
        return kb.advise(frame, profile="accuracy", metric="accuracy", kb=knowledge_base.path)

    record = base.record(consult(base, customers).dataset)
    with base.store.write() as db:
        for algorithm, accuracy in {"knn": 0.95, "logistic_regression": 0.7, "lda": 0.7, "spline_gam": 0.7}.items():
            taken = Measurement(algorithm, "ok", {"accuracy": accuracy}, {}, 150, 5, "", {"accuracy": [accuracy] * 5})
            runs.add(db, record.id, [Run(taken, trial=True, problem=record.problem)])
    kb.export(tmp_path / "shared", anonymous=True, kb=base.path)

    colleague = KnowledgeBase(shutil.copy(thinned_file, tmp_path / "colleague.db"))
    theirs = customers[:140].add_prefix("their_")
    before = consult(colleague, theirs)
    kb.import_results(tmp_path / "shared", kb=colleague.path)
    after = consult(colleague, theirs)
    assert before.entry("knn").rank > before.entry("lda").rank and after.entry("knn").rank < after.entry("lda").rank


def test_a_part_tells_of_no_other_dataset(base, customers, tmp_path):
    kb.advise(customers, name=MARK, kb=base.path)
    later = kb.advise(customers[:140], name="other", kb=base.path)
    base.save_profile(MARK, base.profile("balanced"))
    assert MARK in [each.dataset for each in (*later.neighbours, *later.passed_over)]
    assert kb.export(tmp_path / "part", only="other", kb=base.path).datasets == 1
    assert MARK not in read_all(tmp_path / "part")
    with pytest.raises(MetalError, match="Left out, since fewer than two"):
        kb.export(tmp_path / "none", anonymous=True, kb=base.path)

    base.forget("other")
    kb.import_results(tmp_path / "part", kb=base.path)
    assert base.record("other").profile == later.preferences
