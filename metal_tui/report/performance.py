"""The report's sections on the model itself: how well it does, what drives it, and how it reads."""

from collections.abc import Sequence

from kb.types.advice import Advice
from kb.types.appraisal import Appraisal, Diagnostics, Rule
from kb.types.criteria import in_human_units
from kb.types.metrics import metrics_of
from metal_tui.output.sheet import Field, Sheet, fixed, percent, plain
from metal_tui.output.text import capitalised
from metal_tui.output.wording import point_sentence
from metal_tui.report.blocks import SHARE_TICKS, Block, Graph, Graphs, Sections, scaled
from metal_tui.report.over_time import over_time, trend_sentence
from solver.names import counted, listed, quoted

_MOST_DRIVERS = 12
_LEAST_POINTS = 0.05
_MOST_CONFUSED = 8  # classes in a matrix; more get a row each
_MOST_COLUMNS = 40
_NAIVE = "the best forecast that needs no model: a mean, the last value, or that of the last day, week or year"


def performance_sections(advice: Advice, appraisal: Appraisal) -> Sections:
    if (found := appraisal.diagnostics) is None:
        return {}
    target = appraisal.target or ""
    trend = appraisal.trend
    return {
        "How well it does": [*_scores(advice, appraisal, found), *_errors(target, found), *_curves(found)],
        "Over time": over_time(appraisal),
        "Where to set the threshold": _thresholds(found),
        "Whether its probabilities hold": _calibration(
            found, is_for_positive=len(appraisal.class_counts) == 2 or bool(advice.goal.positive)
        ),
        "What it confuses": _confusion(found),
        "What drives it": _drivers(advice, appraisal),
        "The model itself": [
            *([trend_sentence(trend, appraisal.split, target)] if trend else []),
            *_rules("added to the trend" if trend else target, appraisal.rules),
            *_scorecards(appraisal, "what is added" if trend else quoted(target)),
        ],
    }


def _scores(advice: Advice, appraisal: Appraisal, found: Diagnostics) -> list[Block]:
    metrics = sorted(metrics_of(advice.task), key=lambda metric: metric is not advice.metric)
    rows = [
        {
            "measure": capitalised(metric.title),
            "model": in_human_units(metric.name, appraisal.scores[metric.key]),
            "baseline": in_human_units(metric.name, appraisal.baseline.get(metric.key)),
            "meaning": metric.meaning,
        }
        for metric in metrics
        if metric.key in appraisal.scores
    ]
    intro = (
        f"All figures from here on are for {found.tested_rows:,} rows that the model had not seen ({appraisal.folds}). "
        f"The baseline is {_NAIVE if appraisal.backtests else 'one answer for all rows'}."
    )
    return [intro, Sheet("", [Field(key, key.capitalize()) for key in rows[0]], rows)]


def _errors(target: str, found: Diagnostics) -> list[Block]:
    if not found.errors:
        return []
    dots, ticks = scaled(found.errors)
    half, most, nearly_all = map(plain, found.error_sizes.values())
    fields = [Field("from", "Predicted from"), Field("to", "to"), Field("rows", "Rows")]
    fields += [
        Field("predicted", "Mean prediction"),
        Field("truth", "Mean truth"),
        Field("error", "Mean absolute error"),
    ]
    return [
        Graphs(
            [Graph("Predictions against the truth (dashed: perfect)", f"True {target}", "Predicted", ticks, dots=dots)]
        ),
        f"Half of the predictions are within {half} of the truth, four in five within {most}, and 19 in 20 within "
        f"{nearly_all}. The table shows the errors from the lowest predictions to the highest.",
        Sheet("", fields, found.error_bands),
    ]


def _curves(found: Diagnostics) -> list[Block]:
    if found.positive is None:
        return []
    share = sum(found.confusion[found.positive].values()) / found.tested_rows
    name = quoted(found.positive)
    roc = Graph(
        "ROC curve (dashed: guessing)",
        "False alarms among the other rows",
        f"Cases of {name} found",
        SHARE_TICKS,
        found.roc,
    )
    guide = (0, share), (1, share)
    precision = Graph(
        "Precision and recall (dashed: guessing)",
        f"Cases of {name} found (recall)",
        "Flags that are right (precision)",
        SHARE_TICKS,
        found.precision_recall,
        guide=guide,
    )
    return [Graphs([roc, precision])]


