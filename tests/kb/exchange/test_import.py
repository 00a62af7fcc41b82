import json
import shutil
from dataclasses import replace

import pytest

from kb import service
from kb.exchange import repository
from kb.exchange.reading import read_bundle
from kb.recipes.catalogue import CATALOGUE
from kb.service import KnowledgeBase, describe, from_counts
from kb.store import datasets, integrity, runs
from kb.types.datasets import Rating
from kb.types.metrics import ACCURACY, POISSON, metrics_of
from kb.types.profiles import BUILT_IN
from kb.types.request import DataRequest
from kb.types.runs import Measurement, Run
from solver.errors import MetalError
from tests.consulting import advice_on, stored_advice
from tests.toy import HEADER, contents, import_folder, result_rows, toy_base, write_tables


@pytest.fixture
def empty(tmp_path):
    return KnowledgeBase(tmp_path / "empty.db", empty=True)


def accuracies(base, name="d100"):
    return {result.measurement.algorithm: result.measurement.values["accuracy"] for result in base.runs(name)}


@pytest.mark.parametrize(
    ("column", "cells", "expected"),
    [
        ("Error", [4, 8], [1, 0.5]),
        ("error", [0, 0.2], [1, 0]),
        ("error_rate", [0.1, 0.25], [0.9, 0.75]),
        ("Accuracy", [90, 75], [0.9, 0.75]),
    ],
)
def test_quality_is_brought_onto_one_scale(tmp_path, column, cells, expected):
    base = toy_base(tmp_path, [["d100", "a", cells[0]], ["D100", "b", cells[1]]], ["Dataset", "Algorithm", column])
    assert list(accuracies(base).values()) == pytest.approx(expected)
    assert advice_on(base, from_counts(500, 5, 0, 2)).ranking[0].algorithm == "a"


@pytest.mark.parametrize(
    ("row", "complaint"),
    [
        (["d100", "new", "high", 1, 1, 1, "ok"], "'high' is not a number"),
        (["d100", "new", 1.7, 1, 1, 1, "ok"], "accuracy is 1.7"),
        (["d100", "new", 0.7, -1, 1, 1, "ok"], "train_time is negative"),
        (["d100", "quick", 0.7, 1, 1, 1, "ok"], "line 2 too"),
        (["d1000", "new", 0.7, 1, 1, 1, "ok"], "no dataset 'd1000'"),
        (["d100", "", 0.7, 1, 1, 1, "ok"], "algorithm is missing"),
        (["d100", "new", 0.7, 1, 1, 1, "fine"], "status is 'fine'"),
    ],
)
def test_a_bad_line_is_named_and_nothing_is_imported(empty, tmp_path, row, complaint):
    before = contents(empty)
    with pytest.raises(MetalError, match=rf"(?i)results.csv.*line 82.*{complaint}"):
        import_folder(empty, write_tables(tmp_path / "in", [*result_rows(), row]))
    assert contents(empty) == before


def test_a_clash_found_late_undoes_the_whole_import(toy, tmp_path):
    before = contents(toy)
    sets = [["fresh", 50, 1, 1, 2], ["d100", 999, 1, 1, 2]]
    rows = [[name, *row[1:]] for name in ("fresh", "d100") for row in result_rows()[:4]]
    with pytest.raises(MetalError, match="line 3: the knowledge base has another dataset called 'd100'"):
        import_folder(toy, write_tables(tmp_path / "in", rows, datasets=sets))
    assert contents(toy) == before


def test_other_algorithms_are_not_mixed_in_without_a_word(base, tmp_path):
    folder = write_tables(tmp_path / "in")
    with pytest.raises(MetalError, match="one of their own"):
        import_folder(base, folder)
    import_folder(base, folder, mix=True)
    assert base.record("d100").canonical


def test_an_extra_criterion_can_be_traded(tmp_path):
    rows = [[*row, 1e6 if row[1] == "heavy" else 1] for row in result_rows()]
    base, large = toy_base(tmp_path, rows, [*HEADER, "energy"]), from_counts(90_000, 6, 0, 2)
    picks = [advice_on(base, large, BUILT_IN["balanced"].amended(trade=t)).ranking[0] for t in ([], ["energy=3:4"])]
    assert picks[0].algorithm == "heavy" != picks[1].algorithm


@pytest.mark.parametrize(("folder", "n_datasets"), [("tabzilla", 171), ("tabarena", 51)])
def test_public_results_import_as_they_are_and_give_advice(empty, shared, customers, folder, n_datasets):
    import_folder(empty, shared / "public-results" / folder)
    assert len(empty.datasets()) == n_datasets
    advice = advice_on(empty, describe(DataRequest("frame"), customers))
    assert len(advice.ranking) >= 40 and advice.ranking[0].forecast.model_size is None


