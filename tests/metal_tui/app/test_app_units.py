import json

import pandas as pd
import pytest
from openpyxl import load_workbook

SHOPS = {
    "Shop": ["North", "=South", "East", "West"],
    "Staff": [2, 4, 4, 1],
    "Rent": [3, 1, 5, 9],
    "Look": ["plain", "smart", "plain", "plain"],
    "Sales": [4, 6, 2, 3],
}


async def test_a_spreadsheet_is_marked_restricted_ranked_and_exported(launch, metal, toy, tmp_path):
    with pd.ExcelWriter(tmp_path / "shops.xlsx", engine_kwargs={"options": {"strings_to_formulas": False}}) as book:
        pd.DataFrame(SHOPS).to_excel(book, index=False)
    async with launch(path=toy.path) as user:
        assert "Rank my own table" in user.text
        await user.press("f8", "enter")
        assert user.column("columns", "role") == ["names", "cost", "cost", "ignored", "benefit"]
        await user.press("j", "j", "j", "b")
        await user.enter("plain < fancy")
        await user.press("enter")
        assert "The order lacks 'smart'" in user.text
        await user.enter("plain < smart")
        await user.press("enter", "enter")
        free = user.column("scores", "score")

        await user.press("r")
        await user.enter("staf >= 9*rent")
        await user.press("enter")
        assert "Did you mean 'Staff'" in user.text
        await user.enter("rent >= 9*staff")
        await user.press("enter", "G", "f2", "f8")
        words = ["--inputs", "staff,rent", "--outputs", "look,sales", "--ordinal", "look=plain<smart"]
        run = metal("rank", "shops.xlsx", *words, "--prefer", "rent >= 9*staff", "--format", "json")
        expected = json.loads(run.stdout)["ranking"]
        assert user.column("scores", "score") == [unit["score"] for unit in expected] != free
        last = expected[-1]
        assert user.column("targets", "actual") == [1, 9, "plain", 3] and last["unit"] == "West"
        assert user.column("targets", "target")[:2] == [last["target"]["Staff"], last["target"]["Rent"]]
        assert "Its peers do better" in user.text

        await user.press("e")
        await user.enter("shops.xlsx")
        await user.press("enter")
        assert "holds data that METAL reads" in user.text
        await user.press("escape", "e", "enter")
        book = load_workbook("shops-ranking.xlsx")
        header, first, *_, worst = book["Ranking"].values
        assert first[1] == "=South" and header[5:7] == ("actual_Staff", "target_Staff")
        assert worst[5:7] == pytest.approx((1, last["target"]["Staff"]))
        assert ("Restriction", "rent >= 9*staff") in book["Settings"].values

        await user.press("escape", "k", "x", "enter")
        assert "no criterion 'rent'" in user.text and "Press r" in user.text
