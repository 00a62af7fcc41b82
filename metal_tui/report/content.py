"""What a report says, whatever its format. All text is raw here: each format escapes it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date

from kb import service
from kb.model.advice import Advice
from kb.model.characteristics import COUNTS, MEANINGS
from kb.model.criteria import COSTS, OUTPUTS, in_human_units, plain_name
from metal_tui.output.advice import advice_notes, legend, neighbours_sheet, range_texts, ranking_sheet
from metal_tui.output.chart import Chart, chart_of
from metal_tui.output.datasets import measurements_sheet
from metal_tui.output.sheet import Field, Sheet, plain
from metal_tui.output.text import capitalised
from metal_tui.output.wording import MODEL_NAMES, RETURNS_NAMES, in_plain_headings, reliability_sentence

Block = str | list[str] | Sheet | Chart  # a paragraph, a list, a table or a plot


@dataclass(frozen=True)
class Report:
    title: str
    byline: str
    pick: str
    figures: list[tuple[str, str]]
    sections: dict[str, Sequence[Block]]


def report_of(knowledge_base: service.KnowledgeBase, advice: Advice) -> Report:
    known, counts = knowledge_base.algorithms(), advice.characteristics
    first = advice.decision if advice.decision in [entry.algorithm for entry in advice.entries] else None
    size = ", ".join(f"{MEANINGS[name].lower()}: {plain(int(counts[name]))}" for name in COUNTS if name in counts)
    sections: dict[str, list[Block]] = {
        "Why": [service.explain(knowledge_base, advice, first), reliability_sentence(advice)] if first else [],
        "Ranking": [ranking_sheet(advice), legend(advice)] if first else [],
        "What accuracy costs": _frontier(advice),
        "Range of the forecasts": _ranges(advice),
        "Tried on this data": _trials(knowledge_base, advice),
        "Similar datasets": _neighbours(advice),
        "Preferences": _preferences(knowledge_base, advice),
        "Caveats": [[*advice_notes(advice), *_standing_caveats(advice)]],
    }
    return Report(
        title=f"Which algorithm suits {advice.dataset}?",
        byline=f"{advice.task.capitalize()}; {size}. Prepared with METAL on {date.today().isoformat()}.",
        pick=f"{known[first].title} ({first})" if first else "None: no algorithm meets the limits",
        figures=_figures(advice) if first else [],
        sections={heading: blocks for heading, blocks in sections.items() if blocks},
    )


def _figures(advice: Advice) -> list[tuple[str, str]]:
    forecast, metric = advice.entry(advice.decision).forecast, advice.preferences.metric
    source = "measured" if forecast.measured else "forecast"
    values = {metric: forecast.quality, **{cost: getattr(forecast, cost) for cost in COSTS}}
    names = {name: plain_name(name, advice.task) for name in values} | {"test_time": "time for 1,000 predictions"}
    return [(f"{names[n]}, {source}", in_human_units(n, value)) for n, value in values.items() if value is not None]


def _frontier(advice: Advice) -> list[Block]:
    chart = next((chart for cost in COSTS if (chart := chart_of(advice, cost)).marks), None)
    if chart is None:
        return []
    names = ", ".join(mark.point.algorithm for mark in chart.frontier)
    return [chart, f"No other algorithm beats these on both {chart.quality} and {chart.cost}, cheapest first: {names}."]


def _ranges(advice: Advice) -> list[Block]:
    ranges = {entry.algorithm: range_texts(advice, entry) for entry in advice.ranking if entry.forecast.ranges}
    rows = [{"algorithm": name, **texts} for name, texts in ranges.items()]
    fields = [Field(name, capitalised(name)) for name in dict.fromkeys(name for row in rows for name in row)]
    return ["Four in five outcomes are expected within these ranges.", Sheet("", fields, rows)] if rows else []


def _trials(knowledge_base: service.KnowledgeBase, advice: Advice) -> list[Block]:
    tried = [run.measurement for run in knowledge_base.runs(advice.dataset) if run.trial]
    if not tried:
        return []
    folds = " or ".join(dict.fromkeys(taken.detail for taken in tried if taken.status == "ok" and taken.detail))
    intro = f"These were really trained, and scored on rows that they had not seen{f' ({folds})' if folds else ''}."
    return [intro, measurements_sheet(advice.dataset, advice.task, tried)]


def _neighbours(advice: Advice) -> list[Block]:
    if not advice.neighbours:
        return []
    intro = (
        f"The ranking is a weighted blend of the rankings on these datasets, found by the {advice.method} method. "
        "The focused distance is the distance, lengthened for a dataset that is less reliable or rated lower."
    )
    return [intro, in_plain_headings(replace(neighbours_sheet(advice), title=""))]


def _preferences(knowledge_base: service.KnowledgeBase, advice: Advice) -> list[Block]:
    profile = advice.preferences
    metric, terms = plain_name(profile.metric, advice.task), []
    for trade in service.trade_offs(knowledge_base, advice):
        step = "One level of" if trade.criterion in OUTPUTS else "Ten times the"
        name = plain_name(trade.criterion, advice.task)
        terms.append(f"{step} {name} is worth {trade.low:g} to {trade.high:g} points of {metric}.")
    terms += [f"Restriction on the weights: {text}" for text in profile.prefer]
    terms += [f"Limit: {text}" for text in profile.limits]
    model = f"{MODEL_NAMES[profile.model]}, with {RETURNS_NAMES[profile.rts]} returns to scale"
    intro = f"Profile {profile.label}, scored by data envelopment analysis ({model}). A point is 0.01 of {metric}."
    blocks: list[Block] = [intro, terms] if terms else [intro]
    if tipping := service.tipping_points(knowledge_base, advice):
        blocks += ["What would change the pick:", tipping]
    return blocks


def _standing_caveats(advice: Advice) -> list[str]:
    caveats = [
        "Each algorithm is judged in one fixed configuration; tuning may change the order.",
        "Times are CPU seconds on one thread of the machine that measured them, and will differ on another.",
    ]
    if not (advice.canonical or advice.tried):
        caveats.insert(0, "The order is a forecast from similar datasets. Try the first few before settling on one.")
    return caveats
