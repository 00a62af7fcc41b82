import csv
import io
import json
import pickle
import zipfile
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.base import clone, is_classifier
from sklearn.model_selection import cross_val_score

import kb
from kb.delivery import model_file, new_rows
from kb.delivery.assembling import assemble_untested
from kb.model import wrap_predictor
from kb.recipes.calls import build
from kb.recipes.catalogue import WITH_VARIANTS
from kb.recipes.pipelines import pipeline_call
from kb.trials.rows import rows_of
from kb.types.request import NO_GOAL, Goal
from tests.consulting import stored_advice
from tests.later import delivered, visits
from tests.learning import algorithm_for, table_of

pytestmark = pytest.mark.few_datasets


@pytest.fixture
def clients(customers):
    """With a date, text, many levels and gaps."""
    customers.insert(0, "joined", pd.date_range("2022-01-01", periods=150, freq="3D"))
    customers.insert(0, "shop", [f"shop {row % 40}" for row in range(150)])
    customers.insert(
        3, "remark", [f"client {row} says {word} thing" for row, word in enumerate(["one", "another"] * 75)]
    )
    customers.loc[::9, ["spend", "city", "joined", "remark"]] = None
    return customers


def trained(frame, target, algorithm):
    table = table_of(frame, target)
    recipe = algorithm_for(table.task, algorithm)
    pipeline = build(pipeline_call(recipe, table.reading)).fit(table.attributes, table.labels)
    untested = assemble_untested(algorithm, [pipeline], [1.0], rows_of(table, NO_GOAL))
    card = replace(untested.card, dataset="frame", versions=model_file.library_versions({recipe.package}))
    return wrap_predictor(replace(untested, card=card))


@pytest.fixture
def saved(clients, tmp_path):
    trained(clients, "churn", "logistic_regression").save(tmp_path / "churn.metal")
    return tmp_path / "churn.metal"


def rewritten(path, change=None, pipeline=None):
    with zipfile.ZipFile(path) as archive:
        index, packed = json.loads(archive.read("model.json")), archive.read("pipeline.skops")
    if change:
        change(index)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("model.json", json.dumps(index))
        archive.writestr("pipeline.skops", pipeline or packed)
    return path


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("task", "name"),
    [
        (task, name)
        for task, ours in WITH_VARIANTS.items()
        for name, algorithm in ours.items()
        if not (algorithm.in_time or algorithm.needs_log_link)
    ],
)
def test_every_recipe_learns_survives_its_file_and_predicts_each_row_on_its_own(clients, tmp_path, task, name):
    worth = 1000 * clients.age - 300 * clients.spend.fillna(80)
    clients["churn"] = worth if task == "regression" else np.where(worth > worth[110:].median(), "yes", "no")
    model = trained(clients[:110], "churn", name)
    assert model.score(clients[110:], clients.churn[110:]) > 0.6  # a constant has 0.5, or an R² of 0
    assert task == "regression" or hasattr(model, "predict_proba")
    assert model.save(tmp_path / "model") == []
    loaded, new = kb.load_model(tmp_path / "model"), clients.iloc[:12, ::-1].assign(city=["Oslo", "Graz", None] * 4)
    answer = "predict_proba" if hasattr(model, "predict_proba") else "predict"
    together, singly = getattr(model, answer)(new), [getattr(loaded, answer)(new[row : row + 1])[0] for row in range(3)]
    if together.dtype == object:
        assert list(together[:3]) == singly
    else:
        np.testing.assert_allclose(singly, together[:3], rtol=1e-6, atol=1e-9)


def test_fit_then_predict_a_file_in_another_order_and_spelling(metal, base, clients, tmp_path):
    clients.to_csv(tmp_path / "clients.csv", index=False)
    run = metal("fit", tmp_path / "clients.csv", "lda", "-o", tmp_path / "m", "--metric", "roc_auc", "--format", "json")
    card = json.loads(run.stdout)
    assert (card["target"], card["metric"], card["rows"], card["columns"][0]) == ("churn", "roc_auc", 150, "shop")
    assert card["scores"]["roc_auc"] == base.runs("clients")[0].measurement.values["roc_auc"] > 0.8
    assert json.loads(metal("describe", tmp_path / "m", "--format", "json").stdout)["scores"] == card["scores"]
    assert str(tmp_path) not in zipfile.ZipFile(tmp_path / "m").read("model.json").decode()

    whole = json.loads(metal("predict", tmp_path / "m", tmp_path / "clients.csv", "--format", "json").stdout)[
        "predictions"
    ]
    assert np.mean([row["prediction"] for row in whole] == clients.churn) > 0.75
    new = clients[clients.city != "Graz"].iloc[:, -2::-1].rename(columns=str.upper).assign(id=lambda rows: -rows.index)
    new.to_csv(tmp_path / "new.csv", index=False, sep=";", decimal=",", date_format="%d.%m.%Y")
    rows = list(
        csv.DictReader(io.StringIO(metal("predict", tmp_path / "m", tmp_path / "new.csv", "--keep", "ID").stdout))
    )
    assert list(rows[0]) == ["id", "prediction", "p_no", "p_yes"] and [int(row["id"]) for row in rows] == list(new.id)
    assert [float(row["p_yes"]) for row in rows] == pytest.approx(
        [whole[at]["probabilities"]["yes"] for at in new.index]
    )