def _thresholds(found: Diagnostics) -> list[Block]:
    if not found.thresholds:
        return []
    headings = {
        "threshold": "Flag from a probability of",
        "flagged": "Rows flagged",
        "recall": "Cases found (recall)",
        "precision": "Flags that are right (precision)",
        "false_alarms": "Other rows flagged",
    }
    intro = f"A lower threshold finds more cases of {quoted(found.positive or '')}, and raises more false alarms."
    return [intro, Sheet("", [Field(key, heading, percent) for key, heading in headings.items()], found.thresholds)]


def _calibration(found: Diagnostics, *, is_for_positive: bool) -> list[Block]:
    if not found.calibration:
        return []
    event = f"a row is {quoted(found.positive or '')}" if is_for_positive else "its answer is right"
    points = [(float(row["stated"] or 0), float(row["seen"] or 0)) for row in found.calibration]
    fields = [
        Field("stated", "Stated probability", percent),
        Field("seen", "Came true", percent),
        Field("rows", "Rows"),
    ]
    return [
        f"Calibration: the probability that {event}, as the model states it, beside how often that came true.",
        Graphs(
            [Graph("Calibration (dashed: perfect)", "Stated probability", "Came true", SHARE_TICKS, points, points)]
        ),
        Sheet("", fields, found.calibration),
    ]


def _confusion(found: Diagnostics) -> list[Block]:
    if not (counts := found.confusion):
        return []
    if len(labels := list(next(iter(counts.values())))) <= _MOST_CONFUSED:
        fields = [Field("truth", "Truly"), *(Field(f"as {label}", f"Called {label}") for label in labels)]
        rows = [{"truth": truth} | {f"as {label}": n for label, n in row.items()} for truth, row in counts.items()]
        return ["The confusion matrix counts the model's answers for each true class.", Sheet("", fields, rows)]
    summaries: list[dict[str, object]] = []
    for truth, row in sorted(counts.items(), key=lambda item: -sum(item[1].values()))[:_MOST_COLUMNS]:
        rival = max((label for label in row if label != truth), key=row.__getitem__)
        total = sum(row.values())
        summaries.append(
            {"truth": truth, "rows": total, "right": row[truth] / total, "rival": rival if row[rival] else None}
        )
    fields = [
        Field("truth", "Truly"),
        Field("rows", "Rows"),
        Field("right", "Called right", percent),
        Field("rival", "Most often taken for"),
    ]
    return [f"The confusion of the {len(summaries)} commonest classes.", Sheet("", fields, summaries)]


def _drivers(advice: Advice, appraisal: Appraisal) -> list[Block]:
    rows = [{"column": name, "bar": points} for name, points in appraisal.drivers.items() if points >= _LEAST_POINTS]
    if not rows:
        return ["No single column changes the result noticeably when its values are shuffled."]
    intro = (
        f"What the model loses when one column's values are shuffled between the rows. {point_sentence(advice)} "
        "This shows what it relies on, not what causes the outcome; columns that say the same thing share the credit."
    )
    return [intro, Sheet("", [Field("column", "Column"), Field("bar", "Points lost", fixed(1))], rows[:_MOST_DRIVERS])]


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
    """`number` names what a scorecard for numbers sums up."""
    cards = appraisal.scorecards
    in_the_trend = (appraisal.split.column, *appraisal.trend.entities) if appraisal.trend else ()
    blocks: list[Block] = []
    for card in cards:
        amount = f"the log odds of {quoted(card.label)}" if card.label else number
        show = fixed(2) if card.label else plain
        rows = [
            {
                "column": name,
                "effects": "; ".join(
                    f"{value} → {'+' * (effect > 0)}{show(effect)}" for value, effect in effects.items()
                ),
            }
            for name, effects in list(card.effects.items())[:_MOST_COLUMNS]
        ]
        blocks += [
            f"For a typical row, the model puts {amount} at {show(card.start)}. "
            "Each column adds its own amount to that, given here at values from low to high.",
            Sheet("", [Field("column", "Column"), Field("effects", "Value → what it adds")], rows),
        ]
        if len(rows) < len(card.effects):
            blocks.append(f"{counted(len(card.effects) - len(rows), 'weaker column')} left out here.")
        if unused := [name for name in card.unused if name not in in_the_trend]:
            blocks.append(f"It makes no use of {listed(unused, 12)}.")
    if cards and cards[0].label:
        blocks.append(
            "Log odds of 0 are an even chance, +1 about 73% and -1 about 27%."
            if len(cards) == 1
            else "The class with the highest sum is the likeliest."
        )
    if cards and appraisal.algorithm == "ebm":
        blocks.append("This model also has a few terms for pairs of columns, which show here only at the typical row.")
    return blocks
