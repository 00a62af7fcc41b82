"""A profile as fields in plain words, and back."""

from dataclasses import replace

from textual.app import ComposeResult

from kb.types.profiles import Profile
from metal_tui.screens.expert_form import TRADED, prices_of, with_prices
from metal_tui.screens.limit_fields import fill_limits, limit_fields, read_limits
from metal_tui.widgets.fields import Choice, Form, LabelledField
from metal_tui.widgets.text import TextBlock

_SMALL_PRICES = {"0:0.1": "hardly", "0.1:0.5": "a little", "0.5:2": "clearly"}
_PRICES = {
    "train_time": {**_SMALL_PRICES, "2:4@0.05": "a lot"},
    "test_time": {**_SMALL_PRICES, "3:6@0.002": "a lot"},
    "model_size": {**_SMALL_PRICES, "2:4@10000": "a lot"},
    "understandability": {"": "not at all", "0.5:2": "a little", "2:3": "a lot"},
    "disparity": {"": "not at all", "2:4": "a little", "5:10": "clearly", "20:40": "a lot"},
}


class PlainForm(Form):
    def compose(self) -> ComposeResult:
        yield TextBlock("How much does it matter?", classes="heading")
        for criterion, label in TRADED.items():
            yield LabelledField(label, Choice(_PRICES[criterion], id=f"price-{criterion}"))
        yield TextBlock("What must it fit into?", classes="heading")
        yield from limit_fields()

    def fill(self, profile: Profile) -> None:
        for criterion, labels in _PRICES.items():
            price = prices_of(profile).get(criterion, "")
            choice = self._price(criterion)
            choice.fill(price, labels if price in labels else {**labels, price: "as in Expert"})
            choice.disabled = not profile.takes_trade_offs
        fill_limits(self, profile.limits)

    def read(self, start: Profile) -> Profile:
        profile = with_prices(start, {criterion: self._price(criterion).value for criterion in TRADED})
        profile = replace(profile, limits=read_limits(self, start.limits))
        return start if profile == start else replace(profile, adjusted=True)

    def _price(self, criterion: str) -> Choice:
        return self.query_one(f"#price-{criterion}", Choice)
