"""Time the app against two yardsticks, each within the same run.

    python tests/benchmarks/app.py [key] [paint]

key:   from a key press in a trade-off to the painted new table, against a linprog loop for the same programmes.
paint: from starting `metal` in a terminal to its first paint, against a Textual app that shows one word.

Figures are medians. CPU time is given beside the clock's, since other work on the machine disturbs it less.
"""

import asyncio
import os
import pty
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
from dea import universal_loop
from textual import events

from kb.types.criteria import COSTS
from metal_tui.app import MetalApp

RUNS = 5
METAL = "from metal_tui.cli import main; main()"
EMPTY = """
from textual.app import App
from textual.widgets import Static

class Empty(App):
    def compose(self):
        yield Static("Quit")

Empty().run()
"""


def clocks():
    return np.array([time.perf_counter(), time.process_time()])


def report(what, ours, yardstick, theirs):
    print(f"\n| Time | {what}, ms | {yardstick}, ms | Ratio |")
    for at, clock in enumerate(("Clock", "CPU")):
        a, b = (statistics.median(run[at] for run in runs) for runs in (ours, theirs))
        print(f"| {clock} | {1e3 * a:,.0f} | {1e3 * b:,.0f} | {a / b:.2f} |")


class WatchedApp(MetalApp):
    on_paint = None

    def post_display_hook(self):
        if self.on_paint:
            self.on_paint()


async def settle(pilot):
    await pilot.pause()
    while running := [worker for worker in pilot.app.workers if not worker.is_finished]:
        await asyncio.gather(*(worker.wait() for worker in running), return_exceptions=True)
        await pilot.pause()


async def time_press(app, digit):
    table, painted = app.screen.table, asyncio.get_running_loop().create_future()
    old = table.sheet

    def on_paint():
        if table.sheet is not old and not painted.done():
            painted.set_result(clocks())

    app.on_paint = on_paint
    start = clocks()
    app.post_message(events.Key(digit, digit))
    return await painted - start


def time_loop(app):
    """The programmes behind the table on screen: each algorithm and the base point, on each neighbour."""
    engine = app.session.knowledge_base.engine_for(app.advice)
    knowledge, ideal = engine.knowledge, engine.ideal(app.advice.preferences)
    positions = np.flatnonzero(knowledge.weights(app.advice.basis))
    trades = {trade.criterion: trade for trade in ideal.ranker.trade_offs}
    *axes, accuracy = np.eye(4)
    prices = []
    for axis, cost in zip(axes, COSTS, strict=True):
        prices += [axis - trades[cost].low / 100 * accuracy, trades[cost].high / 100 * accuracy - axis]
    nets = []
    for position in positions:
        costs = [-np.log10(knowledge.values[cost][position] + trades[cost].floor) for cost in COSTS]
        net = np.column_stack([*costs, knowledge.values["accuracy"][position]])
        nets.append(net[~np.isnan(net).any(axis=1)])

    start = clocks()
    scores = np.concatenate([universal_loop(net, prices=prices) for net in nets])
    spent = clocks() - start
    ours = ideal.of(positions)
    assert np.allclose(scores, ours[~np.isnan(ours)], atol=1e-6), "the loop solves other programmes than the app"
    return spent, len(scores) + len(nets)


async def time_key(folder):
    app, ours, theirs = WatchedApp(folder / "metal.db"), [], []
    async with app.run_test(size=(80, 24)) as pilot:
        for key in ("enter", "enter", "enter", "p", "ctrl+e", "down", "down", "end"):
            await pilot.press(key)
            await settle(pilot)
        for _ in range(RUNS):
            ours.append(await time_press(app, "7"))  # each makes a price that was never solved before
            await settle(pilot)
            spent, programmes = time_loop(app)
            theirs.append(spent)
    report("Key press to new table", ours, f"linprog loop on {programmes} programmes", theirs)


def first_paint(program, folder):
    terminal, device = pty.openpty()
    settings = {"METAL_KB": str(folder / "metal.db"), "TERM": "xterm-256color", "COLUMNS": "80", "LINES": "24"}
    start = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, "-c", program], stdin=device, stdout=device, stderr=device, env=os.environ | settings
    )
    os.close(device)
    try:
        shown = b""
        while b"Quit" not in shown:  # the last word of METAL's footer
            shown += os.read(terminal, 65536)
        return time.perf_counter() - start, sum(psutil.Process(process.pid).cpu_times()[:2])
    finally:
        process.kill()
        process.wait()
        os.close(terminal)


def time_paint(folder):
    pairs = [(first_paint(METAL, folder), first_paint(EMPTY, folder)) for _ in range(RUNS)]
    ours, theirs = zip(*pairs, strict=True)
    report("First paint", ours, "Empty Textual app", theirs)


if __name__ == "__main__":
    wanted = sys.argv[1:] or ["key", "paint"]
    with tempfile.TemporaryDirectory() as name:
        if "key" in wanted:
            asyncio.run(time_key(Path(name)))
        if "paint" in wanted:
            time_paint(Path(name))
