import asyncio
from contextlib import asynccontextmanager

import pytest
from textual import events

from kb.service import KnowledgeBase, describe
from kb.types.request import DataRequest
from metal_tui.app import MetalApp
from tests.consulting import advice_on, consultation_on
from tests.forking import start_server


class User:
    """Presses keys, waits for the work that they start, and reads the screen."""

    def __init__(self, pilot):
        self.pilot, self.app = pilot, pilot.app

    async def settle(self):
        """Until no work runs and no message or layout waits, twice in a row: one may lead to the other."""
        calm = 0
        while calm < 2:
            await self.pilot.pause(0)
            running = [worker for worker in self.app.workers if not worker.is_finished]
            await asyncio.gather(*(worker.wait() for worker in running), return_exceptions=True)
            nodes = [self.app, *self.app.screen_stack, *self.app.screen.walk_children()]
            is_busy = running or any(node.message_queue_size or node._next_callbacks for node in nodes)
            awaits_refresh = self.app.screen._layout_required or self.app.screen._callbacks
            calm = 0 if is_busy or awaits_refresh else calm + 1

    async def hurry(self, *keys):
        """Without waiting for any work. Pilot's own `press` waits until the process is idle."""
        for key in keys:
            self.app.post_message(events.Key(key, key if len(key) == 1 else None))
            await self.pilot.pause(0)

    async def press(self, *keys):
        for key in keys:
            await self.hurry(key)
            await self.settle()

    async def enter(self, text):
        """Replace what the focused field holds."""
        self.app.focused.select_all()
        self.app.post_message(events.Paste(text)) if text else await self.hurry("backspace")
        await self.settle()

    async def until(self, condition):
        async with asyncio.timeout(90):
            while not condition():
                await self.pilot.pause(0.05)

    @property
    def where(self):
        return type(self.app.screen).__name__

    @property
    def lines(self):
        return [strip.text for strip in self.app.screen._compositor.render_strips()]

    @property
    def text(self):
        return " ".join(" ".join(self.lines).split())

    @property
    def notices(self):
        return " ".join(notice.message for notice in self.app._notifications)

    def table(self, name):
        return self.app.screen.query_one(f"#{name}")

    def column(self, name, key):
        return [row[key] for row in self.table(name).sheet.rows]


@pytest.fixture
def launch(base, tmp_path, monkeypatch):
    """Runs the app in the test's own folder, and fails the test on an error that the app only reported."""
    start_server()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / ".config"))

    @asynccontextmanager
    async def launch(advice=None, *, request=None, size=(80, 24), path=None, notifications=False):
        app = MetalApp(path or base.path, request)
        async with app.run_test(size=size, notifications=notifications) as pilot:
            user = User(pilot)
            await user.until(lambda: app.session.is_warm)
            await user.settle()
            if advice:
                app.begin(consultation_on(KnowledgeBase(path or base.path), advice))
                await user.settle()
            yield user
        for fault in app.faults.values():
            raise fault

    return launch


@pytest.fixture
def advice(base, customers_csv):
    return advice_on(base, describe(DataRequest(str(customers_csv))))
