import pytest

from kb.service import KnowledgeBase
from kb.store import datasets
from kb.types.datasets import DatasetRecord
from metal_tui.widgets import table

pytestmark = pytest.mark.few_datasets


async def test_datasets_are_found_renamed_forgotten_and_reopened(launch, advice, base):
    nearest = advice.neighbours[0].dataset

    async def find(user, name):
        await user.press("slash")
        await user.enter(name)
        await user.press("enter")
        user.table("datasets").move_to(user.column("datasets", "name").index(name))

    async with launch(advice) as user:
        await user.press("b", "m")
        await user.enter(nearest)
        await user.press("enter")
        assert "Another dataset is called" in user.text
        await user.enter("clients")
        await user.press("enter")
        assert user.app.advice.dataset == user.column("datasets", "name")[0] == "clients"

        await find(user, nearest)
        await user.press("x", "enter", "n")
        assert nearest in user.column("datasets", "name")
        await user.press("x", "y")
        assert nearest not in {listing.name for listing in base.datasets()}

        await find(user, "clients")
        await user.press("enter", "n", "enter")
        assert user.where == "NeighboursScreen" and user.column("neighbours", "dataset")[0] == "(forgotten)"

        await user.press("f7", "x", "y", "escape", "escape")
        assert user.app.advice is None and user.where == "DataScreen"


async def test_validation_figures_are_shown(launch, base):
    for task in ("classification", "regression"):  # few enough to validate in a moment
        with base.store.write() as db:
            for record in datasets.select(db, "task = ?", task)[12 if task == "classification" else 0 :]:
                datasets.forget(db, record)
    async with launch() as user:
        await user.press("f7", "a")
        assert user.column("validation", "method") == ["fixed", "paper", "learned"]
        assert "Agreement" in user.text and "no measured regression dataset" in user.text


async def test_ten_thousand_datasets_cost_only_the_rows_in_view(launch, tmp_path, monkeypatch):
    large = KnowledgeBase(tmp_path / "large.db", empty=True)
    with large.store.write() as db:
        for number in range(10_000):
            datasets.save(db, DatasetRecord(f"set-{number}", "regression", {"n_examples": number + 10}))
    written, cell_text = [], table.cell_text
    monkeypatch.setattr(table, "cell_text", lambda *cell: written.append(cell) or cell_text(*cell))

    async with launch(path=large.path) as user:
        await user.press("f7", "s", "s", "s", "G")
        assert "Datasets: 10,000" in user.text and "▸set-9999 regression 10,009" in user.text
        await user.press("slash")
        await user.enter("set-123")
        assert "11 of 10,000" in user.text
    assert len(written) < 10_000


async def test_runs_are_imported_after_a_question_and_datasets_exported(launch, tmp_path):
    (path := tmp_path / "runs.csv").write_text(
        "run_id,status,params.model,metrics.auc\na,FINISHED,xgb,0.8\nb,FINISHED,rf,0.7"
    )
    async with launch() as user:
        await user.press("f7", "i")
        await user.enter(str(path))
        await user.press("enter")
        assert "they name no dataset" in user.text
        for answer in ("leads", "900"):
            await user.press("down")
            await user.enter(answer)
        await user.press("enter")
        assert "Imported 2 results" in user.text
        await user.press("enter", "w")
        assert "leads-mlflow" in [row["name"] for row in user.app.screen_stack[-2].table.sheet.rows]
        for answer in (str(tmp_path / "out"), "leads-mlflow", "no"):
            await user.enter(answer)
            await user.press("down")
        await user.press("enter")
        assert "Exported 1 dataset" in user.text and "xgboost" in (tmp_path / "out" / "results.csv").read_text()
