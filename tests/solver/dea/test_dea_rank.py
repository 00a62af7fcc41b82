"""`solver.rank` and `score_tables` as their callers see them."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import solver
from solver.dea.checks import MOST_UNITS
from solver.dea.clashes import ClashError
from solver.dea.matrix import compile_programme
from solver.dea.scoring import score_tables
from tests.solver.dea.dea_support import UNIVERSAL, needs_glpk, random_table

SHOPS = {
    "shop": ["North", "South", "East", "West"],
    "Staff [FTE]": [2, 4, 4, 8],
    "rent": [1, 3, 2, 2],
    "sales": [4, 6, 2, 9],
    "service": ["low", "High", "mid", "mid"],
}


def rank_shops(changes=None, inputs=("Staff [FTE]",), outputs=("sales",), **settings):
    return solver.rank(SHOPS | (changes or {}), inputs, outputs, **settings)


def test_a_ranking_worked_by_hand():
    ranked = rank_shops(model="radial", rts="crs", normalise="none")
    assert list(ranked.scores) == ["North", "South", "West", "East"]
    assert list(ranked.scores.values()) == pytest.approx([1, 0.75, 0.5625, 0.25])
    south = ranked.ranking[1]
    assert (south.rank, south.status) == (2, "ok")
    assert south.peers == pytest.approx({"North": 1.5})
    assert south.weights == pytest.approx({"Staff [FTE]": 0.25, "sales": 0.125})
    assert south.target == pytest.approx({"Staff [FTE]": 3, "sales": 6})


def test_output_orientation_gives_phi_and_ranks_the_lowest_first():
    ranked = rank_shops(model="radial", orientation="out")
    assert [(each.rank, each.unit) for each in ranked.ranking] == [
        (1, "North"),
        (1, "South"),
        (1, "West"),
        (4, "East"),
    ]
    assert ranked.scores["East"] == pytest.approx(3)


def test_an_infeasible_unit_comes_last_with_the_way_out():
    ranked = rank_shops(model="super")
    west = ranked.ranking[-1]
    assert (west.unit, west.status, west.rank, west.score, west.peers) == ("West", "infeasible", None, None, {})
    assert "universal" in west.note
    assert "1 of 4 units is infeasible" in ranked.notes[0]


@pytest.mark.parametrize("back_end", ["highs", pytest.param("glpk", marks=needs_glpk)])
def test_a_unit_that_cannot_meet_a_bound_is_told_which(back_end):
    ranked = rank_shops(model="radial", prefer=["staff[fte] >= 1.5", "sales <= 9"], solver=back_end)
    notes = {each.unit: each.note for each in ranked.ranking if each.status == "infeasible"}
    assert notes == {"West": "No weights for this unit meet 'staff[fte] >= 1.5'. Loosen it."}


def test_a_unit_with_no_input_is_infeasible_in_a_ratio_model():
    assert "inputs are all 0" in rank_shops({"Staff [FTE]": [2, 4, 0, 8]}, model="radial").ranking[-1].note


@pytest.mark.parametrize(
    ("model", "clashing"),
    [
        ("universal-radial", ["a >= 0.6", "c >= 0.6"]),
        ("universal-radial", ["a + b + c + d = 0"]),
        ("universal-additive", ["a >= 2*b", "b >= 2*a"]),
        ("universal-additive", ["b = 0"]),
        ("radial", ["a >= 2", "a <= 1"]),
        ("super", ["a + b >= 2*(c + d)", "c + d >= a + b"]),
    ],
)
def test_a_clash_names_its_preferences_and_no_others(model, clashing):
    table = dict(zip("abcd", random_table(5).T, strict=True))
    with pytest.raises(ClashError) as refusal:
        solver.rank(table, ["a", "b"], ["c", "d"], model=model, prefer=["c >= d", *clashing, "d <= 5*c"])
    assert list(refusal.value.preferences) == clashing
    assert all(text in str(refusal.value) for text in clashing)


def test_a_trade_off_can_clash_with_a_restriction():
    with pytest.raises(ClashError, match=r"'rent >= sales' and 'rent=0.1:0.5' clash"):
        rank_shops(inputs=["rent"], prefer=["rent >= sales"], trade=["rent=0.1:0.5"])


def test_a_traded_cost_has_its_target_in_natural_units():
    ranked = rank_shops(trade="staff [fte]=0.1:0.5@1")
    assert [each.target for each in ranked.ranking] == [pytest.approx({"Staff [FTE]": 8, "sales": 9})] * 4


def test_a_trade_off_prices_each_level_of_an_ordinal_output():
    table = {"accuracy": [0.90, 0.895, 0.875], "clarity": [0, 1, 2], "time": [1, 1, 1]}
    for coding in ("cook", "single"):
        settings = {"inputs": "time", "outputs": ["accuracy", "clarity"], "ordinal": f"clarity:{coding}"}
        firsts = [solver.rank(table, trade=f"clarity={worth}", **settings).ranking[0].unit for worth in (0.1, 1, 3)]
        assert firsts == ["1", "2", "3"]


@pytest.mark.parametrize("coding", ["cook", "single"])
def test_ordinal_words_are_their_positions(coding):
    outputs = ["sales", "service"]
    words = rank_shops(outputs=outputs, ordinal=[f"service:{coding}=low<mid<high"])
    assert words == rank_shops({"service": [0, 2, 1, 1]}, outputs=outputs, ordinal=[f"service:{coding}"])


def test_dropped_columns_and_preferences_are_noted():
    ranked = rank_shops({"rent": [5] * 4}, inputs=["Staff [FTE]", "rent"], prefer=["rent >= sales"])
    assert "'rent' is the same for all units" in ranked.notes[0]
    assert "'rent >= sales'" in ranked.notes[1]
    assert all((each.weights["rent"], each.target["rent"]) == (0, 5) for each in ranked.ranking)


def test_constant_criteria_tie_all_units():
    ranked = rank_shops({"Staff [FTE]": [1] * 4, "sales": [2] * 4})
    assert {(each.rank, each.score) for each in ranked.ranking} == {(1, 1)}
    assert "all tie" in ranked.notes[0]


def test_a_data_frame_and_loosely_typed_names():
    assert solver.rank(pd.DataFrame(SHOPS, index=[9, 3, 3, 0]), "staff[fte]", "SALES", unit="Shop") == rank_shops()


@pytest.mark.parametrize(
    ("changes", "settings", "words"),
    [
        ({"sales": [4, None, 2, 9]}, {}, "'South' has no value in the column 'sales'"),
        ({"sales": [4, 6, pd.NA, 9]}, {}, "'East' has no value in the column 'sales'"),
        ({"sales": [4, 6, 2, "lots"]}, {}, "'West' has 'lots' in the column 'sales'"),
        ({"sales": [np.inf, 6, 2, 9]}, {}, "'North' has inf in the column 'sales'"),
        ({"sales": [4, -6, 2, 9]}, {"rts": "crs"}, "'South' has -6 in the column 'sales'"),
        ({"rent": [1, 0, 2, 2]}, {"inputs": "rent", "trade": "rent=1:2"}, "'South' has 0 .* floor"),
        ({"sales": [1e12, 1e12, 1e12 + 1, 1e12]}, {"rts": "crs"}, "'sales' varies by only 1 "),
        ({"sales": [4, 6]}, {}, "'sales' has 2 values"),
        ({"shop": ["A", "B", "A ", "C"]}, {}, "'A' is in 2 rows"),
        ({"shop": ["A", "", "B", "C"]}, {}, "Row 2 has no name"),
        ({}, {"outputs": "sale"}, "Did you mean 'sales'"),
        ({}, {"outputs": "service", "ordinal": "service=low<high"}, "'East' has 'mid' .* 'low' and 'high'"),
        ({"Staff [FTE]": []}, {}, "no units"),
        ({"Staff [FTE]": range(MOST_UNITS + 1)}, {}, "the limit is"),
    ],
)
def test_a_bad_table_is_refused_by_name(changes, settings, words):
    with pytest.raises(solver.MetalError, match=words):
        rank_shops(changes, **settings)


@pytest.mark.parametrize(
    ("changes", "settings", "setting", "value"),
    [
        ({"sales": [4, -6, 2, 9]}, {"rts": "crs"}, "rts", "vrs"),
        ({"sales": [4, -6, 2, 9]}, {"model": "radial"}, "model", "universal-radial"),
        ({}, {"prefer": "sales >= 0.1", "model": "universal-additive"}, "model", "universal-radial"),
        ({}, {"trade": "staff[fte]=1:2", "rts": "crs"}, "rts", "vrs"),
        ({}, {"outputs": "service"}, "ordinal", "service=low<mid<high"),
    ],
)
def test_a_remedy_names_the_argument_that_mends_the_call(changes, settings, setting, value):
    with pytest.raises(solver.MetalError) as refusal:
        rank_shops(changes, **settings)
    remedy = refusal.value.remedies[0]
    assert (remedy.setting, remedy.value) == (setting, value)
    assert remedy.action not in refusal.value.cause
    assert rank_shops(changes, **settings | {setting: value}).ranking[0].rank == 1


def test_a_missing_glpsol_is_explained(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(solver.MetalError, match="glpk-utils"):
        rank_shops(solver="glpk")


@pytest.mark.skipif(sys.platform == "win32", reason="the stand-ins are shell scripts")
@pytest.mark.parametrize(
    "program",
    [
        "not a program",
        "#!/bin/sh\necho 'cannot load libglpk' >&2; exit 127",
        '#!/bin/sh\n[ "$1" = --version ] && echo "GLPSOL--GLPK LP/MIP Solver 5.0"',
    ],
    ids=["not-a-program", "lacks-a-library", "only-tells-its-version"],
)
def test_a_glpsol_that_cannot_start_gets_one_plain_refusal(program, monkeypatch, tmp_path, capfd, caplog):
    (tmp_path / "glpsol").write_text(program)
    (tmp_path / "glpsol").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(solver.MetalError, match="does not run") as refusal:
        rank_shops(solver="glpk")
    assert (refusal.value.remedies[-1].setting, refusal.value.remedies[-1].value) == ("solver", "highs")
    assert (*capfd.readouterr(), caplog.text) == ("", "", "")


@pytest.mark.parametrize("model", ["universal-radial", "universal-additive", "radial"])
def test_progress_rises_from_none_to_all(model):
    reports = []
    table = dict(zip("abcd", random_table(150).T, strict=True))
    solver.rank(table, ["a", "b"], ["c", "d"], model=model, progress=lambda *report: reports.append(report))
    assert (reports[0], reports[-1]) == ((0, 150), (150, 150))
    assert len(reports) > 50
    assert reports == sorted(set(reports))


def test_threads_get_the_same_scores_and_print_nothing(capfd):
    tables = [random_table(units) for units in (0, 1, 2, 9, 18)]
    expected = [score_tables(ranker, tables) for ranker in UNIVERSAL * 2]
    compile_programme.cache_clear()
    with ThreadPoolExecutor(4) as pool:
        actual = list(pool.map(score_tables, UNIVERSAL * 2, [tables] * 8))
    np.testing.assert_equal(actual, expected)
    assert [len(scores) for scores in actual[0]] == [0, 1, 2, 9, 18]
    assert capfd.readouterr() == ("", "")


def test_building_a_ranker_imports_no_numerical_library():
    script = (
        "import sys, solver, solver.errors; solver.Ranker(['a'], ['b'], prefer=['a >= b'], trade=['a=1:2']);"
        "print(sorted({'numpy', 'scipy', 'pyomo', 'highspy', 'pandas'} & set(sys.modules)))"
    )
    root = Path(solver.__file__).parents[1]
    assert subprocess.run([sys.executable, "-c", script], cwd=root, capture_output=True, text=True).stdout == "[]\n"
