"""Propose a goal and a metric wherever the user has given none. The app, the commands and Python all take these."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from kb.advice.cautions import is_skewed
from kb.characteristics import statistics
from kb.characteristics.relation import Candidate, group_candidates, time_candidates
from kb.characteristics.sizes import likely_exposure, likely_weight
from kb.service.delays import propose_delay
from kb.service.goals import check_grows_with_exposure, is_rate_per, sum_class_weights, with_goal
from kb.service.kept_reading import restrict_goal_to_columns
from kb.service.knowledge_base import KnowledgeBase
from kb.service.positive_class import is_positive_guessed, positive_class_notes, positive_label, with_positive_class
from kb.service.versions import find_from_same_file, find_stored
from kb.store import runs
from kb.trials.folds import split_of
from kb.trials.rows import rows_of
from kb.types.datasets import Dataset, DatasetRecord, Proposal
from kb.types.metrics import (
    ACCURACY,
    AVERAGE_PRECISION,
    BALANCED_ACCURACY,
    MAE,
    MASE,
    PINBALL,
    POISSON,
    PROFIT,
    RMSE,
    ROC_AUC,
    TWEEDIE,
    Metric,
    metric_named,
)
from kb.types.profiles import BUILT_IN, DEFAULT_PROFILE, Profile, ProfileRequest
from kb.types.recipes import BLEND
from kb.types.request import NO_GOAL, Goal, goal_sentences
from kb.types.table import Table
from solver.errors import MetalError, Note, Remedy
from solver.names import only_match, quoted

_OUTLIER_RATIO = 2.5  # of RMSE to MAE; a bell curve has 1.25
_MAJORITY_SHARE = 0.5
_INTERMITTENT_SHARE = 0.2  # of zeros, from which a series' median lies well below its mean
_LARGEST_COUNT = 1_000  # larger whole numbers are more likely amounts of money


def propose(knowledge_base: KnowledgeBase, dataset: Dataset, predecessor: DatasetRecord | None = None) -> Proposal:
    """The goal and the profile to start from: as given, else as last time, else as the table suggests.

    Last time's also hold after the file has changed. `predecessor` is then the record of its earlier rows.
    """
    table = dataset.rows
    last = _find_last_record(knowledge_base, dataset, predecessor)
    times = time_candidates(table)
    groups = group_candidates(table)
    goal, why_the_split = _propose_goal(dataset, last, times, groups)
    goal = replace(with_positive_class(dataset, goal, last), panel_series=None)
    settled = None
    if goal.time and not table.class_counts:
        with suppress(MetalError):  # settling the goal refuses it
            settled = with_goal(dataset, goal)
            goal = replace(goal, panel_series=settled.record.goal.panel_series)
            dataset = settled.asking_for(dataset.record.goal)
    of_delay = propose_delay(dataset, goal)
    if of_delay.delay:
        goal = replace(goal, delay=of_delay.delay)
    profile = last.profile if last else None
    why_the_metric = ""
    if last is None or profile is None or _needs_another_metric(dataset, goal, last.goal, profile):
        metric, why = propose_metric(dataset, goal)
        profile = profile or BUILT_IN[DEFAULT_PROFILE]
        with knowledge_base.store.read() as db:
            is_known = runs.has_canonical(db, metric.task, metric.criterion)
        if is_known or goal.is_panel or not goal.is_plain:
            profile = replace(profile.amended(metric=metric.name), adjusted=profile.adjusted)
            why_the_metric = why
    plain_goal = Goal(positive=goal.positive, weight=goal.weight, panel_series=goal.panel_series)
    return Proposal(
        settled=settled,
        profile=profile,
        goal=goal,
        why_the_metric=why_the_metric,
        why_the_split=f"{why_the_split} {of_delay.why}".strip(),
        time_columns=tuple(each.column for each in times),
        group_columns=tuple(each.column for each in groups),
        metric_of_use=_metric_for_gain_or_exposure(table).name,
        plain_metric=propose_metric(dataset, plain_goal)[0].name,
        hints=(*filter(None, [of_delay.hint]), *_suggest_amount_columns(table, goal)),
        is_kept=last is not None,
        kept_choice=_kept_choice(dataset, last),
        positive=positive_label(table, goal),
        is_positive_guessed=is_positive_guessed(dataset, goal, last),
        positive_class_notes=tuple(positive_class_notes(dataset, goal, last)),
    )


def _kept_choice(dataset: Dataset, last: DatasetRecord | None) -> str | None:
    """The algorithm that was chosen for the file's other rows. A blend is not kept: it was weighed on those rows."""
    if last is None or last.fingerprint == dataset.record.fingerprint or last.chosen == BLEND:
        return None
    return last.chosen


