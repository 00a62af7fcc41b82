from dataclasses import replace

import pytest

from kb import service
from tests.consulting import advice_on, consultation_on, reranked

pytestmark = pytest.mark.few_datasets


async def test_the_ranking_follows_each_change_and_a_mistake_shows_in_place(launch, advice, base):
    def scores_under(**changes):
        return [entry.score for entry in reranked(base, advice, advice.preferences.amended(**changes)).ranking]

    async with launch(advice) as user:
        await user.press("p", "ctrl+e", "down", "down")
        await user.hurry(*"5:9")
        await user.settle()
        expected = scores_under(trade=["train_time=5:9"])
        assert user.column("ranking", "score") == expected != [entry.score for entry in advice.ranking]
        assert user.app.advice.reliability is not None

        await user.press(":", "ctrl+s")
        assert "✗" in user.text and user.column("ranking", "score") == expected
        assert user.where == "PreferencesScreen"
        await user.press("ctrl+r")
        assert "✗" not in user.text and user.app.advice.preferences == advice.preferences

        await user.press(*["down"] * 4)
        await user.enter("understandability >= 2")
        assert {entry.understandability for entry in user.app.advice.ranking} == {2} and "set aside" in user.text
        await user.enter("model_size <= 1B")
        assert "every algorithm aside" in user.text
        await user.press("f3")
        assert "Loosen one" in user.text
        await user.press("f5")
        await user.enter("")

        await user.press("down")
        await user.enter("accuracy >= 2*train_time; accuracy >= 3*nonsense")
        assert "✗" in user.text and "nonsense" in user.text
        await user.enter("")
        await user.press("down", "down", "right")
        assert user.column("ranking", "score") == scores_under(rts="crs")
        assert user.app.screen.query_one("#train_time").disabled


async def test_a_profile_is_saved_and_replaced_only_when_confirmed(launch, advice, base):
    async with launch(advice) as user:
        await user.press("p", "ctrl+e", "down", "down", "1", "ctrl+s")
        await user.enter("Balanced")
        await user.press("enter")
        assert "built-in" in user.text
        await user.enter("mine")
        await user.press("enter")
        assert "train_time=1" in base.profile("mine").trade and user.app.advice.preferences.label == "mine"

        await user.enter("2")
        await user.press("ctrl+s", "enter", "n")
        assert "train_time=1" in base.profile("mine").trade
        await user.press("ctrl+s", "enter", "y")
        assert "train_time=2" in base.profile("mine").trade

        await user.press("up", "up", "right")
        assert user.app.advice.preferences == base.profile("balanced")


@pytest.mark.parametrize("place", ["preferences", "rating"])
async def test_advice_may_change_while_a_screen_is_being_built(launch, advice, base, place):
    async with launch(advice) as user:
        user.app.action_go(place)
        user.app.follow(consultation_on(base, replace(advice, reliability=0.12)))
        await user.settle()
        assert "reliability 0.12" in user.text and user.app.screen.presented is user.app.advice


async def test_only_the_metrics_of_the_task_are_offered(launch, advice, base):
    async with launch(advice_on(base, service.from_counts(500, 4, 0, 0))) as user:
        await user.press("p", "down")
        for title, metric in (("MAE", "mae"), ("RMSE", "rmse"), ("Tweedie deviance", "tweedie")):
            await user.press("left")
            assert f"Judge by ◂ {title} ▸" in user.text and user.app.advice.preferences.metric == metric
        user.app.begin(service.Consultation.resume(base, advice.dataset))
        await user.settle()
        await user.press("f5", "right")
        assert user.app.advice.preferences.metric == "balanced_accuracy"


async def test_the_plain_pane_speaks_in_sentences_and_keeps_the_goal(launch, advice, base):
    async with launch(advice) as user:
        await user.press("p", "down", "right", "down")
        assert "Under balanced, cutting the training time to a tenth is worth 0.1 to 0.5 points." in user.text
        assert not any(term in user.text for term in ("0.1:0.5", "Returns to scale", "Radial ▸"))
        await user.press("right")
        assert "To you, cutting the training time to a tenth is worth 0.5 to 2 points." in user.text
        await user.press(*["down"] * 6, "5")
        assert "1,000 rows within: give a number with its unit" in user.text
        await user.enter("5 ms")
        user.app.screen.query_one("#profile").focus()
        await user.press("left")
        kept = user.app.advice.preferences
        assert (kept.name, kept.metric, kept.limits) == ("understandable", "balanced_accuracy", ("test_time <= 5 ms",))
        await user.press("ctrl+e", "right")
        assert user.app.advice.profile == "paper"
