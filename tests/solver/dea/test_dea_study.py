"""Periods, scale, fixed criteria, slack and plain meaning."""

import csv
from datetime import datetime
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import solver
from solver.dea.outline import frontier_corners
from tests.solver.dea.dea_support import assert_close, needs_glpk, random_table

CASES = Path(__file__).resolve().parents[4] / "shared" / "dea-cases"
needs_cases = pytest.mark.skipif(not CASES.is_dir(), reason="../shared/dea-cases is absent")
PARTS = ("change", "catch_up", "frontier_shift", "pure_catch_up", "scale_change")
# Sales per head are 1, 2, 1.5 and 1.2. The last shop could do with 3 staff, as halfway from the first to the second.
SHOPS = {"shop": ["Small", "Best", "Large", "Slow"], "staff": [2, 4, 8, 5], "sales": [2, 8, 12, 5]}
YEARS = {
    "shop": ["A", "B", "Gone", "A", "B", "New"],
    "year": [2020, 2020, 2020, 2021, 2021, 2021],
    "staff": [1, 2, 4, 1, 2, 4],
    "sales": [2, 2, 4, 3, 6, 16],
}


def by_unit(ranking):
    return {result.unit: result for result in ranking.ranking}


def panel(units=6, seed=0):
    table = dict(zip("abcd", random_table(2 * units, seed).T, strict=True))
    return {"unit": [*range(units)] * 2, "year": [2020] * units + [2021] * units} | table


def parts_of(ranking):
    return [[getattr(change, part) for part in PARTS] for change in sorted(ranking.changes, key=lambda c: c.unit)]