def test_fit_learns_from_all_rows_and_tests_on_the_sample(base, customers, monkeypatch):
    monkeypatch.setattr("kb.reading.limits.SAMPLE_ROWS", 60)
    model = kb.fit(customers, "churn", algorithm="knn", kb=base.path, save=False)
    assert (
        model.predictor.pipelines[0].estimator_.model_.n_samples_fit_ == model.card.rows == 150
        and "of 60 rows" in model.card.folds
    )
    assert not any(listing.origin == "own" for listing in base.datasets())


def test_fit_takes_the_stored_pick_folds_and_trial(metal, base, customers_csv, tmp_path):
    metal("advise", customers_csv, "--profile", "understandable", "--group", "city")
    for _ in range(2):
        card = json.loads(metal("fit", "customers", "-o", tmp_path / "m", "--format", "json").stdout)
    assert card["algorithm"] == stored_advice(base, "customers").ranking[0].algorithm
    assert "grouped by city" in card["folds"] and len(base.history("customers")) == 1


def test_a_fit_over_its_limit_writes_nothing(metal, base, customers_csv, tmp_path):
    metal("fit", customers_csv, "lda", "-o", tmp_path / "m")
    earlier = (tmp_path / "m").read_bytes()
    run = metal("fit", customers_csv, "tests.estimators:Spins", "--time-limit", 0.2, "-o", tmp_path / "m", status=1)
    assert "raise the limit (--time-limit)" in run.stderr and (tmp_path / "m").read_bytes() == earlier


@pytest.mark.parametrize("labels", [[1, -1], [True, False], ["1", "0"], [0.5, 2.0]])
def test_python_gets_its_own_labels_back(customers, labels):
    customers["churn"] = np.where(customers.churn == "yes", *labels)
    model = trained(customers, "churn", "lda")
    assert {(type(label), label) for label in model.predict(customers).tolist()} == {(type(x), x) for x in labels}
    assert np.mean(model.predict(customers) == customers.churn) > 0.75


@pytest.mark.parametrize("form", ["csv", "json", "table", "markdown"])
def test_labels_come_back_as_typed_and_stay_text(metal, customers, tmp_path, form, monkeypatch):
    monkeypatch.setattr(new_rows, "_SLICE_ROWS", 40)
    trained(customers.assign(churn=np.where(customers.churn == "yes", "-1", "=a\x1b")), "churn", "lda").save(
        tmp_path / "m"
    )
    customers.to_csv(tmp_path / "new.csv", index=False)
    text = metal("predict", tmp_path / "m", tmp_path / "new.csv", "--format", form).stdout
    assert "\x1b" not in text and len(text.splitlines()) == 151 + (form != "csv")
    if form == "csv":
        assert {row["prediction"] for row in csv.DictReader(io.StringIO(text))} == {"-1", "'=a\\x1b"}
    if form == "json":
        assert {row["prediction"] for row in json.loads(text)["predictions"]} == {"-1", "=a\x1b"}


def test_a_lacking_column_is_refused_and_strange_values_draw_notes(metal, saved, clients, tmp_path):
    clients.drop(columns="age").to_csv(tmp_path / "new.csv", index=False)
    run = metal("predict", saved, tmp_path / "new.csv", "-o", tmp_path / "out.csv", status=1)
    assert "'age'" in run.stderr and not (tmp_path / "out.csv").exists()
    clients.assign(spend=clients.spend * 1000, city="Oslo").to_csv(tmp_path / "new.csv", index=False)
    notes = metal("predict", saved, tmp_path / "new.csv").stderr
    assert "far outside the range seen in training: 'spend' in 133 rows." in notes and "'Oslo'" in notes
    with pytest.warns(UserWarning, match="far outside"):
        kb.load_model(saved).predict(clients.assign(age=1000))


def test_every_kind_of_frame_gives_the_same(base, customers):
    import polars as pl

    columns = customers.to_dict("list")
    forms = [customers, columns, pa.table(columns), pl.DataFrame(columns)]
    assert {kb.advise(form, "churn", kb=base.path).dataset for form in forms} == {"frame"}
    model = kb.fit(forms[-1], "churn", algorithm="lda", kb=base.path)
    assert len({model.predict_proba(form).tobytes() for form in forms}) == 1


def test_scikit_learns_tools_take_a_model(saved, clients):
    model = kb.load_model(saved)
    assert isinstance(model, kb.Model) and is_classifier(model) and list(model.classes_) == ["no", "yes"]
    assert cross_val_score(model, clients, clients.churn, cv=2, scoring="roc_auc").mean() > 0.8
    assert not hasattr(clone(model), "is_fitted_")
    assert list(pickle.loads(pickle.dumps(model)).predict(clients)) == list(model.predict(clients))


