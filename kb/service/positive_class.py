"""Choose which of two classes is the positive one where the user has not named it, and say which was taken."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from kb.service.goals import sum_class_weights
from kb.types.datasets import Dataset, DatasetRecord
from kb.types.request import Goal
from kb.types.table import Table
from solver.errors import Note, Remedy
from solver.names import find_name, quoted

_YES_WORDS = {"yes", "true", "positive", "ja", "oui", "sí", "sì", "wahr", "vrai", "verdadero"}
_NO_WORDS = {"no", "false", "negative", "nein", "non", "nee", "não", "falsch", "faux", "falso"}
# These mean yes or no only beside their opposite: 1 beside 2 is a code, and f beside m is a sex.
_YES_SIGNS = {"1", "1.0", "+1", "+", "y", "t", "j", "pos", "si", "sim"}
_NO_SIGNS = {"0", "0.0", "-1", "-1.0", "-", "n", "f", "neg"}


def affirmative_class(labels: Sequence[str]) -> str | None:
    """The one of two labels that means yes, or whose opposite means no. None if their words do not tell."""
    if len(labels) != 2:
        return None
    affirmative = []
    for label, other in (labels, labels[::-1]):
        word = label.strip().casefold()
        other_word = other.strip().casefold()
        if word in _YES_WORDS or other_word in _NO_WORDS or (word in _YES_SIGNS and other_word in _NO_SIGNS):
            affirmative.append(label)
    return affirmative[0] if len(affirmative) == 1 else None


def rarer_class(totals: Mapping[str, float]) -> str:
    """The class with the smaller total, or the later one in a tie."""
    return min(reversed(list(totals)), key=totals.__getitem__)


def positive_label(table: Table, goal: Goal) -> str | None:
    """The positive class under a proposed goal, as the table spells it. None if there is none.

    A goal that names neither of two classes means the one with fewer rows, as all standard measurements do.
    """
    if goal.positive and table.class_counts:
        return find_name(goal.positive, table.class_counts, "class")
    return rarer_class(table.class_counts) if len(table.class_counts) == 2 else None


def with_positive_class(dataset: Dataset, goal: Goal, last: DatasetRecord | None) -> Goal:
    """The goal with a positive class: the one that it names, else the one that means yes, else the rarer by weight.

    The class with fewer rows stays unnamed until a gain or a direction rests on it, so that a later weight can still
    change it. A stored consultation on these very rows keeps its class, and so its trials, while its goal is plain.
    """
    table = dataset.rows
    if goal.positive or len(table.class_counts) != 2:
        return goal
    if goal.positive is None and goal.is_plain and _was_left_unnamed(dataset, last):
        return goal
    label = affirmative_class(list(table.class_counts)) or rarer_class(sum_class_weights(dataset, goal))
    is_implied = label == rarer_class(table.class_counts) and not (goal.gain or goal.monotone_columns)
    return replace(goal, positive=None if is_implied else label)


def is_positive_guessed(dataset: Dataset, goal: Goal, last: DatasetRecord | None) -> bool:
    """Whether rarity alone speaks for the goal's positive class: it is neither asked for, kept, nor a word for yes."""
    labels = list(dataset.rows.class_counts)
    is_kept = last is not None and last.goal.positive in labels and dataset.record.goal.positive is None
    if len(labels) != 2 or dataset.record.goal.positive or is_kept:
        return False
    return positive_label(dataset.rows, goal) != affirmative_class(labels)


def positive_class_notes(dataset: Dataset, goal: Goal, last: DatasetRecord | None) -> list[Note]:
    """A note on which class `goal` takes as positive and how to take the other, unless that is named or obvious.

    `dataset` still has the goal that the user asked for, and `last` is the record of the consultation before.
    """
    table = dataset.rows
    label = positive_label(table, goal)
    if label is None or len(table.class_counts) != 2 or dataset.record.goal.positive:
        return []
    other = next(each for each in table.class_counts if each != label)
    rarer = rarer_class(table.class_counts)
    remedy = Remedy(f"If you are looking for {quoted(other)}, say so", "positive", other)
    cause = f"The positive class is {quoted(label)}"
    if goal.gain:
        use = f" So a real case is a row whose {quoted(table.target)} is {quoted(label)}."
    elif goal.monotone_columns:
        use = f" So a rise or a fall is one in the probability of {quoted(label)}."
    else:
        use = ""
    if label != rarer and _was_left_unnamed(dataset, last):
        earlier = (
            f"Earlier trials and models of this dataset are for {quoted(other)}, and those trials no longer count."
        )
        return [Note(f"{cause} from now on.{use} {earlier}", remedy)]
    if is_positive_guessed(dataset, goal, last) and (use or label != rarer):
        return [Note(f"{cause}, since it is the rarer{' by weight' if goal.weight else ''}.{use}", remedy)]
    if affirmative_class(list(table.class_counts)) == other:
        return [Note(f"{cause}, as last time.{use}", remedy, level="fact")]
    return [Note(f"{cause}.{use}", remedy, level="fact")] if use or label != rarer else []


def _was_left_unnamed(dataset: Dataset, last: DatasetRecord | None) -> bool:
    """Whether these very rows were advised before, under a goal that named no class."""
    return bool(last and last.profile and last.fingerprint == dataset.record.fingerprint and not last.goal.positive)
