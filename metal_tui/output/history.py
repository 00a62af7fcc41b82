"""A consultation's reviews and refreshes as a table, and as lines for the app's plot and the report's."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import partial

from kb.types.criteria import in_human_units
from kb.types.metrics import METRICS
from kb.types.refresh import Event
from metal_tui.output.forecast_curves import Line
from metal_tui.output.sheet import Field, Sheet
from metal_tui.output.text import capitalised
from solver.names import counted

_RESULTS = {"too_few": "too few rows", None: ""}
_MARGIN = 0.1  # of the values' span, above and below them


@dataclass(frozen=True)
class PromiseCurves:
    """A point for each scored event, evenly spaced. Places run from 0 to 1, and upwards from `least` over `span`."""

    title: str
    promises: Line
    outcomes: Line
    least: float
    span: float
    time_ticks: list[tuple[float, str]]
    show: Callable[[float], str]

    @property
    def promise_steps(self) -> Line:
        """The promises as a line of level strokes, each as wide as its event's share of the plot."""
        reach = 0.5 / len(self.promises)
        return [(across + side * reach, up) for across, up in self.promises for side in (-1, 1)]


def history_sheet(events: Sequence[Event]) -> Sheet:
    """A line for each review and refresh, newest first."""
    rows = [
        {
            "date": spell_event_date(event),
            "kind": capitalised(event.kind),
            "result": _RESULTS.get(event.result, event.result),
            "rows": event.rows or None,
            "metric": spell_metric(event.metric),
            "promised": None if event.score is None else in_human_units(event.metric, event.promised),
            "score": None if event.score is None else in_human_units(event.metric, event.score),
            "reason": event.reason if event.result == "kept" else "",
        }
        for event in reversed(events)
    ]
    headings = {"date": "Date", "kind": "What", "result": "Result", "rows": "Rows"}
    headings |= {"metric": "Measure"} if len({event.metric for event in events}) > 1 else {}
    headings |= {"promised": "Promise", "score": "Outcome"}
    headings |= {"reason": "Why it was kept"} if any(row["reason"] for row in rows) else {}
    return Sheet("Reviews and refreshes", [Field(key, heading) for key, heading in headings.items()], rows)


def promise_curves(events: Sequence[Event]) -> PromiseCurves | None:
    """The curves of the events that have a promise and an outcome, by the last one's metric; None if none has."""
    scored = [event for event in events if event.score is not None and event.promised is not None]
    scored = [event for event in scored if event.metric == scored[-1].metric]
    if not scored:
        return None
    promises = [event.promised or 0.0 for event in scored]
    outcomes = [event.score or 0.0 for event in scored]
    values = promises + outcomes
    margin = _MARGIN * ((max(values) - min(values)) or abs(values[0]) or 1)
    least = min(values) - margin
    span = max(values) + margin - least
    places = [(at + 0.5) / len(scored) for at in range(len(scored))]
    metric = scored[-1].metric
    direction = "less" if metric in METRICS and METRICS[metric].is_loss else "more"
    marked = dict.fromkeys([len(scored) - 1, 0, len(scored) // 2])
    return PromiseCurves(
        title=f"{capitalised(spell_metric(metric))}, where {direction} is better",
        promises=[(place, (value - least) / span) for place, value in zip(places, promises, strict=True)],
        outcomes=[(place, (value - least) / span) for place, value in zip(places, outcomes, strict=True)],
        least=least,
        span=span,
        time_ticks=[(places[at], spell_event_date(scored[at])) for at in marked],
        show=partial(in_human_units, metric),
    )


def history_sentence(events: Sequence[Event]) -> str:
    """How many reviews and refreshes there were, and when the model was last replaced."""
    n_reviews = sum(event.kind == "review" for event in events)
    n_refreshes = len(events) - n_reviews
    sentence = f"So far: {counted(n_reviews, 'review')}, and {n_refreshes:,} refresh{'' if n_refreshes == 1 else 'es'}."
    if replaced := [event for event in events if event.result == "replaced"]:
        sentence += f" The model was last replaced on {spell_event_date(replaced[-1])}, by {replaced[-1].algorithm}."
    return sentence


def spell_metric(name: str) -> str:
    return METRICS[name].title if name in METRICS else name


def spell_event_date(event: Event) -> str:
    """The local day on which it took place."""
    with suppress(ValueError):  # an import may bring any text
        return datetime.fromisoformat(event.at).astimezone().date().isoformat()
    return "undated"
