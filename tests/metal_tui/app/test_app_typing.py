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
