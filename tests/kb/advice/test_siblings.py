"""Advice and races learn from the trials on a dataset's siblings, and the track record says how advice turned out."""

import json
from dataclasses import replace

import pytest

from kb import service
from kb.advice.kinship import is_sibling, is_tested_alike
from kb.service import Consultation
from kb.store import runs
from kb.types.datasets import DatasetRecord
from kb.types.metrics import ACCURACY
from kb.types.profiles import BUILT_IN
from kb.types.recipes import BLEND, Recipe
from kb.types.request import DataRequest, Goal
from kb.types.runs import AlgorithmRecord, Measurement, Run
from tests.simulation import SimulatedWorkers

pytestmark = pytest.mark.few_datasets

PROFILE = replace(BUILT_IN["accuracy"], metric="accuracy")
COLUMNS = ("churn", "age", "monthly_fee", "city")
GENERIC = ("y", "x1", "x2", "x3")
ALIKE = {"n_examples": 500, "n_numeric": 3, "landmark_linear": 0.8, "skewness": 0.5}
SIMILAR = ALIKE | {"landmark_linear": 0.55}
UNLIKE = ALIKE | {"landmark_linear": 0.3, "skewness": 4}
# The forecast has kNN well behind the linear models.
UPSET = {"knn": 0.9, "lda": 0.74, "logistic_regression": 0.75}


def record(columns, characteristics=ALIKE, **fields):
    return DatasetRecord("any", "classification", characteristics, columns=columns, **fields)


@pytest.mark.parametrize(
    ("ours", "theirs", "characteristics", "shares_file_name", "expected"),
    [
        (COLUMNS, ("Churn", "CITY", "Monthly Fee", "age"), UNLIKE, False, True),
        (COLUMNS, (*COLUMNS, "plan"), ALIKE, False, True),
        (COLUMNS, COLUMNS[:-1], ALIKE, False, True),
        (COLUMNS, ("city", "age", "monthly_fee", "churn"), ALIKE, True, False),
        (COLUMNS, ("churn", "age", "tenure", "plan"), ALIKE, True, False),
        (GENERIC, GENERIC, ALIKE, False, True),
        (GENERIC, GENERIC, SIMILAR, False, False),
        (("target", "Feature 1", "Feature 2"), ("target", "Feature 1", "Feature 2"), SIMILAR, False, False),
        (GENERIC, GENERIC, SIMILAR, True, True),
        (GENERIC, GENERIC, UNLIKE, True, False),
        (COLUMNS, None, ALIKE, False, True),
        (COLUMNS, None, ALIKE | {"n_numeric": 4}, False, False),
        (COLUMNS, None, UNLIKE, False, False),
    ],
)
def test_what_is_a_sibling(ours, theirs, characteristics, shares_file_name, expected):
    assert is_sibling(record(ours), record(theirs, characteristics), shares_file_name=shares_file_name) is expected


@pytest.mark.parametrize("goal", [Goal(group="city"), Goal(time="age"), Goal(weight="age"), Goal(quantile=0.9)])
def test_trials_for_another_goal_teach_nothing(goal):
    assert not is_tested_alike(record(COLUMNS), record(COLUMNS, goal=goal), ACCURACY)


def consult(base, frame, name, **refocusing):
    dataset = service.describe(DataRequest("frame", "churn", name=name), frame)
    return Consultation.advise(base, dataset, PROFILE, refocusing)


def store_trials(consultation, qualities, *, folds=5, rows=150, members=None):
    """Made-up trials. A quality of None is a crash."""
    with consultation.write() as db:
        for name, quality in qualities.items():
            taken = Measurement(name, "failed", rows=rows)
            if quality is not None:
                by_fold = {"accuracy": [quality + 0.01 * (-1) ** (fold + len(name)) for fold in range(folds)]}
                taken = Measurement(name, "ok", {"accuracy": quality}, rows=rows, folds=folds, by_fold=by_fold)
            recipe = Recipe(members=members if name == BLEND else {})
            runs.add_algorithms(db, [AlgorithmRecord(name, name)])
            run = Run(taken, trial=True, recipe=recipe, problem=consultation.record.problem)
            runs.add(db, consultation.record.id, [run])


def rise_of_knn(advice):
    return sum(each.points for each in advice.learned if each.algorithm == "knn")


def test_a_siblings_trials_move_the_advice_and_every_face_says_so(base, customers, metal):
    before = consult(base, customers[3:], "december").advice
    store_trials(consult(base, customers, "november"), UPSET | {BLEND: 0.91, "qda": None}, members={"knn": 1})
    advice = Consultation.resume(base, "december").advice
    assert advice.entry("knn").rank < advice.entry("lda").rank
    assert before.entry("knn").rank > before.entry("lda").rank
    assert advice.ranking[-1].algorithm == "qda"
    assert BLEND not in [entry.algorithm for entry in advice.entries]
    shown = json.loads(metal("show", "december", "--format", "json", kb=base.path).stdout)
    assert {"dataset": "november", "algorithm": "knn", "points": rise_of_knn(advice)} in shown["learned"]
    sentence = f"Your trials on 'november', a table like this one, moved {advice.title('knn')} up"
    assert sum(note.startswith(f"{sentence} {rise_of_knn(advice):.1f} points") for note in shown["notes"]) == 1
    assert 0 < min(entry.forecast.gap for entry in advice.ranking) <= min(e.forecast.gap for e in before.ranking)
    report = metal("report", "december", kb=base.path).stdout  # it goes to another client
    assert "Earlier trials on 1 table like this one" in report
    assert "november" not in report

    consult(base, customers[3:], "december")
    base.forget("november")
    assert "november" not in " ".join(Consultation.resume(base, "december").advice.notes)


