"""A report's sections in their order, with those on the question, the data, the model and its alternatives."""

from collections import Counter
from collections.abc import Sequence
from datetime import date

from kb.types.advice import Advice, Entry
from kb.types.appraisal import Appraisal, Outlook
from kb.types.criteria import in_human_units, plain_name
from kb.types.datasets import n_attributes
from kb.types.races import describe_grounds, frontier, is_tried
from kb.types.request import goal_sentences
from metal_tui.output.advice import cost_field, disparity_field
from metal_tui.output.sheet import Field, Sheet
from metal_tui.output.text import capitalised, uncapitalised
from metal_tui.output.trials import members_text
from metal_tui.output.wording import point_sentence, with_titles
from metal_tui.report.acting import acting_sections
from metal_tui.report.answer import answer_of, figure_against_baseline, figures_of, share_text
from metal_tui.report.appendix import appendix
from metal_tui.report.blocks import Block, Report, Sections
from metal_tui.report.fairness import fairness_section, fairness_steps
from metal_tui.report.forecast import forecast_answer, forecast_figures, forecast_sections
from metal_tui.report.performance import performance_sections
from metal_tui.report.the_model import the_model_itself
from solver.errors import Note
from solver.names import counted, joined, listed, quoted

_MOST_CLASSES = 6
_LEAST_GAIN = 0.005
_KINDS = {"numeric": "of numbers or dates", "symbolic": "of categories", "text": "of text"}


def report_of(appraisal: Appraisal, title: str | None = None, client: str | None = None) -> Report:
    advice = appraisal.advice
    algorithm = appraisal.algorithm
    entry = next((entry for entry in advice.entries if entry.algorithm == algorithm), None)
    outlook = appraisal.outlook
    answer = forecast_answer(outlook) if outlook else answer_of(appraisal, entry)
    steps = [*fairness_steps(appraisal), *answer.steps]
    sections: Sections = {
        "What to do": [steps] if steps else [],
        **(forecast_sections(appraisal, outlook) if outlook else acting_sections(appraisal)),
        "Fairness": fairness_section(appraisal),
        "The question": _question(advice, appraisal),
        "The data": _panel_data(appraisal, outlook) if outlook else _data(advice, appraisal),
        "The model": _model(advice, entry, appraisal) if entry else [],
        "Why this algorithm": [*appraisal.reasons],
        **({} if outlook else performance_sections(advice, appraisal)),
        "The model itself": the_model_itself(appraisal),
        "The alternatives": _alternatives(advice, entry) if entry else [],
        "Caveats": [_caveats(advice, outlook.mends if outlook else ())],
    }
    subject = f"{'Forecasting' if advice.goal.is_panel else 'Predicting'} {appraisal.target} from {advice.dataset}"
    return Report(
        title=title or (subject if appraisal.target else f"Which algorithm suits {advice.dataset}?"),
        byline=f"Prepared{f' for {client}' if client else ''} with METAL on {date.today().isoformat()}.",
        answer=answer.sentence,
        pick_label=_label_decision(advice, algorithm),
        pick=f"{advice.title(algorithm)} ({algorithm})" if algorithm else "none",
        figures=forecast_figures(outlook) if outlook else figures_of(appraisal, entry) if entry else [],
        sections={heading: blocks for heading, blocks in sections.items() if blocks},
        appendix={heading: blocks for heading, blocks in appendix(appraisal).items() if blocks},
    )


def _label_decision(advice: Advice, algorithm: str | None) -> str:
    """What the algorithm of the report is called. The report's own test may have cost a first pick its place."""
    if advice.delivered or advice.chosen:
        return "Delivered" if advice.delivered else "Chosen"
    if algorithm is None or algorithm == advice.entry().algorithm:
        return "First pick"
    return "Best of those raced" if algorithm == advice.winner else "Tested for this report"


