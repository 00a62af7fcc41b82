import numpy as np
import pandas as pd
import pytest
from scipy import stats

from kb.characteristics.leaks import telltale_columns
from kb.service import describe
from kb.types.characteristics import MEANINGS, RELATIONS
from kb.types.request import DataRequest


def described(frame, **request):
    return describe(DataRequest("frame", **request), frame)


def test_counts_and_statistics_are_those_of_the_table(customers):
    customers.loc[:14, "city"] = None
    found, numeric = described(customers).record.characteristics, customers[["age", "spend"]]
    assert [found[name] for name in ("n_examples", "n_numeric", "n_symbolic", "n_classes")] == [150, 2, 1, 2]
    is_yes = customers.churn == "yes"
    expected = {
        "missing_share": 15 / 450,
        "skewness": np.abs(stats.skew(numeric)).mean(),
        "kurtosis": stats.kurtosis(numeric).mean(),
        "attribute_correlation": abs(customers.age.corr(customers.spend)),
        "target_correlation": numeric.corrwith(is_yes).abs().mean(),
        "class_entropy": stats.entropy(is_yes.value_counts(), base=2),
    }
    assert {name: found[name] for name in expected} == pytest.approx(expected, abs=1e-5)


def test_row_order_changes_nothing(customers):
    first, second = described(customers), described(customers.sample(frac=1, random_state=1))
    assert first.record.characteristics == second.record.characteristics


def test_both_tasks_together_have_every_documented_measure(customers):
    classes = described(customers).record.characteristics
    numbers = described(customers, target="spend").record.characteristics
    assert {*classes, *numbers, *RELATIONS.values()} == set(MEANINGS)
    assert "n_classes" not in numbers and "target_skewness" not in classes


def test_an_undefined_measure_is_absent(customers):
    found = described(customers[["city", "churn"]]).record.characteristics
    assert not {"skewness", "kurtosis", "attribute_correlation"} & set(found)
    assert 0 < found["landmark_linear"] < 1


def test_landmarks_tell_a_plane_from_a_chessboard():
    x, y = np.random.RandomState(0).normal(size=(2, 400))
    plane = described(pd.DataFrame({"x": x, "y": y, "side": x + y > 0})).record.characteristics
    board = described(pd.DataFrame({"x": x, "y": y, "side": x * y > 0})).record.characteristics
    assert plane["landmark_linear"] > 0.95 and plane["nonlinear_gain"] < 0.03
    assert board["landmark_linear"] < 0.7 and board["interaction_gain"] > 0.25


@pytest.mark.parametrize("task", ["classification", "regression"])
@pytest.mark.parametrize("scale", [1e-30, 1e30])
def test_ten_extreme_rows_give_finite_measures(task, scale):
    random = np.random.RandomState(0)
    frame = pd.DataFrame({"x": random.normal(size=10) * scale, "rare": [1] + [0] * 9, "y": [0] * 8 + [1, 2]})
    assert np.isfinite(list(described(frame, task=task).record.characteristics.values())).all()


@pytest.mark.parametrize("target", ["churn", "spend"])
def test_only_a_column_that_gives_the_target_away_is_named(customers, target):
    assert not telltale_columns(described(customers, target=target).table)
    source = (customers.churn == "yes") * 100 if target == "churn" else customers.spend
    customers["refund"] = source * 1.19 + np.random.RandomState(0).uniform(size=150)
    assert list(telltale_columns(described(customers, target=target).table)) == ["refund"]


@pytest.mark.parametrize("kind", ["text", "hour", "many levels", "one of thousands", "noise in thousands"])
def test_landmarks_see_what_the_algorithms_see(kind):
    random = np.random.RandomState(0)
    shop, hours = random.randint(100, size=600), random.randint(20_000, size=600)
    is_good = hours % 24 < 12 if kind == "hour" else shop % 2 == 0
    columns = {
        "text": lambda: {
            "x": [f"visit {at} was {'lovely' if good else 'awful'} today" for at, good in enumerate(is_good)]
        },
        "hour": lambda: {"x": pd.Timestamp("2023-01-01") + pd.to_timedelta(hours, "h")},
        "many levels": lambda: {"x": [f"shop{number}" for number in shop]},
    }.get(kind, lambda: {f"x{at}": random.normal(size=600) for at in range(1500)})()
    if kind == "one of thousands":
        columns["x777"] += 5 * is_good
    found = described(pd.DataFrame({**columns, "good": is_good})).record.characteristics
    best = max(value for name, value in found.items() if name.startswith("landmark_"))
    assert best < 0.58 if kind.startswith("noise") else best > 0.93
    assert [found[name] for name in ("n_numeric", "n_symbolic", "n_text")] == {
        "text": [0, 0, 1],
        "hour": [1, 0, 0],
        "many levels": [0, 1, 0],
    }.get(kind, [1500, 0, 0])


def test_copied_rows_give_the_landmarks_no_skill():
    random = np.random.RandomState(0)
    noise = pd.DataFrame(random.normal(size=(200, 4))).add_prefix("x").assign(y=random.choice(["a", "b"], 200))
    found = described(pd.concat([noise] * 3)).record.characteristics
    assert max(value for name, value in found.items() if name.startswith("landmark_")) < 0.62
    assert found["duplicate_share"] == pytest.approx(2 / 3, abs=0.01)
