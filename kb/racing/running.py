"""Keep the workers busy with the candidates' folds, and hold on to their predictions."""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace

from kb.advice.evidence import BeforeTrials
from kb.forecasting.pretrained import estimate_fit_seconds
from kb.racing.blending import Blending
from kb.racing.jobs import Jobs, RunningJob
from kb.racing.leaderboard import Layout, Leaderboard
from kb.racing.models import Models
from kb.racing.panels import PanelBlending, PanelScheduler
from kb.racing.scheduler import Scheduler, Step
from kb.racing.timing import Timing, Workload
from kb.reading.limits import SAMPLE_ROWS
from kb.recipes.algorithm import Algorithm, Members
from kb.recipes.catalogue import PORTFOLIO
from kb.steps.splitting import MANY_ROWS
from kb.trials.held_out import HeldOut
from kb.trials.job import COSTED_FOLDS, Outcome
from kb.trials.measurements import score_folds
from kb.trials.problem import Problem
from kb.trials.rows import Rows
from kb.types.races import Budget, Ending
from kb.types.runs import PARTS, Measurement, Progress
from kb.workers.workers import Workers


@dataclass(frozen=True)
class Listener:
    """`on_outcome` gets each result as it comes, and `while_waiting` is called whenever the workers are busy."""

    on_outcome: Callable[[Algorithm, Problem, Outcome], None]
    while_waiting: Callable[[], None] = lambda: None


