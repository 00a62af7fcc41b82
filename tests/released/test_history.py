"""A knowledge base and an export of format 3 keep their whole history. A release wrote them, from tables-3/.

They hold a race with a blend, a choice, deliveries with their models, ratings, a review, an own profile and forgotten
datasets. `history-3.json` is what that release printed of them. Only documented names are used here.
"""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest

import kb
from tests.released.comparing import assert_contains

HERE = Path(__file__).parent
PRINTED = json.loads((HERE / "history-3.json").read_text(encoding="utf-8"))
OWN_ROWS = "WHERE dataset_id IN (SELECT id FROM datasets WHERE origin = 'own')"
OUTCOMES = "SELECT algorithm, metric, rows, score, promised, baseline, verdict, proposed_rating FROM outcomes"


def table(name):
    return pd.read_csv(HERE / "tables-3" / f"{name}.csv")


def select(path, query, mode="mode=rw"):
    with closing(sqlite3.connect(f"{path.as_uri()}?{mode}", uri=True)) as db:
        db.row_factory = sqlite3.Row
        return [dict(row) for row in db.execute(query)]


def select_released(query):
    return select(HERE / "format-3.db", query, "immutable=1")


@pytest.fixture
def opened(metal, tmp_path):
    path = Path(shutil.copy(HERE / "format-3.db", tmp_path / "metal.db"))
    metal("check")
    return path


@pytest.fixture
def imported(metal, tmp_path):
    metal("init", "--empty")
    metal("import", HERE / "export-3")
    metal("check")
    return tmp_path / "metal.db"


@pytest.fixture(params=["opened", "imported"])
def history(request):
    return request.getfixturevalue(request.param)


def test_the_commands_print_the_history_as_the_release_did(metal, history):
    for command, pinned in PRINTED.items():
        printed = json.loads(metal(*command.split(), "--format", "json").stdout)
        assert_contains(printed, pinned, command)
    for query in (OUTCOMES, "SELECT quality, note, rated_at FROM ratings", "SELECT fingerprint FROM forgotten"):
        assert select(history, f"{query} ORDER BY 1") == select_released(f"{query} ORDER BY 1") != []


@pytest.mark.parametrize("name", ["runs", "held_out", "models", "sources", "md3"])
def test_opening_keeps_every_row_of_the_users_own(opened, name):
    query = f"SELECT * FROM {name} {OWN_ROWS} ORDER BY 1, 2"
    released = select_released(query)
    assert released
    assert_contains(select(opened, query), released, name)


def test_the_kept_models_open_and_one_scores_as_in_its_review(opened, tmp_path):
    models = {}
    for row in select(opened, "SELECT name, file FROM models JOIN datasets ON id = dataset_id"):
        (tmp_path / "kept.metal").write_bytes(row["file"])
        models[row["name"]] = kb.load_model(tmp_path / "kept.metal")
    algorithms = {name: model.card.algorithm for name, model in models.items()}
    assert algorithms == {"churn": "logistic_regression", "shops": "ridge", "claims": "glm", "iris": "lda"}
    later = table("churn-later")
    assert models["churn"].score(later, later["churn"]) == select_released(OUTCOMES)[0]["score"] == 100 / 120


def test_the_report_is_of_the_delivered_model(metal, history):
    report = metal("report", "iris").stdout
    assert "Delivered: Linear discriminant (lda)" in report
    assert "| versicolor | 0 | 48 | 2 |" in report


def test_the_chosen_blend_is_delivered_again(history):
    card = kb.fit(table("values"), "value", name="values", kb=history).card
    assert (card.algorithm, set(card.members)) == ("blend", {"knn", "ridge"})


@pytest.mark.parametrize(
    ("name", "target", "algorithm", "goal"),
    [
        ("churn", "churn", "naive_bayes", {"positive": "yes", "gain": 50, "cost": 10}),
        ("shops", "sales", "ridge", {"split": {"kind": "time", "column": "day", "horizon": 14}}),
        ("claims", "claims", "glm", {"split": {"column": "shop"}, "exposure": "years", "increasing": ["age"]}),
    ],
)
def test_a_new_model_keeps_the_stored_goal(metal, opened, tmp_path, name, target, algorithm, goal):
    task = {"task": "regression"} if name == "claims" else {}
    kb.fit(table(name), target, name=name, algorithm=algorithm, output=tmp_path / "new.metal", kb=opened, **task)
    assert_contains(json.loads(metal("describe", tmp_path / "new.metal", "--format", "json").stdout), goal, name)
