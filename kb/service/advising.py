"""From a dataset's record to its advice: first the neighbours, and then the ranking under all that was tried."""

from dataclasses import replace
from functools import partial
from importlib.util import find_spec

from kb.advice import standings
from kb.advice.cautions import cautions
from kb.advice.counting import CountedRuns, counted_runs, run_of
from kb.advice.evidence import BeforeTrials, Evidence
from kb.advice.neighbours import EarlierAdvice, trial_weights, with_neighbours
from kb.environment import installable
from kb.recipes.catalogue import CATALOGUE
from kb.service.knowledge_base import KnowledgeBase
from kb.store import consultations, datasets, runs
from kb.types.advice import Advice, Focusing
from kb.types.criteria import in_human_units
from kb.types.datasets import DatasetRecord
from kb.types.estimates import Delivery
from kb.types.profiles import Profile
from solver.errors import MetalError, Remedy
from solver.names import joined

_FIRST_PICKS = 3


def focused(knowledge_base: KnowledgeBase, record: DatasetRecord, profile: Profile, focusing: Focusing) -> Advice:
    """An advice with its neighbours and its reliability, but no ranking yet. A canonical dataset has none."""
    metric = profile.metric_for(record.task)
    with knowledge_base.store.read() as db:
        focusing = replace(focusing, exclude=tuple(datasets.find(db, name).name for name in focusing.exclude))
        engine = knowledge_base.engine(metric, db)
        is_known = any(each.id == record.id for each in engine.knowledge.records)
        record = replace(record, canonical=record.is_measured_for_goal and is_known)
        advice = Advice(
            record.name, record.task, profile, focusing, record.canonical, None, record.rating, record.comparable
        )
        if not record.canonical:
            heirs = consultations.derived_from(db, record.id)
            earlier = EarlierAdvice(datasets.recommended(db, record.task), heirs, partial(consultations.load, db))
            advice = with_neighbours(advice, record.id, engine, earlier)
    return replace(advice, reliability=engine.reliability(advice))


def counted(knowledge_base: KnowledgeBase, record: DatasetRecord, advice: Advice) -> CountedRuns:
    with knowledge_base.store.read() as db:
        return counted_runs(runs.history_of(db, record.id), record, advice.metric)


def standing_delivery(record: DatasetRecord, advice: Advice) -> Delivery | None:
    """The last delivery, if its rows, its split and its metric are still the consultation's."""
    delivery = record.delivery
    is_standing = delivery and (delivery.problem, delivery.metric) == (record.problem, advice.metric.name)
    return delivery if is_standing else None


def ranked(
    knowledge_base: KnowledgeBase, record: DatasetRecord, advice: Advice, evidence: CountedRuns | None = None
) -> Advice:
    """The advice on its neighbours, under the runs that count or those of `evidence`."""
    advice.preferences.check_suits(advice.task)
    engine = knowledge_base.engine(advice.metric)
    if not advice.canonical and not engine.knowledge.weights(advice.basis).any():
        raise MetalError("The datasets behind this advice are forgotten.", "Advise it again to rank it anew")
    advice = with_record(knowledge_base, record, advice)
    check_goal(advice)
    evidence = evidence or counted(knowledge_base, record, advice)
    if advice.canonical:  # the knowledge has the stored name, which the record may be about to change
        advice = replace(advice, dataset=next(each.name for each in engine.knowledge.records if each.id == record.id))
    remarks = []
    if advice.canonical and not evidence.runs:
        evidence = replace(evidence, runs=tuple(run for run in knowledge_base.runs(advice.dataset) if not run.trial))
        advice = standings.within_limits(replace(advice, tried=False), engine.entries(advice))
    else:
        delivery = standing_delivery(record, advice)
        promised = {delivery.algorithm: delivery.estimate} if delivery and run_of(delivery, evidence.runs) else {}
        before = replace(before_trials(knowledge_base, advice), blend_members=evidence.blend_members)
        advice = standings.ranked(Evidence(before, evidence.measurements), promised)
        if delivery and not promised:
            on_card = in_human_units(delivery.metric, delivery.estimate.expected)
            remarks.append(f"The delivered {delivery.algorithm}, whose card says {on_card}, has been tried anew since.")
    if advice.winner not in [entry.algorithm for entry in advice.ranking if entry.forecast.expected is not None]:
        advice = replace(advice, winner=None)
    return replace(advice, dataset=record.name, notes=(*cautions(advice, engine.knowledge, evidence), *remarks))


def check_goal(advice: Advice) -> None:
    """Refuses a metric that the goal or the target does not allow."""
    metric = advice.metric
    if metric.is_profit and not advice.worth:
        cause = "Profit needs to know what acting on a row gains and costs."
        raise MetalError(cause, Remedy("Give the gain", "gain"), Remedy("And the cost", "cost"))
    if metric.is_deviance and advice.baselines and metric.key not in advice.baselines:
        cause = f"{metric.title} is for a target of 0 or more, and this one has negative values."
        raise MetalError(cause, Remedy("Judge by another measure", "metric"))


def with_record(knowledge_base: KnowledgeBase, record: DatasetRecord, advice: Advice) -> Advice:
    """The advice with all that it repeats of its dataset. A race's winner holds only under the race's profile."""
    delivery = standing_delivery(record, advice)
    return replace(
        advice,
        **record.bearing_on_advice,
        dataset=record.name,
        quality=record.rating,
        titles={name: known.title for name, known in knowledge_base.algorithms().items()},
        winner=record.winner if advice.preferences == record.profile else None,
        delivered=delivery.algorithm if delivery else None,
    )


def before_trials(knowledge_base: KnowledgeBase, advice: Advice) -> BeforeTrials:
    """The forecast, with what the trials on its neighbours teach."""
    engine = knowledge_base.engine(advice.metric)
    neighbours = []
    with knowledge_base.store.read() as db:
        for name, weight in trial_weights(advice).items():
            record = datasets.named(db, name)
            taken = counted_runs(runs.history_of(db, record.id), record, advice.metric).measurements if record else []
            given = consultations.load(db, record) if record and taken else None
            if given and engine.knowledge.weights(given.basis).any() and not advice.metric.is_profit:
                neighbours.append(standings.TriedNeighbour(weight, given, taken))
        levels = {name: known.understandability for name, known in runs.algorithms(db).items()}
    return standings.before_trials(engine, advice, neighbours, levels)


def absent_packages(advice: Advice) -> list[str]:
    """A note if one of the first picks cannot be trained on this machine. It is never stored."""
    ours = CATALOGUE[advice.task]
    picks = [ours[entry.algorithm] for entry in advice.ranking[:_FIRST_PICKS] if entry.algorithm in ours]
    if not (absent := [pick for pick in picks if not find_spec(pick.package)]):
        return []
    names = joined([pick.id for pick in absent])
    packages = " ".join(installable(pick.package) for pick in absent)
    return [f"Recommended, but not installed here: {names}. Before a trial or a model, run: pip install {packages}"]
