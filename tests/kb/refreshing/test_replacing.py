"""A refresh swaps the files safely, needs no knowledge base, and tells one that knows the model."""

import json
import os
import stat
import sys
from dataclasses import replace

import pytest

import kb
from kb import service
from kb.delivery import model_file
from kb.service import KnowledgeBase, refreshing
from metal_tui.report import html_report, markdown_report
from solver.errors import MetalError
from tests.later import delivered, visits, with_changes
from tests.simulation import SimulatedWorkers

pytestmark = [pytest.mark.few_datasets, pytest.mark.filterwarnings("ignore")]

TABLE = visits("independent", 500, 0, classes=True).drop(columns="town")


@pytest.fixture(scope="module")
def first_model():
    return delivered(TABLE[:300], "result", "lda")


@pytest.fixture
def live(first_model, tmp_path):
    first_model.save(tmp_path / "live.metal")
    return tmp_path / "live.metal"


def refresh(file, data=TABLE, workers=None, **settings):
    return service.refresh(file, data, workers or SimulatedWorkers(), file.parent / "metal.db", **settings)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def test_the_command_replaces_then_keeps_and_makes_no_knowledge_base(metal, live, tmp_path):
    old = live.read_bytes()
    TABLE.to_csv(tmp_path / "all.csv", index=False)
    printed = json.loads(metal("refresh", live, tmp_path / "all.csv", "--format", "json").stdout)
    assert set(printed) >= {"replaced", "rows", "live", "challenger", "difference", "range", "notes"}
    assert (printed["replaced"], printed["rows"], kb.load_model(live).card.rows) == (True, 100, 500)
    after = contents(tmp_path)
    assert set(after) == {"all.csv", "live.metal", "live.previous.metal"} and after["live.previous.metal"] == old
    assert "no new row" in metal("refresh", live, tmp_path / "all.csv", status=3).stderr
    assert contents(tmp_path) == after


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has other permissions")
def test_a_link_and_the_permissions_stay_and_the_onnx_file_is_renewed(live, tmp_path):
    onnx = pytest.importorskip("onnx")
    live.chmod(0o640)
    (link := tmp_path / "current.metal").symlink_to(live)
    assert refresh(link, onnx=True).replaced and link.is_symlink() and kb.load_model(live).card.rows == 500
    for name in ("live.metal", "live.previous.metal", "current.onnx"):
        assert stat.S_IMODE((tmp_path / name).stat().st_mode) == 0o640
    metadata = {entry.key: entry.value for entry in onnx.load(tmp_path / "current.onnx").metadata_props}
    assert json.loads(metadata["card"])["rows"] == 500


def test_an_interrupted_refresh_leaves_the_model_and_can_be_repeated(live, tmp_path, monkeypatch):
    old = live.read_bytes()
    synced = []

    def sync(descriptor):
        if synced:  # the old model has been kept, and the new one is being written
            raise KeyboardInterrupt
        synced.append(descriptor)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(os, "fsync", sync)
        refresh(live)
    assert set(contents(tmp_path).values()) == {old} and refresh(live).replaced


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such lock")
def test_a_second_refresh_is_refused_and_a_file_that_changed_meanwhile_stays(live, first_model):
    def meddle(progress):
        with pytest.raises(MetalError, match="Another refresh"):
            refresh(live)
        with_changes(first_model, card=replace(first_model.card, dataset="other")).save(live)
        workers.on_progress = lambda progress: None

    workers = SimulatedWorkers()
    workers.on_progress = meddle
    with pytest.raises(MetalError, match="changed during the refresh"):
        refresh(live, workers=workers)
    assert kb.load_model(live).card.dataset == "other"


