"""What a user should know before trusting an advice."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from kb.advice.knowledge import Knowledge
from kb.advice.matrices import shared_names
from kb.advice.standings import value_of
from kb.types.advice import Advice
from kb.types.characteristics import MEANINGS
from kb.types.criteria import plain_name
from kb.types.datasets import Characteristics, n_attributes
from kb.types.runs import Run
from solver.errors import Note, Remedy
from solver.names import joined, listed

UNLIKE = "Not measured alike"

_LUCK = 6
_NOTABLE_SHARE = 0.1
_AS_IF_FOR_ONE_ROW = 0.1
_SKEWED_SHARE = 0.8
_SKEWED_BALANCE = 0.7


def cautions(advice: Advice, knowledge: Knowledge) -> tuple[str, ...]:
    notes = [*advice.warnings, *advice.preferences.ranker(knowledge.criteria)[1]]
    if advice.canonical and not advice.tried:
        notes.append(f"This is {advice.dataset}, which is canonical: its ideal ranking follows from its measurements.")
        if (rows := knowledge.rows[knowledge.index[advice.dataset]]) < advice.characteristics["n_examples"]:
            notes.append(f"It was measured on a sample of {rows:,.0f} rows.")
        if skipped := np.array(knowledge.algorithms)[knowledge.status[knowledge.index[advice.dataset]] == ""].tolist():
            notes.append(f"Not measured on it, and so not ranked: {joined(skipped)}.")
    elif not advice.canonical and (beyond := _beyond(advice.characteristics, knowledge)):
        notes.append(f"Warning: this dataset lies outside all that the knowledge base has seen, with {beyond}.")
    if (share := knowledge.weights(advice.basis) @ knowledge.is_outdated) >= _NOTABLE_SHARE:
        notes.append(f"{UNLIKE}: {share:.0%} of this advice rests on datasets that were measured with older recipes.")
    target = advice.characteristics
    if not advice.canonical and (unused := set(target) - {*MEANINGS, *shared_names(knowledge)}):
        notes.append(f"The knowledge base has no characteristic {listed(sorted(unused), conjunction='or')}.")
    if not (advice.canonical or advice.tried) and _shows_no_signal(target):
        notes.append(
            "Warning: none of the quick models on a sample beats the baseline. The columns may say nothing about the "
            "target, and then the order means little. A trial on all rows will tell."
        )
    if (advice.goal.group or advice.goal.time) and not advice.tried:
        unseen = "later rows" if advice.goal.time else "new groups"
        notes.append(f"The quality shown is for rows drawn at random. On {unseen} it is often worse, as a trial tells.")
    if is_skewed(target) and advice.preferences.metric == "accuracy" and "balanced_accuracy" in knowledge.criteria:
        largest = f": {target['majority_share']:.0%} of rows are in the largest" if "majority_share" in target else ""
        remedy = Remedy("If the rare ones matter, rank by balanced accuracy", "metric", "balanced_accuracy")
        notes.append(Note(f"The classes are skewed{largest}.", remedy))
    for limit in advice.preferences.parsed_limits():
        if unknown := sum(value_of(entry, limit.criterion) is None for entry in advice.ranking):
            notes.append(f"The limit on {plain_name(limit.criterion)} could not be checked for {unknown} algorithms.")
        if limit.criterion == "test_time" and limit.value < _AS_IF_FOR_ONE_ROW:
            notes.append("The limit on test_time is for 1,000 rows at once. The time for one row is called latency.")
    return tuple(notes)


def unlike_runs(runs: Sequence[Run], left_out: Sequence[Run], recipes: Mapping[str, str]) -> list[str]:
    """Say so where results that stand side by side were not taken alike. `recipes` holds today's, by algorithm."""
    notes, machines = [], defaultdict(list)
    for run in (run for run in runs if run.measurement.status == "ok"):
        machines[run.environment].append(run.algorithm)
    if len(machines) > 1:
        parts = "; ".join(f"{listed(names, 3)} ({label or 'unknown'})" for label, names in machines.items())
        notes.append(f"{UNLIKE}, but on different machines or libraries: {parts}. Their times compare only roughly.")
    if left_out:
        names, kind = listed([run.algorithm for run in left_out]), left_out[0].kind_of_split
        notes.append(f"{UNLIKE}, but on different folds: {names} ({kind}). Those results count only once repeated.")
    measured = {run.algorithm: run.recipe.partition(" ")[0] for run in runs if run.recipe}
    if older := [name for name, recipe in measured.items() if recipe != recipes.get(name, recipe)]:
        notes.append(f"{UNLIKE}: METAL now trains {listed(older)} by another recipe than was measured.")
    return notes


def is_skewed(target: Characteristics) -> bool:
    return target.get("majority_share", 0) >= _SKEWED_SHARE or target.get("class_balance", 1) < _SKEWED_BALANCE


def _beyond(target: Characteristics, knowledge: Knowledge) -> str:
    measures = {
        "rows": lambda known: known["n_examples"],
        "attributes": n_attributes,
        "classes": lambda known: known.get("n_classes", 0),
    }
    found = []
    for noun, measure in measures.items():
        own, seen = measure(target), [measure(known) for known in knowledge.characteristics]
        if own > max(seen):
            found.append(f"more {noun} ({own:,.0f} against at most {max(seen):,.0f})")
        elif 0 < own < min(seen):
            found.append(f"fewer {noun} ({own:,.0f} against at least {min(seen):,.0f})")
    return " and ".join(found)


def _shows_no_signal(target: Characteristics) -> bool:
    """By Brier skill or R², which are 0 for the baseline. On few rows, the best of a dozen is above that by luck."""
    kind = "brier_" if "n_classes" in target else "landmark_"
    skills = [value for name, value in target.items() if name.startswith(kind)]
    return bool(skills) and max(skills) < _LUCK / min(target["n_examples"], 2_000)