def _question(advice: Advice, appraisal: Appraisal) -> list[Block]:
    goal = advice.goal
    profile = advice.preferences
    what = quoted(appraisal.target) if appraisal.target else "the target"
    kind = (
        "a number"
        if advice.task == "regression"
        else f"one of {advice.characteristics.get('n_classes', 2):,.0f} classes"
    )
    terms = [f"What counts as good: {uncapitalised(advice.metric.aim)}. {advice.metric.meaning}"]
    if goal.positive:
        terms.append(f"The class that matters is {quoted(goal.positive)}.")
    if goal.time and not goal.is_panel:
        terms.append(f"The rows follow in time, by {quoted(goal.time)}, so models are tested on later rows.")
    if goal.group:
        terms.append(f"Rows with the same {quoted(goal.group)} belong together, so models are tested on new groups.")
    terms += goal_sentences(goal)
    if profile.summary and not profile.adjusted:
        terms.append(f"What matters: {uncapitalised(profile.summary)}.")
    for limit in profile.parsed_limits():
        bound = "at most" if limit.operator == "<=" else "at least"
        amount = in_human_units(limit.criterion, limit.value)
        subject = (
            "model's clarity" if limit.criterion == "understandability" else plain_name(limit.criterion, advice.task)
        )
        terms.append(f"The {subject} must be {bound} {amount}.")
    if profile.must_be_portable:
        terms.append("The model must convert to ONNX, so that it runs without Python.")
    if goal.is_panel:
        return [f"What will {what} be in the coming periods, going by its history?", terms]
    return [f"Which model best predicts {what}, {kind}, from the other columns?", terms]


def _data(advice: Advice, appraisal: Appraisal) -> list[Block]:
    rows = advice.characteristics["n_examples"]
    roles = Counter(column.role for column in appraisal.columns)
    kinds = joined([f"{roles[role]:,} {words}" for role, words in _KINDS.items() if roles[role]])  # type: ignore[index]
    n_columns = sum(count for role, count in roles.items() if role in _KINDS) or n_attributes(advice.characteristics)
    text = f"There are {rows:,.0f} rows, and {counted(int(n_columns), 'column')} to learn from"
    text += f": {kinds}." if kinds else "."
    if gaps := advice.characteristics.get("missing_share"):
        text += f" {max(gaps, 0.001):.1%} of their cells are empty."
    if counts := Counter(appraisal.class_counts).most_common(_MOST_CLASSES):
        which = "commonest classes" if len(appraisal.class_counts) > _MOST_CLASSES else "classes"
        text += f" The {which} are {joined([f'{quoted(label)} ({count / rows:.0%})' for label, count in counts])}."
    reasons: dict[str, list[str]] = {}
    for column in appraisal.columns:
        if column.role == "ignored" and column.name not in advice.goal.amount_columns:
            reasons.setdefault(column.reason, []).append(column.name)
    facts = [f"Left out ({reason}): {listed(names, 20)}." for reason, names in reasons.items()]
    facts += [note.cause for note in appraisal.notes]
    if appraisal.columns and not reasons:
        text += " No column was left out."
    return [text, facts] if facts else [text]


def _panel_data(appraisal: Appraisal, outlook: Outlook) -> list[Block]:
    forecast = outlook.forecast
    text = f"{outlook.description} The history runs from {forecast.past_times[0]} to {forecast.past_times[-1]}."
    if outlook.assumed_columns:
        text += f" Beside that, the model learns from {listed(outlook.assumed_columns, 20)}."
    else:
        text += " The model learns from that and the calendar alone."
    facts = [note.cause for note in appraisal.notes]
    return [text, facts] if facts else [text]


def _model(advice: Advice, entry: Entry, appraisal: Appraisal) -> list[Block]:
    name = advice.title(entry.algorithm)
    first = advice.entry()
    if advice.delivered or advice.chosen:
        lead = f"The delivered model is {name}." if advice.delivered else f"{name} was chosen."
    else:
        lead = f"We recommend {name}." if entry.rank == 1 else f"This report is about {name}."
    if appraisal.members:
        members = with_titles(advice, [members_text(appraisal.members)])[0]
        lead += f" It is the weighted mean of {members}." if len(appraisal.members) > 1 else f" It is {members}."
    lacking = "only the scores of its earlier tests" if is_tried(entry) else "no tests of the model"
    doubt = "" if appraisal.diagnostics else f"{appraisal.obstacle} So this report has {lacking}."
    gain = "" if appraisal.outlook else _gain(advice, entry)
    is_behind = first.rank and entry.rank != first.rank
    rival = f"{advice.title(first.algorithm)} ranks first, {describe_grounds(first)}." if is_behind else ""
    return [" ".join(filter(None, [lead, gain, _on_other_folds(appraisal, entry), rival, doubt]))]


