"""The report's sections on how well the model does, and on what drives it."""

from kb.types.advice import Advice
from kb.types.appraisal import Appraisal, Diagnostics
from kb.types.criteria import in_human_units
from kb.types.metrics import metrics_of
from metal_tui.output.sheet import Field, Sheet, fixed, percent, plain
from metal_tui.output.text import capitalised
from metal_tui.report.answer import share_text
from metal_tui.report.blocks import SHARE_TICKS, Block, Sections, SquarePlot, SquarePlots, scaled
from metal_tui.report.over_time import over_time
from solver.names import quoted

_MOST_DRIVERS = 12
_LEAST_MOVE = 0.01  # of the largest
_MOST_CONFUSED = 8  # classes in a matrix; more get a row each
_MOST_CLASSES = 40
_LONGEST_LABEL = 20  # in the title of a plot
_NAIVE = "the best forecast that needs no model: a mean, the last value, or that of the last day, week or year"


def performance_sections(advice: Advice, appraisal: Appraisal) -> Sections:
    if (found := appraisal.diagnostics) is None:
        return {}
    target = appraisal.target or ""
    return {
        "How well it does": [
            *_scores(advice, appraisal, found),
            *_errors(target, found, advice.goal.weight),
            *(_curves_of_classes(found, advice.goal.positive) if found.by_class else _curves(found)),
        ],
        "Over time": over_time(appraisal),
        "Whether its probabilities hold": _calibration(found, is_for_positive=appraisal.has_positive_class),
        "Which rows to leave to a person": _unsure_rows(found),
        "What it confuses": _confusion(found),
        "What drives it": _drivers(appraisal),
    }


def _scores(advice: Advice, appraisal: Appraisal, found: Diagnostics) -> list[Block]:
    metrics = [metric for metric in metrics_of(advice.task) if metric.name != advice.metric.name]  # that is at the top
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
    weighing = ""
    if weight := advice.goal.weight:
        weighing = f"Scores, curves and means are by the weight {quoted(weight)}; a count of rows takes each row once. "
    intro = (
        f"The model was tested on {found.tested_rows:,} rows that it had not seen ({appraisal.folds}). "
        f"The baseline is {_NAIVE if appraisal.backtests else 'one answer for all rows'}. "
        f"{weighing}By other measures than the one that counts here:"
    )
    return [
        intro,
        Sheet("", [Field(key, key.capitalize()) for key in ("measure", "model", "baseline", "meaning")], rows),
    ]


def _errors(target: str, found: Diagnostics, weight: str | None) -> list[Block]:
    if not found.errors:
        return []
    dots, ticks = scaled(found.errors)
    half, _, nearly_all = map(plain, found.error_sizes.values())
    fields = [Field("from", "Predicted from"), Field("to", "to"), Field("rows", "Rows")]
    fields += [
        Field("predicted", "Mean prediction"),
        Field("truth", "Mean truth"),
        Field("error", "Mean absolute error"),
    ]
    if found.coverage is not None:
        fields[-1] = Field("coverage", "Outcomes at or below the prediction", share_text)
        plot = SquarePlot(
            "Predictions against the truth (dashed: equal)", f"True {target}", "Predicted", ticks, dots=dots
        )
        intro = (
            "Outcomes above the dashed line were covered. The table goes from the lowest predictions to the highest."
        )
        return [SquarePlots([plot]), intro, Sheet("", fields, found.error_bands)]
    return [
        SquarePlots(
            [
                SquarePlot(
                    "Predictions against the truth (dashed: perfect)", f"True {target}", "Predicted", ticks, dots=dots
                )
            ]
        ),
        f"{'By weight, half' if weight else 'Half'} of the predictions are within {half} of the truth, "
        f"and 19 in 20 within {nearly_all}. The table shows the errors from the lowest predictions to the highest.",
        Sheet("", fields, found.error_bands),
    ]


def _curves(found: Diagnostics) -> list[Block]:
    if not (found.roc and found.positive and found.flagging):
        return []
    share = found.flagging.cases
    name = quoted(found.positive)
    roc = SquarePlot(
        "ROC curve (dashed: guessing)",
        "False alarms among the other rows",
        f"Cases of {name} found",
        SHARE_TICKS,
        found.roc,
    )
    guide = (0, share), (1, share)
    precision = SquarePlot(
        "Precision and recall (dashed: guessing)",
        f"Cases of {name} found (recall)",
        "Flags that are right (precision)",
        SHARE_TICKS,
        found.precision_recall,
        guide=guide,
    )
    return [SquarePlots([roc, precision])]