def personalise(base, customers_csv):
    hostile = advice_on(base, from_counts(900, 4, 1, 2, name='=1+1, "x"; [/b]')).dataset
    advice_on(base, describe(DataRequest(str(customers_csv))), BUILT_IN["accuracy"].amended(limits=["test_time<=0.02"]))
    base.rate(hostile, 0.4, "line\nbreak")
    base.rate(hostile, 0.6)
    base.save_profile("mine", BUILT_IN["small-model"])
    shipped = [listing.name for listing in base.datasets() if listing.canonical]
    base.rename(shipped[0], "renamed")
    base.forget(shipped[1])
    base.set_understandability(algorithm := next(iter(base.algorithms())), 2)
    with base.store.write() as db:
        tried = Measurement(algorithm, "ok", {"accuracy": 0.1 + 0.2}, {"accuracy": 0.01}, 150, 5, "by day")
        runs.add(db, datasets.find(db, "customers").id, [Run(tried, trial=True)])
    return hostile, shipped[1]


@pytest.mark.few_datasets
def test_export_then_import_gives_the_same_knowledge_base(base, empty, customers_csv, tmp_path):
    hostile, _ = personalise(base, customers_csv)
    service.export(base, tmp_path / "first")
    for _ in range(2):  # a second import adds nothing
        import_folder(empty, tmp_path / "first")
    service.export(empty, tmp_path / "second")
    for name in ("datasets.csv", "results.csv"):
        assert (tmp_path / "first" / name).read_text() == (tmp_path / "second" / name).read_text()
    indexes = [json.loads((tmp_path / folder / "knowledge.json").read_text()) for folder in ("first", "second")]
    assert indexes[0] | {"version": ""} == indexes[1] | {"version": ""}
    for name in (hostile, "customers"):
        assert stored_advice(empty, name) == stored_advice(base, name)
    assert "\n\"'=1+1" in (tmp_path / "first/datasets.csv").read_text()
    with pytest.raises(MetalError, match="already holds"):
        service.export(empty, tmp_path / "first")


def test_a_newer_repository_merges_and_keeps_all_that_the_user_made(base, customers_csv, tmp_path, monkeypatch):
    maker = KnowledgeBase(shutil.copy(base.path, tmp_path / "maker.db"))
    renamed = maker.datasets()[0].name
    hostile, forgotten = personalise(base, customers_csv)
    made = [
        stored_advice(base, hostile),
        stored_advice(base, "customers"),
        base.ratings(hostile),
        base.profiles(),
        base.algorithms(),
    ]
    withdrawn = next(
        each.name for each in base.datasets()[::-1] if each.task == "regression" and each.name != "renamed"
    )

    maker.forget(withdrawn)
    with maker.store.write() as db:
        twin = datasets.find(db, renamed)
        for run in runs.standing_on(db, twin.id):
            runs.add(db, twin.id, [replace(run, measurement=replace(run.measurement, values={"accuracy": 0.123}))])
        added = datasets.save(db, replace(twin, id=0, name="customers", fingerprint="new"))
        runs.add(db, added, runs.standing_on(db, twin.id))
    service.export(maker, tmp_path / "newer", measurements_only=True)
    monkeypatch.setattr(repository, "FOLDER", tmp_path / "newer")
    monkeypatch.setattr(repository, "version", lambda: "9999")

    base = KnowledgeBase(base.path)
    after = base
    assert made == [
        stored_advice(after, hostile),
        stored_advice(after, "customers"),
        base.ratings(hostile),
        base.profiles(),
        base.algorithms(),
    ]
    names = {listing.name for listing in base.datasets()}
    assert "customers-2" in names and not names & {renamed, forgotten, withdrawn}
    assert {r.measurement.values.get("accuracy") for r in base.runs("renamed")} == {0.123}
    assert integrity.problems(base.store) == []


def test_datasets_of_an_older_repository_are_replaced_or_else_kept(base, tmp_path, monkeypatch):
    older = shutil.copytree(repository.FOLDER, tmp_path / "older")
    names = [record.name for record in base.engine(ACCURACY).knowledge.records]
    for file, old, new in (("results.csv", "protocol 2", "protocol 1"), ("knowledge.json", "AdaBoost", "Ada")):
        (older / file).write_text((older / file).read_text().replace(old, new))
    text = (older / "datasets.csv").read_text()
    (older / "datasets.csv").write_text(text.replace(base.record(names[0]).fingerprint, "without its text"))
    with monkeypatch.context() as patch:
        patch.setattr(repository, "FOLDER", older)
        patch.setattr(repository, "version", lambda: "2000")
        given = advice_on(own := KnowledgeBase(tmp_path / "own.db"), from_counts(900, 5, 0, 2))
    own.rate(names[0], 0.5)
    base.forget(heaviest := next(name for name in given.basis if name != names[0]))
    service.export(base, tmp_path / "newer", measurements_only=True)
    monkeypatch.setattr(repository, "FOLDER", tmp_path / "newer")

    own = KnowledgeBase(own.path)
    knowledge = own.engine(ACCURACY).knowledge
    splits = {name: {run.split for run in own.runs(name)} for name in names}
    assert [name for name in names if splits[name] != {"protocol 2"}] == [heaviest]
    assert sorted(knowledge.index) == sorted(names) and own.algorithms()["adaboost"].title == "AdaBoost"
    assert stored_advice(own, given.dataset).ranking == given.ranking


