"""The report's section on how the delivered models have done since."""

from collections.abc import Sequence
from dataclasses import replace

from kb.types.refresh import Event
from metal_tui.output.history import history_sentence, history_sheet, promise_curves
from metal_tui.report.blocks import Block, Report, TimePlot, round_ticks

_MOST_LINES = 24


def add_history(report: Report, events: Sequence[Event]) -> Report:
    """The report with a first section on the events, if there are any. They are the latest news of the model."""
    if not events:
        return report
    return replace(report, sections={"Promise and outcome": _list_blocks(events), **report.sections})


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
