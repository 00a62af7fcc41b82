"""A table of series, as people save it, gets the forecasts of a clean one."""

import numpy as np
import pandas as pd
import pytest

import kb
from kb import service
from kb.service.goals import with_goal
from kb.service.trying import select_race_candidates
from kb.trials.folds import trial_problem
from kb.trials.held_out import HeldOut
from kb.types.metrics import MASE
from kb.types.races import Budget
from kb.workers.workers import Workers
from solver.errors import MetalError

pytestmark = [pytest.mark.few_datasets, pytest.mark.filterwarnings("ignore")]

LEVELS = {"kiosk": 8, "north": 400, "south": 900}
WEEK = np.array([1, 1, 1, 1.1, 1.3, 1.6, 0.6])


def sales(days=280, start="2023-01-02"):
    rows = pd.MultiIndex.from_product([pd.date_range(start, periods=days), LEVELS], names=["day", "shop"]).to_frame(
        False
    )
    noise = np.random.RandomState(days).normal(1, 0.03, len(rows))
    return rows.assign(sales=rows.shop.map(LEVELS) * WEEK[rows.day.dt.day_of_week] * noise)


HISTORY = sales()
LATER = sales(14, "2023-10-09")


def settle(frame, **goal):
    request, _ = service.as_request(frame, "sales", **{"time": "day", "horizon": "2 weeks"} | goal)
    return with_goal(service.describe(request, frame), request.goal)


def panel_of(frame, **goal):
    dataset = settle(frame, **goal)
    return trial_problem(dataset.rows, dataset.record.goal).rows.cells.panel


def in_zone(frame, zone):
    return frame.assign(day=frame.day.dt.tz_localize(zone))


def test_the_default_fit_blends_forecasters_and_resists_a_typo(base):
    spoiled = HISTORY.copy()
    spoiled.loc[len(spoiled) - 4, "sales"] *= 100
    model = kb.fit(spoiled, horizon="2 weeks", kb=base.path)
    card = model.card
    assert (card.algorithm, card.metric, card.series, card.holds_series) == ("blend", "mase", ("shop",), True)
    assert card.expected < card.baseline["mase"]
    assert any("as a typo would be" in note and "2023-10-07 for 'south'" in note for note in model.notes)
    assert not any("gives the target away" in note for note in model.notes)
    ranges = model.predict_range(LATER)
    assert ranges.prediction.to_numpy() == pytest.approx(LATER.sales, rel=0.12)
    assert 0.6 <= LATER.sales.between(ranges.low, ranges.high).mean() <= 0.97
    assert ((ranges.high - ranges.low) / ranges.prediction).max() < 0.3  # the kiosk's too


def test_a_race_gives_every_forecaster_all_backtests(base):
    race = kb.race(
        HISTORY, horizon="2 weeks", budget=60, algorithms=["last_value", "last_season", "theta"], kb=base.path
    )
    folds = {each.measurement.algorithm: each.measurement.folds for each in race.attempts}
    assert [folds[name] for name in ("last_value", "last_season", "theta")] == [3, 3, 3]
    assert race.winner in ("theta", "blend") and "last_value" not in race.members


@pytest.mark.parametrize("has_price", [False, True])
def test_a_trend_is_raced_only_beside_known_ahead_columns(base, has_price):
    frame = HISTORY.assign(price=HISTORY.index % 11 + 0.5) if has_price else HISTORY
    consultation = service.Consultation.open(base, settle(frame))
    candidates, _ = select_race_candidates(consultation, Workers(), (), Budget(60), delivers=True)
    assert ("trend_boosting" in [each.id for each in candidates]) == has_price


def test_new_series_and_rows_off_the_calendar(base):
    months = pd.date_range("2019-01-31", periods=48, freq="ME")
    history = pd.DataFrame({"month": months.repeat(2), "store": [1, 2] * 48, "sales": np.arange(96.0) + 100.5})
    model = kb.fit(history, horizon="3 months", algorithm="last_season", kb=base.path)
    for month in ("2023-02-01", "2023-02-28"):
        assert model.predict({"month": [month], "store": [2]}) == [history.sales[75]]
    with pytest.warns(UserWarning, match="no history of the series in 1 row"):
        ranges = model.predict_range({"month": ["2023-01-31"] * 2, "store": [1, 3]})
    widths = ranges.high - ranges.low
    assert widths[1] > 3 * widths[0]
    with pytest.raises(MetalError, match=r"each month as a whole.*2023-02-15"):
        model.predict({"month": ["2023-02-15"], "store": [1]})


def test_days_with_a_zone_are_those_of_the_local_clock(base):
    model = kb.fit(in_zone(HISTORY, "Europe/London"), horizon=14, algorithm="last_season", kb=base.path)
    assert model.predict(in_zone(LATER, "Europe/London"))[:21] == pytest.approx(HISTORY.sales[-21:])