def _needs_another_metric(dataset: Dataset, goal: Goal, earlier: Goal, profile: Profile) -> bool:
    """Whether to propose a metric anew: a gain or a quantile has come or gone, or it was proposed for another goal."""
    if dataset.record.goal.gain or dataset.record.goal.cost or (profile.metric == PROFIT.name and not goal.gain):
        return True
    if profile.metric == MASE.name and not goal.is_panel:
        return True
    if bool(goal.quantile) != (profile.metric == PINBALL.name):
        return True
    was_proposed = profile.metric == propose_metric(dataset, _restrict_to_table(earlier, dataset.rows))[0].name
    return was_proposed and profile.metric != propose_metric(dataset, goal)[0].name


def propose_goal(knowledge_base: KnowledgeBase, dataset: Dataset) -> Goal:
    """The goal to measure a dataset under, with its split as given, kept or proposed. It proposes no class."""
    last = _find_last_record(knowledge_base, dataset, None)
    return _propose_goal(dataset, last, time_candidates(dataset.rows), group_candidates(dataset.rows))[0]


def with_proposed_panel(dataset: Dataset) -> Dataset:
    """The dataset as a panel, with the characteristics of one, if its given or proposed goal makes it one."""
    if dataset.rows.class_counts:
        return dataset
    goal = _propose_goal(dataset, None, time_candidates(dataset.rows), ())[0]
    if goal.series or goal.every:
        return with_goal(dataset, goal)
    if goal.time:
        with suppress(MetalError):  # a goal that does not suit the table is refused once it is needed
            settled = with_goal(dataset, goal)
            return settled if settled.record.goal.is_panel else dataset
    return dataset


def settle_goal_and_profile(
    knowledge_base: KnowledgeBase,
    dataset: Dataset,
    preferences: ProfileRequest | Profile,
    predecessor: DatasetRecord | None,
) -> tuple[Dataset, Profile, list[Note]]:
    """The dataset under its final goal, the profile, and notes on what was taken where the user has said nothing."""
    if dataset.table is None:
        with knowledge_base.store.read() as db:
            stored = find_stored(db, dataset)
        return dataset, knowledge_base.resolve(preferences, stored.profile if stored else None), []
    asked = dataset.record.goal
    has_split = asked.is_split_settled
    has_metric = isinstance(preferences, Profile) or bool(preferences.changes.get("metric"))
    proposal = propose(knowledge_base, dataset, predecessor)
    profile = knowledge_base.resolve(preferences, proposal.profile)
    dataset = proposal.settled or with_goal(dataset, proposal.goal)
    check_grows_with_exposure(dataset)
    goal = dataset.record.goal
    notes = [*proposal.positive_class_notes]
    if proposal.kept_choice:
        dataset = replace(dataset, record=replace(dataset.record, chosen=proposal.kept_choice))
        notes.append(Note(f"Your choice of {proposal.kept_choice} stays, until you choose anew.", level="fact"))
    hints = tuple(hint for hint in proposal.hints if not proposal.is_kept or hint.setting == "delay")
    if has_split and has_metric and goal.is_plain and not hints:
        return dataset, profile, notes
    split = split_of(dataset.rows, goal)
    metric = metric_named(profile.metric, dataset.record.task)
    tested_on = {
        "time": f"later rows by {quoted(split.column or '')}, up to {split.ahead} ahead",
        "group": f"new values of {quoted(split.column or '')}",
    }
    is_unchanged = proposal.is_kept and asked == NO_GOAL and not (has_metric or proposal.why_the_split)
    lead = "Goal, as last time" if is_unchanged else "Goal"
    sentences = [
        f"{lead}: {metric.title}, tested on {tested_on.get(split.kind, 'rows drawn at random')}.",
        *goal_sentences(goal),
        proposal.why_the_metric if profile.metric == proposal.profile.metric else "",
        proposal.why_the_split,
    ]
    remedies = [] if has_metric or metric.needs_setting else [Remedy("You can judge by another measure", "metric")]
    if split.column and not has_split:
        remedies.append(Remedy("If each row stands alone, say so", "independent", True))
    if split.kind == "time" and not goal.horizon:
        remedies.append(Remedy("Say how far ahead you will predict", "horizon"))
    if split.kind == "independent" and not has_split and not proposal.is_kept and proposal.group_columns:
        column = proposal.group_columns[0]
        remedies.append(Remedy(f"If new rows will bring new values of {quoted(column)}, say so", "group", column))
    goal_note = Note(" ".join(filter(None, sentences)), *remedies, *hints, level="fact")
    if goal.delay and (n_open := rows_of(dataset.rows, goal).n_open):
        cause = f"Left out the latest {n_open / len(dataset.rows.labels):.0%} of the rows, whose outcome is still open."
        notes.append(Note(cause, level="fact"))
    return dataset, profile, [goal_note, *notes]


