import json
import zipfile
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import kb
from kb.types.request import Goal
from tests.later import delivered, visits, with_changes
from tests.processes import ROOT

pytestmark = pytest.mark.filterwarnings("ignore:.*never saw the level", "ignore:Only one sample")


@pytest.fixture(scope="module")
def regressor():
    return delivered(visits("independent", 1_000, 0), "result", "ridge")


@pytest.fixture(scope="module")
def classifier():
    return delivered(visits("independent", 1_000, 0, classes=True), "result", "lda", "roc_auc")


def drifted(review):
    return [drift.column for drift in review.drift if drift.drifted]


def test_unchanged_rows_keep_the_promise(regressor):
    later = visits("independent", 600, 1)
    review = regressor.evaluate(later)
    assert review.score == pytest.approx(metrics.root_mean_squared_error(later.result, regressor.predict(later)))
    mean = visits("independent", 1_000, 0).result.mean()
    assert review.baseline == pytest.approx(np.sqrt(np.mean((later.result - mean) ** 2)), rel=1e-3)
    assert (review.verdict, review.proposed_rating, drifted(review)) == ("holds", 1, [])
    assert review.range[0] < review.score < review.range[1] and review.promised == regressor.card.expected
    assert [drift.column for drift in review.drift[:3]] == ["dose", "level", "ward"]


@pytest.mark.parametrize(
    ("metric", "reference"),
    [
        ("balanced_accuracy", lambda model, rows: metrics.balanced_accuracy_score(rows.result, model.predict(rows))),
        ("log_loss", lambda model, rows: metrics.log_loss(rows.result, model.predict_proba(rows))),
        (
            "average_precision",
            lambda model, rows: metrics.average_precision_score(rows.result == "ill", model.predict_proba(rows)[:, 0]),
        ),
    ],
)
def test_scores_are_scikit_learns(metric, reference):
    model = delivered(visits("independent", 300, 0, classes=True), "result", "lda", metric)
    later = visits("independent", 300, 1, classes=True)
    assert model.evaluate(later).score == pytest.approx(reference(model, later), rel=1e-4)


def test_a_changed_world_is_worse_and_its_columns_are_named_by_importance(regressor):
    later = visits("independent", 600, 1, dose_shift=0.5, dose_effect=0.5)
    review = regressor.evaluate(later.assign(spare=np.nan, ward=later.ward.replace("west", "south")))
    assert review.verdict == "worse" and review.proposed_rating <= 0.3
    assert drifted(review) == ["dose", "ward", "spare"]
    assert review.drift[0].shift == pytest.approx(0.2, abs=0.05)  # between normal curves half a deviation apart


def test_few_rows_get_no_verdict_and_no_target_gives_the_drift_alone(regressor):
    few = regressor.evaluate(visits("independent", 12, 1, dose_effect=0))
    assert (few.verdict, few.proposed_rating) == ("too_few", None)
    later = visits("independent", 400, 1, dose_shift=1)
    for rows in (later.drop(columns="result"), later.assign(result=np.nan)):
        review = regressor.evaluate(rows)
        assert (review.score, review.verdict, drifted(review)) == (None, None, ["dose"])
    with pytest.raises(kb.MetalError, match="no outcomes"):
        regressor.evaluate(later.drop(columns="result"), against="level")


def test_rows_of_a_group_share_their_luck():
    training = visits("group", 1_000, 0)
    model = delivered(training, "result", "ridge", goal=Goal(group="patient"))
    naive = delivered(training.drop(columns="patient"), "result", "ridge")
    tables = [visits("group", 400, seed).sample(frac=1, random_state=0) for seed in range(1, 7)]
    reviews = [model.evaluate(table) for table in tables]
    assert not any(map(drifted, reviews)) and "worse" not in [review.verdict for review in reviews]
    naive_reviews = [naive.evaluate(table) for table in tables]
    assert sum(bool(drifted(review)) for review in naive_reviews) >= 4
    assert sum(np.ptp(each.range) for each in reviews) > 1.3 * sum(np.ptp(each.range) for each in naive_reviews)


