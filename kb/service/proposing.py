"""Good first answers to what a consultant asks before advising. The app, the commands and Python all take these."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from kb.advice.cautions import is_skewed
from kb.characteristics.relation import Candidate, group_candidates, time_candidates
from kb.service.datasets import with_goal
from kb.service.knowledge_base import KnowledgeBase
from kb.service.versions import find_stored, from_the_same_file
from kb.trials.folds import split_of
from kb.types.datasets import Dataset, DatasetRecord, Proposal
from kb.types.metrics import ACCURACY, AVERAGE_PRECISION, BALANCED_ACCURACY, MAE, RMSE, Metric, metric_named
from kb.types.profiles import BUILT_IN, DEFAULT_PROFILE, Profile, ProfileRequest
from kb.types.request import NO_GOAL, Goal
from kb.types.table import Table
from solver.errors import MetalError, Note, Remedy
from solver.names import only_match, quoted

_OUTLIER_RATIO = 2.5  # of RMSE to MAE; a bell curve has 1.25
_MOSTLY = 0.5


def propose(knowledge_base: KnowledgeBase, dataset: Dataset, predecessor: DatasetRecord | None = None) -> Proposal:
    """The answers for a table. One that was advised before keeps them, also after its file has changed."""
    table = dataset.rows
    last = _last_time(knowledge_base, dataset, predecessor)
    reasons = []
    profile = last.profile if last else None
    if profile is None:
        metric, why = _metric(dataset)
        profile = BUILT_IN[DEFAULT_PROFILE]
        if metric.criterion in knowledge_base.engine(table.task).knowledge.criteria:
            profile = replace(profile, metric=metric.name)
            reasons.append(why)
    times = time_candidates(table)
    groups = group_candidates(table)
    goal, why = _goal(dataset, last, times, groups)
    time_columns = tuple(each.column for each in times)
    group_columns = tuple(each.column for each in groups)
    reasons.append(why)
    return Proposal(profile, goal, tuple(filter(None, reasons)), time_columns, group_columns, is_kept=last is not None)


def proposed_goal(knowledge_base: KnowledgeBase, dataset: Dataset) -> Goal:
    """The goal alone, for which the knowledge base need not hold any measurement."""
    last = _last_time(knowledge_base, dataset, None)
    return _goal(dataset, last, time_candidates(dataset.rows), group_candidates(dataset.rows))[0]


def settled(
    knowledge_base: KnowledgeBase,
    dataset: Dataset,
    preferences: ProfileRequest | Profile,
    predecessor: DatasetRecord | None,
) -> tuple[Dataset, Profile, list[Note]]:
    """The dataset under its goal, the profile, and a note on what was taken where the user has said nothing."""
    if dataset.table is None:
        with knowledge_base.store.read() as db:
            stored = find_stored(db, dataset)
        return dataset, knowledge_base.resolve(preferences, stored.profile if stored else None), []
    has_split = dataset.record.goal.is_split_settled
    has_metric = isinstance(preferences, Profile) or bool(preferences.changes.get("metric"))
    proposal = propose(knowledge_base, dataset, predecessor)
    profile = knowledge_base.resolve(preferences, proposal.profile)
    dataset = with_goal(dataset, proposal.goal)
    if has_split and has_metric:
        return dataset, profile, []

    split = split_of(dataset.rows, dataset.record.goal)
    metric = metric_named(profile.metric, dataset.record.task)
    tested_on = {
        "time": f"later rows by {quoted(split.column or '')}, up to {split.ahead} ahead",
        "group": f"new values of {quoted(split.column or '')}",
    }
    lead = "Goal, as last time" if proposal.is_kept else "Goal"
    sentences = [f"{lead}: {metric.title}, tested on {tested_on.get(split.kind, 'rows drawn at random')}."]
    sentences += [
        why for why in proposal.reasons if profile.metric == proposal.profile.metric or why != _metric(dataset)[1]
    ]
    remedies = [] if has_metric else [Remedy("You can judge by another measure", "metric")]
    if split.column and not has_split:
        remedies.append(Remedy("If each row stands alone, say so", "independent", True))
    if split.kind == "time" and not dataset.record.goal.horizon:
        remedies.append(Remedy("Say how far ahead you will predict", "horizon"))
    if split.kind == "independent" and not has_split and not proposal.is_kept and proposal.group_columns:
        column = proposal.group_columns[0]
        remedies.append(Remedy(f"If new rows will bring new values of {quoted(column)}, say so", "group", column))
    return dataset, profile, [Note(" ".join(sentences), *remedies, level="fact")]


def _last_time(
    knowledge_base: KnowledgeBase, dataset: Dataset, predecessor: DatasetRecord | None
) -> DatasetRecord | None:
    with knowledge_base.store.read() as db:
        known = [predecessor, find_stored(db, dataset), *from_the_same_file(db, dataset)]
    return next((record for record in known if record and (record.profile or record.goal != NO_GOAL)), None)


def _goal(
    dataset: Dataset, last: DatasetRecord | None, times: Sequence[Candidate], groups: Sequence[Candidate]
) -> tuple[Goal, str]:
    """What is given, over what is kept, over what the columns suggest; and the reason for that last."""
    goal = dataset.record.goal.over(_still_possible(last.goal, dataset.rows) if last else NO_GOAL)
    if goal.is_split_settled:
        return goal, ""
    related, why = _relation(dataset, times, groups)
    return goal.over(related), why


def _still_possible(goal: Goal, table: Table) -> Goal:
    """The parts of an earlier goal whose column or class the table still has."""
    names = [column.name for column in table.columns]
    if goal.split.column and not only_match(goal.split.column, names):
        goal = replace(goal, group=None, time=None, horizon=None)
    return goal if not goal.positive or only_match(goal.positive, table.class_counts) else replace(goal, positive=None)


def _metric(dataset: Dataset) -> tuple[Metric, str]:
    """The metric that suits the target, and why, if that needs saying."""
    table = dataset.rows
    if table.task == "regression":
        distances = np.abs(table.labels - np.median(table.labels))
        distances /= distances.max() or 1
        has_outliers = np.sqrt(np.square(distances).mean()) > _OUTLIER_RATIO * distances.mean()
        # Where most rows have one value, such as claims of 0, the median is that value, and MAE would ignore the rest.
        if has_outliers and (distances == 0).mean() < _MOSTLY:
            return MAE, "A few values lie far from the rest, and would decide any measure that squares the errors."
        return RMSE, ""
    if not is_skewed(dataset.record.characteristics):
        return ACCURACY, ""
    label, count = max(table.class_counts.items(), key=lambda item: item[1])
    share = count / table.n_examples
    why = f"{share:.0%} of the rows are {quoted(label)}, so counting right labels would flatter any model."
    return AVERAGE_PRECISION if len(table.class_counts) == 2 else BALANCED_ACCURACY, why


def _relation(dataset: Dataset, times: Sequence[Candidate], groups: Sequence[Candidate]) -> tuple[Goal, str]:
    """How the rows seem to be related, and why. Time comes first where there are both."""
    guesses = [(Goal(time=each.column), each) for each in times] + [(Goal(group=each.column), each) for each in groups]
    for goal, candidate in guesses:
        if candidate.is_likely:
            with suppress(MetalError):  # it cannot split these rows
                with_goal(dataset, goal)
                return goal, f"{quoted(candidate.column)} {candidate.sign}."
    return NO_GOAL, ""
