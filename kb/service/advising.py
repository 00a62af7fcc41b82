"""From a dataset's record to its advice, in two steps: `find_neighbourhood`, and then `build_advice`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from importlib.util import find_spec
from typing import Self

from kb.advice import standings
from kb.advice.cautions import cautions
from kb.advice.counting import CountedRuns, counted_runs, run_of, select_protocol_runs
from kb.advice.evidence import BeforeTrials, Evidence
from kb.advice.neighbours import EarlierAdvice, with_neighbours
from kb.advice.siblings import describe_learned, learn_from_siblings
from kb.environment import installable
from kb.libraries.chronos import has_weights
from kb.recipes.catalogue import NAMEABLE
from kb.service.knowledge_base import KnowledgeBase
from kb.service.siblings import find_siblings, read_siblings
from kb.service.versions import read_canonical_runs
from kb.store import consultations, datasets, runs
from kb.types.advice import Advice, Focusing, Neighbour
from kb.types.criteria import in_human_units
from kb.types.datasets import DatasetRecord
from kb.types.estimates import Delivery
from kb.types.metrics import Metric
from kb.types.profiles import Profile
from kb.types.table import Task
from solver.errors import MetalError, Note, Remedy
from solver.names import joined

_FIRST_PICKS = 3


@dataclass(frozen=True)
class Neighbourhood:
    """The preferences that a ranking is made under, and the datasets that it leans on.

    The fields mean what those of `Advice` do. `stored_advice` is set where a consultation is resumed as it was left:
    that ranking is shown until the dataset or a sibling has runs, and for good if its basis has been forgotten.
    """

    preferences: Profile
    focusing: Focusing
    canonical: bool
    reliability: float | None = None
    neighbours: tuple[Neighbour, ...] = ()
    passed_over: tuple[Neighbour, ...] = ()
    basis: Mapping[str, float] = field(default_factory=dict)
    saved: bool = False
    stored_advice: Advice | None = None

    @classmethod
    def from_advice(cls, advice: Advice) -> Self:
        return cls(
            preferences=advice.preferences,
            focusing=advice.focusing,
            canonical=advice.canonical,
            reliability=advice.reliability,
            neighbours=advice.neighbours,
            passed_over=advice.passed_over,
            basis=advice.basis,
            saved=advice.saved,
        )


def find_neighbourhood(
    knowledge_base: KnowledgeBase, record: DatasetRecord, profile: Profile, focusing: Focusing
) -> Neighbourhood:
    """The datasets that are most like this one, with the reliability of advice from them. A canonical one has none."""
    with knowledge_base.store.read() as db:
        focusing = replace(focusing, exclude=tuple(datasets.find(db, name).name for name in focusing.exclude))
        engine = knowledge_base.engine(profile.metric_for(record.task), db, for_panels=record.goal.is_panel)
        is_known = any(each.id == record.id for each in engine.knowledge.records)
        if record.goal.is_panel:  # it may have been measured for another horizon, or other series
            taken = read_canonical_runs(db, record, of_panel=True)
            is_known = is_known and any(record.problem in ("", run.problem) for run in taken)
        advice = _start_advice(record, Neighbourhood(profile, focusing, record.is_measured_for_goal and is_known))
        if not advice.canonical:
            heirs = consultations.derived_from(db, record.id)
            alike = [
                each for each in datasets.recommended(db, record.task) if each.goal.is_panel == record.goal.is_panel
            ]
            earlier = EarlierAdvice(alike, heirs, partial(consultations.load, db))
            advice = with_neighbours(advice, record.id, engine, earlier)
    return add_reliability(knowledge_base, record, Neighbourhood.from_advice(advice))


def add_reliability(
    knowledge_base: KnowledgeBase, record: DatasetRecord, neighbourhood: Neighbourhood
) -> Neighbourhood:
    """The neighbourhood with its reliability under its preferences, which takes longer than a ranking."""
    advice = _start_advice(record, neighbourhood)
    return replace(neighbourhood, reliability=knowledge_base.engine_for(advice).reliability(advice))


def read_counted_runs(knowledge_base: KnowledgeBase, record: DatasetRecord, profile: Profile) -> CountedRuns:
    """The dataset's stored runs that count under its goal and the profile's metric."""
    with knowledge_base.store.read() as db:
        return counted_runs(runs.history_of(db, record.id), record, profile.metric_for(record.task))


def build_advice(
    knowledge_base: KnowledgeBase, record: DatasetRecord, neighbourhood: Neighbourhood, evidence: CountedRuns
) -> Advice:
    """The advice that follows from a record, its neighbours and its runs. Every advice that is shown is made here."""
    titles = {name: known.title for name, known in knowledge_base.algorithms().items()}
    advice = replace(_start_advice(record, neighbourhood), titles=titles)
    if neighbourhood.basis:
        with knowledge_base.store.read() as db:
            advice = replace(advice, siblings=find_siblings(db, record, advice.metric, advice.focusing.exclude))
    stored = neighbourhood.stored_advice
    has_runs = bool(evidence.runs or evidence.left_out or advice.siblings)
    if stored and not (has_runs and neighbourhood.basis):
        advice = replace(advice, ranking=stored.ranking, set_aside=stored.set_aside, notes=stored.notes)
    else:
        advice = _rank_algorithms(knowledge_base, record, advice, evidence)
    return replace(advice, notes=(*advice.notes, *list_passing_notes(advice)))


def find_current_delivery(record: DatasetRecord, metric: Metric) -> Delivery | None:
    """The last delivery, if its rows, its split and its metric are still the consultation's."""
    delivery = record.delivery
    is_current = delivery and (delivery.problem, delivery.metric) == (record.problem, metric.name)
    return delivery if is_current else None


