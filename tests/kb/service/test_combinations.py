"""Whatever was done before, each figure belongs to its model, and the report, the script and the file agree.

For a long run: COMBINATIONS=300 pytest tests/kb/service/test_combinations.py
"""

import os
import shutil
import tempfile
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test
from sklearn import metrics

import kb
from kb import service
from kb.recipes.calls import build
from kb.recipes.catalogue import CATALOGUE, WITH_VARIANTS
from kb.service import Consultation, KnowledgeBase, appraising
from kb.store import consultations, datasets
from kb.trials import usage
from kb.trials.rows import rows_of
from kb.types.criteria import in_human_units
from kb.types.metrics import metric_named
from kb.types.profiles import ProfileRequest
from kb.types.request import NO_OPTIONS, DataRequest, Goal
from metal_tui.report import markdown_report
from solver.errors import MetalError
from tests.learning import problem_of, table_of
from tests.one_story import check_order_against_figures, check_race
from tests.simulation import SimulatedWorkers

pytestmark = pytest.mark.filterwarnings("ignore")

EXAMPLES = int(os.environ.get("COMBINATIONS", 3))
QUICK = {"classification": ["lda", "naive_bayes", "shallow_tree"], "regression": ["ridge", "shallow_tree", "knn"]}
METRICS = {"classification": ["accuracy", "balanced_accuracy", "log_loss"], "regression": ["rmse", "mae", "rmse"]}
MONTHLY_ROWS = 40
FAIR_REFUSALS = ("has changed since", "has no blend", "no algorithm 'blend'", "cannot weigh", "monotone")

tasks = st.sampled_from(list(QUICK))
picks = st.integers(0, 2)
changes = st.fixed_dictionaries(
    {},
    optional={
        "metric": picks,
        "goal": st.sampled_from([Goal(group=""), Goal(group="clinic"), Goal(group="CLINIC"), Goal(time="day")]),
        "use": st.sampled_from([{"weight": "size"}, {"increasing": ("a",)}, {"weight": "", "increasing": ()}]),
        "profile": st.sampled_from(["accuracy", "balanced", "understandable"]),
    },
)


