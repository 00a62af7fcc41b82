import numpy as np
import pandas as pd
import pytest
from textual import events

from kb.types.request import DataRequest
from tests.shops import COMING_WEEKS, shop_sales

pytestmark = pytest.mark.few_datasets


async def test_a_forecast_is_plotted_series_by_series_and_exported(launch, tmp_path, monkeypatch):
    shop_sales().to_csv("sales.csv", index=False)
    async with launch(request=DataRequest("sales.csv")) as user:
        await user.press("enter")
        await user.press("enter")
        monkeypatch.setattr("kb.service.advising.find_spec", lambda package: None)
        await user.press("enter", "enter")
        assert user.where == "Confirm" and "It is not installed here" in user.text
        await user.press("n")
        assert user.app.advice.chosen is None
        await user.press("F", "enter")
        assert "Say how far ahead" in user.text
        await user.enter("4 weeks")
        await user.press("down")
        await user.enter("promo")
        await user.press("enter")
        assert "several values of 'promo'" in user.text
        await user.press("F", "down")
        await user.enter("region")
        await user.press("enter")
        assert "Total sales over 4 weeks, 2024-07-15 to 2024-08-05" in user.text
        assert user.column("series", "name") == ["All", "Oak", "=Elm", "Ash"]
        assert user.column("totals", "name") == ["All", "north", "south"]
        assert "sales by week: total" in user.text and user.text.count("░") > 20
        await user.press("down")
        assert "sales by week: Oak" in user.text
        await user.press("e", "enter", "escape", "o")
        assert "(MASE)" in user.text and "proposed: shop" in user.text
    assert list(pd.read_csv(tmp_path / "sales-forecast.csv").week) == 3 * COMING_WEEKS


async def test_single_sales_become_series_once_a_period_is_named(launch):
    random = np.random.RandomState(0)
    moments = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.sort(random.randint(0, 2e7, 600)), "s")
    table = pd.DataFrame(
        {"sold_at": moments, "till": random.choice(["a", "b"], 600), "items": random.randint(1, 4, 600)}
    )
    table.to_csv("tills.csv", index=False)
    async with launch(request=DataRequest("tills.csv")) as user:
        await user.press("enter")
        assert "mase" not in user.table("metric").labels
        user.table("every").focus()
        await user.settle()
        await user.enter("week")
        await user.press("enter")
        assert (user.app.advice.goal.panel_series, user.app.advice.metric.name) == (("till",), "mase")


async def test_a_gain_that_arrives_together_with_enter_is_kept(launch, customers_csv):
    async with launch(request=DataRequest(str(customers_csv))) as user:
        await user.press("enter")
        user.table("gain").focus()
        await user.settle()
        for key in (*"1200", "down", *"35", "enter"):
            user.app.post_message(events.Key(key, key if len(key) == 1 else None))
        await user.settle()
        advice = user.app.advice
        assert (advice.goal.gain, advice.goal.cost, advice.metric.name) == (1200, 35, "profit")