@pytest.mark.parametrize(
    "spoil",
    [
        lambda frame: frame.sort_values("sales"),
        lambda frame: frame.assign(day=frame.day.dt.strftime("%d.%m.%Y")),
        lambda frame: pd.concat([frame, frame[-90:]]),
        lambda frame: pd.concat([frame, LATER.assign(sales=np.nan)]),
        lambda frame: in_zone(frame, "Europe/London"),
        lambda frame: in_zone(frame, "Pacific/Auckland").astype({"day": str}),
        lambda frame: in_zone(frame, "America/New_York").astype({"day": str}),
        lambda frame: frame.assign(weekday=frame.day.dt.day_name(), town=frame.shop + " town"),
    ],
    ids=["sorted", "dotted", "overlap", "blank future", "zone", "offsets east", "offsets west", "derived columns"],
)
def test_a_table_as_people_save_it_gives_the_clean_panel(spoil):
    clean = panel_of(HISTORY)
    panel = panel_of(spoil(HISTORY))
    assert (panel.grid, panel.start, panel.series_columns, panel.terms) == (clean.grid, clean.start, ("shop",), [])
    assert panel.values == pytest.approx(clean.values)


def test_events_are_added_up_by_period_only_when_asked():
    events = pd.concat([HISTORY.assign(sales=HISTORY.sales * share) for share in (0.25, 0.75)])
    assert not settle(events).record.goal.is_panel
    panel = panel_of(events, every="weekly")
    assert panel.series_columns == ("shop",)
    assert panel.values[:, 0] == pytest.approx(HISTORY[:21].groupby("shop").sales.sum())


@pytest.mark.parametrize(
    ("goal", "cause"),
    [
        ({"series": "size"}, "several rows have the same 'size' and 'day'"),
        ({"series": "day"}, "both the time and a series"),
        ({"every": "hour"}, "one time for each day"),
        ({"every": "now and then"}, "is no period"),
        ({"series": "shop", "weight": "staff"}, "no weight"),
        ({"series": "shop", "time": None, "horizon": None}, "need a time order"),
    ],
)
def test_series_that_cannot_be_are_refused(goal, cause):
    with pytest.raises(MetalError, match=cause):
        settle(HISTORY.assign(size=HISTORY.shop == "kiosk", staff=HISTORY.index % 5 + 1.5), **goal)


def test_people_get_a_series_each_only_when_asked():
    clients = HISTORY.assign(shop=HISTORY.shop + "@example.org", price=HISTORY.index % 11 + 0.5)
    unasked = settle(clients)
    assert not unasked.record.goal.is_panel
    assert any("no forecast of their own" in note and note.level == "warning" for note in unasked.notes)
    asked = settle(clients, series="shop")
    assert asked.record.goal.panel_series == ("shop",) and not any("left out" in note for note in asked.notes)


def test_far_ahead_of_a_short_history_the_other_columns_decide():
    short = HISTORY[:90].assign(price=np.arange(90) % 11 + 0.5)
    assert not settle(short, horizon="10 days").record.goal.is_panel
    assert settle(short, horizon="3 days").record.goal.is_panel
    assert settle(short, horizon="10 days", series="shop").record.goal.is_panel


def test_a_large_panel_is_read_whole(monkeypatch):
    monkeypatch.setattr("kb.reading.limits.SAMPLE_ROWS", 400)
    assert panel_of(HISTORY).values == pytest.approx(
        HISTORY.pivot(index="shop", columns="day", values="sales").to_numpy()
    )


def test_mase_counts_each_series_alike_in_its_own_unit():
    dataset = settle(HISTORY)
    problem = trial_problem(dataset.rows, dataset.record.goal)
    tested = problem.rows.take(problem.folds[0].test)
    is_kiosk = (tested.attributes.shop == "kiosk").to_numpy()
    unit = HISTORY.sales[HISTORY.shop == "kiosk"].diff(7).abs().mean()
    scored = problem.scored_rows([HeldOut(tested.labels + 2 * is_kiosk, "numbers")])
    assert scored.score(MASE) == pytest.approx(2 / unit / 3)


@pytest.mark.parametrize(("zero_share", "metric"), [(0, "mase"), (0.5, "rmse")])
def test_intermittent_demand_gets_a_metric_whose_forecasts_add_up(base, zero_share, metric):
    is_zero = np.random.RandomState(0).uniform(size=len(HISTORY)) < zero_share
    advice = kb.advise(HISTORY.assign(sales=HISTORY.sales.mask(is_zero, 0)), horizon=14, kb=base.path)
    assert advice.metric.name == metric


def test_mase_is_refused_for_single_rows(base):
    with pytest.raises(MetalError, match="MASE judges forecasts of series"):
        kb.advise(HISTORY, independent=True, metric="mase", kb=base.path)
