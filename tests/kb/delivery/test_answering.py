from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import kb
from kb.delivery import new_rows
from kb.types.request import DAYS_IN, Goal, Split
from tests.later import delivered, visits, with_changes

pytestmark = pytest.mark.filterwarnings("ignore:.*never saw the level", "ignore:Only one sample")


def test_the_effects_of_a_linear_model_are_its_terms():
    training = visits("independent", 1_500, 0)
    rows = visits("independent", 50, 1)
    effects = delivered(training, "result", "ridge").reasons(rows, 5).pivot(index="row", columns="column")
    np.testing.assert_allclose(effects["effect", "dose"], 2 * (rows.dose - training.dose.mean()), atol=0.25)
    np.testing.assert_allclose(effects["effect", "ward"], (rows.ward == "west") - 0.3, atol=0.15)
    assert list(effects["value", "dose"]) == list(rows.dose) and list(effects["value", "ward"]) == list(rows.ward)


@pytest.mark.parametrize("algorithms", ["decision_tree", "ridge decision_tree"])
def test_a_rare_strong_reason_is_found_among_many_columns(algorithms):
    def table(n_rows, seed):
        random = np.random.RandomState(seed)
        frame = pd.DataFrame(random.normal(size=(n_rows, 20)).round(2)).add_prefix("x")
        frame["fault"] = np.where(random.uniform(size=n_rows) < 0.03, "yes", "no")
        return frame.assign(y=frame.iloc[:, :10].sum(axis=1) / 3 + 8 * (frame.fault == "yes"))

    model = delivered(table(500, 0), "y", algorithms)
    rows = table(300, 1)
    first = model.reasons(rows, 1)
    assert list((first.value == "yes") & (first.effect > 4)) == list(rows.fault == "yes")
    alone = model.reasons(rows[:1])
    pd.testing.assert_frame_equal(alone, model.reasons(rows)[: len(alone)])


def test_a_column_is_a_reason_only_in_the_rows_where_it_matters():
    def table(n_rows, seed):
        random = np.random.RandomState(seed)
        frame = pd.DataFrame({name: random.choice([-1.5, 1.5], n_rows) for name in ("rent", "fuel")})
        frame["kind"] = random.choice(["shop", "van"], n_rows)
        return frame.assign(y=np.where(frame.kind == "shop", frame.rent, frame.fuel) + random.normal(0, 0.01, n_rows))

    rows = table(60, 1)
    reasons = delivered(table(400, 0), "y", "decision_tree").reasons(rows)
    strong = reasons[(reasons.effect.abs() > 0.5) & (reasons.column != "kind")]
    assert list(strong.column) == list(rows.kind.map({"shop": "rent", "van": "fuel"}))


def test_reasons_of_classes_speak_for_the_positive_one_and_cover_text_dates_and_gaps():
    random = np.random.RandomState(0)
    is_angry = random.uniform(size=200) < 0.3
    frame = pd.DataFrame(
        {
            "remark": [f"client {row} was {'angry' if angry else 'calm'} today" for row, angry in enumerate(is_angry)],
            "joined": pd.Timestamp("2020-01-01") + pd.to_timedelta(random.randint(900, size=200), "D"),
            "age": np.where(np.arange(200) % 7, random.randint(20, 70, 200), np.nan),
            "leaves": np.where(is_angry, "yes", "no"),
        }
    )
    reasons = delivered(frame, "leaves", "logistic_regression").reasons(frame)
    first = reasons.groupby("row").first()
    assert set(first.column[is_angry]) == {"remark"} and (first.effect[is_angry] > 0).all()
    assert {value.partition(",")[0] for value in first.value[is_angry]} == {"angry"}
    values = reasons[reasons.row == 0].set_index("column")["value"]
    assert values["age"] is None and values["joined"] == str(frame.joined[0].date())


def uneven(n_rows, seed):
    random = np.random.RandomState(seed)
    frame = pd.DataFrame({"size": random.uniform(0, 10, n_rows), "site": random.choice(["calm", "wild"], n_rows)})
    return frame.assign(
        y=np.maximum(frame["size"] + random.normal(size=n_rows) * frame.site.map({"calm": 0.5, "wild": 2}), 0)
    )


