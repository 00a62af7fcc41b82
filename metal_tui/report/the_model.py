"""A readable model in a report: a tree's rules, an additive model's scorecard, or a tariff's relativities."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence

from kb.types.appraisal import Appraisal, Rule, Scorecard
from metal_tui.output.sheet import Field, Sheet, fixed, percent, plain
from metal_tui.output.text import capitalised
from metal_tui.report.answer import share_text
from metal_tui.report.blocks import Block, Sections
from metal_tui.report.over_time import trend_sentence
from metal_tui.report.shapes import plot_shapes
from solver.names import counted, listed, quoted

_MOST_COLUMNS = 40
_MOST_VALUES = 40  # of a column; more go to the appendix


def the_model_itself(appraisal: Appraisal) -> list[Block]:
    target = appraisal.target or ""
    trend = appraisal.trend
    exposure = appraisal.advice.goal.exposure
    unit = f" for a unit of {quoted(exposure)}" if exposure else ""
    return [
        *([trend_sentence(trend, appraisal.split, target)] if trend else []),
        *_rules("added to the trend" if trend else target + unit, appraisal.rules),
        *_scorecards(appraisal, "the part beyond the trend" if trend else quoted(target) + unit),
    ]


def long_scorecards(appraisal: Appraisal) -> Sections:
    """For the appendix: each column that has too many values for its scorecard, with those of one effect together."""
    sections: Sections = {}
    for card in appraisal.scorecards:
        for name, effects in list(card.effects.items())[:_MOST_COLUMNS]:
            if len(effects) > _MOST_VALUES:
                values = defaultdict(list)
                for value in sorted(effects, key=effects.__getitem__):
                    values[_shower(card)(effects[value])].append(value)
                rows = [{"effect": effect, "values": ", ".join(sorted(each))} for effect, each in values.items()]
                fields = [Field("effect", "Factor" if card.multiplies else "Adds"), Field("values", "Values")]
                whose = f", for {quoted(card.label)}" if card.label else ""
                sections[f"Every value of {quoted(name)}{whose}"] = [Sheet("", fields, rows)]
    return sections


def _rules(target: str, rules: Sequence[Rule]) -> list[Block]:
    if not rules:
        return []
    rows = [vars(rule) | {"when": ", and ".join(rule.conditions) or "always"} for rule in rules]
    fields = [Field("when", "When"), Field("answer", capitalised(target))]
    fields += [
        *([] if rules[0].share is None else [Field("share", "Probability", percent)]),
        Field("rows", "Training rows"),
    ]
    is_cut = any(rule.goes_on for rule in rules)
    intro = (
        "The tree is too large to print. These are its first questions, and its usual answer below each."
        if is_cut
        else "This is the whole tree, trained on all rows. Exactly one rule applies to each of them."
    )
    return [intro, Sheet("", fields, rows)]


def _scorecards(appraisal: Appraisal, number: str) -> list[Block]:
    """`number` names what a scorecard for numbers gives."""
    cards = appraisal.scorecards
    in_the_trend = (appraisal.split.column, *appraisal.trend.entities) if appraisal.trend else ()
    blocks: list[Block] = []
    for card in cards:
        shown = dict(list(card.effects.items())[:_MOST_COLUMNS])
        if not (shown or card.pairs):
            blocks.append("It gives all rows much the same answer: no column has an effect to speak of.")
            continue
        blocks += _relativities(card, shown, number) if card.multiplies else _sums(card, shown, number)
        blocks += [plot_shapes(card, shown, "the log odds" if card.label else number), *_pairs(card)]
        if len(shown) < len(card.effects):
            blocks.append(f"{counted(len(card.effects) - len(shown), 'weaker column')} left out here.")
        if unused := [name for name in card.unused if name not in in_the_trend]:
            blocks.append(f"It makes no use of {listed(unused, 12)}.")
    if texts := list(dict.fromkeys(name for card in cards for name in card.effects if name in card.text_columns)):
        blocks.append(
            f"The typical row has nothing in {listed(texts, len(texts))}. Only the strongest of the common words are "
            "given, each as if it were the whole text. In a longer text it counts for less."
        )
    if len(cards) == 1 and cards[0].label:
        blocks.append("Log odds of 0 are an even chance, +1 about 73% and -1 about 27%.")
    elif cards and cards[0].label:
        blocks.append("The class with the highest sum is the likeliest.")
        if rarer := len(appraisal.class_counts) - len(cards):
            blocks.append(f"The scorecards of the {rarer:,} rarer classes are left out here.")
    if cards and not (appraisal.trend or cards[0].text_columns):
        blocks.append(
            "The same report as a workbook has every value, and the steps to work out any prediction by hand."
        )
    return blocks


def _pairs(card: Scorecard) -> list[Block]:
    """A table for each pair of columns that has a term of its own."""
    blocks: list[Block] = []
    for pair in card.pairs:
        verb = "multiply the prediction by these further factors" if card.multiplies else "add this on top"
        fields = [Field("value", pair.first)]
        fields += [Field(str(at), value, _shower(card)) for at, value in enumerate(pair.second_values)]
        rows = [
            {"value": value, **{str(at): effect for at, effect in enumerate(effects)}}
            for value, effects in zip(pair.first_values, pair.effects, strict=True)
        ]
        blocks += [
            f"Together, {quoted(pair.first)} (down) and {quoted(pair.second)} (across) {verb}.",
            Sheet("", fields, rows),
        ]
    return blocks


def _sums(card: Scorecard, shown: Mapping[str, Mapping[str, float]], number: str) -> list[Block]:
    show = _shower(card)
    rows = []
    for name, effects in shown.items():
        shares = {value: f" ({share_text(share)})" for value, share in card.shares.get(name, {}).items()}
        each_value = "; ".join(f"{value}{shares.get(value, '')} → {show(effect)}" for value, effect in effects.items())
        rows.append({"column": name, "effects": _in_the_appendix(card, effects) or each_value})
    amount = f"the log odds of {quoted(card.label)}" if card.label else number
    start = f"{card.start:.2f}" if card.label else plain(card.start)
    return [
        f"For a typical row, the model puts {amount} at {start}. Each column adds its own amount to that. A number "
        "with many values is given at some of them, from low to high.",
        Sheet("", [Field("column", "Column"), Field("effects", "Value (share of the rows) → what it adds")], rows),
    ]


def _relativities(card: Scorecard, shown: Mapping[str, Mapping[str, float]], number: str) -> list[Block]:
    rows: list[dict[str, object]] = []
    for name, effects in shown.items():
        if summary := _in_the_appendix(card, effects):
            rows.append({"column": name, "value": summary})
            continue
        for at, (value, factor) in enumerate(effects.items()):
            share = card.shares.get(name, {}).get(value)
            rows.append({"column": "" if at else name, "value": value, "factor": factor, "share": share})
    fields = [
        Field("column", "Column"),
        Field("value", "Value"),
        Field("factor", "Relativity", _shower(card)),
        Field("share", "Share of the rows", share_text),
    ]
    return [
        f"For a typical row, the model puts {number} at {plain(card.start)}. Multiply that by one relativity from each "
        "column. The typical row has the commonest levels and the middle numbers, whose relativity is 1.",
        Sheet("", fields, rows),
    ]


def _in_the_appendix(card: Scorecard, effects: Mapping[str, float]) -> str:
    if len(effects) <= _MOST_VALUES:
        return ""
    least, most = map(_shower(card), (min(effects.values()), max(effects.values())))
    return f"{len(effects):,} values, from {least} to {most}. The appendix lists them."


def _shower(card: Scorecard) -> Callable[[float], str]:
    if card.multiplies:
        return fixed(3)
    if card.label:
        return lambda effect: f"{effect:+.2f}" if round(effect, 2) else "0.00"
    return lambda effect: f"+{plain(effect)}" if effect > 0 else plain(effect)
