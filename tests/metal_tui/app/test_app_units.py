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


async def test_by_products_fixed_columns_and_cautions(launch, toy, tmp_path):
    rows = ["A,1,10,9,5", "B,2,18,2,5", "C,3,24,3,5", "D,4,20,3,5"]
    (tmp_path / "shops.csv").write_text("\n".join(["Shop,Staff,Sales,Returns,Poverty", *rows]))
    async with launch(path=toy.path) as user:
        await user.press("f8", "enter", "j", "j", "j", "u", "j", "f", "f")
        assert user.column("columns", "role_words")[3:] == ["▼ by-product", "fixed: more hinders"]
        await user.press("enter")
        assert "A is on the frontier, but ignores Returns." in user.text
        assert user.column("targets", "kind") == ["cost", "by-product", "benefit", "fixed"]
        await user.press("c")
        assert "(key r)" in user.text


async def test_branches_over_two_years_reach_the_report(launch, toy, tmp_path):
    rows = ["A,2020,1,5,4", "B,2020,2,5,4", "C,2020,4,9,4", "A,2021,1,5,3", "B,2021,5,5,3", "C,2021,4,9,16"]
    (tmp_path / "shops.csv").write_text("\n".join(["Branch,Year,Staff,Town,Sales", *rows]))
    async with launch(path=toy.path) as user:
        await user.press("f8", "enter")
        assert user.column("columns", "role") == ["names", "period", "cost", "cost", "benefit"]
        await user.press("j", "j", "j", "f", "enter", "G")
        assert "First in 2021: A" in user.text and "the index is not a percentage" in user.text
        assert "Could make the same with 80% less" in user.text
        assert user.column("targets", "target")[1] == 5

        await user.press("v", "j", "enter")
        assert user.column("scores", "mainly") == ["frontier fell", "caught up", "fell behind"]
        await user.press("v", "j", "enter")
        assert user.table("scores").row["held_back_by"] == "management"
        await user.press("v", "j", "enter")
        await user.enter("30")
        await user.press("enter")
        assert user.table("scores").row["corrected"] < 0.2
        await user.press("p", "k", "enter")
        assert "How sure in 2020" in user.text

        await user.press("w")
        await user.enter("board.xlsx")
        await user.press("enter")
        assert ".html" in user.notices + user.text and not (tmp_path / "board.xlsx").exists()
        if user.where != "ScoresScreen":
            await user.press("escape")
        await user.press("w", "enter")
        page = (tmp_path / "shops-study.html").read_text()
        assert "with 30 draws" in page and "A unit cannot change Town" in page

        await user.press("v", "enter")
        await user.enter("800000")
        await user.hurry("enter")
        await user.until(lambda: "Esc stops" in user.text)
        await user.press("escape")
        assert "First in 2020" in user.text and user.app.jobs.wait(30)
