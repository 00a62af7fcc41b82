"""The report's section on how the delivered models have done since."""

from collections.abc import Sequence
from dataclasses import replace

from kb.types.advice import Advice
from kb.types.criteria import in_human_units
from kb.types.refresh import Event
from metal_tui.output.history import history_sentence, history_sheet, promise_curves, spell_event_date, spell_metric
from metal_tui.report.blocks import Block, Report, TimePlot, round_ticks

_MOST_LINES = 24


def add_history(report: Report, advice: Advice, events: Sequence[Event], delivered_at: str) -> Report:
    """The report with a first section on the events, if there are any. They are the latest news of the model.

    Once a refresh has replaced the model that was `delivered_at`, the report opens with the one in use.
    """
    if not events:
        return report
    events = [replace(event, algorithm=advice.title(event.algorithm)) for event in events]
    blocks = _list_blocks(events)
    if replaced := [event for event in events if event.result == "replaced" and event.at > delivered_at]:
        report = _open_with_refreshed(report, replaced[-1])
        blocks.insert(1, "The sections after this one are about the model as it was first delivered.")
    return replace(report, sections={"Promise and outcome": blocks, **report.sections})


def _open_with_refreshed(report: Report, event: Event) -> Report:
    """The report with the answer and the promise of the model that this refresh put in use."""
    promise = in_human_units(event.metric, event.new_promise)
    return replace(
        report,
        answer=f"The model in use was refreshed on {spell_event_date(event)}.",
        pick_label="In use",
        pick=event.algorithm,
        figures=[] if event.new_promise is None else [(f"{spell_metric(event.metric)} to expect", promise)],
    )


def _list_blocks(events: Sequence[Event]) -> list[Block]:
    meaning = "Each promise is that of the model then in use, and each outcome its score on rows that it had not seen."
    blocks: list[Block] = [f"{history_sentence(events)} {meaning}"]
    if curves := promise_curves(events):
        ticks = round_ticks(curves.least, curves.span, curves.show)
        key = "Grey: the promise. Coloured: the outcome."
        blocks.append(
            TimePlot(curves.title, curves.promise_steps, curves.outcomes, None, curves.time_ticks, ticks, key)
        )
    return [*blocks, replace(history_sheet(events[-_MOST_LINES:]), title="")]
