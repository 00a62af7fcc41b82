"""In later rows, the columns of the goal are read as they were in training."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import kb
from kb.delivery.later_rows import LaterRows
from kb.reading.load import read_table
from kb.types.request import DataRequest
from solver.errors import MetalError
from tests.later import with_changes

pytestmark = pytest.mark.few_datasets


def parcels(seed):
    random = np.random.RandomState(seed)
    rows = pd.DataFrame({"x": random.normal(size=200), "w": random.randint(1, 900, 200)})
    return rows.assign(y=3 * rows.x + random.normal(size=200) + 20)


def in_kilos(rows):
    return rows.assign(w=rows.w.astype(str) + " kg")


def test_a_weight_with_a_unit_gives_the_score_of_the_bare_numbers(base):
    model = kb.fit(in_kilos(parcels(0)), algorithm="ridge", weight="w", kb=base.path)
    later = parcels(1)
    error = np.sqrt(np.average((model.predict(later) - later.y) ** 2, weights=later.w))
    assert model.evaluate(in_kilos(later)).score == pytest.approx(error)
    with pytest.raises(MetalError, match="numbers in 'kg'"):
        model.evaluate(later.assign(w=later.w.astype(str) + " lb"))
    model = with_changes(model, reading=replace(model.predictor.reading, goal_columns=()))
    assert model.evaluate(in_kilos(later)).score == pytest.approx(error)


def test_a_time_that_the_model_ignores_keeps_its_order_of_day_and_month(base):
    days = pd.date_range("2023-06-15", periods=200)
    rows = parcels(0).assign(day=days.strftime("%m/%d/%Y"))
    model = kb.fit(rows, "y", algorithm="ridge", time="day", ignore="day", kb=base.path)
    later = parcels(1).assign(day=["01/02/2024"] * 150 + ["12/01/2023"] * 50)
    assert model.evaluate(later).rows == 150


def test_spellings_of_one_group_are_one_group():
    reading = read_table(DataRequest("frame"), parcels(0)).reading
    later = LaterRows(
        reading, parcels(1)[:4].assign(shop=["Lyon", "lyon ", "Nice", "LYON"], till=["1", "1.0", "2", "2"])
    )
    assert later.groups("shop").tolist() == [0, 0, 1, 0]
    assert later.groups("till").tolist() == [0, 0, 1, 1]


def test_a_negative_exposure_is_pointed_out_even_for_one_row(base):
    rows = parcels(0).assign(y=lambda rows: (rows.y * rows.w / 100).round())
    model = kb.fit(rows, algorithm="hist_gradient_boosting", exposure="w", kb=base.path)
    with pytest.warns(UserWarning, match="The exposure 'w' is negative in 1 row"):
        assert model.predict({"x": 0.5, "w": -2}).tolist() == [0]