def read_rows(name):
    with (CASES / name).open(newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize("model", ["universal-radial", "universal-additive", "radial", "super"])
def test_every_model_says_what_a_unit_could_save(model):
    slow = by_unit(solver.rank(SHOPS, "staff", "sales", model=model))["Slow"]
    assert slow.meaning == "Could make the same with 40% less"
    assert slow.radial_score == pytest.approx(0.6)
    assert slow.proportional == pytest.approx({"staff": 2, "sales": 0})


def test_other_meanings():
    grown = by_unit(solver.rank(SHOPS, "staff", "sales", orientation="out"))
    assert (grown["Slow"].meaning, grown["Best"].meaning) == ("Could make 80% more with the same", "On the frontier")
    leader = solver.rank(SHOPS, "staff", "sales", model="super", rts="crs").ranking[0]
    assert leader.meaning == "On the frontier, even with 33% more input"
    losses = by_unit(solver.rank({"shop": ["A", "B"], "staff": [1, 2], "profit": [-1, -4]}, "staff", "profit"))
    assert (losses["B"].meaning, losses["B"].radial_score) == ("Its peers have 50% less staff and 3 more profit", None)


@pytest.mark.parametrize("model", ["universal-radial", "radial"])
def test_slack_is_apart_from_the_saving_in_proportion(model):
    table = {"unit": ["A", "B", "C"], "x": [1, 2, 1], "z": [1, 6, 4], "y": [1, 1, 1]}
    found = by_unit(solver.rank(table, ["x", "z"], "y", model=model))
    assert found["B"].proportional == pytest.approx({"x": 1, "z": 3, "y": 0})
    assert found["B"].slack == pytest.approx({"x": 0, "z": 2, "y": 0})
    assert (found["C"].radial_score, found["C"].meaning) == (1, "Its peers have 75% less z")


@pytest.mark.parametrize("prefer", ["a >= 3*b", "c = d", "a >= 0.4"])
def test_a_universal_restriction_keeps_its_meaning_in_the_radial_score(prefer):
    """The two scores differ, but have one frontier."""
    table = dict(zip("abcd", random_table(25).T * [[1], [1000], [1], [0.01]], strict=True))
    results = solver.rank(table, ["a", "b"], ["c", "d"], prefer=prefer).ranking
    free = solver.rank(table, ["a", "b"], ["c", "d"]).ranking
    assert [each.radial_score == 1 for each in results] == [each.score >= 1 for each in results]
    assert sum(each.radial_score == 1 for each in results) < sum(each.radial_score == 1 for each in free)


@pytest.mark.parametrize("model", ["universal-radial", "universal-additive", "radial"])
def test_a_unit_is_not_blamed_for_what_it_cannot_change(model):
    table = {"shop": ["Village", "City", "Town"], "staff": [6, 2, 8], "town": [1, 9, 5], "sales": [5, 5, 5]}
    ranked = solver.rank(table, "staff", "sales", fixed="Town", model=model)
    found = by_unit(ranked)
    assert (found["Village"].score, found["Village"].meaning) == (1, "On the frontier")
    assert found["Town"].peers == pytest.approx({"Village": 0.5, "City": 0.5})
    assert found["Town"].target == pytest.approx({"staff": 4, "town": 5, "sales": 5})
    assert found["Town"].radial_score == pytest.approx(0.5)
    assert "'town' is taken to make a unit's work easier" in ranked.notes[0]


@pytest.mark.parametrize("orientation", ["in", "out"])
def test_scale_worked_by_hand(orientation):
    found = by_unit(solver.rank(SHOPS, "staff", "sales", scale=True, orientation=orientation))
    assert [found[shop].scale_efficiency for shop in ("Small", "Best", "Large")] == pytest.approx([0.5, 1, 0.75])
    assert [found[shop].returns for shop in ("Small", "Best", "Large")] == ["increasing", "constant", "decreasing"]
    slow = {"in": (0.5 / 0.6, "increasing"), "out": (0.9, "decreasing")}[orientation]
    assert (found["Slow"].scale_efficiency, found["Slow"].returns) == (pytest.approx(slow[0]), slow[1])


def test_change_worked_by_hand_with_units_that_come_and_go():
    ranked = solver.rank(YEARS, "staff", "sales")
    assert ranked.periods == ("2020", "2021")
    assert_close(parts_of(ranked), [[1.5, 0.75, 2, 1, 0.75], [3, 1.5, 2, 22 / 13, 39 / 44]])
    assert "'year', so that is the period" in ranked.notes[0] and "'Gone' and 'New'" in ranked.notes[-1]
    alone = solver.rank({name: cells[3:] for name, cells in YEARS.items()}, "staff", "sales")
    assert [(each.unit, each.score) for each in ranked.ranking[3:]] == list(alone.scores.items())


@pytest.mark.parametrize("settings", [{}, {"prefer": "a >= 2*b"}, {"fixed": "b"}, {"orientation": "out"}])
def test_catch_up_is_the_ratio_of_the_scores_that_are_shown(settings):
    ranked = solver.rank(panel(), ["a", "b"], ["c", "d"], scale=True, **settings)
    found = {(each.unit, each.period): each for each in ranked.ranking}
    for change in ranked.changes:
        old, new = found[change.unit, "2020"], found[change.unit, "2021"]
        power = -1 if settings.get("orientation") == "out" else 1
        assert change.pure_catch_up == pytest.approx((new.radial_score / old.radial_score) ** power)
        assert change.scale_change == pytest.approx(new.scale_efficiency / old.scale_efficiency)
    assert len(ranked.changes) == 6


def test_an_infeasible_change_has_a_status_and_keeps_the_parts_that_exist():
    table = {"unit": ["A", "B"] * 2, "year": [1, 1, 2, 2], "x": [1, 2, 1, 2], "y": [1, 1, 1, 1], "new": [0, 0, 0, 3]}
    sound, failed = sorted(solver.rank(table, "x", ["y", "new"]).changes, key=lambda change: change.unit)
    assert (sound.status, sound.change) == ("ok", pytest.approx(1))
    assert (failed.status, failed.change, failed.frontier_shift) == ("infeasible", None, None)
    assert failed.catch_up == pytest.approx(2) and "units of '1'" in failed.note


@pytest.mark.parametrize(
    "periods",
    [
        [9, 10.0],
        ["Q4 2019", "Q1 2020"],
        ["2019-Q4", "2020-Q1"],
        ["Dec 2019", "April 2020"],
        ["March", "April"],
        ["FY9", "FY10"],
        ["2019/20", "2020/21"],
        [datetime(2019, 12, 31), datetime(2020, 1, 1)],
    ],
    ids=lambda periods: str(periods[0]),
)
def test_periods_are_put_in_order_of_time(periods):
    frame = pd.DataFrame(YEARS | {"year": [periods[0]] * 3 + [periods[1]] * 3})[::-1]
    assert parts_of(solver.rank(frame, "staff", "sales", period="year"))[0][0] == pytest.approx(1.5)


def test_periods_that_tell_no_order_take_the_tables_or_the_stated_one():
    table = YEARS | {"year": ["before"] * 3 + ["after"] * 3}
    assert "order of the table: 'before' and 'after'" in solver.rank(table, "staff", "sales", period="year").notes[0]
    turned = solver.rank(table, "staff", "sales", period="year", period_order=["after", "before"])
    assert parts_of(turned)[0][0] == pytest.approx(1 / 1.5)


@pytest.mark.parametrize(
    ("changes", "settings", "words"),
    [
        ({}, {"period": ""}, "'A' is in 2 rows. .*period="),
        ({"year": [2020] * 6}, {"period": "year"}, "'A' is in 2 rows of the period '2020'"),
        ({"year": [2020, None, 2020, 2021, 2021, 2021]}, {"period": "year"}, "Row 2 has no period"),
        ({"sales": [2, 2, 4, 3, None, 16]}, {}, "Period '2021'. The unit 'B' has no value"),
        ({}, {"period": "staff"}, "both the period and a criterion"),
        ({}, {"period": "year", "unit": "year"}, "no column names the units"),
        ({}, {"period_order": [2020]}, "lacks '2021'"),
        ({}, {"fixed": ["staff", "sales"]}, "Every criterion is fixed"),
        ({}, {"fixed": "staff", "undesirable": "staff"}, "'staff' is both fixed and undesirable"),
        ({}, {"undesirable": "sales", "model": "radial"}, "There is no output"),
        ({}, {"fixed": "staff", "model": "radial"}, "Every input is fixed"),
        ({}, {"scale": True, "ordinal": "sales"}, "Scale cannot .* ordinal 'sales'"),
        ({}, {"scale": True, "trade": "staff=1:2"}, "Scale cannot .* 'staff=1:2'"),
        ({}, {"bootstrap": 9, "model": "radial", "prefer": "staff >= 0.1"}, "bootstrapped: .* 'staff >= 0.1'"),
        ({}, {"bootstrap": 9, "model": "radial", "ordinal": "staff"}, "bootstrapped: .* ordinal 'staff'"),
        ({"sales": [2, 2, 4, 3, -6, 16]}, {"bootstrap": 9}, "negative values in 'sales'"),
        ({}, {"bootstrap": True}, "at least 2 draws"),
        ({}, {"bootstrap": 10**9}, "more than the limit"),
        ({}, {"bootstrap": 9, "seed": -1}, "The seed is -1"),
    ],
)
def test_what_cannot_be_done_is_refused_by_name(changes, settings, words):
    with pytest.raises(solver.MetalError, match=words):
        solver.rank(YEARS | changes, "staff", "sales", **settings)


@pytest.mark.parametrize(
    ("shops", "words"),
    [("ABCaBC", "'A' and 'a' count as different units"), ("ABCDEF", "no unit is in two periods in a row")],
)
def test_names_that_do_not_return_are_pointed_out(shops, words):
    assert words in solver.rank(YEARS | {"shop": list(shops)}, "staff", "sales", period="year").notes[-1]


def test_periods_keep_their_scores_where_change_has_no_meaning():
    ranked = solver.rank(YEARS, "staff", "sales", ordinal="sales")
    assert (len(ranked.ranking), ranked.changes) == (6, ())
    assert "Change over time is not measured: the levels of the ordinal 'sales'" in ranked.notes[-1]


@needs_glpk
def test_glpk_gives_the_same_study():
    settings = {"model": "radial", "scale": True, "bootstrap": 3, "prefer": "a >= b", "fixed": "d"}
    table = panel(3) | {
        "a": [1, 9, 8, 2, 9, 7],
        "b": [2, 8, 9, 1, 7, 9],
        "c": [7, 5, 8, 9, 6, 9],
        "d": [6, 5, 4, 6, 4, 7],
    }
    highs, glpk = (solver.rank(table, ["a", "b"], ["c", "d"], solver=each, **settings) for each in ("highs", "glpk"))
    assert_close(np.array(parts_of(glpk), dtype=float), np.array(parts_of(highs), dtype=float))
    assert any(each.corrected for each in highs.ranking)
    for ours, theirs in zip(highs.ranking, glpk.ranking, strict=True):
        for name in ("scale_efficiency", "returns", "corrected", "low", "high"):
            assert getattr(theirs, name) == pytest.approx(getattr(ours, name))


def test_the_corners_of_a_frontier():
    points = [(2, 2), (4, 8), (8, 12), (5, 5), (3, 5), (9, 12), (2, 1)]
    assert frontier_corners(points, (-1, 1)) == [(2, 2), (4, 8), (8, 12)]
    assert frontier_corners([(1, 4), (2, 2), (3, 2), (4, 1), (3, 3)], (-1, -1)) == [(1, 4), (2, 2), (4, 1)]


@needs_cases
@pytest.mark.parametrize("orientation", ["in", "out"])
def test_change_matches_the_reference(orientation):
    table = pd.read_csv(CASES / "studies" / "wang_lan2011.csv")
    ranked = solver.rank(table, ["in_capital", "in_labour"], "out_output", orientation=orientation)
    found = {(change.unit, change.period): change for change in ranked.changes}
    expected = read_rows("studies/wang_lan2011.change.csv")
    parts = PARTS if orientation == "in" else PARTS[:3]  # under constant returns, the orientation is of no account
    actual = [[getattr(found[row["unit"], row["period"]], part) for part in parts] for row in expected]
    assert_close(actual, [[float(row[part]) for part in parts] for row in expected])
    assert len(found) == len(expected)


@needs_cases
def test_scale_matches_the_reference():
    table = pd.read_csv(CASES / "ccr1981_pft.csv")
    inputs, outputs = (list(table.filter(regex=f"^{side}_")) for side in ("in", "out"))
    found = by_unit(solver.rank(table, inputs, outputs, scale=True))
    expected = read_rows("studies/ccr1981_pft.scale.csv")
    assert [found[row["unit"]].returns for row in expected] == [row["returns"] for row in expected]
    assert_close(
        [found[row["unit"]].scale_efficiency for row in expected], [float(row["scale_efficiency"]) for row in expected]
    )
