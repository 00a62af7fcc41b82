"""By-products, and what a reader of a study must not misread."""

import numpy as np
import pandas as pd
import pytest

import solver
from tests.solver.dea.dea_support import every_model, random_table

# Small has the most visits for each nurse, and five times the usual share of infections.
CLINICS = {
    "clinic": ["Small", "Mid", "Large", "Slow", "Idle", "Weak", "Lax"],
    "nurses": [10, 20, 40, 30, 25, 35, 22],
    "visits": [110, 200, 400, 240, 180, 260, 170],
    "infections": [55, 18, 38, 26, 20, 28, 18],
}


def rank_clinics(table=CLINICS, ranker=None, **settings):
    settings |= {name: getattr(ranker, name) for name in ("model", "rts", "orientation") if ranker}
    return solver.rank(table, "nurses", "visits", **{"undesirable": "infections"} | settings)


def ignored_in(ranking):
    return {result.unit: result.ignored for result in ranking.ranking if result.ignored}


def headlines(ranking):
    return [caution.headline for caution in ranking.cautions]


@pytest.mark.parametrize(
    ("orientation", "target"),
    [("in", {"staff": 1, "waste": 1, "sales": 4}), ("out", {"staff": 2, "waste": 2, "sales": 8})],
)
@pytest.mark.parametrize("outputs", ["sales", ["waste", "sales"]], ids=["apart", "among the outputs"])
def test_a_by_product_worked_by_hand(orientation, target, outputs):
    table = {"shop": ["A", "B"], "staff": [1, 2], "sales": [4, 4], "waste": [1, 6]}
    settings = {"model": "radial", "rts": "crs", "orientation": orientation}
    behind = solver.rank(table, "staff", outputs, undesirable="Waste", **settings).ranking[1]
    assert behind.target == pytest.approx(target)
    assert behind.slack["waste"] == pytest.approx(2 if orientation == "in" else 4)


def test_more_of_a_by_product_never_helps_a_unit_or_its_change():
    old = pd.DataFrame(random_table(8), columns=["nurses", "visits", "infections", "beds"]).assign(unit=range(8))
    for unit in range(3):
        new = old.assign(infections=old.infections * np.where(old.unit == unit, 3, 1))
        ranking = rank_clinics(pd.concat([old.assign(year=1), new.assign(year=2)]), unit="unit", period="year")
        change = next(change for change in ranking.changes if change.unit == str(unit))
        assert max(change.change, change.pure_catch_up) <= 1 + 1e-9
        assert change.mainly in ("no change", "fell behind", "its own fall")


@every_model
def test_a_leader_that_ignores_its_weak_point_is_named(ranker):
    ranking = rank_clinics(ranker=ranker)
    assert ignored_in(ranking) == {"Small": ("infections",)}
    small = next(result for result in ranking.ranking if result.unit == "Small")
    assert small.meaning == "On the frontier, but ignoring infections"
    assert ranking.cautions[-1].headline == "Small is on the frontier, but ignores infections."
    assert "ratio of infections to visits is 0.5, where 0.108 is usual" in ranking.cautions[-1].detail


def test_a_weak_point_that_must_count_is_not_ignored():
    ranking = rank_clinics(prefer="infections >= 0.01*nurses + 0.01*visits")
    assert ranking.scores["Small"] > 1 and not ignored_in(ranking)


def test_a_rate_is_not_divided_by_size_and_a_level_is_weak_at_its_worst():
    assert not ignored_in(rank_clinics(CLINICS | {"infections": [11, 9, 10, 11, 10, 12, 10]}))
    levels = CLINICS | {"infections": ["many", "few", "few", "some", "few", "some", "few"]}
    ranking = rank_clinics(levels, ordinal="infections=few<some<many")
    assert "Small has the worst level of infections." in ranking.cautions[-1].detail


def test_a_by_product_that_most_units_lack_can_be_a_weak_point():
    assert ignored_in(rank_clinics(CLINICS | {"infections": [9, 0, 0, 0, 0, 1, 0]})) == {"Small": ("infections",)}


def test_what_a_hard_lot_explains_is_no_weak_point_but_leaves_no_rival():
    ranking = rank_clinics(CLINICS | {"wealth": [1, 5, 5, 5, 5, 5, 5]}, fixed="wealth")
    assert not ignored_in(ranking) and headlines(ranking)[-1] == "Small has no rival."


@pytest.mark.parametrize(("units", "are_few"), [(8, True), (60, False)])
def test_units_are_too_few_if_many_lead(units, are_few):
    ranking = solver.rank(dict(zip("abcd", random_table(units).T, strict=True)), ["a", "b"], ["c", "d"])
    assert ("Too few units for 4 criteria." in headlines(ranking)) == are_few


@pytest.mark.parametrize(
    ("sales", "mainly", "others_shift"),
    [([8, 6, 4], "its own fall", 1), ([8, 4.8, 3.2], "frontier fell", 0.8), ([12, 6, 4], "its own gain", 1)],
)
def test_a_leaders_own_move_is_told_from_the_frontiers(sales, mainly, others_shift):
    table = {"shop": [*"ABC"] * 2, "year": [2020] * 3 + [2021] * 3, "staff": [1] * 6, "sales": [10, 6, 4, *sales]}
    ranking = solver.rank(table, "staff", "sales")
    leader = ranking.changes[0]
    assert (leader.unit, leader.mainly, leader.others_shift) == ("A", mainly, pytest.approx(others_shift))
    assert leader.frontier_shift == pytest.approx(sales[0] / 10)
    falls = [caution for caution in ranking.cautions if caution.headline == "The fall of A is its own."]
    assert len(falls) == (mainly == "its own fall")
    assert all("With 20% less sales, the productivity of A fell by 20.0%" in fall.detail for fall in falls)
