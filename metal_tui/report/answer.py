"""What a report opens with: the answer in the client's terms, its figures, and what to do."""

from dataclasses import dataclass

from kb.types.advice import Advice, Entry
from kb.types.appraisal import Appraisal, Diagnostics, Flagging
from kb.types.criteria import PROFIT_UNITS, in_human_units, money, profit_base
from kb.types.estimates import COVERAGE
from kb.types.metrics import describe_baseline
from kb.types.races import is_tried
from metal_tui.output.sheet import plain
from solver.names import quoted

_FINE_SHARE = 0.095  # under it, a percentage has a decimal

Figures = list[tuple[str, str]]


@dataclass(frozen=True)
class Answer:
    sentence: str
    steps: list[str]


def answer_of(appraisal: Appraisal, entry: Entry | None) -> Answer:
    advice = appraisal.advice
    found = appraisal.diagnostics
    if entry is None:
        return Answer("No algorithm meets the limits.", ["Loosen one of them."])
    if found is None:
        name = advice.title(entry.algorithm)
        if advice.delivered:
            return Answer(f"The delivered model is {name}.", [])
        return Answer(f"Start with {name}.", ["Test it on your own rows before you rely on it."])
    if entry.forecast.beats_baseline is False:
        baseline = describe_baseline(advice.metric, advice.goal.split)
        steps = ["Do not act on its answers yet. More rows may help, or columns that bear on the outcome."]
        return Answer(f"On these rows, the model does not clearly beat {baseline}.", steps)
    if found.coverage is not None:
        answer = _of_a_quantile(appraisal, found.coverage)
    elif found.lift:
        answer = _of_a_tariff(appraisal, found)
    elif found.error_sizes:
        answer = _of_a_number(appraisal, found)
    elif found.flagging and appraisal.has_positive_class:
        answer = _of_flags(appraisal, found, found.flagging, entry)
    else:
        target = quoted(appraisal.target or "")
        steps = ["Where no class is clearly the likeliest, have a person decide."]
        answer = Answer(f"Let the model tell each new row's {target}.", steps)
    if known := appraisal.known_groups:
        answer.steps.append(
            f"Give each row's {quoted(known.column)}: for {known.count:,} of them, the model adds what their earlier "
            "rows showed. All else in this report is about rows with a new one."
        )
    return Answer(answer.sentence, [*answer.steps, "Once the outcomes are known, have the model reviewed on them."])


def figures_of(appraisal: Appraisal, entry: Entry) -> Figures:
    """The one estimate of the goal's metric, and the baseline's."""
    advice = appraisal.advice
    metric = advice.metric
    expected = entry.forecast.on_new_rows
    if expected is None:
        return []

    def shown(value: float) -> str:
        return money(PROFIT_UNITS * value) if metric.is_profit else in_human_units(metric.name, value)

    title = f"profit for every {profit_base(advice.goal.weight)}" if metric.is_profit else metric.title
    figures = [(f"{title} to expect{'' if is_tried(entry) else ', going by similar tables'}", shown(expected))]
    if ends := entry.forecast.ranges.get("quality"):
        figures.append(("is its range, four times in five", " to ".join(map(shown, ends))))
    if known := appraisal.known_groups:
        figures.append((f"to expect where the model knows the {known.column}", shown(known.expected)))
    if (baseline := advice.baseline_for(entry)) is not None:
        label = f"for {describe_baseline(metric, advice.goal.split)}"
        if (tested := figure_against_baseline(advice, entry)) is not None and shown(tested) != shown(expected):
            label += f", against {shown(tested)} over all tests"
        figures.append((label, shown(baseline)))
    return figures


def figure_against_baseline(advice: Advice, entry: Entry) -> float | None:
    """The model's figure to compare with the baseline's.

    In time order the promise leans to the latest periods, which may be easier for the baseline too.
    """
    return entry.forecast.quality if advice.goal.time else entry.forecast.on_new_rows


def share_text(share: float) -> str:
    return f"{share:.1%}" if 0 < share < _FINE_SHARE else f"{share:.0%}"


