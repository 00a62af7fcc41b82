import os
import signal
import subprocess
import sys

import pytest

from kb.files import replacing

KILLED = """
import os, pathlib, sys
from kb.files import replacing
with replacing(pathlib.Path(sys.argv[1])) as draft:
    draft.write_text("half")
    os._exit(9)
"""


def test_the_draft_of_a_killed_command_goes_with_the_next_write(tmp_path):
    subprocess.run([sys.executable, "-c", KILLED, tmp_path / "first"], check=False)
    assert [path.suffix for path in tmp_path.iterdir()] == [".part"]
    with replacing(tmp_path / "slow") as slow:
        slow.write_text("slow")
        with replacing(tmp_path / "quick") as quick:
            quick.write_text("quick")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"slow": "slow", "quick": "quick"}


@pytest.mark.skipif(sys.platform == "win32", reason="Windows ends a process outright")
def test_a_command_that_is_told_to_end_removes_its_draft(tmp_path):
    told = KILLED.replace("os._exit(9)", f"os.kill(os.getpid(), {signal.SIGTERM:d})")
    assert subprocess.run([sys.executable, "-c", told, tmp_path / "first"], check=False).returncode == -signal.SIGTERM
    assert not list(tmp_path.iterdir())


def test_a_draft_of_another_machine_stays_for_a_day(tmp_path):
    recent = tmp_path / ".metal-00000000-999999999-0123456789ab.part"
    old = tmp_path / ".metal-00000000-999999999-ba9876543210.part"
    users = tmp_path / ".metal-notes.part"
    for path in (recent, old, users):
        path.touch()
    for path in (old, users):
        os.utime(path, (0, 0))
    with replacing(tmp_path / "new") as draft:
        draft.touch()
    assert set(tmp_path.iterdir()) == {recent, users, tmp_path / "new"}