def _suggest_amount_columns(table: Table, goal: Goal) -> list[Remedy]:
    """Suggestions for columns that look like an exposure or a weight. None is taken for one unless the user says so."""
    hints = []
    if not goal.exposure and (name := likely_exposure(table)) and name != goal.weight:
        if not is_rate_per(table, name):
            hints.append(Remedy(f"If the target grows in proportion to {quoted(name)}, say so", "exposure", name))
        elif not goal.weight:
            hints.append(Remedy(f"If the target is a rate per {quoted(name)}, weigh the rows by that", "weight", name))
    if not goal.weight and (name := likely_weight(table)) and name != goal.exposure:
        hints.append(Remedy(f"If {quoted(name)} says how much each row counts, say so", "weight", name))
    return hints


def _find_last_record(
    knowledge_base: KnowledgeBase, dataset: Dataset, predecessor: DatasetRecord | None
) -> DatasetRecord | None:
    """The record of the last consultation on these rows or on their file, if there was one."""
    with knowledge_base.store.read() as db:
        known = [predecessor, find_stored(db, dataset), *find_from_same_file(db, dataset)]
    return next((record for record in known if record and (record.profile or record.goal != NO_GOAL)), None)


def _propose_goal(
    dataset: Dataset, last: DatasetRecord | None, times: Sequence[Candidate], groups: Sequence[Candidate]
) -> tuple[Goal, str]:
    """The goal as given, else as last time, else with the split that the columns suggest; and the reason for that."""
    asked = dataset.record.goal
    kept = _restrict_to_table(last.goal, dataset.rows) if last else NO_GOAL
    # A column that is given as the weight is no longer the exposure, and the other way round.
    if asked.weight and only_match(asked.weight, [kept.exposure or ""]):
        kept = replace(kept, exposure=None)
    if asked.exposure and only_match(asked.exposure, [kept.weight or ""]):
        kept = replace(kept, weight=None)
    goal = asked.over(kept)
    if goal.is_split_settled and not _is_split_open_again(dataset, goal, last):
        return goal, ""
    related, why = _propose_split(dataset, times, groups)
    # A column that has since been spoiled must not silently end a time order or a grouping.
    is_looser = not (related.time if goal.time else related.split.column)
    if goal.is_split_settled and (is_looser or related.split == goal.split):
        return goal, ""
    return replace(goal, group=related.group, time=related.time, proposed_split=related.split), why


def _is_split_open_again(dataset: Dataset, goal: Goal, last: DatasetRecord | None) -> bool:
    """Whether the kept split was only proposed, and for other rows. A horizon or a delay confirms a time order."""
    has_changed = last is not None and last.fingerprint != dataset.record.fingerprint
    return has_changed and goal.split == goal.proposed_split and not (goal.time and (goal.horizon or goal.delay))