def _curves_of_classes(found: Diagnostics, positive: str | None) -> list[Block]:
    """The curves of all classes. That of the positive class stands out, or else that of the hardest."""
    marked = next((each for each in found.by_class if each.label == positive), found.by_class[0])
    roc = SquarePlot(
        "ROC curves (dashed: guessing)",
        "False alarms among the other rows",
        "Cases of the class found",
        SHARE_TICKS,
        marked.roc,
        thin_lines={each.label: each.roc for each in found.by_class},
    )
    precision = SquarePlot(
        f"Precision and recall (thick: {quoted(marked.label[:_LONGEST_LABEL])})",
        "Cases of the class found (recall)",
        "Flags that are right (precision)",
        SHARE_TICKS,
        marked.precision_recall,
        guide=(),
        thin_lines={each.label: each.precision_recall for each in found.by_class},
    )
    fields = [
        Field("label", "Class"),
        Field("share", "Share of all", share_text),
        Field("average_precision", "Average precision", fixed(3)),
        Field("roc_auc", "ROC AUC", fixed(3)),
    ]
    intro = (
        f"How well each of the {len(found.by_class):,} classes is told from all others, the hardest first. "
        "Guessing would have a class's share as its average precision."
    )
    return [intro, SquarePlots([roc, precision]), Sheet("", fields, [vars(each) for each in found.by_class])]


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
        SquarePlots(
            [
                SquarePlot(
                    "Calibration (dashed: perfect)", "Stated probability", "Came true", SHARE_TICKS, points, points
                )
            ]
        ),
        Sheet("", fields, found.calibration),
    ]


def _unsure_rows(found: Diagnostics) -> list[Block]:
    if not found.sure_levels:
        return []
    rows = [
        {"wanted": rate, "share": 0.0, "left": 1.0, "rate": None, "probability": None}
        | (vars(level) | {"left": 1 - level.share} if level else {})
        for rate, level in found.sure_levels.items()
    ]
    fields = [
        Field("wanted", "To be right at least", percent),
        Field("share", "The model handles", share_text),
        Field("left", "Left to a person", share_text),
        Field("rate", "Right in the test", lambda rate: f"{rate:.1%}"),
        Field("probability", "From a probability of", lambda probability: f"{probability:.1%}"),
    ]
    intro = (
        "The model can handle the rows that it is surest of, and mark the others as unsure. These are shares of the "
        "rows. Each rate has a margin for the noise of the test, and is over all classes together. The probability is "
        "that of the class that the model gives."
    )
    return [intro, Sheet("", fields, rows)]


def _confusion(found: Diagnostics) -> list[Block]:
    if not (counts := found.confusion):
        return []
    if len(labels := list(next(iter(counts.values())))) <= _MOST_CONFUSED:
        fields = [Field("truth", "Truly"), *(Field(f"as {label}", f"Called {label}") for label in labels)]
        rows = [{"truth": truth} | {f"as {label}": n for label, n in row.items()} for truth, row in counts.items()]
        return ["The confusion matrix counts the model's predictions for each true class.", Sheet("", fields, rows)]
    summaries: list[dict[str, object]] = []
    for truth, row in sorted(counts.items(), key=lambda item: -sum(item[1].values()))[:_MOST_CLASSES]:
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
    which = "each class" if len(summaries) == len(counts) else f"each of the {len(summaries)} commonest classes"
    return [f"How often {which} is called right, and what it is mistaken for.", Sheet("", fields, summaries)]


def _drivers(appraisal: Appraisal) -> list[Block]:
    least = _LEAST_MOVE * max(appraisal.drivers.values(), default=0)
    rows = [{"column": name, "bar": move} for name, move in appraisal.drivers.items() if move > least]
    is_flat = appraisal.scorecards and not any(card.effects or card.pairs for card in appraisal.scorecards)
    if not rows or (is_flat and not appraisal.trend):
        return ["No column changes the model's predictions."]
    amount = Field("bar", "Moves the prediction by", plain)
    if appraisal.class_counts:
        amount = Field("bar", "Moves the probability by", lambda move: f"{100 * move:.1f} points")
    intro = (
        "How far an answer moves on average when one column's values are shuffled between the rows. This shows what "
        "the model relies on, not what causes the outcome; columns that say the same thing share the credit."
    )
    return [intro, Sheet("", [Field("column", "Column"), amount], rows[:_MOST_DRIVERS])]
