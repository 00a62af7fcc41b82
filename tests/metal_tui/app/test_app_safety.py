import subprocess
import sys
import threading

import pytest

from kb import service
from kb.types.request import DataRequest
from metal_tui.screens.ranking import RankingScreen
from solver.errors import Note, Remedy

pytestmark = pytest.mark.few_datasets


HOSTILE = "[/x]=1+1<b>\x1b[2J"
SHOWN = "[/x]=1+1<b>\\x1b[2J"


async def test_hostile_names_stay_text_on_every_screen(launch, base, customers, tmp_path):
    customers.rename(columns={"age": "weight [kg]", "churn": HOSTILE}).to_csv(tmp_path / "odd.csv", index=False)
    base.save_profile("[bold]mine", base.profile("accuracy"), "[/] \x07")
    async with launch(request=DataRequest("odd.csv", name=HOSTILE), size=(160, 45), notifications=True) as user:
        assert "weight [kg]" in user.text
        await user.press("enter", "enter", "f", "end")
        assert "[bold]mine [/] \\x07" in user.text
        for key in ("enter", "f2", "f4", "f5", "f6", "f7", "m", "enter", "x", "n"):
            await user.press(key)
            assert SHOWN in user.text and "\x1b" not in user.text, key
        assert "Renamed [/x]" in user.text
        await user.press("slash")
        await user.enter("\x1b]0;title\x07")
        assert "\x1b" not in user.text and "No dataset matches" in user.text


async def test_no_error_ends_the_app(launch, advice, monkeypatch):
    def broken(*_, **__):
        raise ZeroDivisionError("[/boom]")

    async with launch(advice, notifications=True) as user:
        with monkeypatch.context() as patch:
            patch.setattr(RankingScreen, "action_sort", broken)  # in an action
            await user.press("s")
            assert "ZeroDivisionError: [/boom]" in user.notices
            for name in ("chart_of", "service.Consultation.explain"):  # in a handler, then in a job
                patch.undo()
                user.app.faults.clear()
                patch.setattr(f"metal_tui.screens.ranking.{name}", broken)
                await user.press("j")
                assert user.app.faults
        user.app.faults.clear()
        user.app.clear_notifications()
        await user.press("j")
        assert f"Why {advice.title(advice.ranking[3].algorithm)} stands here" in user.text


async def test_a_damaged_knowledge_base_gets_a_plain_message(launch, tmp_path):
    (tmp_path / "notes.db").write_text("shopping list")
    async with launch(path=tmp_path / "notes.db") as user:
        await user.press("f7", "enter")
        assert "not a METAL knowledge base" in user.notices and user.app.is_running
    assert (tmp_path / "notes.db").read_text() == "shopping list"


async def test_slow_work_shows_itself_and_never_overwrites_newer_work(launch):
    started, release, results = threading.Event(), threading.Event(), []

    def slow():
        started.set()
        release.wait(60)
        return "old"

    async with launch() as user:
        user.app.jobs.start(user.app, "job", slow, results.append, label="Pondering")
        await user.until(lambda: started.is_set() and "Pondering…" in user.text)
        await user.hurry("s")
        await user.until(lambda: user.app.focused.value == "s")
        user.app.jobs.start(user.app, "job", lambda: "new", results.append)
        release.set()
        await user.settle()
        assert results == ["new"] and "Pondering" not in user.text


async def test_help_palette_and_theme(launch, advice):
    async with launch(advice) as user:
        await user.press("question_mark")
        assert "Really train algorithms" in user.text
        await user.press("end")
        await user.until(lambda: "Spearman" in user.text)
        await user.press("escape", "f5", "down", "f1")
        assert "Each change ranks again" in user.text
        await user.press("escape")
        commands = {command.title: command for command in user.app.get_system_commands(user.app.screen)}
        assert {"Save as profile", "Export", "Knowledge", "Theme", "Quit"} <= set(commands)
        await user.press("ctrl+p")
        await user.enter("knowledge")
        await user.until(lambda: "(F7 or b)" in user.text and "(Esc or q)" not in user.text)
        await user.press("enter")
        await user.until(lambda: user.where == "KnowledgeScreen")
        user.app.theme = "nord"
        await user.settle()
    async with launch() as user:
        assert user.app.theme == "nord"


def test_the_first_screen_imports_no_numerical_library():
    program = "import sys, metal_tui.app, metal_tui.screens.data; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout.split()
    assert "textual" in loaded and not {"numpy", "pandas", "scipy", "sklearn", "pyomo", "highspy"} & set(loaded)


async def test_no_export_replaces_the_knowledge_base_or_the_data(launch, base, customers_csv):
    before = customers_csv.read_bytes()
    async with launch(request=DataRequest("customers.csv")) as user:
        for path in (customers_csv, base.path):  # the data is not even stored yet
            await user.press("e")
            await user.enter(str(path))
            await user.press("enter")
            assert "cannot be the output" in str(user.app.screen.query_one("#verdict").render())
            await user.press("y", "escape")
    assert customers_csv.read_bytes() == before and service.find_problems(base) == []


async def test_a_remedy_names_the_way_from_the_screen_at_hand(launch, advice):
    note = Note("Odd.", Remedy("Refit", "model"), Remedy("Take more", "k"))
    async with launch(advice) as user:
        for key, ways in {"f4": "Refit (F5). Take more (key o).", "f5": "Refit (Ctrl+E). Take more."}.items():
            await user.press(key)
            user.app.screen.summary.say(note)
            assert user.app.screen.summary.content.plain == f"Odd. {ways}"