def test_the_shipped_repository_is_complete_credited_and_small(base):
    for task, least in {"classification": 130, "regression": 80}.items():
        knowledge = base.engine(metrics_of(task)[0]).knowledge
        assert len(knowledge) >= least and set(knowledge.algorithms) == set(CATALOGUE[task]) - {"glm"}
        assert (knowledge.status != "").all() and (knowledge.status == "ok").mean() > 0.95
        assert all(record.source and record.family and record.request is None for record in knowledge.records)
        assert all("landmark_linear" in known for known in knowledge.characteristics)
    for_counts = base.engine(POISSON).knowledge
    assert len(for_counts) >= 20 and "glm" in for_counts.algorithms
    assert sum(path.stat().st_size for path in repository.FOLDER.rglob("*")) < 6e6


def test_the_quick_reading_of_the_repository_equals_the_checked_one():
    quick = repository.read()
    checked = read_bundle(repository.FOLDER / "results.csv", repository.FOLDER / "datasets.csv")
    assert (quick.algorithms, quick.environments) == (checked.algorithms, checked.environments)
    for ours, theirs in zip(quick.items, checked.items, strict=True):
        assert ours.record == replace(theirs.record, origin="shipped", updated_at=ours.record.updated_at)
        assert ours.runs == [replace(run, origin="shipped") for run in theirs.runs]


def test_a_shipped_dataset_is_recognised_in_another_format_and_order(base, shared, tmp_path):
    import pandas as pd

    pd.read_parquet(shared / "corpus/data/boston.parquet")[::-1].to_csv(tmp_path / "houses.csv", index=False)
    dataset = describe(DataRequest(str(tmp_path / "houses.csv"), symbolic=("chas",)))
    advice = advice_on(base, dataset)
    assert (advice.dataset, advice.canonical) == ("boston", True)
    assert dataset.record.comparable == pytest.approx(advice.characteristics, abs=0.02)


def test_an_import_never_replaces_shipped_measurements(base, tmp_path):
    before, rows = base.runs("boston"), [["boston", name, 0.1] for name in ("XGBoost", "ridge")]
    import_folder(base, write_tables(tmp_path / "in", rows, HEADER[:3], [["boston", 506, 12, 1, ""]]))
    assert base.runs("boston") == before


def test_a_later_import_shares_the_scale_and_finds_a_renamed_dataset(tmp_path):
    header = ["dataset", "algorithm", "error"]
    base = toy_base(tmp_path, [["d100", "a", 0.2], ["d100", "b", 0.8]], header)
    base.rename("d100", "small")
    import_folder(base, write_tables(tmp_path / "more", [["d100", "b", 0.4], ["d100", "c", 0.1]], header))
    assert len(base.datasets()) == 1 and accuracies(base, "small") == pytest.approx({"a": 0.5, "b": 0.25, "c": 1})


def test_gaps_leave_no_algorithm_unexplained(tmp_path):
    rows = [[*row[:3], "", "", "", "ok"] if row[0] == "d100" else row for row in result_rows()]
    rows[4][3] = ""  # quick on d145
    base = toy_base(tmp_path, rows)
    assert [entry.algorithm for entry in stored_advice(base, "d100").ranking] == ["quick", "middle", "heavy", "poor"]
    last = stored_advice(base, "d145").ranking[-1]
    assert (last.algorithm, last.score, last.note) == ("quick", None, "lacks a criterion of this profile")


def test_one_criterion_is_enough_for_any_profile(tmp_path):
    base = toy_base(tmp_path, [row[:3] for row in result_rows()], [*HEADER[:2], "roc_auc"])
    assert {stored_advice(base, "d100", profile).ranking[0].algorithm for profile in BUILT_IN.values()} == {"quick"}


def test_an_older_export_does_not_undo_newer_choices(toy, tmp_path):
    toy.set_understandability("poor", 1)
    for name in ("Ärzte", "ärzte"):
        advice_on(toy, from_counts(500, 5, 0, 2, name=name))
    with toy.store.write() as db:
        datasets.add_rating(db, datasets.find(db, "d100").id, Rating(1, "", "2001-01-01T00:00:00+00:00"))
    service.export(toy, tmp_path / "old")
    (folder := tmp_path / "other").mkdir()
    mine = toy_base(folder)
    mine.rate("d100", 0)
    mine.set_understandability("poor", 2)
    import_folder(mine, tmp_path / "old")
    assert (mine.record("d100").rating, mine.algorithms()["poor"].understandability) == (0, 2)
    assert len(mine.datasets()) == 22
