from dataclasses import replace

import psutil
import pytest
from click.testing import CliRunner

from kb import service
from kb.types.criteria import COSTS
from metal_tui.cli import cli
from metal_tui.output.ranks import ranks_sheet
from tests.consulting import stored_advice

pytestmark = pytest.mark.few_datasets


async def test_the_ranking_sorts_explains_plots_and_compares(launch, advice, base):
    async with launch(advice) as user:
        assert user.lines[-1].rstrip().endswith("Quit") and "Clarity" in user.text
        await user.press("j")
        assert f"Why {advice.title(advice.ranking[1].algorithm)} stands here" in user.text
        await user.press("s", "s", "S")
        assert user.column("ranking", "algorithm") == sorted((e.algorithm for e in advice.ranking), reverse=True)

        await user.press("v")
        assert "against training time" in user.text
        await user.press("a")
        assert "against time for 1,000 rows" in user.text
        await user.press("v")
        assert "Under balanced, cutting the training time to a tenth is worth 0.1 to 0.5 points" in user.text

        await user.press("c", "j", "j", "enter")
        other = stored_advice(base, "customers", base.profile("fast-training"))
        old = {entry.algorithm: entry.rank for entry in advice.ranking}
        assert user.column("comparison", "move") == [old[entry.algorithm] - entry.rank for entry in other.ranking]
        await user.press("enter")
        assert "fast-training · reliability 0." in user.text and "not saved" in user.text
        await user.press("ctrl+s")
        assert "not saved" not in user.text and stored_advice(base, "customers").profile == "fast-training"
        await user.press("f", "home", "enter")
        assert user.app.advice.profile == "balanced"


async def test_things_to_take_away(launch, advice, tmp_path):
    async with launch(advice, size=(160, 45)) as user:
        assert all(title in user.text for title in ("stands here", "against training time", "Reliability is"))
        await user.press("y")
        assert user.app.clipboard == user.table("ranking").sheet.as_csv()
        await user.press("w")
        await user.enter("no/such/folder.html")
        await user.press("enter")
        assert "its folder does not exist" in user.text and "Saved" not in user.notices
        await user.enter("client.html")
        await user.press("enter")
        assert "<svg" in (tmp_path / "client.html").read_text() and "Saved" in user.notices
        await user.press("x", "e", "enter")
        assert "def predict" in (tmp_path / f"train_{advice.ranking[0].algorithm}.py").read_text()


@pytest.mark.fresh_workers
async def test_measuring_can_be_stopped_and_leaves_no_worker(launch, advice, base):
    others = set(psutil.Process().children())
    async with launch(advice) as user:
        await user.press("m")
        await user.hurry("y")
        await user.until(lambda: set(psutil.Process().children()) - others)
        await user.hurry("f7")
        assert user.where == "MeasuringScreen" and "under way" in user.notices
        await user.press("escape")
        assert "Stopped" in user.text and not base.record("customers").canonical
        assert set(psutil.Process().children()) <= others
        await user.press("escape")
        assert user.where == "RankingScreen"


def test_ties_are_marked_and_what_is_set_aside_comes_last(advice):
    first, second, third, *_ = advice.ranking
    ranking = (replace(first, rank=1), replace(second, rank=1))
    sheet = ranks_sheet(replace(advice, ranking=ranking, set_aside=(replace(third, rank=None),)))
    assert [row[0] for row in sheet.shown_rows()] == ["=1", "=1", "-"]
    assert set(COSTS) <= {field.key for field in sheet.shown_fields}


async def test_an_exported_ranking_is_the_one_that_the_command_writes(launch, advice, base, tmp_path):
    service.Consultation.resume(base, "customers", advice.preferences.amended(limits=["understandability >= 2"])).save()
    async with launch(stored_advice(base, "customers")) as user:
        assert None in user.column("ranking", "rank")
        await user.press("e", "enter", "y")
    CliRunner().invoke(cli, ["--kb", str(base.path), "show", "customers", "-o", "shown.csv"], catch_exceptions=False)
    assert (tmp_path / "customers-ranking.csv").read_bytes() == (tmp_path / "shown.csv").read_bytes()
    assert user.app.clipboard.encode() == (tmp_path / "shown.csv").read_bytes()
