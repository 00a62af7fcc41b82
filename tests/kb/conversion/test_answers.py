"""An ONNX file answers as its model does, on rows that neither training nor the converter's own check has met."""

import json

import numpy as np
import pandas as pd
import pytest

from kb.recipes.catalogue import WITH_VARIANTS
from kb.steps.decisions import threshold_rule
from kb.types.metrics import metric_named
from kb.types.request import NO_GOAL, Goal
from tests.converting import TOLERANCE, as_inputs, difference, every_kind_of_column, file_answers, model_of

pytestmark = pytest.mark.filterwarnings("ignore")  # of unseen levels, and of networks that are cut short

ROWS, TARGETS = every_kind_of_column()
NEW_ROWS = every_kind_of_column(seed=1)[0]
GOALS = {
    "label": ("classification", "accuracy"),
    "grade": ("classification", "accuracy"),
    "number": ("regression", "rmse"),
    "amount": ("regression", "tweedie"),
}
OTHER_FORMS = (
    "lightgbm/linear_leaves",
    "lightgbm/generated",
    "rbf_network/laplacian",
    "rbf_network/cubic",
    "mlp/smooth",
)


def portable_algorithms(task, metric):
    """All that suit the metric, with those of their variants that are computed in another way."""
    return [
        name
        for name, each in WITH_VARIANTS[task].items()
        if each.is_portable
        and (each.parent is None or name in OTHER_FORMS)
        and not each.obstacle(metric_named(metric, task), NO_GOAL)
    ]


def model_for(target, *names, **settings):
    task, metric = GOALS[target]
    return model_of(ROWS.assign(y=TARGETS[target]), "y", *names, metric=metric, task=task, rounds=6, **settings)


@pytest.mark.parametrize("name", portable_algorithms(*GOALS["grade"]))
def test_every_portable_classifier_converts(name, tmp_path):
    model = model_for("grade", name)
    answers = file_answers(model, NEW_ROWS, tmp_path)
    assert difference(model, NEW_ROWS, answers) < TOLERANCE
    assert np.ptp(answers[-1], axis=0).all()


@pytest.mark.parametrize("target", ["number", "amount"])
def test_a_blend_of_all_portable_regressors_converts(target, tmp_path):
    model = model_for(target, *portable_algorithms(*GOALS[target]))
    assert difference(model, NEW_ROWS, file_answers(model, NEW_ROWS, tmp_path)) < TOLERANCE


def test_a_blend_of_all_classifiers_decides_by_its_threshold(tmp_path):
    model = model_for("label", *portable_algorithms(*GOALS["label"]), rule=threshold_rule(0.2, 1))
    predictions, probabilities = answers = file_answers(model, NEW_ROWS, tmp_path)
    assert difference(model, NEW_ROWS, answers) < TOLERANCE
    is_flagged = predictions == model.predictor.reading.target.levels[1]
    assert list(is_flagged) == list(probabilities[:, 1] > 0.2) != list(probabilities[:, 1] > 0.5)


def test_a_tariff_keeps_its_exposure_and_its_direction(tmp_path):
    policies = ROWS.assign(years=np.linspace(0.1, 1, len(ROWS)), y=TARGETS["amount"])
    goal = Goal(exposure="years", increasing=("size",))
    model = model_of(policies, "y", "glm", "hist_gradient_boosting", "ebm", metric="tweedie", goal=goal)
    new = NEW_ROWS.assign(years=np.resize([0, 0.25, 1, 3, np.nan], len(NEW_ROWS)))
    assert difference(model, new, file_answers(model, new, tmp_path)) < TOLERANCE

    rising = NEW_ROWS.iloc[[0] * 50].assign(size=np.geomspace(0.1, 10, 50))
    whole, half = (file_answers(model, rising.assign(years=years), tmp_path)[0] for years in (1, 0.5))
    assert half == pytest.approx(whole / 2)
    assert (np.diff(whole) >= 0).all() and whole[-1] > whole[0]


def test_numbers_that_differ_by_rounding_alone_keep_their_ranks(tmp_path):
    random = np.random.RandomState(0)
    start = random.randint(2_900, 3_100, 600) / 100
    change = (start + random.randint(-6, 7, 600) / 100).round(2) - start
    rows = pd.DataFrame({"change": change, "y": 100 * change + random.normal(size=600)})
    model = model_of(rows, "y", "spline_gam", metric="rmse")
    assert difference(model, rows, file_answers(model, rows, tmp_path)) < TOLERANCE


def weekly_sales(shops, first_week, n_weeks):
    random = np.random.RandomState(first_week)
    frame = pd.MultiIndex.from_product([range(first_week, first_week + n_weeks), range(len(shops))]).to_frame(False)
    week = frame[0]
    shop = frame[1]
    price = random.uniform(1, 3, len(frame)).round(2)
    sales = 50 * (1 + shop) * np.exp(week / 50 + np.sin(week * 2 * np.pi / 52) / 3) / price
    day = pd.Timestamp("2021-01-04") + pd.to_timedelta(7 * week, "D")
    return pd.DataFrame({"day": day, "week": week, "shop": np.array(shops)[shop], "price": price, "sales": sales})