def test_time_moving_on_is_no_drift_and_the_time_of_training_is_left_out():
    everything = visits("time", 1_500, 0)
    model = delivered(everything[:1_000], "result", "shallow_tree", goal=Goal(time="day"))
    review = model.evaluate(everything)
    assert review.rows == 500 and "day" not in [drift.column for drift in review.drift] and not drifted(review)
    assert review.score == model.evaluate(everything[1_000:]).score
    assert not model.evaluate(everything[:500]).is_on_new_rows


def test_the_training_rows_prove_nothing(regressor):
    review = regressor.evaluate(visits("independent", 1_000, 0))
    assert (review.is_on_new_rows, review.verdict, review.proposed_rating) == (False, None, None)


@pytest.mark.parametrize("newest_first", [False, True])
def test_the_training_rows_of_a_grown_file_are_left_out(regressor, newest_first, tmp_path):
    later = visits("independent", 300, 1)
    parts = [visits("independent", 1_000, 0)[::-1], later]
    pd.concat(parts[::-1] if newest_first else parts).to_parquet(tmp_path / "grown.parquet", index=False)
    regressor.save(tmp_path / "m.metal")
    review = kb.load_model(tmp_path / "m.metal").evaluate(tmp_path / "grown.parquet")
    assert (review.rows, review.score) == (300, pytest.approx(regressor.evaluate(later).score))


def test_a_paired_comparison_sees_a_difference_that_is_within_each_scores_range(regressor):
    later = visits("independent", 600, 1)
    later["old"] = regressor.predict(later) + np.random.RandomState(0).normal(0, 0.3, 600)
    later.loc[:9, "old"] = np.nan
    review = regressor.evaluate(later, against="old")
    against = review.against
    assert against.score == pytest.approx(metrics.root_mean_squared_error(later.result[10:], later.old[10:]))
    assert (against.verdict, against.rows) == ("better", 590) and abs(against.difference) < np.ptp(review.range)
    assert regressor.evaluate(later, against=regressor).against.verdict == "tied"


def test_a_clients_column_may_hold_classes_or_scores_either_way_round(classifier, regressor):
    later = visits("independent", 500, 1, classes=True)
    later = later.assign(points=700 - 50 * later.dose, call=np.where(later.dose > 0.5, "ill", "well"))
    points = classifier.evaluate(later, against="points").against
    assert points.score == pytest.approx(metrics.roc_auc_score(later.result == "ill", later.dose))
    call = classifier.evaluate(later, against="call").against
    assert call.metric == "balanced_accuracy"
    assert call.score == pytest.approx(metrics.balanced_accuracy_score(later.result, later.call))
    for against, message in (
        ("result", "target itself"),
        ("town", "neither"),
        ("point", "Did you mean"),
        (regressor, "same"),
    ):
        with pytest.raises(kb.MetalError, match=message):
            classifier.evaluate(later, against=against)


def test_classes_are_read_as_in_training():
    def coded(seed):
        frame = visits("independent", 200, seed, classes=True)
        return frame.assign(result=(frame.result == "ill").astype(int))

    model = delivered(coded(0), "result", "lda")
    later = coded(1)
    right = np.mean(model.predict(later) == later.result)
    for spelled in (later.result.astype(float), later.result.map("{:.1f}".format), later.result == 1):
        assert model.evaluate(later.assign(result=spelled)).score == pytest.approx(right)
    review = model.evaluate(later.assign(result=later.result.mask(later.index < 5, 7)))
    assert review.score == pytest.approx(np.sum((model.predict(later) == later.result)[5:]) / 200)
    assert review.rows == 200 and any("never saw in 5 rows" in note for note in review.notes)
    with pytest.raises(kb.MetalError, match="never saw"):
        model.evaluate(later.assign(result="maybe"))