def test_a_reader_gets_one_whole_model_while_the_file_is_replaced(live, monkeypatch):
    parse = model_file._parse_index

    def parse_and_replace(*given):
        monkeypatch.undo()
        delivered(TABLE, "result", "naive_bayes").save(live)
        return parse(*given)

    expected = kb.load_model(live).predict_proba(TABLE)
    monkeypatch.setattr(model_file, "_parse_index", parse_and_replace)
    assert (kb.load_model(live).predict_proba(TABLE) == expected).all()


def test_a_model_in_memory_refreshes_itself(live):
    model = kb.load_model(live)
    assert model.refresh(TABLE).replaced and model.card.rows == 500 and kb.load_model(live).card.rows == 300


def test_the_reading_the_goal_and_the_history_last_through_a_race_new_advice_and_a_move(base, tmp_path, monkeypatch):
    table = TABLE.assign(code=TABLE.index % 3, size=1 + TABLE.index % 2, hidden=TABLE.dose, paid=1.25 + TABLE.index % 9)
    data = tmp_path / "visits.csv"
    file = tmp_path / "visits.metal"

    def grow(n_rows):
        table[:n_rows].to_csv(data, sep=";", decimal=",", float_format="%.3f", index=False)
        return data

    goal = {"weight": "size", "gain": 10, "cost": 4, "positive": "well", "limit": "understandability>=2"}
    roles = {"ignore": "hidden", "as_symbolic": "code", "decimal": ","}
    first = kb.fit(grow(300), "result", algorithm="logistic_regression", output=file, kb=base.path, **goal, **roles)
    assert refresh(file, grow(400)).dataset == "visits"
    second = kb.load_model(file)
    assert (second.card.goal, list(second.card.columns)) == (first.card.goal, list(first.card.columns))
    assert second.predictor.reading.attributes[-2].levels == ("0", "1", "2") and second.card.ranges["paid"][1] < 10

    kb.advise(data, kb=base.path)
    assert kb.evaluate(file, grow(500), kb=base.path).rows == 100
    monkeypatch.setattr(refreshing, "KnowledgeBase", lambda path: base if path == base.path else base.throwaway_copy())
    workers = SimulatedWorkers(seconds_of=lambda *_: 1)
    raced = refresh(file, data, workers, budget=workers.budget(12))
    assert raced.replaced and raced.card.goal == first.card.goal and raced.dataset == "visits"
    assert base.algorithms()[raced.card.algorithm].understandability == 2
    assert not refresh(file, data).replaced

    kb.export(tmp_path / "export", kb=base.path)
    moved = KnowledgeBase(tmp_path / "moved.db", empty=True)
    kb.import_results(tmp_path / "export", kb=moved.path)
    events = service.list_history(moved, "visits")
    assert events == service.list_history(base, "visits")
    assert [event.result for event in events] == ["replaced", "holds", "replaced", "kept"]
    assert [event.promised for event in events[:2]] == [first.card.expected, second.card.expected]
    consultation = service.Consultation.resume(moved, "visits")
    assert "| Refresh | kept |" in markdown_report(consultation) and "Grey: the promise" in html_report(consultation)


def test_a_report_opens_with_the_model_in_use_and_names_no_folder(base, tmp_path):
    data = tmp_path / "visits.csv"
    TABLE[:300].to_csv(data, index=False)
    kb.fit(data, "result", algorithm="lda", output=tmp_path / "live.metal", kb=base.path)
    TABLE.to_csv(data, index=False)
    card = refresh(tmp_path / "live.metal", data).card
    opening, rest = markdown_report(service.Consultation.resume(base, "visits")).split("## Promise and outcome")
    assert card.rows == 500 and f"{card.expected:.3f} accuracy to expect" in opening and "was refreshed" in opening
    assert "# Predicting result from visits" in opening and "In use: Linear discriminant" in opening
    assert "visits.csv has changed" in rest and tmp_path.name not in rest.replace("\\", "")

    kb.fit(data, "result", algorithm="lda", kb=base.path)
    assert "was refreshed" not in markdown_report(service.Consultation.resume(base, "visits"))
