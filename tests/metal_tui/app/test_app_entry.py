import csv

import pytest

from kb.types.request import DataRequest


async def test_a_newcomer_gets_advice_on_a_sample_by_enter_alone(launch, base):
    async with launch() as user:
        await user.press("f3")
        assert user.where == "DataScreen" and "no advice yet" in user.notices
        await user.hurry("enter", "enter", "enter")  # the last two come while the sample is still being read
        await user.settle()
        assert user.where == "RankingScreen" and "Expect accuracy 0." in user.text and "gives 0.399" in user.text
        assert f"First pick: {base.algorithms()[user.app.advice.decision].title}" in user.text
        assert base.record("wine").task == "classification"


@pytest.mark.few_datasets
async def test_a_whole_consultation_from_a_file(launch, base, customers_csv, tmp_path):
    async with launch() as user:
        await user.press(*"cus", "tab")
        assert user.app.focused.value == "customers.csv"
        await user.press("enter")
        assert "predict churn, one of 2 classes, from 150 rows" in user.text
        await user.press("v")
        assert "150 Rows" in user.text
        await user.press("v")
        assert "age spend city churn" in user.text

        await user.press("enter", "enter", "e", "enter")
        exported = tmp_path / "customers-ranking.csv"
        with exported.open() as file:
            assert [row["algorithm"] for row in csv.DictReader(file)] == user.column("ranking", "algorithm")
        exported.write_text("mine")
        await user.press("e", "enter", "enter", "n")
        assert exported.read_text() == "mine"
        await user.press("e", "enter", "y")
        assert exported.read_text().startswith("rank,")

        await user.press("n")
        assert user.column("neighbours", "dataset")[0] == user.app.advice.neighbours[0].dataset
        await user.press("escape", "r")
        await user.enter("7")
        await user.press("enter")
        assert "from 0 (useless) to 1" in user.text and not base.ratings("customers")
        await user.enter("0.5")
        assert "2 times as far away" in user.text
        await user.press("down")
        await user.enter("so-so")
        await user.press("enter")
        assert "Saved: 0.5" in user.text and "0.50 so-so" in user.text
        assert base.record("customers").rating == 0.5


async def test_every_guess_can_be_overruled(launch, customers_csv):
    async def go_to(user, column):
        user.table("columns").move_to(user.column("columns", "name").index(column))

    async with launch(request=DataRequest(str(customers_csv), target="chrn")) as user:
        assert "✗" in user.text and "churn" in user.text
        await user.press("o")
        await user.enter("spend")
        await user.press("enter")
        assert "predict spend, a number" in user.text

        await go_to(user, "city")
        await user.press("c", "k", "enter")
        assert "holds text" in user.text and "--" not in user.text
        await user.press("c", "j", "enter")
        assert user.table("columns").row["role"] == "text"
        await user.press("c", "j", "enter")
        assert user.table("columns").row["role"] == "ignored"

        await go_to(user, "age")
        await user.press("t")
        task = user.app.screen.dataset.record.task
        await user.press("a")
        dataset = user.app.screen.dataset.table
        assert dataset.target == "age" and dataset.task != task
        assert set(dataset.attributes) == {"spend", "churn"}


@pytest.mark.few_datasets
async def test_counts_give_advice_without_a_file(launch, base):
    async with launch() as user:
        await user.enter("nowhere.csv")
        await user.press("enter")
        assert "There is no file" in user.text
        await user.press("escape", "ctrl+n")
        await user.enter("many")
        await user.press("enter")
        assert "Rows: give a whole number" in user.text
        await user.enter("5,000")
        await user.press("down", "8", "enter")
        assert user.where == "RankingScreen"
        assert base.record(user.app.advice.dataset).characteristics["n_examples"] == 5000
        assert user.app.advice.task == "regression"
        await user.press("v")
        assert "◆" in user.text
        await user.press("t")
        assert "needs the data itself. Advise its file first (F2)." in user.notices


@pytest.mark.parametrize("path", ["deep/" * 600 + "data.csv", "some words " * 300], ids=["deep", "too long"])
async def test_the_refusal_of_a_long_path_leaves_room_on_the_screen(launch, path):
    async with launch() as user:
        await user.enter(path)
        await user.press("enter")
        assert "✗" in user.text and "Esc for another file" in user.text
        assert user.app.screen.summary.size.height <= 7


async def test_the_first_screen_offers_every_kind_of_table(launch, tmp_path):
    tables = [f"t.{ending}" for ending in ("ods", "feather", "arrow", "jsonl", "ndjson", "dta", "ZIP")]
    for name in (*tables, "t.png"):
        (tmp_path / name).touch()
    async with launch() as user:
        await user.press("t")
        assert all(name in user.text for name in tables) and "t.png" not in user.text


async def test_a_recent_consultation_is_reopened_and_advised_again(launch, toy, customers, customers_csv):
    async with launch(path=toy.path) as user:
        await user.enter("customers.csv")
        await user.press("enter", "enter", "enter")
        pick = user.app.advice.ranking[0].algorithm
        customers[:140].to_csv(customers_csv, index=False)
        await user.press("f2", "enter", "enter")  # the screen still shows the rows that it read before
        assert (user.app.advice.dataset, user.app.advice.characteristics["n_examples"]) == ("customers", 140)

        await user.press("f2", "escape", "escape")
        assert any("customers-20" in line and pick in line for line in user.lines)
        await user.press("down", "enter")
        assert user.where == "RankingScreen" and user.app.advice.characteristics["n_examples"] == 150
        await user.press("f2", "up", "enter")
        customers[:130].to_csv(customers_csv, index=False)
        await user.press("t", "enter")
        assert "has changed" in user.text and "(F9)" in user.text
        await user.press("f9")
        assert user.where == "RankingScreen" and user.app.screen.presented.characteristics["n_examples"] == 130
        assert user.app.advice.dataset == "customers"
