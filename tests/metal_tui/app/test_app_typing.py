import pytest
from textual.app import App
from textual.events import Key

from metal_tui.widgets.fields import Form, Line


class TwoFields(App):
    def compose(self):
        yield Form(Line("old"), Line())


async def test_keys_that_arrive_together_act_in_order():
    app = TwoFields()
    async with app.run_test() as pilot:
        for key in ("ctrl+u", "a", "b", "backspace", "c", "down", "d"):
            app.post_message(Key(key, key if len(key) == 1 else None))
        await pilot.pause()
        await pilot.pause()
        assert [line.value for line in app.query(Line)] == ["ac", "d"]


@pytest.mark.few_datasets
async def test_enter_does_not_overtake_the_moves_that_arrive_with_it(launch, advice):
    async def burst(*keys):
        for key in keys:
            user.app.post_message(Key(key, key if len(key) == 1 else None))
        await user.settle()

    async with launch(advice) as user:
        await user.press("o")
        await burst("down", "right", "down", "enter")
        assert (user.app.advice.goal.positive, user.app.advice.profile) == ("no", advice.profile)
        await burst("enter", "down")
        assert user.app.advice.chosen == user.app.advice.ranking[0].algorithm
        await user.press("home")
        await burst("down", "j", "down", "up", "enter")
        assert "Prepared for" in user.text
        await user.press("escape", "escape")
        assert user.text.index("Expect") < user.text.index("You chose")
