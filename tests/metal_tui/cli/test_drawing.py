from rich.cells import cell_len

from metal_tui.output.drawing import drawn
from metal_tui.output.sheet import Field, Sheet

ROWS = [{"name": "東京 {main}", "n": 5, "peers": "Graz 0.50, Lyon 0.25, Porto 0.25"}, {"name": "Graz", "n": 1200}]
SHEET = Sheet("", [Field("name", "Name"), Field("n", "N"), Field("peers", "Peers")], ROWS)


def test_columns_line_up_whatever_the_width_of_their_letters():
    assert drawn(SHEET, 80)[2] == ["東京 {main}      5  Graz 0.50, Lyon 0.25, Porto 0.25", "Graz         1,200  -"]


def test_text_is_folded_to_the_room_and_nothing_is_lost():
    headings, rule, rows = drawn(SHEET, 30)
    assert max(map(cell_len, [*headings, *rows])) <= len(rule) == 30
    assert [row[-10:].strip() for row in rows[:3]] == ["Graz 0.50,", "Lyon 0.25,", "Porto 0.25"]