def _on_other_folds(appraisal: Appraisal, entry: Entry) -> str:
    """Why the ranking has another figure than the model's own test, if it has."""
    metric = appraisal.advice.metric
    figures = appraisal.scores.get(metric.key), entry.forecast.quality
    own, ranked = (in_human_units(metric.name, figure) for figure in figures)
    if None in figures or own == ranked:
        return ""
    return f"On its own folds it had {metric.title} {own}. The comparisons below give it {ranked}, as on the others'."


def _gain(advice: Advice, entry: Entry) -> str:
    expected = figure_against_baseline(advice, entry)
    baseline = advice.baseline_for(entry)
    if expected is None or baseline is None:
        return ""
    metric = advice.metric
    gain = 1 - expected / baseline if metric.is_loss and baseline else (expected - baseline) / (metric.perfect or 1)
    if not is_tried(entry):
        return f"Going by similar tables, it should {'not ' if gain < _LEAST_GAIN else ''}do better than the baseline."
    if gain < _LEAST_GAIN:
        return "It is no better than the baseline."
    if entry.forecast.beats_baseline is False:
        return "Its lead over the baseline may be noise."
    if metric.is_profit:
        return f"It clearly makes more than {metric.baseline}."
    if metric.is_loss:
        return f"Its {metric.title} is {share_text(gain)} less than the baseline's."
    return f"It beats the baseline by {100 * gain:.1f} points."


def _alternatives(advice: Advice, decided: Entry) -> list[Block]:
    corners = frontier(advice, tried_only=decided.forecast.measured)
    roles: dict[str, list[str]] = {decided.algorithm: ["decision"]}
    for role, entry in corners.items():
        roles.setdefault(entry.algorithm, []).append(role.replace("_", " "))
    among = "those that were tried" if decided.forecast.measured else "all, by their forecasts"
    intro = (
        f"What the most accurate, the fastest and the most readable give up, among {among}. {point_sentence(advice)}"
    )
    if decided.forecast.measured and sum(map(is_tried, advice.entries)) == 1:
        return ["No other algorithm was tried on this data. The appendix has what to expect of each."]
    if len(roles) == 1:
        intro = f"Among {among}, none is more accurate, faster or more readable."
    rows = [
        vars(entry.forecast)
        | {
            "role": capitalised(", ".join(names)),
            "algorithm": advice.title(entry.algorithm),
            "clarity": entry.understandability,
        }
        | {"difference": _difference(entry, decided)}
        for entry, names in ((advice.entry(name), names) for name, names in roles.items())
    ]
    fields = [
        Field("role", ""),
        Field("algorithm", "Algorithm"),
        Field("difference", "Against the decision"),
        *([disparity_field()] if decided.forecast.disparity is not None else []),
    ]
    fields += [
        *map(cost_field, ("train_time", "latency", "test_time", "model_size")),
        Field("clarity", "Clarity", lambda level: in_human_units("understandability", level)),
    ]
    times = "Times are for one core of the machine that measured them, and will differ on another."
    return [intro, Sheet("", fields, rows), times]


def _difference(entry: Entry, decided: Entry) -> str | None:
    if entry is decided or entry.forecast.gap is None or decided.forecast.gap is None:
        return None
    points = round(entry.forecast.gap - decided.forecast.gap, 1)
    return f"{'gives up' if points > 0 else 'gains'} {abs(points):.1f} points" if points else "about the same"


def _caveats(advice: Advice, told: Sequence[Note]) -> list[str]:
    """The warnings that the report has not `told` yet, and what the figures rest on."""
    # A remedy is for the consultant, and not for the client.
    caveats = [note.cause for note in advice.notes if note.level == "warning" and note not in told]
    if not (advice.canonical or advice.tried):
        caveats.append("The order is a forecast from similar datasets. Try the first few before settling on one.")
    limit = "The figures hold for new rows that resemble these. If the world changes, the model must be tested again."
    if advice.goal.is_panel:
        limit = "The forecast and its ranges carry the past on. They do not foresee what has never happened in it."
    return [*map(capitalised, caveats), limit]
