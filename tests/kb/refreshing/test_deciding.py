"""Which grown tables give a new model, and which leave the live one, for which named cause."""

import sqlite3
from contextlib import closing
from dataclasses import replace
from functools import cache
from itertools import cycle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import kb
from kb.model import wrap_predictor
from kb.refreshing import deciding, duel
from kb.types.request import NO_OPTIONS, Goal
from solver.errors import MetalError
from tests.later import delivered, visits, with_changes
from tests.panels import shop_sales
from tests.simulation import SimulatedWorkers

pytestmark = pytest.mark.filterwarnings("ignore")

RELEASED = Path(__file__).parents[2] / "released"
GOALS = {"independent": Goal(), "group": Goal(group="patient"), "time": Goal(time="day", horizon="10 days")}
SALES = shop_sales(pd.date_range("2020-01-01", periods=48, freq="MS"))
MONTHS = SALES.when.unique()


def decide(model, data, **settings):
    return deciding.decide_refresh(getattr(model, "predictor", model), data, NO_OPTIONS, SimulatedWorkers(), **settings)


def rows_of(kind, classes, n_rows=400, seed=0, first_day=0, **drift):
    return visits(kind, n_rows, seed, first_day, classes=classes, **drift).drop(columns="town")


@cache
def live_model(kind, classes):
    return delivered(rows_of(kind, classes), "result", "lda" if classes else "ridge", goal=GOALS[kind])


def grown(kind, classes, spoil=lambda rows: rows, n_rows=200, **drift):
    return pd.concat([rows_of(kind, classes), spoil(rows_of(kind, classes, n_rows, 1, 40, **drift))], ignore_index=True)


@cache
def forecaster():
    goal = Goal(time="when", horizon="3 months", panel_series=("shop",))
    model = delivered(SALES[SALES.when < MONTHS[36]], "sales", "last_season recent_mean", "mase", goal)
    members = {"last_season": 0.5, "recent_mean": 0.5}
    return with_changes(model, card=replace(model.card, algorithm="blend", members=members))


def swap(rows):
    return rows.assign(result=rows.result.map({"ill": "well", "well": "ill"}))


SPOILS = {
    "column": (False, lambda rows: rows.assign(spare=100 * rows.spare), "'spare' is about"),
    "small column": (True, lambda rows: rows.assign(dose=rows.dose / 1000), "'dose' is about 1/"),
    "pounds": (False, lambda rows: rows.assign(dose=2.54 * rows.dose), "'dose' is about 2."),
    "target": (False, lambda rows: rows.assign(result=rows.result / 100), "'result' is about 1/"),
    "labels": (True, swap, "'ill' and 'well' seem to be swapped"),
    "emptied": (True, lambda rows: rows.assign(dose=np.nan), "'dose'"),
    "mixed up": (False, lambda rows: rows.assign(result=np.roll(rows.result, 70)), "'result' no longer follows"),
}


@pytest.mark.parametrize("kind", GOALS)
def test_a_sound_table_gives_a_new_fits_model_after_a_comparison_on_rows_new_to_both(kind, monkeypatch):
    table = grown(kind, False).sample(frac=1, random_state=0)
    folds = []
    hold_out = duel.hold_out_new_rows
    monkeypatch.setattr(duel, "hold_out_new_rows", lambda *given: folds.append(hold_out(*given)) or folds[0])
    decision = decide(live_model(kind, False), table.assign(leak=table.result).rename(columns={"dose": "Dose"}))
    result = decision.result
    afresh = delivered(table, "result", "ridge", goal=GOALS[kind])
    assert (result.card.rows, result.card.columns, result.card.split) == (600, afresh.card.columns, afresh.card.split)
    assert live_model(kind, False).card.expected != result.card.expected == pytest.approx(afresh.card.expected, rel=0.1)
    np.testing.assert_allclose(wrap_predictor(decision.challenger).predict(table), afresh.predict(table))

    trained, tested = (table.iloc[decision.rows.attributes.index[places]] for places in folds[0])
    assert tested.index.min() >= 400 and not set(trained.index) & set(tested.index) and len(trained) > 400
    assert kind != "group" or not set(trained.patient) & set(tested.patient)
    assert kind != "time" or trained.day.max() < tested.day.min()
    errors = live_model(kind, False).predict(tested) - tested.result
    assert (result.rows, result.live) == pytest.approx((len(tested), np.sqrt(np.mean(errors**2))))
    assert result.difference == pytest.approx(result.challenger - result.live)


