import pytest

from metal_tui.output.predictions import predictions_tab


class Kept(list):
    """Batches of rows with one kept cell."""

    header = ("kept",)
    n_rows = 0


@pytest.mark.parametrize(
    ("batches", "cells"),
    [
        ([["980", "2.5", "1.251", ""]], [980, 2.5, 1.251, ""]),
        ([["980", "1.251"]], ["980", "1.251"]),
        ([["3.1", "3.10"]], ["3.1", "3.10"]),
        ([["980"], ["1.251", "007", "5"]], [980, "1.251", "007", 5]),
    ],
)
def test_a_kept_cell_becomes_a_number_only_if_it_stays_what_it_was(batches, cells):
    tab = predictions_tab(Kept([(cell,) for cell in batch] for batch in batches))
    assert [cell for (cell,) in tab.rows] == cells
