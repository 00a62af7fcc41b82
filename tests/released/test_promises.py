"""What a release offered still works. The files in this folder were written by releases, and are never made again."""

import json
import sqlite3
from contextlib import closing

import pytest

from tests.released.surface import PINNED, surface

SHOP = "joined;spend;city;plan;paid;churn\n" + "".join(
    f"{1 + row % 28:02}.{1 + row % 12:02}.2023;{row * 7 % 31},5 €;{('Köln', 'köln', 'Graz', '')[row % 4]};"
    f"{row % 3};{('yes', 'no')[row % 5 > 1]};{('stays', 'leaves', '?')[row % 7 % 3]}\n"
    for row in range(40)
)
UNDATED, FOR_SPEND = ("shop.csv", "--ignore", "joined"), ("--target", "spend", "--as-symbolic", "plan")

# Withdrawn on purpose, since the gain that it told seldom came true on new rows.
WITHDRAWN = {"json try .further_gain", "kb.Race field 16: further_gain"}
# The fields that came after it are still there, each one place earlier.
MOVED = {
    "kb.Race field 17: further_seconds": "kb.Race field 16: further_seconds",
    "kb.Race field 18: expected_range": "kb.Race field 17: expected_range",
}


@pytest.mark.few_datasets
def test_released_commands_flags_keys_and_functions_are_all_there(base):
    offered = surface(base.path)
    absent = set(PINNED.read_text().splitlines()) - offered - WITHDRAWN
    assert sorted(line for line in absent if MOVED.get(line) not in offered) == []


@pytest.mark.parametrize(
    ("words", "fingerprint", "landmark"),
    [
        (["sample:wine"], "840e5be6c29ce58fcba830e4c9d0c416", 0.977528),
        (["sample:diabetes"], "89034089f9c580d3e8670f0d08d88157", 0.49601),
        ([*UNDATED], "c597a42f97f28dfe4d3e1dcc70c640c4", 0.413793),
        ([*UNDATED, *FOR_SPEND], "fe245ed266395521f0f9d3bfcafd28f5", -0.614871),
        # Landmarks follow the features that a date gives, so only the fingerprint is pinned.
        (["shop.csv"], "dd242ef40a3fdc4cf4dc02fa2a7498f5", None),
        (["shop.csv", *FOR_SPEND, "--ignore", "paid"], "656194482ccd67e5c47ed45a80958104", None),
    ],
)
@pytest.mark.few_datasets
def test_a_table_keeps_its_fingerprint_and_characteristics(
    metal, base, tmp_path, monkeypatch, words, fingerprint, landmark
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "shop.csv").write_text(SHOP, encoding="utf-8")
    metal("advise", *words, "--name", "pinned")
    with closing(sqlite3.connect(base.path)) as db:
        stored, md1 = db.execute("SELECT fingerprint, characteristics FROM overview WHERE name = 'pinned'").fetchone()
    assert stored == fingerprint
    assert landmark is None or json.loads(md1)["landmark_linear"] == pytest.approx(landmark, abs=1e-5)
