import csv
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import kb
from kb.types.request import DataRequest, Goal
from tests.consulting import stored_advice


async def test_a_rare_class_is_not_judged_by_accuracy_and_limits_are_asked_for(launch, base, customers):
    customers.assign(churn=np.where(customers.age > 75, "yes", "no")).to_csv("rare.csv", index=False)
    async with launch(request=DataRequest("rare.csv")) as user:
        await user.press("enter")
        assert "Finding the rare cases" in user.text and "% of the rows are 'no'" in user.text
        await user.press(*["down"] * 10, "left", "down", "5", "enter")
        assert "give a number with its unit" in user.text
        await user.enter("5 s")
        await user.press("enter")
        stored = stored_advice(base, "rare")
        assert stored.preferences.metric == "average_precision" and stored.goal.positive == "yes"
        assert stored.preferences.limits == ("understandability >= 2", "latency <= 5 s")

        await user.press("o", "left", "left", "enter")
        assert user.app.advice.preferences.limits == stored.preferences.limits
        assert user.where == "RankingScreen" and "! The classes are skewed" in user.text


@pytest.mark.parametrize(
    ("column", "values", "goal"),
    [
        ("day", pd.date_range("2024-01-01", periods=150), Goal("", "day", "", "", panel_series=())),
        ("birth_date", pd.date_range("1970-01-01", periods=150), Goal("", "", "", "")),
        ("patient", [f"p{row // 3}" for row in range(150)], Goal("patient", "", "", "")),
    ],
)
@pytest.mark.few_datasets
async def test_time_order_and_groups_are_proposed_from_the_columns(launch, base, customers, column, values, goal):
    customers.assign(**{column: values}).to_csv("visits.csv", index=False)
    async with launch(request=DataRequest("visits.csv", target="spend")) as user:
        await user.press("enter", "enter")
        assert base.record("visits").goal == replace(goal, delay="")
        assert user.app.advice.preferences.metric == ("mase" if goal.is_panel else "rmse")
        assert ("rough forecast" in user.text) == bool(goal.group)


@pytest.mark.few_datasets
async def test_a_column_that_cannot_order_the_rows_is_refused_in_place(launch, base, customers_csv):
    async with launch(request=DataRequest(str(customers_csv))) as user:
        await user.press("enter", "down", "down", "down", "right", "enter")
        assert "Name the column" in user.text
        await user.press("down", *"City", "enter")
        assert user.where == "GoalScreen" and "cannot put the rows in time order" in user.text


@pytest.mark.few_datasets
async def test_a_leak_is_on_the_ranking_screen_also_when_it_is_reopened(launch, base, customers):
    kb.advise(customers.assign(left=customers.churn), "churn", name="leaky", kb=base.path)
    async with launch(stored_advice(base, "leaky", base.profile("accuracy"))) as user:
        assert "! 'left' alone nearly gives the target away" in user.text


@pytest.mark.few_datasets
async def test_a_choice_can_be_withdrawn(launch, advice, base):
    async with launch(advice) as user:
        await user.press("down", "enter")
        assert base.record("customers").chosen == advice.ranking[1].algorithm and "u Withdraw" in user.text
        await user.press("u")
        assert (base.record("customers").chosen, user.app.advice.chosen, user.where) == (None, None, "RankingScreen")


async def test_from_a_trial_to_a_model_its_predictions_and_a_rating(launch, advice, base, customers):
    customers.iloc[:7, ::-1].to_csv("new.csv", index=False)
    async with launch(advice) as user:
        await user.press("t")
        assert "race of at most 1 min" in user.text
        for name in ("lda", "shallow_tree"):
            user.table("candidates").focus().move_to(user.column("candidates", "algorithm").index(name))
            await user.press("space")
        assert "Enter tries 2 algorithms, in about" in user.text
        await user.press("enter")
        assert set(user.column("frontier", "algorithm")) <= {"lda", "shallow_tree"} and "Done." in user.text

        await user.press("enter")
        assert user.table("ranking").cursor == 0
        user.table("ranking").move_to(user.column("ranking", "algorithm").index("shallow_tree"))
        await user.press("enter", "enter", "enter")
        assert base.record("customers").chosen == kb.load_model("customers.metal").card.algorithm == "shallow_tree"

        await user.press("enter", *"new.csv", "down", *"city", "down")
        await user.enter("customers.metal")
        await user.press("enter")
        assert "holds data that METAL" in user.text
        await user.enter("out.csv")
        await user.press("enter")
        with open("out.csv") as file:
            assert [row["city"] for row in csv.DictReader(file)] == list(customers.city[:7])

        await user.press("down", "enter")
        proposed = base.record("customers").proposed_rating
        assert user.app.focused.value == f"{proposed:g}" and "It is unrated now" in user.text
        await user.press("enter")
        assert [rating.quality for rating in base.ratings("customers")] == [proposed]


@pytest.mark.few_datasets
async def test_a_race_moves_the_ranking_and_can_be_stopped(launch, advice, base):
    async with launch(advice) as user:
        await user.press("t")
        await user.enter("soon")
        await user.press("enter")
        assert "is no budget" in user.text
        await user.enter("1 h")
        await user.hurry("enter")
        await user.until(lambda: user.where == "RaceScreen" and "Most accurate" in user.text)
        await user.press("escape")
        assert user.app.advice.tried and user.app.advice.ranking == stored_advice(base, "customers").ranking


@pytest.mark.few_datasets
async def test_a_gain_and_a_cost_make_profit_the_metric(launch, base, customers_csv):
    async with launch(request=DataRequest(str(customers_csv))) as user:
        await user.press("enter", "down", "down", "down", "down", *"50", "enter")
        assert user.where == "GoalScreen" and "At no cost" in user.text
        await user.press("down", *"10", "down", "down", *"Age", "enter")
        advice = user.app.advice
        assert (advice.metric.name, advice.worth.break_even, advice.goal.increasing) == ("profit", 0.2, ("age",))