def _of_flags(appraisal: Appraisal, found: Diagnostics, flagging: Flagging, entry: Entry) -> Answer:
    case = f"{appraisal.target} {quoted(found.positive or '')}"
    if flagging.precision is None:
        step = "To act all the same, take the likeliest rows. The gains table says what each depth finds."
        return Answer(f"No row is likely enough to have {case} for the model to flag it.", [step])
    sentence = f"Act on the {share_text(flagging.flagged)} of rows that are likeliest to have {case}"
    weight = appraisal.advice.goal.weight
    if weight:
        sentence += f" (they hold {share_text(flagging.flagged_weight)} of the weight {quoted(weight)})"
    if appraisal.advice.metric.is_profit and (expected := entry.forecast.on_new_rows) is not None:
        profit = money(PROFIT_UNITS * expected)
        sentence += f", for a profit of about {profit} for every {profit_base(weight)} that you score"
    which = "" if flagging.threshold is None else f": those whose probability is above {share_text(flagging.threshold)}"
    precision, cases, recall = map(share_text, (flagging.precision, flagging.cases, flagging.recall))
    if weight:
        outlook = (
            f"Expect real cases to hold {precision} of the flagged rows' weight, against {cases} of all the weight. "
            f"The flagged ones have {recall} of the weight of all cases."
        )
    else:
        outlook = (
            f"Expect {precision} of those to be real cases, against {cases} of all rows. "
            f"They hold {recall} of all cases."
        )
    steps = [f"Have the model score your rows, and act on the ones that it flags{which}.", outlook]
    if found.gains:
        steps.append(
            "If you can act on fewer or on more, start from the likeliest. The gains table says what to expect."
        )
    return Answer(f"{sentence}.", steps)


def _of_a_number(appraisal: Appraisal, found: Diagnostics) -> Answer:
    target = quoted(appraisal.target or "")
    error = plain(found.error_sizes[COVERAGE]) + (" days" if appraisal.predicts in ("date", "duration") else "")
    steps = ["Ask for a range with each prediction. It is wider where the model is less sure."]
    weight = appraisal.advice.goal.weight
    how_often = f"for four fifths of the weight {quoted(weight)}" if weight else "in four rows of five"
    if appraisal.backtests is None:
        return Answer(f"Go by the predicted {target}, give or take {error} {how_often}.", steps)
    ahead = appraisal.split.ahead
    steps += [*_on_the_total(found), f"Have the model trained again within {ahead}. It was not tested further ahead."]
    return Answer(f"Plan up to {ahead} ahead on the predicted {target}, give or take {error} {how_often}.", steps)


def _of_a_quantile(appraisal: Appraisal, coverage: float) -> Answer:
    target = quoted(appraisal.target or "")
    of_what = "the weight of all outcomes" if appraisal.advice.goal.weight else "the outcomes"
    sentence = f"Plan on the predicted {target}: in the test, {share_text(coverage)} of {of_what} stayed within it."
    steps = ["Do not add the predictions up. Each allows for its own row's chance, and a total needs less allowance."]
    if appraisal.backtests:
        steps.append(f"Have the model trained again within {appraisal.split.ahead}. It was not tested further ahead.")
    return Answer(sentence, steps)


def _of_a_tariff(appraisal: Appraisal, found: Diagnostics) -> Answer:
    goal = appraisal.advice.goal
    target = quoted(appraisal.target or "")
    lowest = found.lift[0]
    highest = found.lift[-1]
    unit = f"a unit of {quoted(goal.exposure)}" if goal.exposure else "a row"
    high_share, low_share = (share_text(float(band["share"] or 0)) for band in (highest, lowest))
    of_what = " of the weight" if goal.weight else ""
    sentence = (
        f"Go by the predicted {target}. In the test, the {high_share}{of_what} that the model rates highest had "
        f"{plain(highest['seen'])} for {unit}, and the {low_share} that it rates lowest had {plain(lowest['seen'])}."
    )
    steps = [f"Take each prediction as the {target} to expect on average. A single row may lie far from it."]
    if goal.exposure:
        steps.append(f"For the rate of a whole unit, give the model a row whose {quoted(goal.exposure)} is 1.")
    return Answer(sentence, [*steps, *_on_the_total(found)])


def _on_the_total(found: Diagnostics) -> list[str]:
    if found.total_error is None:
        return []
    side = "above" if found.total_error > 0 else "below"
    error = f"{abs(found.total_error):.1%} {side}"
    return [f"Totals are surer than single rows: in the test, the predictions added up to {error} the truth."]