@pytest.mark.parametrize(
    ("time", "shops"),
    [("day", ["Graz", "Lyon", "Porto", "Quito"]), ("day", [0, 17, -3.5, 2**40]), ("week", ["A", "B", "C", "D"])],
)
def test_a_forecast_follows_each_series_and_takes_a_new_one(time, shops, tmp_path):
    columns = [time, "shop", "price", "sales"]
    past = weekly_sales(shops[:-1], 0, 110)[columns]
    names = ["ridge", "hist_gradient_boosting/recent", "hist_gradient_boosting/no_trend"]
    model = model_of(past, "sales", *names, metric="rmse", goal=Goal(time=time))
    assert model.predictor.pipelines[0].trend_.entities == ["shop"]
    later = weekly_sales(shops, 100, 40)[columns]
    assert difference(model, later, file_answers(model, later, tmp_path)) < TOLERANCE


def test_a_series_with_no_other_column_converts(tmp_path):
    past, later = (weekly_sales(["Graz"], first, 110)[["day", "sales"]] for first in (0, 110))
    model = model_of(past, "sales", "ridge", "small_boosting", metric="rmse", goal=Goal(time="day"))
    assert difference(model, later, file_answers(model, later, tmp_path)) < TOLERANCE


def test_dates_of_other_centuries_and_zones_fall_on_their_own_days(tmp_path):
    zoned = ROWS.assign(day=ROWS.day.dt.tz_localize("+09:00"), y=TARGETS["number"])
    model = model_of(zoned, "y", "extra_trees", "ridge", metric="rmse")
    days = pd.date_range("1895-02-27", "2104-03-01", periods=len(NEW_ROWS), tz="-05:00").round("s")
    new = NEW_ROWS.assign(day=days)
    assert difference(model, new, file_answers(model, new, tmp_path)) < TOLERANCE


@pytest.mark.parametrize("first", ["00:00", "06:00"])
def test_waves_that_are_rounding_alone_at_two_readings_a_day_convert(first, tmp_path):
    times = pd.date_range(f"2024-01-01 {first}", periods=900, freq="12h")
    rows = pd.DataFrame({"time": times, "y": times.hour + np.random.RandomState(0).normal(size=len(times))})
    model = model_of(rows, "y", "ridge", metric="rmse")
    assert difference(model, rows, file_answers(model, rows, tmp_path)) < TOLERANCE


def test_a_predicted_date_comes_as_seconds(tmp_path):
    due = pd.Timestamp("2025-01-01") + pd.to_timedelta((TARGETS["number"] / 50).round(), "D")
    model = model_of(ROWS.assign(due=due), "due", "ridge", metric="rmse")
    (seconds,) = file_answers(model, NEW_ROWS, tmp_path)
    assert list(seconds.astype("datetime64[s]")) == list(model.predict(NEW_ROWS))


def test_a_time_of_day_is_given_and_predicted_as_seconds_since_midnight(tmp_path):
    starts = pd.Timestamp("2024-01-01 06:00") + pd.to_timedelta(np.arange(200) * 3, "min")
    shifts = pd.DataFrame({"start": starts, "end": starts + pd.Timedelta("4h")}).map(lambda time: f"{time:%H:%M:%S}")
    model = model_of(shifts, "end", "ridge", "extra_trees", metric="rmse")
    (seconds,) = file_answers(model, shifts, tmp_path)
    ends = pd.DatetimeIndex(model.predict(shifts))
    assert list(seconds) == list((ends - ends.normalize()).total_seconds()) and ends.hour.min() == 10


def test_a_level_is_known_in_its_usual_spellings(tmp_path):
    model = model_for("label", "logistic_regression")
    cities = ["Lyon", "LYON", "lyon ", "Nowhere", "", "N/A"]
    rows = NEW_ROWS.iloc[[0] * len(cities)].assign(city=cities)
    answers = file_answers(model, rows, tmp_path)
    assert difference(model, rows, answers) < TOLERANCE
    assert len(set(answers[1][:, 0].round(9))) == len(["Lyon", "unseen", "gap"])


def test_the_file_is_valid_has_the_promised_interface_and_names_no_rare_level(tmp_path):
    import onnx
    from onnxruntime import InferenceSession

    rows = ROWS.assign(city=["Tinytown", *ROWS.city[1:]], y=TARGETS["grade"])
    model = model_of(rows, "y", "random_forest", "spline_gam", task="classification")
    conversion = model.convert(path := tmp_path / "grades.onnx")
    onnx.checker.check_model(path, full_check=True)
    session = InferenceSession(path)
    symbolic = ["city", "shop", "is member"]
    assert [(each.name, each.type, each.shape) for each in session.get_inputs()] == [
        (name, "tensor(string)" if name in symbolic else "tensor(double)", ["rows"]) for name in ROWS
    ]
    assert [(each.name, each.shape) for each in session.get_outputs()] == [
        ("prediction", ["rows"]),
        ("probabilities", ["rows", 3]),
    ]
    metadata = session.get_modelmeta().custom_metadata_map
    assert json.loads(metadata["card"])["members"] == model.card.members
    assert tuple(json.loads(metadata["classes"])) == conversion.classes == model.predictor.reading.target.levels
    assert b"Lyon" in path.read_bytes() and b"tinytown" not in path.read_bytes().lower()

    together = session.run(None, as_inputs(NEW_ROWS, conversion))[1]
    assert session.run(None, as_inputs(NEW_ROWS[7:8], conversion))[1] == pytest.approx(together[7:8])
