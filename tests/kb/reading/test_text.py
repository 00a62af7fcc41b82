"""Free text as an attribute, in training and in new rows."""

import numpy as np
import pandas as pd
import pytest

from kb.reading.applying import NewRows
from kb.reading.load import read_table
from kb.types.request import DataRequest
from solver.errors import MetalError

REVIEWS = [f"Visit {at} was {['good, and quick', 'slow and dear'][at % 2]}" for at in range(20)]
CLASSES = ["up", "down"] * 10


@pytest.fixture
def reviews():
    rows = [[text, at % 7 / 2, "uvw"[at % 3], CLASSES[at]] for at, text in enumerate(REVIEWS)]
    return [["review", "bill", "shop", "y"], *rows]


def values(column):
    return [None if pd.isna(cell) else cell for cell in column]


def new_texts(table, data, name="review"):
    return [text for batch in NewRows(table.reading, data) for text in values(batch.attributes[name])]


def test_free_text_is_an_attribute_with_gaps(reviews, load, save):
    reviews[1][0], reviews[2][0], reviews[3][0] = "", "N/A", "  Two  spaces, CAPITALS and a stop.  "
    expected = [None, None, "Two  spaces, CAPITALS and a stop.", *REVIEWS[3:]]
    table = load(reviews, target="y")
    assert (table.columns[0].role, table.columns[0].reason, table.notes) == ("text", "free text", ())
    assert table.reading.attributes[0].is_text and table.missing_share == 2 / 60
    assert values(table.attributes.sort_index()["review"]) == new_texts(table, save(reviews)) == expected


@pytest.mark.parametrize(
    ("start", "role"),
    [
        ("送货很快，质量也很好", "text"),
        ("とても使いやすくて満足です", "text"),
        ("สินค้าคุณภาพดีมากจัดส่งรวดเร็ว", "text"),
        ("배송이 빠르고 품질이 좋아요", "text"),
        ("王小明", "ignored"),
        ("ヤマダ タロウ", "ignored"),
    ],
)
def test_prose_is_text_in_any_script(start, role, load_column):
    assert load_column([f"{start}{at}x" for at in range(20)])[1].role == role


def test_a_batch_of_gaps_has_the_type_of_training(reviews, load):
    table = load(reviews)
    (batch,) = NewRows(table.reading, {"review": None, "bill": 1, "shop": "u"})
    assert batch.attributes["review"].isna().all()
    assert batch.attributes["review"].dtype == table.attributes["review"].dtype


def test_a_dict_of_single_values_is_one_row(reviews, load):
    rows = NewRows(load(reviews).reading, {"Review": "Never seen before", "bill": 2, "shop": "v"})
    (batch,) = rows
    assert (batch.attributes.to_numpy().tolist(), rows.notes) == ([["Never seen before", 2, "v"]], [])


def test_numbers_asked_for_as_text_keep_their_spelling(load, save):
    codes = ["007", "1.50", "1e3", "12"] * 5
    table = load([["code", "y"], *zip(codes, CLASSES, strict=True)], text=("code",))
    assert (table.columns[0].role, table.columns[0].reason) == ("text", "as asked")
    assert values(table.attributes.sort_index()["code"]) == codes
    assert new_texts(table, save("code\n007\n1,250\n"), "code") == ["007", "1,250"]


def test_codes_that_a_gap_made_floats_are_the_same_text():
    frame = pd.DataFrame({"code": [123456789012, 7, np.nan, 8] * 5, "y": CLASSES})
    table = read_table(DataRequest("frame", text=("code",)), frame)
    expected = ["123456789012", "7", None, "8"] * 5
    assert values(table.attributes.sort_index()["code"]) == new_texts(table, frame, "code") == expected
    assert new_texts(table, {"code": 123456789012}, "code") == expected[:1]


def test_a_table_of_text_alone(load, save):
    table = load([["review", "y"], *zip(REVIEWS, CLASSES, strict=True)])
    assert table.attributes.shape == (20, 1)
    assert new_texts(table, save("review\nGood, very good\n\nBad; too slow\n")) == [
        "Good, very good",
        None,
        "Bad; too slow",
    ]


def test_a_last_row_with_only_its_text_is_no_footnote(reviews, load, save):
    new = [reviews[0], reviews[1], [REVIEWS[1], "", "", ""]]
    assert new_texts(load(reviews), save(new)) == REVIEWS[:2]


def test_the_fingerprint_follows_the_text(reviews, load):
    before = load(reviews)
    reviews[1][0] += " indeed"
    assert load(reviews).fingerprint != before.fingerprint


def test_text_that_never_varies_is_of_no_use(load_column):
    assert load_column(["the same old words"] * 12, text=("x",))[1].reason == "constant"


def test_a_column_has_one_asked_role(reviews, load):
    with pytest.raises(MetalError, match="both symbolic and text"):
        load(reviews, symbolic=("shop",), text=("shop",))


@pytest.mark.parametrize(
    ("name", "cells", "warns"),
    [
        ("y", range(1, 41), True),
        ("y", [*range(1, 20), "", *range(21, 41)], True),
        ("order_id", range(1000, 41000, 1000), True),
        ("price", range(1000, 41000, 1000), False),
        ("y", [at + 0.5 for at in range(40)], False),
        ("y", [at // 2 * 3 for at in range(60)], False),
        ("y", [f"2024-01-{at:02}" for at in range(1, 31)], False),
    ],
)
def test_a_target_that_looks_like_an_identifier_gets_a_warning(name, cells, warns, load):
    table = load([["x", name], *([at % 7 / 2, cell] for at, cell in enumerate(cells))])
    warnings = [note for note in table.notes if "looks like an identifier" in note]
    assert table.task == "regression"
    assert [note.remedies[0].setting for note in warnings] == ["target"] * warns
