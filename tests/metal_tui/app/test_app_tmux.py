import os
import shutil
import subprocess
import sys
import time

import psutil
import pytest

pytestmark = pytest.mark.skipif(not shutil.which("tmux"), reason="tmux is not installed")


def wait_for(condition):
    deadline = time.monotonic() + 90
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    return found


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def tmux(*arguments):
    command = ["tmux", "-L", f"metal-test-{os.getpid()}", "-f", os.devnull, "-u", *arguments]
    return subprocess.run(command, capture_output=True, text=True).stdout


def press(*keys, until):
    tmux("send-keys", *keys)
    wait_for(lambda: until in tmux("capture-pane", "-p"))


def start(base):
    program = [sys.executable, "-c", "from metal_tui.cli import main; main()", "--kb", str(base.path)]
    tmux("new-session", "-d", "-x", "80", "-y", "24", *program)


def test_what_arrives_during_the_start_stays_out_of_the_path(base):
    start(base)
    try:
        press("-l", "ls\t\x1b]11;rgb:1212/1212/1212\x1b\\\x1b[?62;4c", until="Press Enter three times")
        press("mine.csv", until="Data mine.csv")
    finally:
        tmux("kill-server")


def test_a_dropped_connection_keeps_what_was_saved_and_leaves_no_process(base, customers_csv):
    start(base)
    try:
        press(until="Press Enter three times")
        app = psutil.Process(int(tmux("display-message", "-p", "#{pane_pid}")))
        press(str(customers_csv), "Enter", "Enter", "Enter", until="First pick")  # in one burst, as over a slow line
        press("r", until="How good was the advice")
        press("0.25", "Enter", until="Saved: 0.25")
        press("F3", until="First pick")
        press("m", until="Measure all algorithms?")
        press("y", until="Training")
        workers = wait_for(app.children)
    finally:
        tmux("kill-server")
    wait_for(lambda: all(map(has_ended, [app, *workers])))
    assert base.record("customers").rating == 0.25
