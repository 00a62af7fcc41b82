"""The two lines on top of every screen: the places to go, and what is at hand or under way."""

from textual.content import Content
from textual.style import Style
from textual.widget import Widget

from metal_tui.host import PLACES, Hosted
from metal_tui.widgets.text import accent, literal, muted

_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"


class Masthead(Hosted, Widget):
    ALLOW_SELECT = False
    _frame = 0

    def on_mount(self) -> None:
        self.auto_links = False

    def catch_up(self) -> None:
        self.auto_refresh = 0.25 if self.metal.jobs.labels else None
        self.refresh()

    def render(self) -> Content:
        return Content("\n").join([self._tabs(), self._status().truncate(self.size.width, ellipsis=True)])

    def _tabs(self) -> Content:
        is_roomy = self.size.width >= 110
        is_own_table = self.app.current_mode == "units"
        tabs = [accent(" METAL  ")] if is_roomy else []
        for name, place in PLACES.items():
            is_here = name == self.app.current_mode
            is_open = self.metal.advice or not place.needs_advice
            # A narrow terminal has room for a consultation's places or for the user's own table, but not for both.
            if not is_roomy and (place.needs_advice if is_own_table else name == "units"):
                continue
            label = f"{place.keys[:2].upper()} {place.title or name.title()}"
            style = "bold reverse $text-primary" if is_here else "$foreground" if is_open else "$foreground 45%"
            tab = literal(f"[{label}]" if is_here and self.app.no_color else f" {label} ", style)
            tabs.append(tab.stylize(Style.from_meta({"@click": f"app.go('{name}')"})))
        return Content(" " if is_roomy else "").join(tabs)

    def _status(self) -> Content:
        if labels := self.metal.jobs.labels:
            self._frame += 1
            return accent(f" {_SPINNER[self._frame % len(_SPINNER)]} {labels[-1]}…")
        if self.app.current_mode == "units":
            return muted(" Which rows of your table get the most out of the least?")
        advice = self.metal.advice
        if advice is None:
            return muted(" Which machine-learning algorithm suits your table?")
        trust = "reliability " + ("…" if advice.reliability is None else f"{advice.reliability:.2f}")
        trust = "measured in full" if advice.canonical else "tried on this data" if advice.tried else trust
        facts = [advice.preferences.label, trust]
        facts += [f"rated {advice.quality:g}"] if advice.quality < 1 else []
        facts += [] if advice.canonical else ["saved" if advice.saved else "not saved"]
        rest = muted("".join(f" · {fact}" for fact in facts))
        if self.size.width >= len(advice.dataset) + len(rest) + 20:
            rest = muted(f" · {advice.task}") + rest
        name = literal(f" {advice.dataset}", "bold")
        return name.truncate(max(self.size.width - rest.cell_length, 12), ellipsis=True) + rest