def test_ranges_hold_and_are_wider_where_the_errors_are(tmp_path):
    delivered(uneven(2_000, 0), "y", "ridge").save(tmp_path / "m.metal")
    model = kb.load_model(tmp_path / "m.metal")
    rows = uneven(4_000, 1)
    for coverage in (0.5, 0.95, 0.8):
        ranges = model.predict_range(rows, coverage)
        is_held = rows.y.between(ranges.low, ranges.high)
        assert is_held.mean() == pytest.approx(coverage, abs=0.04)
    assert list(is_held.groupby(rows.site).mean()) == pytest.approx([0.8, 0.8], abs=0.05)
    calm, wild = (ranges.high - ranges.low).groupby(rows.site).median()
    assert 3 < wild / calm < 5 and ranges.low.min() == 0


def test_a_threshold_or_the_top_rows_overrule_the_rule(monkeypatch):
    monkeypatch.setattr(new_rows, "_SLICE_ROWS", 30)
    training = visits("independent", 400, 0, classes=True)
    model = delivered(training, "result", "lda", "balanced_accuracy")
    rows = visits("independent", 100, 1)
    chance = model.predict_proba(rows)[:, 0]
    assert model.card.threshold == pytest.approx(np.mean(training.result == "ill"))
    assert list(model.predict(rows) == "ill") == list(chance > model.card.threshold)
    assert list(model.predict(rows, threshold=0.9) == "ill") == list(chance >= 0.9)
    assert list(model.predict(rows, top=7) == "ill") == list(chance >= np.sort(chance)[-7])
    tree = delivered(training, "result", "shallow_tree")
    with pytest.warns(UserWarning, match="as likely as the last flagged row: 2"):
        assert list(tree.predict(rows.iloc[[0, 0, 0]], top=1)) == ["ill", "well", "well"]


def test_what_a_model_cannot_give_is_refused():
    rows = visits("independent", 40, 0)
    regressor = delivered(rows, "result", "ridge")
    three_classes = delivered(rows, "ward", "lda")
    for ask, message in (
        (lambda: regressor.predict(rows, top=3), "no class"),
        (lambda: regressor.predict_range(rows, 80), "such as 0.8"),
        (lambda: regressor.predict_range(rows, 0.99), "too few"),
        (lambda: regressor.reasons(rows, 0), "1 or more"),
        (lambda: three_classes.predict_range(rows), "Ranges are for amounts"),
        (lambda: three_classes.predict(rows, threshold=0.5), "no positive class"),
        (lambda: three_classes.predict(rows, threshold=float("nan")), "from 0 to 1"),
        (lambda: three_classes.predict(rows, threshold=0.5, top=1), "not both"),
    ):
        with pytest.raises(kb.MetalError, match=message):
            ask()


def test_dates_and_durations_are_predicted_as_such():
    km = np.arange(100) * 100.0
    frame = pd.DataFrame({"km": km, "due": pd.Timestamp("2024-03-01") + pd.to_timedelta(km // 100, "D")})
    model = delivered(frame, "due", "ridge")
    assert list(model.predict({"km": [4_500]})) == [np.datetime64("2024-04-15")]
    assert model.score(frame, frame.due) > 0.999 and model.evaluate(frame[:50]).score < 0.5
    took = delivered(pd.DataFrame({"km": km, "took": pd.to_timedelta(km, "s")}), "took", "ridge")
    assert abs(took.predict({"km": [3_600]})[0] - np.timedelta64(1, "h")) < np.timedelta64(30, "s")


def test_rows_beyond_the_horizon_are_told():
    model = delivered(visits("time", 300, 0), "result", "shallow_tree", goal=Goal(time="day"))
    model = with_changes(model, card=replace(model.card, split=Split("time", "day", 10, "day", is_dated=True)))
    with pytest.warns(UserWarning) as notes:
        model.predict(visits("time", 150, 1, first_day=30))
    assert any("In 50 rows, 'day' lies beyond the horizon of 10 days after 2022-01-30" in str(n.message) for n in notes)


def test_three_long_months_lie_within_a_horizon_of_three_months():
    model = delivered(visits("time", 300, 0), "result", "shallow_tree", goal=Goal(time="day"))
    model = with_changes(
        model, card=replace(model.card, split=Split("time", "day", 3 * DAYS_IN["month"], "day", is_dated=True))
    )
    later = visits("time", 2, 1).assign(day=pd.Timestamp("2022-01-30") + pd.to_timedelta([92, 95], "D"))
    with pytest.warns(UserWarning, match="In 1 row, 'day' lies beyond the horizon of 3 months"):
        model.predict(later)