def _restrict_to_table(goal: Goal, table: Table) -> Goal:
    """The parts of an earlier goal whose column or class the table still has."""
    goal = restrict_goal_to_columns(goal, [column.name for column in table.columns])
    return goal if not goal.positive or only_match(goal.positive, table.class_counts) else replace(goal, positive=None)


def propose_metric(dataset: Dataset, goal: Goal) -> tuple[Metric, str]:
    """The metric that suits the target and the goal, and the reason for it. That is empty for the usual ones."""
    table = dataset.rows
    if goal.quantile and not table.class_counts:
        return PINBALL, ""
    if goal.is_panel and "zero_share" in dataset.record.characteristics:
        if dataset.record.characteristics["zero_share"] < _INTERMITTENT_SHARE:
            return MASE, ""
        return (
            RMSE,
            "Many periods have 0. Forecasts for MASE or MAE would often be 0 too, and add up to far too little.",
        )
    if goal.gain if table.class_counts else goal.exposure:
        return _metric_for_gain_or_exposure(table), ""
    if table.task == "regression":
        distances = np.abs(table.labels - np.median(table.labels))
        distances /= distances.max() or 1
        has_outliers = np.sqrt(np.square(distances).mean()) > _OUTLIER_RATIO * distances.mean()
        # Where most rows have one value, such as claims of 0, the median is that value, and MAE would ignore the rest.
        if has_outliers and (distances == 0).mean() < _MAJORITY_SHARE and not goal.monotone_columns:
            return MAE, "A few values lie far from the rest, and would decide any measure that squares the errors."
        return RMSE, ""
    totals = sum_class_weights(dataset, goal)
    majority = max(totals, key=totals.__getitem__)
    sizes = np.array([total for total in totals.values() if total])
    share = totals[majority] / sizes.sum()
    if not is_skewed({"majority_share": share, "class_balance": statistics.entropy(sizes) / np.log2(len(totals))}):
        return ACCURACY, ""
    whole = "weight is on" if goal.weight else "rows are"
    why = f"{share:.0%} of the {whole} {quoted(majority)}, so counting right labels would flatter any model."
    if len(totals) > 2:
        return BALANCED_ACCURACY, why
    # The average precision of a majority class is near 1 for any model. ROC AUC is the same for either class.
    return ROC_AUC if positive_label(table, goal) == majority else AVERAGE_PRECISION, why


def _metric_for_gain_or_exposure(table: Table) -> Metric:
    """The metric for a goal with a gain, if the target has classes, or else for one with an exposure."""
    if table.class_counts:
        return PROFIT
    if table.labels.min() < 0:
        return RMSE
    are_counts = (table.labels == np.floor(table.labels)).all() and table.labels.max() <= _LARGEST_COUNT
    return POISSON if are_counts else TWEEDIE


def _propose_split(dataset: Dataset, times: Sequence[Candidate], groups: Sequence[Candidate]) -> tuple[Goal, str]:
    """A goal with the split that the columns suggest, and the reason. A time order goes before groups."""
    guesses = [(Goal(time=each.column), each) for each in times] + [(Goal(group=each.column), each) for each in groups]
    for goal, candidate in guesses:
        if candidate.is_likely:
            with suppress(MetalError):  # it cannot split these rows
                table = with_goal(dataset, goal, finds_panel=False).rows
                if not _is_year_enough(table, goal, times):
                    return goal, f"{quoted(candidate.column)} {candidate.sign}."
    return NO_GOAL, ""


def _is_year_enough(table: Table, goal: Goal, times: Sequence[Candidate]) -> bool:
    """Whether the time is a joined date of single events, whose year can order them. Finer dates only add noise."""
    dates = table.joined_dates.get(goal.time or "")
    if dates is None or sum(each.is_likely for each in times) < 2:
        return False
    distinct, rows_at_each = np.unique(dates, return_counts=True)
    steps = np.diff(distinct)
    order = rows_of(table, goal).order
    is_regular = np.median(steps) < 2 * steps.min()
    has_row_for_each_series = not np.ptp(rows_at_each) or (order is not None and order.is_panel)
    return not (is_regular and has_row_for_each_series)