def test_an_own_algorithm_loads_only_on_the_users_word(metal, base, customers_csv, tmp_path):
    assert (
        "--trust tests.estimators.Chatters"
        in metal("fit", customers_csv, "tests.estimators:Chatters", "-o", tmp_path / "m").stderr
    )
    assert "tests.estimators.Chatters" in metal("predict", tmp_path / "m", customers_csv, status=1).stderr
    assert (
        len(metal("predict", tmp_path / "m", customers_csv, "--trust", "tests.estimators.Chatters").stdout.split())
        == 151
    )


def test_what_a_model_file_names_is_never_imported(saved, tmp_path, monkeypatch):
    (tmp_path / "planted.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    monkeypatch.syspath_prepend(tmp_path)
    changed = io.BytesIO()
    with zipfile.ZipFile(zipfile.ZipFile(saved).open("pipeline.skops")) as old, zipfile.ZipFile(changed, "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b"kb.steps.features", b"planted"))
    rewritten(saved, lambda index: index["card"]["versions"].update(planted="1"), changed.getvalue())
    with pytest.raises(kb.MetalError, match=r"planted\.\w+', which METAL does not know"):
        kb.load_model(saved)
    assert not (tmp_path / "ran").exists()


def test_under_other_library_versions_a_model_must_give_its_old_answers(saved):
    rewritten(saved, lambda index: index["card"]["versions"].update({"scikit-learn": "1.0.0"}))
    with pytest.warns(UserWarning, match="made with scikit-learn 1.0.0"):
        kb.load_model(saved)
    for spoiled in ({"change": lambda index: index["predictions"][0].reverse()}, {"pipeline": b"unreadable here"}):
        with pytest.raises(kb.MetalError, match=r"pip install scikit-learn==1\.0\.0"):
            kb.load_model(rewritten(saved, **spoiled))


@pytest.mark.parametrize(
    ("spoil", "complaint"),
    [
        (lambda path: path.unlink(), "no such file"),
        (lambda path: path.write_bytes(pickle.dumps(print)), "not a METAL model"),
        (lambda path: path.write_bytes(path.read_bytes()[:-200]), "damaged"),
        (lambda path: rewritten(path, lambda index: index.pop("reading")), "damaged"),
        (lambda path: rewritten(path, pipeline=b"torn"), "damaged"),
        (lambda path: rewritten(path, lambda index: index.update(format=99)), "newer METAL"),
    ],
)
def test_a_file_that_is_no_usable_model_gets_a_plain_message(metal, saved, customers_csv, spoil, complaint):
    spoil(saved)
    assert complaint in metal("predict", saved, customers_csv, status=1).stderr


def test_a_vocabulary_is_stored_as_one_text(clients, tmp_path):
    clients["remark"] = [" ".join(f"word{row * at}" for at in range(20)) for row in range(150)]
    model = trained(clients, "churn", "lda")
    model.save(tmp_path / "model")
    with zipfile.ZipFile(tmp_path / "model") as file, zipfile.ZipFile(file.open("pipeline.skops")) as pipeline:
        assert len(pipeline.namelist()) < 100
    np.testing.assert_allclose(kb.load_model(tmp_path / "model").predict_proba(clients), model.predict_proba(clients))


@pytest.mark.parametrize("classes", [False, True])
def test_a_model_in_time_order_is_refitted_in_time_order_and_predicts_one_row(classes):
    model = delivered(visits("time", 300, 0, classes=classes), "result", "small_boosting", goal=Goal(time="day"))
    grown = visits("time", 400, 0, classes=classes)
    refitted = clone(model).fit(grown, grown.result)
    assert (refitted.card.split, refitted.card.last_time) == (model.card.split, model.card.last_time + 10)
    assert refitted.predict(grown[-1:])[0] == pytest.approx(refitted.predict(grown)[-1])


@pytest.mark.parametrize("bytes_for_a_class", [0, model_file._BYTES_FOR_A_CLASS])
def test_a_file_that_packs_far_better_than_usual_still_opens(tmp_path, monkeypatch, bytes_for_a_class):
    monkeypatch.setattr(model_file, "_MOST_BYTES", 1e5)
    monkeypatch.setattr(model_file, "_MOST_GROWTH", 2)
    monkeypatch.setattr(model_file, "_BYTES_FOR_A_CLASS", bytes_for_a_class)
    frame = pd.DataFrame({"x": np.arange(300.0) / 7, "kind": [f"k{row // 10}" for row in range(300)]})
    model = trained(frame, "kind", "extra_trees")
    model.save(tmp_path / "m.metal")
    assert list(kb.load_model(tmp_path / "m.metal").predict(frame)) == list(model.predict(frame))
    is_packed = zipfile.ZipFile(tmp_path / "m.metal").getinfo("pipeline.skops").compress_type == zipfile.ZIP_DEFLATED
    assert is_packed == bool(bytes_for_a_class)
