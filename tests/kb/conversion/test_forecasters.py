"""A forecaster's ONNX file gives the model's forecasts on any calendar, and with any kind of key."""

import numpy as np
import pandas as pd
import pytest

from kb import service
from kb.forecasting.forecaster import Forecaster
from kb.types.request import Goal
from solver.errors import MetalError
from tests.converting import file_answers, model_of
from tests.panels import consult, shop_sales, split_off_later
from tests.simulation import SimulatedWorkers

pytestmark = [pytest.mark.few_datasets, pytest.mark.filterwarnings("ignore")]

HOURS = pd.date_range("2024-02-05", periods=24 * 24, freq="h")
CALENDARS = {
    "weeks": pd.date_range("2023-01-05", periods=40, freq="7D"),
    "working days": pd.bdate_range("2024-01-01", periods=60),
    "opening hours": HOURS[(HOURS.hour >= 9) & (HOURS.hour < 13)],
    "month starts": pd.date_range("2019-01-01", periods=50, freq="MS"),
    "mid months": pd.date_range("2019-01-01", periods=50, freq="MS") + pd.Timedelta(days=14),
    "quarter ends": pd.date_range("1962-03-31", periods=40, freq="QE"),
    "numbers": np.arange(100, 300, 5),
}


def forecaster_of(history, *names, series=("shop",), **request):
    goal = Goal(time="when", panel_series=series)
    return model_of(history, "sales", *names, metric="rmse", goal=goal, task="regression", **request)


def assert_agreement(model, rows, folder):
    expected = model.predict(rows)
    np.testing.assert_allclose(file_answers(model, rows, folder)[0], expected, rtol=1e-6)
    return expected


@pytest.mark.parametrize("calendar", CALENDARS)
def test_every_calendar(calendar, tmp_path):
    frame = shop_sales(CALENDARS[calendar], shops=["a", "b"])
    model = forecaster_of(split_off_later(frame)[0], "last_season", "lag_regression")
    assert np.isfinite(assert_agreement(model, frame, tmp_path)).all()


def test_a_booster_with_known_columns_two_keys_and_odd_rows(tmp_path):
    frame = shop_sales(shops=range(6))
    frame = frame.assign(shop=frame.shop // 2 * 1001, aisle=np.where(frame.shop % 2, "left", "right"))
    history, later = split_off_later(frame)
    history.loc[(history.shop == 0) & (history.aisle == "left") & (history.index > 200), "sales"] = 0
    model = forecaster_of(history, "lag_boosting", "trend_boosting", series=("shop", "aisle"), numeric=("shop",))
    assert model.predictor.pipelines[0].boosted_ and model.predictor.pipelines[0].is_closed_.sum() == 1
    later.loc[0, "shop"] = 7
    later.loc[1, ["price", "sky"]] = None
    later.loc[2, "aisle"] = "middle"
    later.loc[3, "when"] += pd.Timedelta(days=2)
    later.loc[4, "when"] = None
    assert list(np.flatnonzero(np.isnan(assert_agreement(model, later, tmp_path)))) == [3, 4]


def test_one_series_of_shares_stays_within_its_bounds(tmp_path):
    frame = pd.DataFrame({"when": CALENDARS["weeks"], "sales": np.minimum(np.linspace(0.2, 1.25, 40), 1)})
    history, later = split_off_later(frame)
    model = forecaster_of(history, "theta", "ridge", series=())
    assert assert_agreement(model, later, tmp_path).max() == 1


def test_series_of_mail_addresses_are_refused(tmp_path):
    history = shop_sales(shops=["ann@example.org", "bob@example.org"])
    with pytest.raises(MetalError, match="values of 'shop' that no file may hold"):
        forecaster_of(history, "last_value", symbolic=("shop",)).convert(tmp_path / "model.onnx")


def test_the_limit_on_portability_delivers_forecasters(base, tmp_path):
    history, later = split_off_later(shop_sales(shops=["a", "b"]).drop(columns=["price", "sky"]))
    consultation = consult(base, history, limits=["portable>=1"])
    model = service.fit(consultation, SimulatedWorkers())
    assert all(isinstance(pipeline, Forecaster) for pipeline in model.predictor.pipelines)
    assert_agreement(model, later, tmp_path)