class Runner:
    """With `all_rows` it is to deliver a model: under a budget, each step then ends with its candidate's."""

    def __init__(
        self,
        before: BeforeTrials,
        candidates: Sequence[Algorithm],
        problem: Problem,
        workers: Workers,
        budget: Budget,
        all_rows: Rows | None = None,
    ) -> None:
        self.candidates = {each.id: each for each in candidates}
        self.problem = problem
        self.held_out: dict[tuple[str, int], Sequence[HeldOut]] = {}  # by candidate and sample size
        layout = Layout(problem.sample_sizes, min(problem.n_folds, PARTS), len(problem.folds[0].test))
        parents = {each.id: each.parent for each in candidates if each.parent}
        levels = {each.id: each.understandability for each in candidates} | dict(before.levels)
        efforts = {each.id: each.effort for each in candidates}
        before = replace(before, levels=levels, parents=parents, efforts=efforts)
        self.leaderboard = Leaderboard(before, list(self.candidates), layout)
        self._keeps_models = all_rows is not None and budget.is_limited
        workloads = {each.id: _describe_workload(each, problem.rows) for each in candidates}
        self._timing = Timing(self.leaderboard, budget, workloads, delivers=self._keeps_models)
        scheduler = PanelScheduler if problem.rows.cells else Scheduler
        portfolio = () if problem.split.kind == "time" else PORTFOLIO
        self.scheduler = scheduler(self.leaderboard, self._timing, workers.limits.memory, portfolio)
        self.models = Models(all_rows or problem.rows, workers, self._timing, before.advice.dataset)
        self._delivers = all_rows is not None
        self._settings = before.settings
        self._workers = workers
        self._budget = budget

    def restore(self, name: str, size: int, held_out: Sequence[HeldOut]) -> Measurement:
        """The measurement of these stored predictions, which the race now goes on from."""
        taken = score_folds(name, self.problem.part(len(held_out), size), held_out)
        self.held_out[name, size] = held_out
        self.leaderboard.add(taken)
        if self._keeps_models:
            self.leaderboard.untrained.add(name)
        return taken

    def race(self, listener: Listener) -> Ending:
        """Why it ended, after it has run what the scheduler asks for."""
        n_folds = self.leaderboard.layout.n_folds
        self._run(lambda busy: self.scheduler.next_step(self._seconds_to_race(), busy), listener, n_folds)
        if self._workers.stop.is_set():
            return "stopped"
        return "budget" if self.scheduler.list_worthwhile() or self.leaderboard.withdrawn else "nothing_left"

    def test_all(self, listener: Listener) -> Ending:
        """Why it ended, after it has given every candidate the usual folds on all rows, or those of its model."""
        size = self.problem.size
        usual = self.problem.usual_folds
        waiting = [Step(name, size) for name in self.candidates if len(self.held_out.get((name, size), ())) < usual]
        self._run(lambda busy: waiting.pop(0) if waiting else None, listener, usual)
        return "stopped" if self._workers.stop.is_set() else "nothing_left"

    def blending(self, blendable: Collection[str], *, is_asked_for: bool = False) -> Blending | PanelBlending | None:
        """The blending of the finishers on the leader's sample; None where no blend could be wanted or made."""
        board = self.leaderboard
        leader = board.leader
        if leader is None or not (board.allows_blend or is_asked_for):
            return None
        size = board.progress(leader)[0]
        held_out = {
            name: self.held_out[name, size]
            for name in board.finishers
            if name in blendable and name not in board.untrained and (name, size) in self.held_out
            if is_asked_for or board.is_allowed(name)
        }
        if not held_out:
            return None
        least_folds = min(board.layout.least_folds, max(map(len, held_out.values())))
        held_out = {name: folds for name, folds in held_out.items() if len(folds) >= least_folds}
        tested = self.problem.part(None, size)
        if tested.rows.cells:
            return PanelBlending(board, tested, held_out)
        return Blending(board, tested, held_out, {name: self.count_times_more(name) for name in held_out})

    def train(self, members: Members, tested: Problem) -> dict[str, Outcome | None]:
        """Each member's outcome with a model of as many rows as the budget allows, or why there is none.

        None gets fewer rows than it learned from when it was `tested`, or that score would be another model's.
        """
        seconds = self._budget.left - self._closing_seconds([member.id for member, _ in members])
        return self.models.complete(members, tested.most_training_rows, seconds)

    def _run(self, next_step: Callable[[list[str]], Step | None], listener: Listener, n_folds: int) -> None:
        with Jobs(self._workers, self._budget) as jobs:
            while not self._workers.stop.is_set():
                while jobs.has_room and (step := next_step(jobs.names)):
                    self._start(jobs, step, n_folds)
                if not jobs.names:
                    return
                listener.while_waiting()
                for job, outcome in jobs.finished():
                    self._take_in(job, outcome, listener)

    def _start(self, jobs: Jobs, step: Step, n_folds: int) -> None:
        settings = self._settings
        budget = self._budget
        candidate = self.candidates[step.name]
        deadline = math.inf
        patience = math.inf
        if budget.is_limited and (jobs.names or not self._is_last_hope()):
            patience = max(settings.overrun * step.seconds, settings.long_share * budget.seconds)
            if self.leaderboard.finishers:
                deadline = budget.spent + self._seconds_to_race() + settings.grace_seconds
        earlier = self.held_out.get((step.name, step.size), ())
        n_fold_models = self.problem.rows.count_fold_models(candidate)
        keeps_model = self._keeps_models
        if self._delivers and n_fold_models and (budget.is_limited or len(self.models.all_rows) <= MANY_ROWS):
            keeps_model = True
            earlier = ()  # its folds are its model, and only their predictions are stored
            n_folds = max(n_folds, n_fold_models)
        self.leaderboard.turns.add((step.name, step.size))
        self.announce(step.name)
        jobs.start(
            candidate,
            self.problem.part(max(n_folds, len(earlier)), step.size),
            deadline,
            patience,
            earlier=earlier,
            seconds=step.allowance,
            costed_folds=1 if budget.is_limited else COSTED_FOLDS,
            keeps_model=keeps_model,
        )

    def _is_last_hope(self) -> bool:
        """Whether the next step must run to its end: nothing has finished, and there is no time or rival to spare."""
        if self.leaderboard.finishers:
            return False
        return bool(self.leaderboard.withdrawn) or len(self.scheduler.list_worthwhile()) == 1

    def _take_in(self, job: RunningJob, outcome: Outcome | None, listener: Listener) -> None:
        problem = job.material
        assert isinstance(problem, Problem)
        board = self.leaderboard
        n_earlier = len(self.held_out.get((job.name, problem.size), ()))
        if outcome is None or outcome.is_blameless:
            board.withdrawn.add(job.name)
        if outcome is None:
            return
        if outcome.model:
            self.models.outcomes[job.name] = outcome
            board.untrained.discard(job.name)
        if 0 < len(outcome.held_out) <= n_earlier:  # it has only made the model
            return
        if not outcome.is_blameless:
            board.add(outcome.measurement)
        if outcome.held_out:
            problem = problem.part(len(outcome.held_out))
            self.held_out[job.name, problem.size] = outcome.held_out
            if not n_earlier:
                self._timing.note_step(job.name, problem.size, problem.n_folds, self._budget.spent - job.started)
        listener.on_outcome(self.candidates[job.name], problem, outcome)

    def announce(self, name: str, finished: Measurement | None = None) -> None:
        board = self.leaderboard
        n_done = len({*board.evidence.latest, *board.withdrawn})
        share = self._budget.share_spent if self._budget.is_limited else min(n_done / len(self.candidates), 1)
        self._workers.on_progress(Progress(board.before.advice.dataset, name, share, finished))

    def count_times_more(self, name: str) -> float:
        """How many times as many fold models the candidate has in a blend as on its own."""
        alone = self.problem.rows.count_fold_models(self.candidates[name])
        is_sample = self.leaderboard.before.advice.characteristics["n_examples"] > SAMPLE_ROWS
        return min(self.leaderboard.progress(name)[1], PARTS) / alone if alone and not is_sample else 1.0

    def _closing_seconds(self, names: Collection[str]) -> float:
        kept = self.models.outcomes
        return self._timing.closing_seconds(sum(len(kept[name].model) for name in names if name in kept))

    def _seconds_to_race(self) -> float:
        """The time that is left for steps. Of a table that is larger than the race's sample, the winner needs some."""
        board = self.leaderboard
        likeliest = board.keep_best(board.finishers)
        seconds = self._budget.left - self._closing_seconds(likeliest)
        if self._keeps_models and board.leader and len(self.models.all_rows) > self.problem.size:
            training = sum(self._timing.fit_seconds(name, len(self.models.all_rows)) for name in likeliest)
            seconds -= min(training, self._settings.final_share * self._budget.seconds)
        return seconds


def _describe_workload(candidate: Algorithm, rows: Rows) -> Workload:
    workload = Workload(candidate.package, rows.count_fold_models(candidate))
    if candidate.is_pretrained and rows.cells:
        return replace(workload, guess=estimate_fit_seconds(candidate.id, rows.cells.panel, rows.cells.horizon))
    return workload
