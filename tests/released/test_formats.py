"""What a release stored opens whole. The files in this folder were written by releases, and are never made again."""

import json
import pkgutil
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

import kb
from kb import service
from kb.delivery import model_file
from kb.service import KnowledgeBase, from_counts
from kb.store import integrity
from kb.types.profiles import BUILT_IN
from solver.errors import MetalError
from tests.consulting import advice_on, stored_advice

HERE = Path(__file__).parent


def test_a_knowledge_base_of_format_1_opens_whole(tmp_path):
    base = KnowledgeBase(shutil.copy(HERE / "format-1.db", tmp_path))
    assert integrity.problems(base.store) == [] and len(base.datasets()) == 22
    heir = stored_advice(base, "heir")
    assert (heir.profile, heir.neighbours[0].dataset, heir.set_aside[0].algorithm) == ("frugal", "client", "heavy")
    assert [(rating.quality, rating.note) for rating in base.ratings("client")] == [(0.5, "slow"), (0.9, "")]
    assert base.profile("frugal").limits == ("test_time<=0.02",)
    assert stored_advice(base, "client", BUILT_IN["accuracy"]).ranking[0].algorithm == "heavy"
    assert advice_on(base, from_counts(200, 5, 0, 2)).saved


def md2(path):
    with closing(sqlite3.connect(f"file:{path}?immutable=1", uri=True)) as db:
        db.row_factory = sqlite3.Row
        return [dict(row) for row in db.execute("SELECT * FROM md2 ORDER BY dataset_id, algorithm, trial")]


def assert_holds_the_runs_of_format_1(base):
    assert service.find_problems(base) == []
    assert [(run.algorithm, run.recipe.version, run.split) for run in base.runs("iris")] == [
        ("shallow_tree", "1", "protocol 1"),
        ("lda", "1", "10 folds, grouped by petal width (cm)"),
        ("naive_bayes", "1", "10 folds, at random"),
    ]
    assert base.runs("wine")[2].recipe.version == "sklearn.linear_model.RidgeClassifier"
    advice = stored_advice(base, "iris")
    grouped, latest = (run.measurement.values["accuracy"] for run in base.runs("iris")[1:])
    assert (advice.profile, advice.quality, advice.entry("naive_bayes").forecast.quality) == ("accuracy", 0.8, latest)
    assert grouped == pytest.approx(293 / 300) and not advice.entry("lda").forecast.measured
    assert "on different folds" in " ".join(advice.notes) and "by another recipe" in " ".join(advice.notes)
    assert "phone" in base.profiles()
    assert service.reopen(base.record("iris")).rows.n_examples == 150


def test_the_migration_keeps_every_value_of_every_run_and_a_copy(tmp_path):
    base, before = KnowledgeBase(shutil.copy(HERE / "format-1-runs.db", tmp_path)), md2(HERE / "format-1-runs.db")
    assert_holds_the_runs_of_format_1(base)
    assert [{column: row[column] for column in before[0]} for row in md2(base.path)] == before
    assert md2(f"{base.path}.format-1.bak") == before


def test_a_read_only_file_of_format_1_opens_and_stays_as_it_is(tmp_path):
    path = Path(shutil.copy(HERE / "format-1-runs.db", tmp_path))
    path.chmod(0o444)
    base = KnowledgeBase(path)
    assert_holds_the_runs_of_format_1(base)
    with pytest.raises(MetalError, match="read-only"):
        base.rate("iris", 0)
    assert path.read_bytes() == (HERE / "format-1-runs.db").read_bytes() and list(tmp_path.iterdir()) == [path]


def test_an_export_of_format_1_imports_whole(tmp_path):
    base = KnowledgeBase(tmp_path / "new.db", empty=True)
    service.import_results(base.path, HERE / "export-1")
    assert_holds_the_runs_of_format_1(base)


def opened(tmp_path):
    return KnowledgeBase(shutil.copy(HERE / "format-2.db", tmp_path))


def imported(tmp_path):
    base = KnowledgeBase(tmp_path / "new.db", empty=True)
    service.import_results(base.path, HERE / "export-2")
    return base


@pytest.mark.parametrize("source", [opened, imported])
def test_format_2_keeps_its_blend_and_its_trials_and_delivers(tmp_path, source):
    base = source(tmp_path)
    assert service.find_problems(base) == []
    advice = stored_advice(base, "diabetes")
    assert (advice.metric.name, advice.profile, advice.chosen) == ("rmse", "accuracy", "blend")
    assert [(rating.quality, rating.note) for rating in base.ratings("diabetes")] == [(0.8, "raced")]
    measured = [advice.entry(name).forecast.quality for name in ("blend", "ridge")]
    assert measured == pytest.approx([55.1207, 55.0900], abs=1e-4)
    assert base.history("diabetes")[-1].recipe.members == {"ridge": 0.617, "extra_trees": 0.275, "knn": 0.108}
    assert base.record("iris").goal.group == "petal width (cm)"
    assert [run.algorithm for run in base.history("iris")] == ["lda", "naive_bayes"]

    card = kb.fit("diabetes", kb=base.path).card
    assert card.algorithm == "blend" and "ridge" in card.members and 52 < card.expected < 58


@pytest.mark.filterwarnings("ignore::UserWarning")  # of unseen levels, and perhaps of versions
@pytest.mark.parametrize(
    ("name", "method", "answers"),
    [
        ("classifier-1.metal", "predict_proba", [[0.968679, 0.031321], [0.032457, 0.967543], [0.508425, 0.491575]]),
        ("regressor-1.metal", "predict", [164.1478, 68.7756, 82.7467]),
    ],
)
def test_a_model_file_of_format_1_gives_its_answers(name, method, answers):
    rows = {
        "remark": ["late late", "good", None],
        "joined": ["03.02.2024", "25.12.2023", None],
        "shop": ["s1", "s99", None],
        "city": ["Köln", "Oslo", None],
        "age": [70, 21, None],
    }
    card = model_file.read_index(HERE / name).card
    assert (card.rows, set(card.columns)) == (240, set(rows))
    try:
        model = kb.load_model(HERE / name)
    except MetalError as error:
        assert model_file.other_versions(card) and "other library versions" in error.cause
        pytest.skip("the libraries here cannot run it")
    assert getattr(model, method)(rows) == pytest.approx(np.array(answers), rel=1e-4)


PINNED_MODELS = json.loads((HERE / "models-1" / "answers.json").read_text())


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(("name", "pinned"), PINNED_MODELS["answers"].items())
def test_each_kind_of_pipeline_of_format_1_gives_its_answers_also_when_saved_again(name, pinned, tmp_path):
    path = HERE / "models-1" / f"{name}.metal"
    try:
        released = kb.load_model(path)
    except MetalError as error:
        assert "other library versions" in error.cause or "pip install" in str(error)
        pytest.skip("the libraries here cannot run it")
    released.save(tmp_path / "again.metal")
    for model in (released, kb.load_model(tmp_path / "again.metal")):
        assert model.card.members == pinned["members"]
        predicted = model.predict(PINNED_MODELS["rows"]).tolist()
        if "predict_proba" not in pinned:
            assert predicted == pytest.approx(pinned["predict"], rel=1e-6)
        else:
            assert predicted == pinned["predict"]
            assert model.predict_proba(PINNED_MODELS["rows"]) == pytest.approx(np.array(pinned["predict_proba"]))


def test_every_class_of_ours_that_a_model_file_may_name_is_still_there():
    ours = [name for name in model_file.TRUSTED_TYPES if name.startswith("kb.")]
    assert ours and all(isinstance(pkgutil.resolve_name(name), type) for name in ours)