@pytest.mark.parametrize(("kind", "spoil"), list(zip(cycle(["independent", "time"]), SPOILS)))
def test_spoiled_rows_keep_the_model_and_are_named_whether_they_are_new_or_all(kind, spoil):
    classes, change, words = SPOILS[spoil]
    for table in (grown(kind, classes, change), change(grown(kind, classes))):
        result = decide(live_model(kind, classes), table).result
        assert not result.replaced and words in result.notes[0] and result.card == live_model(kind, classes).card


@pytest.mark.parametrize(
    ("kind", "classes", "change", "words"),
    [
        ("independent", False, lambda rows: rows.assign(result=0), "'result' hardly varies"),
        ("independent", True, lambda rows: rows.assign(result="well"), "'result' hardly varies"),
        ("time", False, lambda rows: rows.assign(dose=0), "'dose' hardly varies"),
        ("time", False, lambda rows: rows.assign(ward=rows.ward.str[0]), "'ward' has mostly new values, such as 'e'"),
        ("independent", True, lambda rows: rows.assign(ward="w-" + rows.ward), "'ward' has mostly new values"),
        ("independent", True, lambda rows: rows.assign(dose=rows.dose.where(rows.index % 40 > 0, -999)), "holds -999"),
        ("time", False, lambda rows: rows.assign(result=np.roll(rows.result, 70)), "'result' no longer follows"),
    ],
)
def test_new_values_that_were_not_measured_keep_the_model(kind, classes, change, words):
    result = decide(live_model(kind, classes), grown(kind, classes, change)).result
    assert not result.replaced and words in result.notes[0]


def test_one_new_level_in_all_new_rows_is_no_recoding():
    table = grown("independent", False, lambda rows: rows.assign(ward="south"))
    assert "coded anew" not in " ".join(decide(live_model("independent", False), table).result.notes)


def test_a_panels_values_in_the_wrong_series_or_with_the_wrong_sign_keep_the_model():
    sales = pd.concat(SALES.assign(shop=SALES.shop + str(copy), sales=SALES.sales * 2**copy) for copy in range(4))
    goal = Goal(time="when", horizon="3 months", panel_series=("shop",))
    model = delivered(sales[sales.when < MONTHS[36]], "sales", "last_season", "mase", goal)
    table = sales[sales.when <= MONTHS[36]]
    is_new = table.when == MONTHS[36]
    for values, words in [
        (np.where(is_new, table.sales[::-1], table.sales), "In the rows of 2023-01-01, 'sales' no longer follows"),
        (np.random.RandomState(0).permutation(table.sales), "Throughout the table"),
        (np.where(is_new, -1, 1) * table.sales, "'sales' is negative"),
    ]:
        assert words in decide(model, table.assign(sales=values)).result.notes[0]


def test_a_table_that_has_lost_rows_or_gained_none_keeps_the_model():
    for kind, table, words in [
        ("independent", grown("independent", True)[::2], "Rows are missing"),
        ("independent", grown("independent", True, n_rows=400)[::2], "Rows are missing"),
        ("time", grown("time", True, n_rows=400)[::2], "Rows are missing"),
        ("time", grown("time", True)[400:], "only rows after 2022-02-09"),
        ("independent", grown("independent", True, lambda rows: rows.assign(result=None)), "no new row"),
        ("time", grown("time", True, lambda rows: rows.replace({"result": {"ill": "sick"}})), "now has the classes"),
    ]:
        result = decide(live_model(kind, True), table).result
        assert not result.replaced and words in result.notes[0]


def test_a_few_new_rows_wait_for_more_unless_they_follow_in_time():
    assert (
        "only 10 new rows" in decide(live_model("independent", True), grown("independent", True)[:410]).result.notes[0]
    )
    result = decide(live_model("time", True), grown("time", True)[:410]).result
    assert (result.replaced, result.verdict) == (True, "too_few")


def test_the_new_model_and_its_stand_in_keep_to_the_delay():
    model = delivered(rows_of("time", False), "result", "ridge", goal=replace(GOALS["time"], delay="5 days"))
    decision = decide(model, grown("time", False))
    assert (decision.result.card.delay, decision.result.card.split) == ("5 days", model.card.split)
    times = decision.rows.relation.times
    trained, tested = duel.hold_out_new_rows(model.card, decision.rows, times > model.card.last_time, -np.inf)
    assert times[tested].min() - times[trained].max() == 5


def test_labels_that_were_mixed_up_keep_the_model():
    table = grown("independent", True, lambda rows: rows.assign(result=np.roll(rows.result, 7)), n_rows=400)
    assert "no longer follow from the columns" in decide(live_model("independent", True), table).result.notes[0]


def test_honest_drift_and_a_rolling_window_pass():
    kind = "independent"
    result = decide(live_model(kind, False), grown(kind, False, dose_shift=3, dose_effect=0.5)[30:]).result
    assert result.replaced and result.challenger < result.live