def test_a_siblings_range_allows_for_the_noise_of_the_tables_own_rows(base, customers):
    store_trials(consult(base, customers, "november"), {"logistic_regression": 0.78, "lda": 0.78}, rows=150)
    forecast = consult(base, customers[1:], "december").advice.entry("lda").forecast
    low, high = forecast.ranges["quality"]
    binomial_error = (forecast.quality * (1 - forecast.quality) / len(customers)) ** 0.5
    assert high - low > 2 * 1.28 * binomial_error


def test_weaker_evidence_moves_it_less_and_a_barred_sibling_not_at_all(base, customers):
    november = consult(base, customers, "november")
    consult(base, customers[3:], "december")

    def rise(**trials):
        copied = november.with_throwaway_store()
        store_trials(copied, {"knn": 0.8, "lda": 0.75}, **trials)
        return rise_of_knn(Consultation.resume(copied.knowledge_base, "december").advice)

    full = rise()
    assert 0 < rise(folds=1) < 0.7 * full
    assert 0 < rise(rows=40) < 0.7 * full
    store_trials(november, {"knn": 0.8, "lda": 0.75})
    assert not consult(base, customers[3:], "december", exclude=("november",)).advice.learned
    base.rate("november", 0.3)
    assert 0 < rise_of_knn(consult(base, customers[3:], "december", exclude=()).advice) < 0.7 * full
    base.rate("november", 0)
    assert not Consultation.resume(base, "december").advice.learned


def test_a_tables_own_trials_overrule_a_sibling_that_differs(base, customers):
    store_trials(consult(base, customers, "november"), UPSET)
    december = consult(base, customers[3:], "december")
    store_trials(december, {"knn": 0.7, "lda": 0.85})
    assert december.advice.entry("logistic_regression").rank < december.advice.entry("knn").rank


def test_a_file_with_generic_names_learns_from_its_earlier_rows(base, customers, tmp_path):
    def advise(rows):
        customers[:rows].set_axis(["x1", "x2", "x3", "y"], axis=1).to_csv(tmp_path / "export.csv", index=False)
        return Consultation.advise(base, service.open_dataset(base, DataRequest(str(tmp_path / "export.csv"))), PROFILE)

    store_trials(advise(140), UPSET)
    grown = advise(150).advice
    assert (grown.dataset, grown.siblings[0][:7]) == ("export", "export-")
    assert rise_of_knn(grown) > 1


def test_a_race_starts_with_the_variants_that_won_on_a_sibling(base, customers):
    members = {"mlp/smooth": 0.6, "naive_bayes": 0.3, "gone/since": 0.1}
    store_trials(consult(base, customers, "november"), UPSET | {BLEND: 0.92}, members=members)
    december = consult(base, customers[3:], "december")
    workers = SimulatedWorkers(seconds_of=lambda name, rows, measured: 0.3)
    race = service.race(december, workers, workers.budget(2.5))
    assert list(dict.fromkeys(name for name, _ in workers.jobs))[:2] == ["mlp/smooth", "naive_bayes"]
    assert "The race began with what won on tables like this one: mlp/smooth and naive_bayes." in race.notes


def test_the_track_record_judges_the_advice_from_before_the_trials(base, customers, metal, tmp_path):
    assert "No advice has been judged yet" in metal("list", "--track-record", kb=base.path).stderr
    november = consult(base, customers, "november")
    order = [entry.algorithm for entry in november.advice.ranking if entry.algorithm in UPSET]
    store_trials(november, dict(zip(order, (0.7, 0.75, 0.8), strict=True)))
    consult(base, customers, "november")  # which now knows the result
    store_trials(consult(base, customers[3:], "december"), dict(zip(order, (0.7, 0.75, 0.8), strict=True)))
    service.export(base, tmp_path / "export", only=["november", "december"])
    other = service.KnowledgeBase(tmp_path / "other.db", empty=True)
    metal("import", tmp_path / "export", kb=other.path)
    listed = metal("list", "--track-record", "--format", "json", kb=other.path)
    first, second = json.loads(listed.stdout)["track_record"]
    assert (first["dataset"], first["pick"], first["best"], first["n_siblings"]) == ("november", order[0], order[2], 0)
    assert (first["loss"], first["spearman"]) == pytest.approx((10, -1))
    assert (second["dataset"], second["loss"], second["n_siblings"]) == ("december", 0, 1)
    assert other.record("november").columns == ("churn", "age", "spend", "city")
