import json
from dataclasses import replace

import pytest

import kb
from kb import environment, service
from kb.store import datasets, runs
from kb.types.criteria import TIMES
from kb.types.profiles import BUILT_IN
from tests.consulting import advice_on, stored_advice
from tests.toy import HEADER, result_rows, toy_base


def test_a_loss_is_shown_in_its_own_units_beside_the_baselines(metal, base, customers_csv):
    words = [customers_csv, "--target", "spend", "--metric", "mae"]
    trial = json.loads(metal("try", *words, "--algorithms", "ridge", "--format", "json").stdout)
    values = trial["attempts"][0]["measurement"]["values"]
    assert 20 < values["mae"] < trial["baseline"] < 40 and values["mae_skill"] == pytest.approx(
        1 - values["mae"] / trial["baseline"]
    )
    advice = stored_advice(base, "customers")
    assert advice.entry("ridge").forecast.quality == values["mae"]
    assert f"MAE {values['mae']:.4g}" in " ".join(service.Consultation.resume(base, "customers").explain("ridge"))
    shown = json.loads(
        metal("show", "customers", "--limit", "mae<=5", "--limit", "latency<=1s", "--format", "json").stdout
    )
    notes = {row["algorithm"]: row["note"] for row in shown["set_aside"]}
    assert notes["ridge"] == f"MAE {values['mae']:.4g} is over 5" and not shown["ranking"]
    assert metal("report", "customers", "--format", "html").stdout


def test_the_ranking_follows_a_losss_skill_or_says_what_stands_in(tmp_path, toy):
    (folder := tmp_path / "skilled").mkdir()
    skilled = toy_base(
        folder, [[*row, 0.6 if row[1] == "poor" else 0.2] for row in result_rows()], [*HEADER, "log_loss_skill"]
    )
    by_log_loss, counts = BUILT_IN["accuracy"].amended(metric="log_loss"), service.from_counts(50_000, 6, 0, 2)
    known, unknown = (advice_on(each, counts, by_log_loss) for each in (skilled, toy))
    assert (known.ranking[0].algorithm, known.ranking[1].forecast.gap, known.notes) == ("poor", pytest.approx(40), ())
    assert (unknown.ranking[0].algorithm, unknown.ranking[0].forecast.gap) == ("heavy", None)
    assert "no log loss, so accuracy stands in" in unknown.notes[0]


@pytest.mark.parametrize(("target", "metric"), [("churn", "mae"), ("spend", "log_loss"), ("spend", "roc_auc")])
def test_a_metric_of_the_other_task_is_refused(base, customers, target, metric):
    with pytest.raises(kb.MetalError, match=f"No {metric} is known"):
        kb.advise(customers, target, metric=metric, kb=base.path)


def test_r2_is_accuracy_under_another_name(base, customers):
    first, second = (
        kb.advise(customers, "spend", metric=name, kb=base.path, save=False) for name in ("r2", "accuracy")
    )
    assert first.ranking == second.ranking


@pytest.mark.parametrize("target", ["churn", "spend"])
def test_noise_and_a_leak_draw_warnings_and_an_honest_table_none(base, customers, target):
    def warnings_on(frame):
        return [note for note in kb.advise(frame, target, kb=base.path, save=False).notes if note.startswith("Warning")]

    assert warnings_on(customers) == []
    (noise,) = warnings_on(customers.assign(**{target: customers[target].sample(frac=1, random_state=0).to_numpy()}))
    (leak,) = warnings_on(customers.assign(refund=customers[target].rank() * 2.5))
    assert "beats the baseline" in noise and "'refund' alone" in leak


def test_an_algorithm_that_is_expected_to_fail_is_not_first(tmp_path):
    limited = toy_base(tmp_path, [[*row, 60] for row in result_rows()], [*HEADER, "time_limit"])
    small, large = (
        advice_on(limited, service.from_counts(rows, 6, 0, 2), BUILT_IN["accuracy"]) for rows in (30_000, 150_000)
    )
    assert small.ranking[0].algorithm == large.ranking[-1].algorithm == "heavy"
    assert (
        large.ranking[-1].score > large.ranking[0].score
        and "whatever its score" in service.Consultation.resume(limited, large.dataset).explain("heavy")[1]
    )


def test_times_are_given_in_this_machines_seconds(toy, monkeypatch, tmp_path, forget_engines):
    """Every second dataset is measured again on a machine three times as slow, and this one is twice as slow."""
    monkeypatch.setenv("METAL_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("kb.advice.forecasts.reference_seconds", lambda: 2.0)
    before = advice_on(toy, service.from_counts(20_000, 6, 0, 2), save=False).entry("heavy").forecast
    with toy.store.write() as db:
        runs.add_environments(db, {"quick": {environment.REFERENCE: "1"}, "slow": {environment.REFERENCE: "3"}})
        for number, record in enumerate(datasets.select(db)):
            machine, factor = ("slow", 3) if number % 2 else ("quick", 1)
            for run in runs.standing_on(db, record.id):
                values = {name: value * factor ** (name in TIMES) for name, value in run.measurement.values.items()}
                runs.add(
                    db,
                    record.id,
                    [replace(run, environment=machine, measurement=replace(run.measurement, values=values))],
                )
    after = advice_on(toy, service.from_counts(20_000, 6, 0, 2), save=False).entry("heavy").forecast
    assert (after.train_time, after.model_size) == pytest.approx((2 * before.train_time, before.model_size))
