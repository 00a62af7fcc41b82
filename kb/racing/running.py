"""Keep the workers busy with the candidates' folds, and hold on to their predictions."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from kb.advice.evidence import BeforeTrials
from kb.forecasting.pretrained import estimate_fit_seconds
from kb.racing.blending import Blending
from kb.racing.final_training import FinalTraining, TrainedModel
from kb.racing.jobs import Jobs, RunningJob
from kb.racing.leaderboard import Layout, Leaderboard
from kb.racing.panels import PanelBlending, PanelScheduler
from kb.racing.scheduler import Scheduler, Step
from kb.racing.timing import Timing
from kb.recipes.algorithm import Algorithm
from kb.trials.held_out import HeldOut
from kb.trials.job import COSTED_FOLDS, Outcome
from kb.trials.measurements import score_folds
from kb.trials.problem import Problem
from kb.trials.rows import Rows
from kb.types.races import Budget, Ending
from kb.types.runs import Measurement, Progress
from kb.workers.workers import Workers


@dataclass(frozen=True)
class Listener:
    """`on_outcome` gets each result as it comes, and `while_waiting` is called whenever the workers are busy."""

    on_outcome: Callable[[Algorithm, Problem, Outcome], None]
    while_waiting: Callable[[], None] = lambda: None


class Runner:
    """With `all_rows` it is to deliver a model: it keeps time for that, and each last model in case it runs out."""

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
        layout = Layout(problem.sample_sizes, len(problem.folds), len(problem.folds[0].test))
        parents = {each.id: each.parent for each in candidates if each.parent}
        levels = {each.id: each.understandability for each in candidates} | dict(before.levels)
        efforts = {each.id: each.effort for each in candidates}
        before = replace(before, levels=levels, parents=parents, efforts=efforts)
        if problem.rows.groupings:
            before = replace(before, settings=before.settings.for_protected_groups())
        self.leaderboard = Leaderboard(before, list(self.candidates), layout)
        guesses = {
            each.id: estimate_fit_seconds(each.id, cells.panel, cells.horizon)
            for each in candidates
            if each.is_pretrained and (cells := problem.rows.cells)
        }
        self._timing = Timing(self.leaderboard, budget, {each.id: each.package for each in candidates}, guesses)
        scheduler = PanelScheduler if problem.rows.cells else Scheduler
        self.scheduler = scheduler(self.leaderboard, self._timing, workers.limits.memory)
        self._settings = before.settings
        self._workers = workers
        self._budget = budget
        self._final = None if all_rows is None else FinalTraining(all_rows, workers, self._timing, before)
        self._foreseen_at = -math.inf

    def restore(self, name: str, size: int, held_out: Sequence[HeldOut]) -> Measurement:
        """The measurement of these stored predictions, which the race now goes on from."""
        taken = score_folds(name, self.problem.part(len(held_out), size), held_out)
        self.held_out[name, size] = held_out
        self.leaderboard.add(taken)
        return taken

    def race(self, listener: Listener, blendable: Collection[str]) -> Ending:
        """Why it ended, after it has run what the scheduler asks for."""

        def next_step(busy: list[str]) -> Step | None:
            self._foresee_blend(blendable)
            return self.scheduler.next_step(busy, self._reserved())

        self._run(next_step, listener)
        if self._workers.stop.is_set():
            return "stopped"
        return "budget" if self.scheduler.steps() or self.leaderboard.withdrawn else "nothing_left"

    def test_all(self, listener: Listener) -> Ending:
        """Why it ended, after it has given every candidate the usual folds on all rows."""
        size = self.problem.size
        usual = self.problem.usual_folds
        waiting = [
            Step(name, size, usual) for name in self.candidates if len(self.held_out.get((name, size), ())) < usual
        ]
        self._run(lambda busy: waiting.pop(0) if waiting else None, listener)
        return "stopped" if self._workers.stop.is_set() else "nothing_left"

    def blending(
        self, blendable: Collection[str], *, minds_the_clock: bool = True, is_asked_for: bool = False
    ) -> Blending | PanelBlending | None:
        """The blending of the finishers on the leader's sample; None where no blend could be wanted or made.

        One to deliver takes fewer members where more would leave each of them fewer rows.
        """
        board = self.leaderboard
        leader = board.leader
        if leader is None or not (board.allows_blend or is_asked_for):
            return None
        size = board.progress(leader)[0]
        held_out = {
            name: self.held_out[name, size]
            for name in board.finishers
            if name in blendable and (name, size) in self.held_out and (is_asked_for or board.is_allowed(name))
        }
        if not held_out:
            return None
        tested = self.problem.part(None, size)
        final = self._final if minds_the_clock and self._budget.is_limited else None
        if tested.rows.cells and final:
            return PanelBlending(board, tested, held_out, final.can_train)
        if tested.rows.cells:
            return PanelBlending(board, tested, held_out)
        if final:
            return Blending(board, tested, held_out, partial(final.share_of_rows, tested))
        return Blending(board, tested, held_out)

    def train(self, members: Mapping[str, float], tested: Problem) -> dict[str, TrainedModel | Outcome | None]:
        """Each member's model on as many rows as the budget allows, or why there is none.

        None gets fewer rows than it learned from when it was `tested`, or that score would be another model's.
        """
        assert self._final is not None
        weighted = [(self.candidates[name], weight) for name, weight in members.items()]
        return self._final.train(weighted, tested.most_training_rows)

    def _run(self, next_step: Callable[[list[str]], Step | None], listener: Listener) -> None:
        with Jobs(self._workers, self._budget, self._settings.starting_seconds) as jobs:
            while not self._workers.stop.is_set():
                while jobs.has_room and (step := next_step(jobs.names)):
                    self._start(jobs, step)
                if not jobs.names:
                    return
                listener.while_waiting()
                for job, outcome in jobs.finished():
                    self._take_in(job, outcome, listener)

    def _start(self, jobs: Jobs, step: Step) -> None:
        settings = self._settings
        budget = self._budget
        deadline = math.inf
        patience = math.inf
        if budget.is_limited and (jobs.names or not self._is_last_hope()):
            deadline = budget.seconds - self._timing.closing_seconds - self._saving_seconds() + self._timing.grace
            patience = max(settings.overrun * step.seconds, settings.long_share * budget.seconds)
        self.announce(step.name)
        jobs.start(
            self.candidates[step.name],
            self.problem.part(step.folds, step.size),
            deadline,
            patience,
            earlier=self.held_out.get((step.name, step.size), ()),
            costed_folds=1 if budget.is_limited else COSTED_FOLDS,
            # A backtest's model lacks the latest rows, so it is none to fall back on.
            keeps_model=self._final is not None and budget.is_limited and self.problem.split.kind != "time",
        )

    def _is_last_hope(self) -> bool:
        """Whether the next step must run to its end: nothing has finished, and there is no time or rival to spare."""
        if self.leaderboard.finishers:
            return False
        return self._budget.share_spent > self._settings.long_share or len(self.scheduler.steps()) == 1

    def _take_in(self, job: RunningJob, outcome: Outcome | None, listener: Listener) -> None:
        problem = job.material
        assert isinstance(problem, Problem)
        if outcome is None or outcome.is_blameless:
            self.leaderboard.withdrawn.add(job.name)
        else:
            self.leaderboard.add(outcome.measurement)
        if outcome is None:
            return
        if outcome.held_out:
            n_folds = len(outcome.held_out) - len(self.held_out.get((job.name, problem.size), ()))
            self.held_out[job.name, problem.size] = outcome.held_out
            self._timing.note_step(job.name, problem.size, n_folds, self._budget.spent - job.started)
        if outcome.model and self._final is not None:
            self._final.keep(job.name, problem.rows.labels[problem.folds[-1].train], outcome)
        listener.on_outcome(self.candidates[job.name], problem, outcome)

    def announce(self, name: str, finished: Measurement | None = None) -> None:
        board = self.leaderboard
        n_done = len({*board.evidence.latest, *board.withdrawn})
        share = self._budget.share_spent if self._budget.is_limited else min(n_done / len(self.candidates), 1)
        self._workers.on_progress(Progress(board.before.advice.dataset, name, share, finished))

    def _saving_seconds(self) -> float:
        return 0.0 if self._final is None else self._final.saving_seconds(self.scheduler.members)

    def _foresee_blend(self, blendable: Collection[str]) -> None:
        budget = self._budget
        is_due = budget.spent - self._foreseen_at > self._settings.foresight_share * budget.seconds
        if is_due and self.leaderboard.leader:
            blending = self.blending(blendable, minds_the_clock=False)
            self.scheduler.members = blending.members() if blending else {}
            self._foreseen_at = budget.spent

    def _reserved(self) -> float:
        """The seconds that the final training and the saving would take, if the race ended now."""
        leader = self.leaderboard.leader
        if self._final is None or leader is None:
            return self._saving_seconds()
        training = self._final.seconds({*self.scheduler.members, leader})
        if not self.problem.rows.cells:  # a table's winner can make do with a sample of the rows
            training = min(training, self._settings.final_share * self._budget.seconds)
        return training + self._saving_seconds()