def rows_of_version(task, version):
    """Odd versions differ from the one before only in the groups. Half the target is linear, so that blends pay."""
    random = np.random.RandomState(version // 2)
    count = 80 + version // 2
    rows = pd.DataFrame(random.normal(size=(count, 3)).round(3), columns=["a", "b", "c"])
    rows["day"] = random.permutation(count) // 2
    value = rows.a + 2 * (rows.b > 0.3) + random.normal(0, 0.5, count)
    rows["size"] = random.choice([1, 2, 5], count)
    rows["clinic"] = [f"c{row // 5 if version % 2 else row % 16}" for row in range(count)]
    rows["y"] = value.round(3) if task == "regression" else np.where(value > 1.6, "ill", "well")
    return rows


def later_rows(task, month):
    """Rows from the same source, of later days and other clinics."""
    rows = rows_of_version(task, 10 + 2 * month)[:MONTHLY_ROWS]
    return rows.assign(day=42 + 20 * month + rows.index // 2, clinic=rows.clinic + f"-{month}")


def grown_rows(task, version, n_months):
    months = (later_rows(task, month) for month in range(n_months))
    return pd.concat([rows_of_version(task, version), *months], ignore_index=True)


@cache
def answers_afresh(task, version, goal, algorithm, metric, n_folds, n_months):
    """The truth and the answers on the first folds, by nothing but the pipeline."""
    problem = problem_of(grown_rows(task, version, n_months), "y", n_folds, goal)
    answers = [
        trained_afresh(problem.rows.take(train), algorithm, metric).predict(problem.rows.attributes.iloc[test])
        for train, test in problem.folds
    ]
    return problem, np.concatenate([problem.rows.labels[test] for _, test in problem.folds]), np.concatenate(answers)


def trained_afresh(rows, algorithm, metric):
    suited = WITH_VARIANTS[rows.task][algorithm].adapt_to_metric(metric_named(metric, rows.task))
    return build(rows.pipeline(suited)).fit(rows.attributes, rows.labels, rows.relation)


def score_afresh(task, version, goal, members, metric, n_folds, n_months=0):
    found = [answers_afresh(task, version, goal, name, metric, n_folds, n_months) for name in members]
    problem, truth, _ = found[0]
    answers = np.average([each[2] for each in found], axis=0, weights=list(members.values()))
    weights = problem.rows.weights[np.concatenate([test for _, test in problem.folds])]
    function, given = {
        "accuracy": (metrics.accuracy_score, lambda: answers.argmax(axis=1)),
        "balanced_accuracy": (metrics.balanced_accuracy_score, lambda: (answers / problem.class_sizes).argmax(axis=1)),
        "log_loss": (metrics.log_loss, lambda: np.maximum(answers, 1e-6)),
        "rmse": (metrics.root_mean_squared_error, lambda: answers),
        "mae": (metrics.mean_absolute_error, lambda: answers),
    }[metric]
    return function(truth, given(), sample_weight=weights)


class Client(RuleBasedStateMachine):
    """Two clients' files, one for each task, in one knowledge base."""

    def __init__(self, pristine, done):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp(dir=pristine.parent))
        self.base = KnowledgeBase(shutil.copy(pristine, self.folder / "metal.db"))
        self.done = done
        self.on_disk = dict.fromkeys(QUICK, 0)
        self.advised = {}
        self.names = {}
        self.wishes = {task: {} for task in QUICK}
        self.cards = {}
        self.live = {}  # by task: its model file's fingerprint, version and goal, and the months that it has learned
        for task in QUICK:
            rows_of_version(task, 0).to_csv(self.file(task), index=False)

    def file(self, task):
        return self.folder / f"{task}.csv"

    def model_file(self, task):
        return self.folder / f"{task}.metal"

    def teardown(self):
        shutil.rmtree(self.folder)

    @contextmanager
    def consulting(self, task, change, doing):
        """By its file, as the commands do. Whatever is asked for must still hold afterwards."""
        metric = METRICS[task][change["metric"]] if "metric" in change else None
        request = DataRequest(
            str(self.file(task)), "y", goal=replace(change.get("goal", Goal()), **change.get("use", {}))
        )
        preferences = ProfileRequest(change.get("profile"), {"metric": metric})
        dataset = service.open_dataset(self.base, request, whole=True)
        consultation = Consultation.open(self.base, dataset, preferences).save()
        self.names[task] = consultation.record.name
        self.advised[task] = self.on_disk[task]
        self.wishes[task] |= {**change, **change.get("use", {}), **({"metric": metric} if metric else {})}
        try:
            yield consultation
            self.done.add(doing)
        except MetalError as error:
            if not any(cause in error.cause for cause in FAIR_REFUSALS):
                raise
        if doing != "advise":  # which gives another consultation
            self.check_is_as_stored(consultation)

    def check_is_as_stored(self, consultation):
        with self.base.store.read() as db:
            stored = consultations.load(db, consultation.record)
        held, resumed = consultation.advice, consultation.reload().advice
        for field in ("winner", "delivered", "chosen", "proposed_rating", "tried", "notes"):
            assert getattr(held, field) == getattr(resumed, field)
        for other in (stored, resumed):
            assert [each.algorithm for each in other.entries] == [each.algorithm for each in held.entries]
            assert [each.score for each in other.entries] == pytest.approx([each.score for each in held.entries])

    @initialize(task=tasks)
    def begin(self, task):
        self.race(task, {"profile": "accuracy"})
        self.fit(task, {}, -1, None)
        if "refresh" not in self.done:  # a short run may never draw these
            self.review(task)
            self.refresh(task, is_spoiled=False)

    @rule(task=tasks, change=changes)
    def advise(self, task, change):
        with self.consulting(task, change, "advise") as consultation:
            consultation.advise_again()

    @rule(task=tasks, change=changes, pick=picks)
    def try_one(self, task, change, pick):
        with self.consulting(task, change, "try") as consultation:
            service.try_algorithms(consultation, SimulatedWorkers(), [QUICK[task][pick]])

    @rule(task=tasks, change=changes, seconds=st.sampled_from([1, 30]))
    def race(self, task, change, seconds=30):
        with self.consulting(task, change, "race") as consultation:
            workers = SimulatedWorkers(seconds_of=lambda *_: 0.1)
            race = service.race(consultation, workers, workers.budget(seconds), QUICK[task])
            check_race(race)
            if race.members:
                self.done.add("blend")

    @rule(task=tasks, pick=st.integers(0, 4))
    def choose(self, task, pick):
        with self.consulting(task, {}, "choose") as consultation:
            consultation.choose([*QUICK[task], "blend", None][pick])

    @rule(task=tasks, change=changes, pick=st.integers(0, 5), seconds=st.sampled_from([None, None, 1, 30]))
    def fit(self, task, change, pick, seconds):
        with self.consulting(task, change, "fit") as consultation:
            workers = SimulatedWorkers(seconds_of=lambda *_: 0.1)
            name = [*QUICK[task], "blend", None, None][pick]
            model = service.fit(consultation, workers, name, seconds and workers.budget(seconds))
            model.save(self.model_file(task))
            self.live[task] = (consultation.record.fingerprint, self.advised[task], consultation.record.goal, 0)
            self.check_model(task, consultation, kb.load_model(self.model_file(task)))

    def check_model(self, task, consultation, model):
        card = self.cards[consultation.record.fingerprint] = model.card
        goal = consultation.record.goal
        members = card.members or {card.algorithm: 1}
        metric = metric_named(card.metric, task)
        fresh = score_afresh(task, self.advised[task], goal, members, metric.name, int(card.folds.split()[0]))
        low, high = card.expected_range
        assert low <= card.scores[metric.key] <= high
        assert goal.time or metric.sign * (card.expected - card.scores[metric.key]) <= 1e-9
        assert card.scores[metric.key] == pytest.approx(fresh, abs=high - low if card.members else 1e-5)
        if not card.rows_unused:
            rows = rows_of(table_of(rows_of_version(task, self.advised[task]), "y", goal=goal), goal)
            answers = [trained_afresh(rows, name, metric.name).predict(rows.attributes) for name in members]
            wanted = np.average(answers, axis=0, weights=list(members.values()))
            np.testing.assert_allclose(model.predictor.predict(rows.attributes), wanted, atol=1e-6)
        self.report(task)

    @rule(task=tasks)
    def report(self, task):
        if task not in self.names:
            return
        consultation = Consultation.resume(self.base, self.names[task])
        advice = consultation.advice
        report = markdown_report(consultation).replace("\\", "")
        assert f"({advice.decision})" in report.partition("##")[0]
        assert not any(name in report for other, name in self.names.items() if other != task)
        card = self.cards.get(consultation.record.fingerprint)
        if advice.delivered:
            assert in_human_units(card.metric, card.expected) in report.partition("##")[0]
        if self.advised[task] == self.on_disk[task] and (advice.decision != "blend" or advice.delivered):
            script = service.write_script(consultation)
            assert script.startswith(f"# Trains {advice.decision!r}")
            assert not (advice.delivered and card.members) or f"weights = {list(card.members.values())}" in script
        self.done.add("report")

    @rule(task=tasks, is_spoiled=st.booleans())
    def refresh(self, task, is_spoiled):
        task = task if task in self.live else next(iter(self.live))
        fingerprint, version, goal, n_months = self.live[task]
        file = self.model_file(task)
        old_file, old = file.read_bytes(), service.read_card(file)
        rows = grown_rows(task, version, n_months + 1)
        rows.loc[len(rows) - MONTHLY_ROWS :, "b"] *= 1000 if is_spoiled else 1
        result = service.refresh(file, rows, SimulatedWorkers(), self.base.path)
        self.check_is_in_history(fingerprint, result.dataset, result.live, old.expected)
        assert (file.read_bytes() != old_file) == result.replaced
        assert not is_spoiled or (not result.replaced and "'b' is about" in result.notes[0])
        if result.replaced:
            card = service.read_card(file)
            assert (card.algorithm, card.members, card.goal, card.split) == (
                old.algorithm,
                old.members,
                old.goal,
                old.split,
            )
            tested_for = replace(goal, horizon=card.split.horizon and str(card.split.horizon))
            members = card.members or {card.algorithm: 1}
            fresh = score_afresh(
                task, version, tested_for, members, card.metric, int(card.folds.split()[0]), n_months + 1
            )
            assert card.rows == len(rows) and card.scores[card.goal_metric.key] == pytest.approx(fresh, abs=1e-5)
            self.live[task] = (fingerprint, version, goal, n_months + 1)
            self.done.add("refresh")

    @rule(task=tasks)
    def review(self, task):
        task = task if task in self.live else next(iter(self.live))
        fingerprint, version, _, n_months = self.live[task]
        model = kb.load_model(self.model_file(task))
        result = service.evaluate(self.base, model, grown_rows(task, version, n_months + 1), NO_OPTIONS)
        assert (result.rows, result.promised) == (MONTHLY_ROWS, model.card.expected)
        self.check_is_in_history(fingerprint, result.dataset, result.score, model.card.expected)
        self.done.add("review")

    def check_is_in_history(self, fingerprint, name, score, promised):
        """It is stored whenever the model's consultation is still there, whatever that is called by now."""
        with self.base.store.read() as db:
            assert (name is None) == (datasets.with_fingerprint(db, fingerprint) is None)
        if name:
            last = service.list_history(self.base, name)[-1]
            assert (last.score, last.promised) == (score, promised)

    @rule(task=tasks, version=st.integers(0, 3))
    def change_file(self, task, version):
        self.on_disk[task] = version
        rows_of_version(task, version).to_csv(self.file(task), index=False)

    @rule(task=tasks, what=st.sampled_from(["rate", "rename", "forget"]), number=st.integers(0, 10))
    def keep_house(self, task, what, number):
        if (name := self.names.get(task)) is None:
            return
        if what == "rate":
            self.base.rate(name, number / 10)
        elif what == "rename":
            self.names[task] = self.base.rename(name, f"{task} client {len(self.base.datasets())} {number}")
        else:
            self.base.forget(self.names.pop(task))
            self.wishes[task] = {}

    @rule()
    def move_house(self):
        folder = Path(tempfile.mkdtemp(dir=self.folder))
        before = {name: Consultation.resume(self.base, name).advice for name in self.names.values()}
        histories = {name: service.list_history(self.base, name) for name in before}
        service.export(self.base, folder / "export")
        service.import_results(KnowledgeBase(folder / "metal.db", empty=True).path, folder / "export")
        self.base = KnowledgeBase(folder / "metal.db")
        for name, given in before.items():
            moved = Consultation.resume(self.base, name).advice
            assert (moved.decision, moved.goal, moved.preferences) == (given.decision, given.goal, given.preferences)
            assert service.list_history(self.base, name) == histories[name]
        self.done.add("import")

    @invariant()
    def the_goal_stays_and_each_figure_is_its_models(self):
        for task, name in self.names.items():
            consultation = Consultation.resume(self.base, name)
            advice = consultation.advice
            wish = self.wishes[task]
            assert advice.metric.name == wish.get("metric", advice.metric.name)
            assert (advice.goal.weight or "", advice.goal.increasing or ()) == (
                wish.get("weight", ""),
                wish.get("increasing", ()),
            )
            assert advice.profile == wish.get("profile", advice.profile)
            assert advice.goal.split.kind == wish.get("goal", advice.goal).split.kind
            check_order_against_figures(advice)
            for entry in (each for each in advice.entries if each.forecast.measured):
                run = consultation.evidence.best_tested(entry.algorithm)
                members = run.recipe.members or {entry.algorithm: 1}
                fresh = score_afresh(
                    task, self.advised[task], advice.goal, members, advice.metric.name, run.measurement.folds
                )
                low, high = entry.forecast.ranges["quality"]
                taken = run.measurement.values[advice.metric.key]
                assert taken == pytest.approx(fresh, abs=high - low if run.recipe.members else 1e-5)
                if run.measurement.folds == max(each.folds or 0 for each in consultation.evidence.measurements):
                    assert entry.forecast.quality == taken
            if advice.delivered:
                card = self.cards[consultation.record.fingerprint]
                assert (card.algorithm, card.split.column) == (advice.decision, advice.goal.split.column)
                assert metric_named(card.metric, task) == advice.metric
                forecast = advice.entry(card.algorithm).forecast
                on_card = f"whose card says {in_human_units(card.metric, card.expected)}"
                assert forecast.expected == card.expected or on_card in " ".join(advice.notes)


def test_no_sequence_of_commands_makes_a_figure_untrue(base, monkeypatch):
    with base.store.write() as db:
        db.execute("DELETE FROM datasets WHERE id % 12")
        for task, quick in QUICK.items():
            of_task = "dataset_id IN (SELECT id FROM datasets WHERE task = ?)"
            db.execute(f"DELETE FROM runs WHERE {of_task} AND algorithm NOT IN (?, ?, ?)", [task, *quick])
            for name in set(CATALOGUE[task]) - set(quick):
                monkeypatch.delitem(CATALOGUE[task], name)
    service.backup(base, pristine := base.path.with_name("pristine.db"))
    monkeypatch.setattr(appraising, "Workers", lambda limits: SimulatedWorkers())
    monkeypatch.setattr(usage, "_CLOCK_NOISE", 0)
    done = set()
    run_state_machine_as_test(
        lambda: Client(pristine, done),
        settings=settings(
            max_examples=EXAMPLES,
            stateful_step_count=14 if "COMBINATIONS" in os.environ else 10,
            derandomize=True,
            deadline=None,
            database=None,
            phases=[Phase.generate],
            suppress_health_check=list(HealthCheck),
        ),
    )
    assert done >= {"race", "blend", "fit", "report", "refresh", "review"}
