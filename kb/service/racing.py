"""Run a contest for a consultation: go on from the stored predictions, and store each result as it comes.

In a trial each candidate gets the usual folds, and in a race a scheduler spends a budget. `fit` without a budget is a
trial of one.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace
from importlib import import_module

from sqlite_utils import Database

from kb.environment import environment_id, this_environment
from kb.racing.running import Listener, Runner
from kb.recipes.algorithm import BLEND_RECORD, Algorithm, Members, blend_recipe
from kb.service import advising
from kb.service.consultation import Consultation
from kb.service.versions import require_record
from kb.store import runs
from kb.trials.folds import trial_problem
from kb.trials.held_out import HeldOut, pack_fold, unpack_fold
from kb.trials.job import Outcome
from kb.trials.measurements import score_folds
from kb.trials.problem import Problem
from kb.trials.rows import rows_of
from kb.types.datasets import now
from kb.types.races import Budget, Ending
from kb.types.recipes import BLEND, Recipe
from kb.types.runs import AlgorithmRecord, Measurement, Run
from kb.workers.workers import Workers
from solver.errors import Note
from solver.names import joined

_MOST_KEPT_BYTES = 8e6  # of one fold's predictions, which grow with rows times classes


def start_contest(
    consultation: Consultation,
    workers: Workers,
    candidates: Sequence[Algorithm],
    budget: Budget | None = None,
    *,
    delivers: bool = False,
) -> "Contest":
    """A contest that is ready to run, once the consultation is stored. Rows that cannot be split are refused first."""
    problem = trial_problem(consultation.read_rows(whole=delivers).rows, consultation.record.goal)
    problem = replace(problem, times_onnx=consultation.advice.preferences.must_be_portable)
    contest = Contest(consultation.save(), problem, workers, candidates, budget, delivers=delivers)
    contest.store_restored_runs()
    return contest


def read_held_out(consultation: Consultation, digest: str) -> list[HeldOut]:
    """The stored predictions on each fold of the trial that has this digest."""
    with consultation.knowledge_base.store.read() as db:
        return list(map(unpack_fold, runs.held_out(db, consultation.record.id, digest)))


class Contest:
    """Trains candidates on the folds of a problem, and stores each result with the consultation as it comes.

    Making one only reads: it takes up the held-out predictions that earlier trials stored. With `delivers` it can also
    train the winner on all rows. `failures` has the last measurement of each candidate that did not finish.
    """

    def __init__(
        self,
        consultation: Consultation,
        problem: Problem,
        workers: Workers,
        candidates: Sequence[Algorithm],
        budget: Budget | None = None,
        *,
        delivers: bool = False,
    ) -> None:
        self.problem = problem
        self.notes: list[Note] = []
        self.failures: dict[str, Measurement] = {}
        self._consultation = consultation
        self._store = consultation.knowledge_base.store
        self._workers = workers
        self._late_libraries = ["solver.dea.scoring", *(["skops.io"] if delivers else [])]
        self._blend: tuple[str, Sequence[HeldOut]] = ("", ())  # by its digest, in case it is too large to store
        advice = consultation.advice
        self.runner = Runner(
            advising.forecast_before_trials(consultation.knowledge_base, advice),
            [replace(candidate.adapt_to_metric(advice.metric), is_blended=False) for candidate in candidates],
            problem,
            workers,
            budget or Budget(),
            rows_of(consultation.dataset.rows, consultation.record.goal) if delivers else None,
        )
        self._restored = self._restore_predictions()

    def store_restored_runs(self) -> None:
        """Store a run again for each set of stored predictions whose own run has been superseded by another."""
        counted = {(run.algorithm, run.measurement.rows): run for run in self._consultation.evidence.runs}
        superseded = []
        for candidate, taken in self._restored:
            run = counted.get((candidate.id, taken.rows))
            is_counted = run and run.recipe == candidate.recipe and (run.measurement.folds or 0) >= (taken.folds or 0)
            if candidate.is_ranked and not is_counted:
                superseded.append((candidate, taken))
        if superseded:
            with self._consultation.write() as db:
                for candidate, taken in superseded:
                    problem = self.problem.part(taken.folds, taken.rows)
                    self._store_run(db, candidate.record, candidate.recipe, problem, taken)

    def test_all(self) -> Ending:
        """Why it ended, after each candidate has had the usual folds. One that failed before gets another chance."""
        with self._consultation.recording():
            return self.runner.test_all(Listener(self._store_outcome, self._load_libraries))

    def race(self, *, may_blend_rows: bool) -> Ending:
        """Why it ended, after the scheduler has spent the budget and the finishers have been blended.

        An algorithm whose model holds training rows joins the blend only with `may_blend_rows`.
        """
        candidates = self.runner.candidates
        for run in self._consultation.evidence.runs:
            is_same = run.algorithm in candidates and run.recipe == candidates[run.algorithm].recipe
            if is_same and run.measurement.status != "ok" and len(candidates) > 1:
                self.runner.leaderboard.add(run.measurement)
                self.failures[run.algorithm] = run.measurement
        # A stored blend must be trainable without importing a user's code.
        blendable = [
            each.id for each in candidates.values() if not each.is_own and (may_blend_rows or not each.holds_rows)
        ]
        self.notes += self._note_on_favourites()
        with self._consultation.recording():
            try:
                ending = self.runner.race(Listener(self._store_outcome, self._load_libraries))
            except KeyboardInterrupt:
                ending = "stopped"
            self._blend_finishers(blendable, is_asked_for=False)
        return ending

    def test_and_blend(self) -> Ending:
        """Why it ended, after each candidate has had the usual folds, and the finishers have been blended."""
        ending = self.test_all()
        with self._consultation.recording():
            self._blend_finishers(self.runner.candidates, is_asked_for=False)
        return ending

    def blend_all(self) -> None:
        """Store the blend of all candidates that finished, even if it gives one of them all the weight."""
        with self._consultation.recording():
            self._blend_finishers(self.runner.candidates, is_asked_for=True)

    def find_held_out(self, run: Run) -> Sequence[HeldOut]:
        """The held-out predictions behind a run, one for each fold; none if they are no longer at hand."""
        size = run.measurement.rows or self.problem.size
        digest = self.problem.part(0, size).trial_digest(run.algorithm, run.recipe)
        candidate = self.runner.candidates.get(run.algorithm)
        if candidate and candidate.recipe == run.recipe:
            found = self.runner.held_out.get((run.algorithm, size), ())
        else:
            found = self._blend[1] if self._blend[0] == digest else read_held_out(self._consultation, digest)
        return found[: run.measurement.folds] if len(found) >= (run.measurement.folds or 0) else ()

    def _note_on_favourites(self) -> list[Note]:
        """A note on the candidates that start the race since they won on siblings, or an empty list."""
        names = [name for name in self.runner.leaderboard.before.favourites if self.runner.leaderboard.favour(name)]
        if not names or len(self.runner.candidates) == 1:
            return []
        return [Note(f"The race began with what won on tables like this one: {joined(names)}.", level="fact")]

    def _restore_predictions(self) -> list[tuple[Algorithm, Measurement]]:
        """Each candidate that has stored predictions, with their scores, once the runner has them."""
        restored = []
        for candidate in self.runner.candidates.values():
            for size in self.problem.sample_sizes:
                digest = self.problem.part(0, size).trial_digest(candidate.id, candidate.recipe)
                if held_out := read_held_out(self._consultation, digest):
                    restored.append((candidate, self.runner.restore(candidate.id, size, held_out)))
        return restored

    def _blend_finishers(self, blendable: Collection[str], *, is_asked_for: bool) -> None:
        """Store the blend of the finishers. One that would only repeat an algorithm's own model must be asked for."""
        if blending := self.runner.blending(blendable, is_asked_for=is_asked_for):
            weights = blending.members()
            members = [(self.runner.candidates[name], weight) for name, weight in weights.items()]
            first = members[0][0]
            if is_asked_for or len(members) > 1 or not first.is_ranked or self.runner.count_times_more(first.id) > 1:
                self._store_blend(members, blending.problem, blending.cross_fit(weights))

    def _store_outcome(self, candidate: Algorithm, problem: Problem, outcome: Outcome) -> None:
        """Store a job's predictions and its run.

        A variant that is not ranked gets no run. Nor does a failure that is not the algorithm's fault.
        """
        taken = outcome.measurement
        if taken.status != "ok":
            self.failures[candidate.id] = taken
        if outcome.is_blameless:
            self.notes.append(Note(f"{candidate.id} could not be run: {taken.detail}."))
            return
        with self._store.write() as db:
            self._store_predictions(db, candidate.id, candidate.recipe, problem, outcome.held_out)
            if candidate.is_ranked:
                self._store_run(db, candidate.record, candidate.recipe, problem, taken)
        self.runner.announce(candidate.id, taken)

    def _store_blend(self, members: Members, problem: Problem, held_out: Sequence[HeldOut]) -> None:
        """Store the blend's predictions and its run, unless this very blend is stored already."""
        recipe = blend_recipe(members)
        problem = problem.part(len(held_out))
        taken = score_folds(BLEND, problem, held_out)
        current = self._consultation.evidence.best_tested(BLEND)
        delivery = self._consultation.record.delivery
        is_same = current and (current.recipe, current.measurement.folds) == (recipe, taken.folds)
        if current and is_same and self.find_held_out(current):
            return
        delivered = self.problem.part(0, delivery.rows).trial_digest(BLEND, delivery.recipe) if delivery else ""
        with self._store.write() as db:
            runs.drop_held_out(db, self._consultation.record.id, BLEND, but=delivered)
            self._store_predictions(db, BLEND, recipe, problem, held_out)
            self._store_run(db, BLEND_RECORD, recipe, problem, taken)
        self._blend = (problem.trial_digest(BLEND, recipe), held_out)
        self.runner.announce(BLEND, taken)

    def _store_predictions(
        self, db: Database, name: str, recipe: Recipe, problem: Problem, held_out: Sequence[HeldOut]
    ) -> None:
        if held_out and held_out[0].predictions.nbytes <= _MOST_KEPT_BYTES:
            dataset_id = require_record(db, self._consultation.record.id).id
            packed = [pack_fold(fold) for fold in held_out]
            runs.keep_held_out(db, dataset_id, name, problem.trial_digest(name, recipe), packed)

    def _store_run(
        self, db: Database, algorithm: AlgorithmRecord, recipe: Recipe, problem: Problem, taken: Measurement
    ) -> None:
        environment = this_environment()
        run = Run(
            replace(taken, detail=taken.detail or problem.description),
            trial=True,
            recipe=recipe,
            split=problem.description,
            environment=environment_id(environment),
            time_limit=self._workers.limits.seconds,
            taken_at=now(),
            problem=problem.digest,
        )
        runs.add_algorithms(db, [algorithm])
        runs.add_environments(db, {environment_id(environment): environment})
        runs.add(db, require_record(db, self._consultation.record.id).id, [run])

    def _load_libraries(self) -> None:
        """Import what the end of the contest needs while the workers are busy, so that the end keeps to the budget."""
        while self._late_libraries:
            import_module(self._late_libraries.pop())