def test_the_file_holds_no_cell_and_no_rare_level(tmp_path):
    random = np.random.RandomState(0)
    frame = pd.DataFrame(
        {"pay": random.lognormal(10, 1, 60).round(2), "who": ["common"] * 30 + ["usual"] * 28 + ["rare"] * 2}
    )
    frame["cost"] = (frame.pay * random.uniform(1, 2, 60)).round(2)
    delivered(frame, "cost", "ridge", "mae").save(tmp_path / "m.metal")
    stored = json.dumps(json.loads(zipfile.ZipFile(tmp_path / "m.metal").read("model.json"))["reference"])
    assert "usual" in stored and "rare" not in stored
    assert [cell for cell in (*frame.pay, *frame.cost) if str(cell) in stored] == []


@pytest.mark.filterwarnings("ignore")
def test_a_model_of_format_1_is_scored_and_says_what_it_lacks():
    model = kb.load_model(ROOT / "tests/released/regressor-1.metal")
    rows = pd.DataFrame(
        {column.name: [(column.levels or [None])[0]] * 40 for column in model.predictor.reading.attributes}
    )
    rows[model.card.target] = model.predict(rows) + np.tile([2, -2], 20)
    review = model.evaluate(rows)
    assert review.score is not None and review.promised is not None and (review.baseline, review.drift) == (None, ())
    for ask in (model.reasons, model.predict_range):
        with pytest.raises(kb.MetalError, match="Fit it again"):
            ask(rows)


def test_in_time_order_a_lost_lead_is_found_within_the_wide_promise():
    model = delivered(visits("time", 2_000, 20), "result", "ridge", goal=Goal(time="day"))
    lost = visits("time", 600, 21, first_day=200, dose_effect=1.1)
    assert model.evaluate(lost).verdict == "worse"
    by_promise = with_changes(model, reference=replace(model.predictor.reference, backtests=None))
    assert by_promise.evaluate(lost).verdict != "worse"
    harder = visits("time", 600, 21, first_day=200)
    harder[["dose", "level", "result"]] *= 1.3
    assert model.evaluate(harder).verdict == "holds"


def test_a_trend_earns_no_r2_in_a_review_as_on_the_card():
    random = np.random.RandomState(0)
    rows = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=1_200), "x": random.normal(size=1_200)})
    rows["y"] = 0.05 * rows.index + 2 * rows.x + random.normal(size=1_200) * np.where(rows.index < 400, 1, 4)
    review = delivered(rows[:400], "y", "ridge", "r2", Goal(time="day", horizon="30d")).evaluate(rows)
    assert review.verdict == "worse" and review.score < 0.3


@pytest.mark.parametrize("metric", ["r2", "rmse"])
def test_errors_that_keep_growing_do_not_pass_for_noise(metric):
    random = np.random.RandomState(0)
    days = np.sort(random.randint(900, size=2_700))
    rows = pd.DataFrame(
        {"day": pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D"), "x": random.normal(size=2_700)}
    )
    rows["y"] = 0.1 * days + 2 * rows.x + random.normal(size=2_700) + (np.maximum(days - 500, 0) / 200) ** 5
    review = delivered(rows[days < 500], "y", "ridge", metric, Goal(time="day", horizon="30d")).evaluate(rows)
    assert review.verdict == "worse"


def test_the_rows_of_one_date_get_a_verdict_and_their_drift():
    random = np.random.RandomState(0)
    rows = pd.DataFrame({"month": np.repeat(pd.date_range("2023-01-01", periods=9, freq="MS"), 300)})
    rows["orders"] = random.poisson(2 + rows.month.dt.month / 2)
    rows["usage"] = random.normal(size=len(rows))
    rows["stops"] = np.where(2 * rows.usage + random.logistic(size=len(rows)) < 0, "yes", "no")
    model = delivered(rows[:2_100], "stops", "logistic_regression", "roc_auc", Goal(time="month"))
    review = model.evaluate(rows[-300:])
    assert (review.verdict, drifted(review)) == ("holds", ["orders"])
    assert model.evaluate(rows[-300:].assign(usage=random.normal(size=300))).verdict == "worse"
