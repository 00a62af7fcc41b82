"""What a user should know before trusting an advice."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from operator import itemgetter

import numpy as np

from kb.advice.counting import CountedRuns
from kb.advice.fairness import note_on_fairness
from kb.advice.knowledge import Knowledge
from kb.advice.matrices import shared_names
from kb.advice.ranking import find_fixed_share
from kb.advice.standings import value_of
from kb.advice.traits import shows_no_signal
from kb.recipes.catalogue import NAMEABLE
from kb.types.advice import Advice
from kb.types.characteristics import MEANINGS, PANEL_MEANINGS
from kb.types.criteria import DISPARITY, in_human_units, plain_name
from kb.types.datasets import Characteristics, n_attributes
from kb.types.metrics import ACCURACY, BALANCED_ACCURACY, describe_baseline
from kb.types.recipes import BLEND
from kb.types.settings import SETTINGS
from solver.errors import Note, Remedy
from solver.names import joined, listed

_UNLIKE = "Not measured alike"
_AS_IF_FOR_ONE_ROW = 0.1
_SKEWED_SHARE = 0.8
_SKEWED_BALANCE = 0.7
_LINEAR_LANDMARK = "landmark_lag_regression"
_CLEARLY_WORSE_SKILL = -0.05
_PANEL_SIZES = {"n_series": "series", "length": "periods in a series", "horizon": "periods to forecast"}


def cautions(advice: Advice, knowledge: Knowledge, counted: CountedRuns) -> tuple[Note, ...]:
    return (
        *advice.warnings,
        *advice.preferences.ranker({*knowledge.criteria, DISPARITY})[1],
        *_on_the_knowledge(advice, knowledge),
        *_on_the_signal(advice, knowledge),
        *_on_the_blend(advice),
        *_on_the_limits(advice),
        *note_on_fairness(advice),
        *_on_unlike_runs(advice, counted),
    )


def is_skewed(target: Characteristics) -> bool:
    return target.get("majority_share", 0) >= _SKEWED_SHARE or target.get("class_balance", 1) < _SKEWED_BALANCE


def no_better_than_baseline(advice: Advice, algorithm: str | None) -> list[Note]:
    """A warning if this algorithm was tried, and cannot be told from the baseline."""
    if not any(entry.algorithm == algorithm and entry.forecast.beats_baseline is False for entry in advice.entries):
        return []
    baseline = describe_baseline(advice.metric, advice.goal.split)
    cause = f"in {advice.metric.title}, {algorithm} does not clearly beat {baseline}."
    cause += " By this measure, these rows do not show that a model is worth having."
    return [Note(cause, level="warning")]


def _on_the_knowledge(advice: Advice, knowledge: Knowledge) -> Iterator[Note]:
    target = advice.characteristics
    if not advice.canonical:
        if beyond := _beyond(target, knowledge):
            cause = f"this dataset lies outside all that the knowledge base has seen, with {beyond}."
            yield Note(cause, level="warning")
        if unused := set(target) - {*MEANINGS, *PANEL_MEANINGS, *shared_names(knowledge)}:
            yield Note(f"The knowledge base has no characteristic {listed(sorted(unused), conjunction='or')}.")
        if not advice.tried and (share := find_fixed_share(knowledge, target, advice.focusing)):
            rows = "in time order" if advice.goal.time else "in groups"
            cause = f"Few measured tables have rows {rows}, so {share:.0%} of this forecast is that for any table."
            yield Note(cause, level="fact")
    elif not advice.tried:
        position = knowledge.index[advice.dataset]
        cause = f"This is {advice.dataset}, which is canonical: its ideal ranking follows from its measurements."
        yield Note(cause, level="fact")
        if knowledge.rows[position] < target["n_examples"]:
            yield Note(f"It was measured on a sample of {knowledge.rows[position]:,.0f} rows.", level="fact")
        if skipped := np.array(knowledge.algorithms)[knowledge.status[position] == ""].tolist():
            yield Note(f"Not measured on it, and so not ranked: {joined(skipped)}.")


def _on_the_signal(advice: Advice, knowledge: Knowledge) -> Iterator[Note]:
    target = advice.characteristics
    if advice.goal.is_panel:
        if not (advice.canonical or advice.tried) and target.get(_LINEAR_LANDMARK, 1) < _CLEARLY_WORSE_SKILL:
            yield Note(
                "In quick backtests, a naive forecast beat a regression on past values, so it may be hard to beat."
            )
    elif not (advice.canonical or advice.tried) and shows_no_signal(target):
        cause = (
            "none of the quick models on a sample beats the baseline. The columns may say nothing about the "
            "target, and then the order means little. A trial on all rows will tell."
        )
        yield Note(cause, level="warning")
    tried = (entry.algorithm for entry in advice.entries if entry.forecast.expected is not None)
    yield from no_better_than_baseline(advice, advice.delivered or next(tried, None))
    if advice.goal.split.column and not (advice.tried or advice.canonical or advice.goal.is_panel):
        unseen = "later rows" if advice.goal.time else "new groups"
        yield Note(f"On {unseen}, the quality is only a rough forecast until a trial tells it.")
    if is_skewed(target) and advice.metric is ACCURACY and BALANCED_ACCURACY.criterion in knowledge.criteria:
        largest = f": {target['majority_share']:.0%} of rows are in the largest" if "majority_share" in target else ""
        remedy = Remedy("If the rare ones matter, rank by balanced accuracy", "metric", BALANCED_ACCURACY.name)
        yield Note(f"The classes are skewed{largest}.", remedy)


def _on_the_blend(advice: Advice) -> Iterator[Note]:
    """What `fit` will do with a panel's forecasters, and afterwards why their blend stands where it does."""
    if not advice.goal.is_panel:
        return
    measured = [each for each in advice.ranking if each.forecast.measured and each.forecast.quality is not None]
    blend = next((each for each in measured if each.algorithm == BLEND), None)
    singles = [each for each in measured if each is not blend]
    if blend and singles:
        best = max(singles, key=lambda each: advice.metric.sign * (each.forecast.quality or 0))
        figures = [in_human_units(advice.metric.name, each.forecast.quality) for each in (blend, best)]
        cause = (
            f"In the backtests the blend has {advice.metric.title} {figures[0]}, and {best.algorithm} {figures[1]}. "
            f"On later periods a blend has about {SETTINGS.blend_gain_on_panels:.0%} less error than such a winner, "
            "which the order allows for."
        )
        yield Note(cause, level="fact")
    elif not (advice.chosen or advice.delivered or advice.canonical):
        yield Note("No forecaster wins everywhere. Unless you choose one, the leaders are backtested and blended.")