def test_a_worse_challenger_stays_out():
    table = grown("independent", False, n_rows=400)
    race = lambda grown: delivered(table, "result", "shallow_tree").predictor  # noqa: E731
    result = decide(live_model("independent", False), table, race=race, accept_changes=True).result
    assert (result.replaced, result.verdict, result.card.algorithm) == (False, "worse", "ridge")
    assert 0 < result.range[0] < result.difference < result.range[1]


def test_a_spoiled_month_is_left_out_once_sound_ones_follow_and_until_it_is_corrected():
    spoiled = SALES.assign(sales=np.where(SALES.when == MONTHS[36], 100, 1) * SALES.sales)
    refused = decide(forecaster(), spoiled[spoiled.when <= MONTHS[36]]).result
    assert not refused.replaced and "In the rows of 2023-01-01, 'sales' is about" in refused.notes[0]
    model = forecaster()
    for month in (37, 38):
        decision = decide(model, spoiled[spoiled.when <= MONTHS[month]])
        model = decision.challenger
        assert model.card.rows == 5 * month and "leaves out 5 rows" in decision.result.notes[1]
        assert model.card.members == forecaster().card.members and model.card.expected < 1.5
    corrected = decide(model, SALES[SALES.when <= MONTHS[39]]).result.card
    assert (corrected.rows, corrected.left_out_times) == (200, ())


def test_swapped_labels_are_never_learned_though_sound_rows_follow():
    def swap_the_first_half(rows):
        return pd.concat([swap(rows[:150]), rows[150:]])

    result = decide(live_model("independent", True), grown("independent", True, swap_the_first_half, 400)).result
    assert not result.replaced and "swapped" in result.notes[0]
    decision = decide(live_model("time", True), grown("time", True, swap_the_first_half, 400))
    assert decision.result.replaced and not set(decision.rows.attributes.index) & set(range(400, 550))


def test_a_change_that_may_be_real_is_learned_once_it_has_lasted_or_is_accepted():
    tripled = SALES.assign(sales=np.where(SALES.when >= MONTHS[36], 3, 1) * SALES.sales)
    assert not decide(forecaster(), tripled[tripled.when <= MONTHS[38]]).result.replaced
    assert decide(forecaster(), tripled[tripled.when <= MONTHS[38]], accept_changes=True).result.verdict == "too_few"
    lasted = decide(forecaster(), tripled[tripled.when <= MONTHS[41]]).result
    assert lasted.replaced and "That has lasted" in lasted.notes[1]


def test_a_panel_needs_its_history_and_its_series_but_no_finished_last_month():
    table = SALES[SALES.when <= MONTHS[36]]
    for rows, words in [
        (table[-5:], "none of the model's history"),
        (table[:-3], "there are 2 for each time, where there were 5"),
        (table.sample(frac=0.5, random_state=0), "Rows are missing"),
        (table.assign(sales=table.sales / 1000), "Throughout the table, 'sales' is about 1/1,000"),
    ]:
        assert words in decide(forecaster(), rows).result.notes[0]
    under_way = SALES[SALES.when == MONTHS[37]].assign(sales=lambda rows: rows.sales // 30)
    assert decide(forecaster(), pd.concat([table, under_way])).result.card.rows == len(table)


def test_a_file_of_format_2_is_refreshed_and_one_of_format_1_refused(tmp_path):
    with closing(sqlite3.connect(f"file:{RELEASED / 'format-3.db'}?immutable=1", uri=True)) as db:
        query = "SELECT file FROM models JOIN datasets ON id = dataset_id WHERE name = 'churn'"
        (tmp_path / "churn.metal").write_bytes(db.execute(query).fetchone()[0])
    model = kb.load_model(tmp_path / "churn.metal")
    table = pd.concat(pd.read_csv(RELEASED / "tables-3" / name) for name in ("churn.csv", "churn-later.csv"))
    card = decide(model, table.sort_values("age")).result.card
    assert (card.rows, card.goal, card.columns) == (320, model.card.goal, tuple(model.card.columns))
    with pytest.raises(MetalError, match="Fit it again"):
        decide(kb.load_model(RELEASED / "classifier-1.metal"), table)


def test_a_model_file_cannot_choose_which_code_is_imported():
    model = live_model("independent", False)
    own = with_changes(model, card=replace(model.card, algorithm="mine", recipe="sklearn.linear_model.Ridge"))
    with pytest.raises(MetalError, match="your own algorithm"):
        decide(own, grown("independent", False))
    assert (
        decide(own, grown("independent", False), trust=["sklearn.linear_model.Ridge"]).result.card.algorithm == "mine"
    )
