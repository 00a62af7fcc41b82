import pytest

import kb
from kb.types.request import DataRequest
from metal_tui.output.advice import advice_notes
from metal_tui.output.wording import note_with_titles
from solver.errors import Note


async def test_a_file_opens_as_it_was_read_last_time(launch, base, customers_csv):
    kb.advise(customers_csv, ignore="city", kb=base.path)
    async with launch(request=DataRequest(str(customers_csv))) as user:
        assert "Read as last time, with 'city' ignored." in user.text and "of 2 columns" in user.text


async def test_the_goal_takes_a_protected_column_and_then_fairness_has_a_price(launch, base, customers_csv):
    async with launch(request=DataRequest(str(customers_csv))) as user:
        await user.press("enter", *["down"] * 9, *"age", *["down"] * 5, *"0.2", "enter")
        assert user.app.advice.goal.protected == ("age",) and user.app.advice.preferences.most_disparity == 0.2
        await user.press("f5", *["down"] * 6, "right")
        assert "cutting the disparity to a tenth is worth 2 to 4 points" in user.text


@pytest.mark.few_datasets
def test_a_limit_on_disparity_that_the_tried_ones_break_points_to_the_untried(base, customers):
    table = customers.assign(sex=["f", "m"] * 75, churn=["yes", "yes", "no", "no", "no"] * 30)
    goal = {"protected": "sex", "limit": "disparity<=0", "target": "churn"}
    advice = kb.race(table, budget="1m", algorithms="lda", kb=base.path, **goal).advice
    *_, set_aside, way_out = advice_notes(advice, advice.title)
    assert not advice.ranking and way_out.cause == "Nothing that was tried keeps your limits."
    assert way_out.remedies[0].setting == "budget" and "Linear discriminant at" in set_aside
    note = note_with_titles(advice, Note("lda needs the column 'lda'.", "Name lda"))
    assert note == "Linear discriminant needs the column 'lda'. Name lda."


async def test_a_gain_on_labels_that_do_not_mean_yes_asks_for_the_class(launch, base, customers):
    customers.assign(churn=["gone" if age > 60 else "kept" for age in customers.age]).to_csv("plans.csv", index=False)
    async with launch(request=DataRequest("plans.csv")) as user:
        await user.press("enter", *["down"] * 4, "9", "down", "2", "enter")
        assert "Which class are you looking for?" in user.text
        await user.press("down", "enter")
        assert (user.where, base.record("plans").goal.positive) == ("RankingScreen", "kept")
