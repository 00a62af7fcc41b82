import pytest

from kb.reading.criteria import guess_columns
from kb.reading.strict import read_strictly

NUMBERS = ["7", "3", "5"]


def roles(tmp_path, columns):
    lines = [columns, *zip(*columns.values(), strict=True)]
    (tmp_path / "t.csv").write_text("".join(";".join(line) + "\n" for line in lines))
    return [column.role + "?" * column.unsure for column in guess_columns(read_strictly(tmp_path / "t.csv"))]


@pytest.mark.parametrize(
    ("role", "names"),
    [
        ("cost", ["Sales staff", "Cost of sales", "trainTime", "error_rate", "in_income", "Salaries (k€)"]),
        ("benefit", ["Sales per employee", "Revenue last year", "ROC AUC", "out_doctor", "Cost savings"]),
        ("by-product", ["Complaints", "Re-admissions", "CO2 emissions"]),
        ("ignored", ["Year", "zip code"]),
    ],
)
def test_a_name_says_whether_less_or_more_is_better(tmp_path, role, names):
    found = roles(tmp_path, {"shop": ["a", "b", "c"], **dict.fromkeys(names, NUMBERS)})
    assert found == ["names", *[role] * len(names)]


def test_other_columns_are_guessed_by_their_place_and_their_cells(tmp_path):
    unknown = {"Filiale": ["1", "2", "3"], "Personal": NUMBERS, "Miete": NUMBERS, "Umsatz": NUMBERS}
    assert roles(tmp_path, unknown) == ["names", "cost?", "cost?", "benefit?"]
    mixed = {
        "id": NUMBERS,
        "region": ["N", "N", "S"],
        "town": ["a", "b", "c"],
        "staff": ["1", "", "2"],
        "rent": ["1", "2", "tbc"],
        "hours": ["8", "8", "8"],
        "quality": ["High", "low", "mid"],
    }
    assert roles(tmp_path, mixed) == ["ignored", "ignored", "names", "ignored?", "ignored?", "ignored", "benefit"]


def test_names_that_repeat_beside_a_year_or_date_are_units_in_periods(tmp_path):
    figures = {"staff": ["1", "2", "3", "4"], "sales last year": ["5", "5", "6", "6"]}
    names = ["a", "b", "a", "b"]
    years = ["2020", "2020", "2021", "2021"]
    expected = ["names", "period", "cost", "benefit"]
    assert roles(tmp_path, {"branch": names, "year": years} | figures) == expected
    assert roles(tmp_path, {"Filiale": ["7", "9", "7", "9"], "Jahr": years} | figures) == expected
    assert roles(tmp_path, {"id": ["1", "2", "3", "4"], "branch": names, "year": years} | figures)[1:] == expected
    assert roles(tmp_path, {"branch": names} | figures) == ["ignored", "cost", "benefit"]
    assert "period" not in roles(tmp_path, {"shop": ["a", "b", "c", "d"], "region": names, "year": years} | figures)
