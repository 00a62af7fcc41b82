"""A profile as the expert's fields, and back."""

from collections.abc import Mapping
from dataclasses import replace

from textual.app import ComposeResult

from kb.types.criteria import COSTS, DISPARITY, plain_name
from kb.types.profiles import Profile
from metal_tui.output.wording import MODEL_NAMES, RETURNS_NAMES
from metal_tui.widgets.fields import Choice, Form, LabelledField, Line
from metal_tui.widgets.text import TextBlock
from solver.names import loose

TRADED = {
    "train_time": "Training time",
    "test_time": "Prediction time",
    "model_size": "Model size",
    "understandability": "Clarity",
    DISPARITY: "Fairness",
}
_LISTS = {"limits": ("Limits", "latency<=5ms"), "prefer": ("Restrictions", "accuracy>=0.5")}
_CHOICES: dict[str, tuple[str, dict[str, str]]] = {
    "model": ("Model", MODEL_NAMES),
    "rts": ("Returns to scale", RETURNS_NAMES),
    "orientation": ("Orientation", {"in": "cut the costs", "out": "raise the results"}),
    "coding": ("Clarity levels", {"single": "one column", "cook": "a column each"}),
}

HINTS = {
    **{
        cost: f"Points that you would give for a tenth of the {plain_name(cost)}: 0.3, or a range 0.1:0.5. "
        f"Add @{floor} if less than that is all the same to you."
        for cost, floor in zip(COSTS, ("1s", "10ms", "1MB"), strict=True)
    },
    "understandability": "Points that you would give for a model one level easier to read, such as 2:4.",
    DISPARITY: "Points that you would give for a tenth of the disparity between protected groups, such as 5:10.",
    "limits": "What breaks a limit is set aside. Separate them with ; as in train_time <= 1min; model_size <= 10MB",
    "prefer": "Rules for the weights of the criteria, separated with ; as in accuracy >= 2*train_time",
    "model": "How the criteria become one score. Only the universal models take trade-offs.",
    "rts": "Variable compares with mixes of the others; constant also scales them, and takes no trade-offs.",
    "orientation": "Whether a radial or super-efficiency score asks for lower costs or for better results.",
    "coding": "How the three levels of understandability enter the model.",
}


class ExpertForm(Form):
    def compose(self) -> ComposeResult:
        yield TextBlock("Worth in points", classes="heading")
        for criterion in TRADED:
            yield LabelledField(TRADED[criterion], Line(placeholder="not set", id=criterion))
        yield TextBlock("Rules", classes="heading")
        for key, (label, example) in _LISTS.items():
            yield LabelledField(label, Line(placeholder=f"like {example}", id=key))
        yield TextBlock("Scoring", classes="heading")
        for key, (label, options) in _CHOICES.items():
            yield LabelledField(label, Choice(options, id=key))

    def fill(self, profile: Profile) -> None:
        prices = prices_of(profile)
        for criterion in TRADED:
            self._line(criterion).fill(prices.get(criterion, ""))
        for key in _LISTS:
            self._line(key).fill("; ".join(getattr(profile, key)))
        for key in _CHOICES:
            self.query_one(f"#{key}", Choice).fill(getattr(profile, key))
        self._disable_what_is_unused(profile)

    def read(self, start: Profile) -> Profile:
        """`start` with what the fields say. Its trade-offs on criteria that have no field stay."""
        choices = {key: self.query_one(f"#{key}", Choice).value for key in _CHOICES}
        lists = {key: tuple(filter(None, map(str.strip, self._line(key).value.split(";")))) for key in _LISTS}
        profile = replace(start, **choices, **lists)  # type: ignore[arg-type]
        self._disable_what_is_unused(profile)
        profile = with_prices(profile, {criterion: self._line(criterion).value.strip() for criterion in TRADED})
        return start if profile == start else replace(profile, adjusted=True)

    def _line(self, key: str) -> Line:
        return self.query_one(f"#{key}", Line)

    def _disable_what_is_unused(self, profile: Profile) -> None:
        for criterion in TRADED:
            self._line(criterion).disabled = not profile.takes_trade_offs
        self.query_one("#orientation").disabled = profile.model.startswith("universal")


def prices_of(profile: Profile) -> dict[str, str]:
    return {_traded(text): text.partition("=")[2].strip() for text in profile.trade}


def with_prices(profile: Profile, prices: Mapping[str, str]) -> Profile:
    """An empty price drops its trade-off. Those on other criteria stay."""
    trades = (f"{criterion}={price}" for criterion, price in (prices_of(profile) | dict(prices)).items() if price)
    return replace(profile, trade=tuple(trades) if profile.takes_trade_offs else ())


def _traded(text: str) -> str:
    typed = text.partition("=")[0]
    return next((criterion for criterion in TRADED if loose(criterion) == loose(typed)), typed)