def forecast_before_trials(knowledge_base: KnowledgeBase, advice: Advice) -> BeforeTrials:
    """What is expected of each algorithm before any trial on this dataset. Trials on its siblings are included."""
    with knowledge_base.store.read() as db:
        siblings = read_siblings(db, advice.siblings, advice.metric)
        levels = {name: known.understandability for name, known in runs.algorithms(db).items()}
    return learn_from_siblings(standings.before_trials(knowledge_base.engine_for(advice), advice, levels), siblings)


def gather_evidence(knowledge_base: KnowledgeBase, advice: Advice, counted: CountedRuns) -> Evidence:
    """What is believed of each algorithm: the forecast, moved by these runs."""
    before = replace(forecast_before_trials(knowledge_base, advice), blend_members=counted.blend_members)
    return Evidence(before, counted.measurements)


def list_passing_notes(advice: Advice) -> list[Note]:
    """The notes that are not stored: they hold for this machine alone, or name a sibling, which may be forgotten."""
    return [*describe_learned(advice), *_note_missing_packages(advice)]


def _note_missing_packages(advice: Advice) -> list[Note]:
    """A note if one of the first picks is not installed on this machine, or lacks its weights; else an empty list."""
    picks = [entry.algorithm for entry in advice.ranking[:_FIRST_PICKS]]
    if not (missing := [name for name in picks if describe_installation([name], advice.task)]):
        return []
    cause = f"Recommended, but not installed here: {joined(missing)}."
    lead = "You can forecast without. To install" if advice.goal.is_panel else "Before a trial or a model"
    return [Note(f"{cause} {lead}, run: {describe_installation(missing, advice.task)}")]


def describe_installation(names: Sequence[str], task: Task) -> str:
    """The commands that get what these algorithms lack on this machine; empty if they lack nothing."""
    algorithms = [NAMEABLE[task][name] for name in names if name in NAMEABLE[task]]
    packages = dict.fromkeys(installable(each.package) for each in algorithms if not find_spec(each.package))
    unfetched = [each.id for each in algorithms if each.is_pretrained and not has_weights(each.id)]
    commands = [f"pip install {' '.join(packages)}"] if packages else []
    commands += [f"metal download {name}" for name in unfetched[:1]]
    return ", and then ".join(commands)


