from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import kb
from kb.delivery.later_rows import LaterRows
from kb.delivery.training_rows import Checksum, build_row_filters, row_hashes, row_keys
from kb.review.unseen import mark_unseen_rows
from kb.types.request import Goal
from tests.later import delivered, visits, with_changes
from tests.panels import shop_sales, split_off_later

pytestmark = pytest.mark.filterwarnings("ignore:.*never saw the level")

OLD = visits("independent", 600, 0).drop(columns="town")
NEW = visits("independent", 400, 1, dose_effect=0).drop(columns="town").set_axis(range(600, 1_000))
GROWN = pd.concat([OLD, NEW])
SPOILED = {
    "sorted": GROWN.sort_values("result"),
    "a cell corrected": GROWN.assign(dose=GROWN.dose.mask(GROWN.index == 5, 9.0)),
    "a column corrected": GROWN.assign(spare=GROWN.spare * 2),
    "a row deleted": GROWN.drop(7),
    "most rows deleted": GROWN[450:].sample(frac=1, random_state=0),
    "a few rows left": GROWN[580:],
    "old rows twice": pd.concat([GROWN, OLD]),
    "fewer digits": GROWN.astype({"dose": "float32", "level": "float32"}),
}


def unseen_mask(model, rows):
    return mark_unseen_rows(model.predictor, LaterRows(model.predictor.reading, rows)).mask


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "m.metal"
    delivered(OLD, "result", "ridge").save(path)
    return kb.load_model(path)


@pytest.mark.parametrize("how", SPOILED)
def test_no_training_row_is_scored_however_the_file_was_changed(model, how):
    rows = SPOILED[how]
    unseen = rows.index[unseen_mask(model, rows)]
    assert unseen.min() >= len(OLD) and len(unseen) > len(NEW) / 5
    review = model.evaluate(rows)
    assert (review.rows, review.verdict) == (len(unseen), "worse")


def test_the_order_of_new_rows_changes_nothing(model):
    reviews = [model.evaluate(rows) for rows in (NEW, NEW.sort_values("result"))]
    assert reviews[0].rows == len(NEW) and reviews[0].range == pytest.approx(reviews[1].range)


def test_the_file_confirms_no_row_and_tells_nothing_of_a_column_of_few_values(model):
    filters = model.predictor.reference.row_filters
    strangers = visits("independent", 5_000, 2)
    assert np.all([each.passes(row_keys(strangers, each.columns)) for each in filters], axis=0).mean() > 1 / 13
    assert sorted(name for each in filters for name in each.columns) == ["dose", "level", "spare"]
    difference = Checksum.of(OLD).total - Checksum.of(OLD[1:]).total
    assert difference % 2**64 != row_hashes(OLD)[0]
    assert build_row_filters(OLD[["ward"]]) == () and build_row_filters(OLD.rename(columns={"dose": "self"}))


@pytest.mark.parametrize("kept", ["format 2", "format 1"])
def test_a_model_that_cannot_tell_its_rows_is_never_acquitted_on_a_table_that_may_hold_them(model, kept):
    attributes = OLD.drop(columns="result")
    checksum = Checksum(len(OLD), int(row_hashes(attributes).sum()))
    reference = replace(model.predictor.reference, row_filters=(), checksum=checksum) if kept == "format 2" else None
    old = with_changes(model, reference=reference)
    fresh = visits("independent", 300, 3)[list(OLD)]
    review = old.evaluate(pd.concat([OLD, fresh]).sort_values("dose")[1:])
    assert (review.verdict, review.proposed_rating, review.is_on_new_rows) == (None, None, False)
    assert old.evaluate(GROWN.sort_values("dose")).verdict == "worse" and old.evaluate(fresh).verdict == "holds"
    assert old.evaluate(GROWN).rows == (len(NEW) if reference else len(GROWN))


def test_a_table_of_categories_gets_a_verdict_only_without_its_training_rows(tmp_path):
    random = np.random.RandomState(0)
    rows = pd.DataFrame(random.choice(list("abcd"), (2_600, 10))).add_prefix("q")
    rows["y"] = (rows.q0 == "a") + random.normal(size=len(rows))
    delivered(rows[:1_000], "y", "ridge").save(tmp_path / "m.metal")
    model = kb.load_model(tmp_path / "m.metal")
    assert model.evaluate(rows[1_000:]).verdict == "holds"
    for mixed in (rows.sort_values("y"), rows[600:1_400], rows.assign(q1="a")):
        assert model.evaluate(mixed).verdict is None


def test_a_rolling_window_gets_no_verdict_where_rows_repeat_too_often_to_count_them():
    random = np.random.RandomState(0)
    rows = pd.DataFrame(random.choice(list("abcd"), (900, 4))).add_prefix("q")
    rows["y"] = (rows.q0 == "a") + random.normal(size=len(rows))
    model = delivered(rows[:600], "y", "ridge")
    assert (model.evaluate(rows[300:]).verdict, model.evaluate(rows[600:]).verdict) == (None, "holds")


def test_models_are_compared_on_rows_that_neither_learned_from(model):
    rival = delivered(GROWN[:800], "result", "ridge")
    comparison = model.evaluate(GROWN, against=rival).against
    errors = [np.sqrt(np.mean((each.predict(GROWN[800:]) - GROWN.result[800:]) ** 2)) for each in (model, rival)]
    assert (comparison.rows, comparison.verdict) == (200, "worse")
    assert comparison.difference == pytest.approx(errors[0] - errors[1])
    unfair = model.evaluate(GROWN[:800].sort_values("dose"), against=rival).against
    assert (unfair.rows, unfair.score, unfair.verdict) == (0, None, "too_few")


def test_forecasters_are_compared_on_periods_that_neither_learned_from():
    sales = shop_sales()[["when", "shop", "sales"]]
    goal = Goal(time="when", horizon="8 weeks", panel_series=("shop",))
    old, new = (delivered(split_off_later(sales, n)[0], "sales", "recent_mean", "mase", goal) for n in (8, 3))
    review = old.evaluate(sales, against=new)
    assert (review.rows, review.against.rows) == (40, 15)


def test_old_rows_with_a_blank_or_a_later_time_are_no_new_ones():
    rows = visits("time", 900, 0)
    model = delivered(rows[:600], "result", "ridge", goal=Goal(time="day"))
    moved = rows.assign(day=rows.day.mask(rows.index == 3) + pd.Timedelta(days=10))
    assert np.flatnonzero(unseen_mask(model, moved)).min() >= 600