def _on_the_limits(advice: Advice) -> Iterator[Note]:
    if advice.preferences.must_be_portable and advice.characteristics.get("text_length"):
        cause = "this table has text, and no model that learns from its words converts to ONNX."
        yield Note(cause, Remedy("Leave out the columns of text", "ignore"), level="warning")
    for limit in advice.preferences.parsed_limits():
        if limit.criterion == DISPARITY:  # which is unknown for all that were not tried
            continue
        if unknown := [each.algorithm for each in advice.set_aside if value_of(each, limit.criterion) is None]:
            cause = f"Set aside, since their {plain_name(limit.criterion)} is not known: {listed(unknown)}."
            is_judged = limit.criterion == "understandability"
            yield Note(cause, "Give them a level with metal algorithms" if is_judged else "Try them, to measure it")
        if limit.criterion == "test_time" and limit.value < _AS_IF_FOR_ONE_ROW:
            yield Note("The limit on test_time is for 1,000 rows at once. The time for one row is called latency.")


def _on_unlike_runs(advice: Advice, counted: CountedRuns) -> Iterator[Note]:
    machines = defaultdict(list)
    for run in counted.runs:
        if run.measurement.status == "ok":
            machines[run.environment].append(run.algorithm)
    if len(machines) > 1:
        parts = "; ".join(f"{listed(names, 3)} ({label or 'unknown'})" for label, names in machines.items())
        yield Note(f"{_UNLIKE}, but on different machines or libraries: {parts}. Their times compare only roughly.")
    if counted.left_out:
        names = listed([run.algorithm for run in counted.left_out])
        yield Note(f"{_UNLIKE}, but on different folds or for another goal: {names}. They count only once repeated.")
    versions = {name: str(algorithm.version) for name, algorithm in NAMEABLE[advice.task].items()}
    older = [
        run.algorithm
        for run in counted.runs
        if run.algorithm in versions and run.recipe.version not in ("", versions[run.algorithm])
    ]
    if older:
        yield Note(f"{_UNLIKE}: METAL now trains {listed(dict.fromkeys(older))} by another recipe than was measured.")


def _beyond(target: Characteristics, knowledge: Knowledge) -> str:
    measures: dict[str, Callable[[Characteristics], float]] = {
        "rows": lambda known: known["n_examples"],
        "attributes": n_attributes,
        "classes": lambda known: known.get("n_classes", 0),
    }
    if knowledge.is_of_panels:
        measures = {noun: itemgetter(name) for name, noun in _PANEL_SIZES.items() if name in target}
    found = []
    for noun, measure in measures.items():
        own = measure(target)
        seen = [measure(known) for known in knowledge.characteristics]
        if own > max(seen):
            found.append(f"more {noun} ({own:,.0f} against at most {max(seen):,.0f})")
        elif 0 < own < min(seen) and noun != _PANEL_SIZES["horizon"]:  # a nearer forecast is only easier
            found.append(f"fewer {noun} ({own:,.0f} against at least {min(seen):,.0f})")
    return " and ".join(found)