def _start_advice(record: DatasetRecord, neighbourhood: Neighbourhood) -> Advice:
    """An advice with all that it repeats of the record and the neighbourhood, and no ranking yet."""
    profile = neighbourhood.preferences
    delivery = find_current_delivery(record, profile.metric_for(record.task))
    return Advice(
        dataset=record.name,
        task=record.task,
        preferences=profile,
        focusing=neighbourhood.focusing,
        canonical=neighbourhood.canonical,
        reliability=neighbourhood.reliability,
        quality=record.rating,
        characteristics=replace(record, canonical=neighbourhood.canonical).comparable,
        neighbours=neighbourhood.neighbours,
        passed_over=neighbourhood.passed_over,
        basis=neighbourhood.basis,
        saved=neighbourhood.saved,
        winner=record.winner if profile == record.profile else None,  # it won under the race's profile alone
        delivered=delivery.algorithm if delivery else None,
        **record.bearing_on_advice,
    )


def _rank_algorithms(
    knowledge_base: KnowledgeBase, record: DatasetRecord, advice: Advice, evidence: CountedRuns
) -> Advice:
    """The advice with its ranking and its notes: the neighbours' forecast, corrected by the runs in `evidence`."""
    advice.preferences.check_suits(advice.task)
    engine = knowledge_base.engine_for(advice)
    if not advice.canonical and not engine.knowledge.weights(advice.basis).any():
        raise MetalError("The datasets behind this advice are forgotten.", "Advise it again to rank it anew")
    _check_metric(advice)
    if advice.canonical:  # the engine knows it by its stored name, which the record may be about to change
        advice = replace(advice, dataset=next(each.name for each in engine.knowledge.records if each.id == record.id))
    remarks = []
    if advice.canonical and not evidence.runs:
        taken = select_protocol_runs(knowledge_base.runs(advice.dataset), record, of_panel=record.goal.is_panel)
        evidence = replace(evidence, runs=tuple(taken))
        advice = standings.within_limits(advice, engine.entries(advice))
    else:
        delivery = find_current_delivery(record, advice.metric)
        promised = {delivery.algorithm: delivery.estimate} if delivery and run_of(delivery, evidence.runs) else {}
        belief = gather_evidence(knowledge_base, advice, evidence)
        advice = replace(standings.ranked(belief, promised), learned=tuple(belief.before.learned))
        if delivery and not promised:
            on_card = in_human_units(delivery.metric, delivery.estimate.expected)
            remarks.append(
                Note(f"The delivered {delivery.algorithm}, whose card says {on_card}, has been tried anew since.")
            )
    if advice.winner not in [entry.algorithm for entry in advice.ranking if entry.forecast.expected is not None]:
        advice = replace(advice, winner=None)
    return replace(advice, dataset=record.name, notes=(*cautions(advice, engine.knowledge, evidence), *remarks))


def _check_metric(advice: Advice) -> None:
    """Refuse a metric that the goal or the target does not allow."""
    metric = advice.metric
    if metric.is_profit and not advice.worth:
        cause = "Profit needs to know what acting on a row gains and costs."
        raise MetalError(cause, Remedy("Give the gain", "gain"), Remedy("And the cost", "cost"))
    if advice.preferences.weighs_disparity and not advice.goal.protected:
        cause = "Your preferences name disparity, which is between the groups of a protected column."
        drop = Remedy("Or drop the limits", "limits", "") if advice.preferences.most_disparity is not None else None
        raise MetalError(cause, Remedy("Name one", "protected"), drop or Remedy("Or take other preferences", "profile"))
    if metric.is_scaled and not advice.goal.is_panel:
        cause = "MASE judges forecasts of series that have a value in each period, and this table is not read as such."
        raise MetalError(cause, Remedy("Judge by another measure", "metric", "mae"))
    if metric.needs_setting:
        raise MetalError("Pinball loss judges a quantile.", Remedy("Say which one to predict", "quantile", "0.9"))
    if advice.goal.quantile and not metric.coverage:
        cause = f"The goal is a quantile, which pinball loss judges, and not {metric.title}."
        raise MetalError(cause, Remedy("To predict a typical outcome, drop the quantile", "quantile", "0"))
    if metric.loss.least_target == 0 and advice.baselines and metric.key not in advice.baselines:
        cause = f"{metric.title} is for a target of 0 or more, and this one has negative values."
        raise MetalError(cause, Remedy("Judge by another measure", "metric"))
