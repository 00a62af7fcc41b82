import random

import pytest

from kb.reading.strict import BadCell, read_strictly
from kb.types.request import ReadOptions
from solver.errors import MetalError
from solver.names import find_name


def test_only_an_empty_cell_is_a_gap_in_text(save):
    table = read_strictly(save("Unit Name,cost\nNA,1\nnull,NA\n,3\n 007 ,\n"))
    assert table.text("unit_name") == ["NA", "null", None, "007"]
    assert table.numbers("COST") == [1, None, 3, None]
    assert (table.has("UnitName"), table.has("sales"), table.find("cost ")) == (True, False, "cost")


def test_floats_round_trip_exactly(save):
    rng = random.Random(0)
    numbers = [rng.uniform(-1, 1) * 10 ** rng.randint(-30, 30) for _ in range(200)]
    text = "unit;x\n" + "".join(f"u;{number!r}\n" for number in numbers)
    assert read_strictly(save(text)).numbers("x") == read_strictly(save(text.replace(".", ","))).numbers("x") == numbers


def test_a_bad_cell_knows_its_place(save):
    table = read_strictly(save('Report\n\nunit,cost,sales\n"two\nlines",1,2\n\n,,\nb,about 5,3\n'))
    assert [table.line(0), table.line(1)] == [4, 8]
    with pytest.raises(BadCell, match="Line 8, column 'cost': 'about 5' is not a number") as caught:
        table.numbers("Cost")
    assert caught.value.row == 1


@pytest.mark.parametrize("cells", [("5 ms", "2 s"), ("$5", "€2"), ("95%", "0.9"), ("1", "inf"), ("1", "1e999")])
def test_numbers_that_do_not_compare_are_refused(cells, save):
    with pytest.raises(BadCell):
        read_strictly(save("unit,x\na,{}\nb,{}\n".format(*cells))).numbers("x")


def test_an_ambiguous_number_needs_evidence_or_the_option(save):
    path = save("unit;cost\na;950\nb;1.250\n")
    with pytest.raises(MetalError, match=r"Line 3, column 'cost': '1\.250'.*decimal="):
        read_strictly(path).numbers("cost")
    assert read_strictly(path, ReadOptions(decimal=",")).numbers("cost") == [950, 1250]
    table = read_strictly(save("unit;cost;share\na;950;0,5\nb;1.250;95,3\n"))
    assert table.numbers("cost") == [950, 1250]
    assert "thousands separator" in table.notes[0]


def test_a_firm_may_be_called_total(save):
    text = "unit,cost\nShell,4\nBP,5\nTotal,{}\n"
    assert read_strictly(save(text.format(7))).text("unit") == ["Shell", "BP", "Total"]
    assert read_strictly(save(text.format(9))).text("unit") == ["Shell", "BP"]


@pytest.mark.parametrize(
    ("text", "names", "rows"),
    [
        ("land,2019,2020\na,5,7\nb,6,9\n", ("land", "2019", "2020"), 2),
        (",cost,sales\na,5,7\nb,6,9\n", ("column 1", "cost", "sales"), 2),
        ("a,5,7\nb,6,9\n", ("column 1", "column 2", "column 3"), 2),
        ("unit,cost\na,5\n", ("unit", "cost"), 1),
        ("file\nmy first.csv\nmy second.csv\n", ("file",), 2),
        ("file,target,task\na.csv,,\nb.csv,y,\nc.csv,,\n", ("file", "target", "task"), 3),
        ("unit,a,b\nx,n/a,n/a\ny,1,2\nz,3,4\n", ("unit", "a", "b"), 3),
        ("unit,a,b\nx,low,high\ny,1,2\nz,3,4\n", ("unit", "a", "b"), 3),
        ("unit,a,b\nx,1,2\ny,3,4\nz,,\n", ("unit", "a", "b"), 3),
        ("unit,a,\nx,1,oops\ny,3,4\nz,5,6\n", ("unit", "a", "column 3"), 3),
    ],
)
def test_small_tables_keep_all_their_rows(text, names, rows, save):
    table = read_strictly(save(text))
    assert (table.names, len(table)) == (names, rows)


def test_names_match_exactly_before_loosely():
    known = ["Skew.Maxis", "Skew.maxis", "random_forest"]
    assert find_name("Skew.maxis", known, "column") == "Skew.maxis"
    assert find_name("Random Forest", known, "algorithm") == find_name("random-forest", known, "algorithm") == known[2]
    with pytest.raises(MetalError, match=r"could be .* or "):
        find_name("skew.maxis", known, "column")
    with pytest.raises(MetalError, match=r"no algorithm 'forrest'\. Did you mean 'random_forest'"):
        find_name("forrest", known, "algorithm")
