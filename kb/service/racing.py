"""Race the algorithms within a budget, and store each result as it comes."""

from collections.abc import Sequence
from dataclasses import replace
from importlib import import_module

from kb.advice.evidence import Evidence
from kb.advice.pairing import comparable
from kb.environment import environment_id
from kb.racing.field import Field
from kb.racing.running import Course
from kb.recipes.algorithm import Algorithm
from kb.recipes.blends import blend_of
from kb.service.advising import before_trials, follow_evidence, ranked_on, save_advice
from kb.service.knowledge_base import KnowledgeBase
from kb.service.training import choose_algorithms, store_outcome
from kb.service.trying import keep_proposal, trial_of
from kb.store import datasets, runs
from kb.trials.folds import trial_problem
from kb.trials.job import Outcome, Problem
from kb.types.advice import Advice
from kb.types.datasets import Dataset
from kb.types.races import Budget, Ending, Race
from kb.types.runs import BLEND, Progress, Run, blend_members, kind_of_split
from kb.workers.workers import Workers
from solver.errors import MetalError, Note


def race(
    knowledge_base: KnowledgeBase,
    workers: Workers,
    dataset: Dataset,
    advice: Advice,
    budget: Budget,
    algorithms: Sequence[str] = (),
    *,
    save: bool = True,
) -> Race:
    """Among the algorithms that are named, or else all. It goes on from earlier races, and Ctrl+C ends it early."""
    return Racing(knowledge_base, workers, dataset, advice, budget, algorithms, save=save, delivers=False).run()


class Racing:
    """A race, and what is needed to train its winner. A refusal comes before anything is stored."""

    def __init__(
        self,
        knowledge_base: KnowledgeBase,
        workers: Workers,
        dataset: Dataset,
        advice: Advice,
        budget: Budget,
        algorithms: Sequence[str],
        *,
        save: bool,
        delivers: bool,
    ) -> None:
        self._knowledge_base, self._workers, self._dataset, self._budget = knowledge_base, workers, dataset, budget
        self.problem, self._saves = trial_problem(dataset.rows, dataset.record.goal, every_row=True), save
        runners, self._notes = choose_algorithms(knowledge_base, workers, algorithms, advice.task)
        if not runners:
            raise MetalError(Note(self._notes[0]).after("There is no algorithm to race. "))
        if not (advice.ranking or algorithms):
            raise MetalError("The limits set every algorithm aside, so there is none to race.", "Loosen one")
        self._advice = save_advice(knowledge_base, dataset, advice) if save and not advice.saved else advice
        self._late_libraries = ["solver.dea.scoring", *(["skops.io"] if delivers else [])]
        self.history = knowledge_base.history(self._advice.dataset)
        earlier = [run.measurement for run in self._counted() if run.algorithm != BLEND]
        field = Field(
            before_trials(knowledge_base, self._advice), self.problem, runners, earlier, is_open=not algorithms
        )
        with knowledge_base.store.read() as db:
            if record := datasets.named(db, self._advice.dataset):
                field.restore(runs.held_out(db, record.id))
        self.course = Course(field, workers, dataset.rows, budget, delivers=delivers)
        self._environment = dict[str, str]()

    def run(self) -> Race:
        field, knowledge_base = self.course.field, self._knowledge_base
        try:
            ending: Ending = self.course.run(self._keep, self._load_libraries)
        except KeyboardInterrupt:
            ending = "stopped"
        self._blend()
        counted = self._counted()
        advice = (
            follow_evidence(knowledge_base, self._advice)
            if self._saves
            else ranked_on(knowledge_base, self._advice, self.history)
        )
        evidence = Evidence(replace(field.start, relatives={}, newcomers=()), [run.measurement for run in counted])
        members = blend_members(counted)
        is_whole = set(members) <= set(field.runners)
        sound = {*evidence.largest} & {*field.runners, *([BLEND] if is_whole else [])} - {*evidence.faults}
        winner = next((entry.algorithm for entry in advice.entries if entry.algorithm in sound), None)
        results = evidence.largest | {name: evidence.latest[name] for name in evidence.faults}
        taken = [results[entry.algorithm] for entry in advice.entries if entry.algorithm in results]
        trial = trial_of(knowledge_base, advice, self.problem, taken, [*self._notes, *self._cautions(advice, winner)])
        if self._saves:
            keep_proposal(knowledge_base, trial)
        gain, seconds = self.course.planner.prospect()
        return Race(
            **vars(trial),
            advice=advice,
            winner=winner,
            members=members if winner == BLEND else {},
            expected=advice.entry(winner).forecast.expected if winner else None,
            seconds=self._budget.spent,
            ending=ending,
            further_gain=100 * gain,
            further_seconds=seconds,
        )

    def _load_libraries(self) -> None:
        """Those that the end needs, so that it takes a time that can be foreseen."""
        while self._late_libraries:
            import_module(self._late_libraries.pop())

    def _counted(self) -> list[Run]:
        kind = kind_of_split(self.problem.split)
        return comparable(run for run in self.history if run.trial and run.kind_of_split == kind)[0]

    def _blend(self) -> None:
        """A blend of one algorithm of the catalogue would be that algorithm, and a near twin blunts the scores."""
        field = self.course.field
        if not ((blending := self.course.blending()) and self._environment):
            return
        members = blending.members()
        if len(members) > 1 or field.runners[next(iter(members))].parent:
            blend = blend_of([(field.runners[name], weight) for name, weight in members.items()])
            taken, results = blending.measured(members)
            outcome = Outcome(taken, self._environment, results=results)
            self._keep(
                blend.suited_to(self._advice.preferences.metric), field.problem_of(blending.rows, taken.folds), outcome
            )

    def _keep(self, algorithm: Algorithm, problem: Problem, outcome: Outcome) -> None:
        taken = outcome.measurement
        if outcome.is_blameless:
            self._notes.append(f"{algorithm.id} could not be run: {taken.detail}.")
            return
        self._environment = dict(outcome.environment)
        if self._saves:
            store_outcome(self._knowledge_base, self._dataset, algorithm, problem, outcome, self._workers.limits)
        if algorithm.parent is None:
            recipe, environment = algorithm.recipe_on(problem.reading), environment_id(outcome.environment)
            self.history.append(Run(taken, "own", True, recipe, problem.split, environment))
        share = min(self._budget.spent / self._budget.seconds, 1)
        self._workers.on_progress(Progress(self._advice.dataset, algorithm.id, share, taken))

    def _cautions(self, advice: Advice, winner: str | None) -> list[str]:
        if winner is None:
            return ["Nothing finished, so the ranking is still a forecast."]
        if (entry := advice.entry(winner)).rank is None:
            return [f"Nothing that was tried keeps your limits. For {winner}, {entry.note}."]
        first = advice.entry().algorithm
        return (
            []
            if first == winner
            else [f"{first} is expected to do better than {winner}, but the race did not get to it."]
        )
