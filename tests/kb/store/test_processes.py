import subprocess
import sys

from kb import service
from kb.model.advice import Focusing
from kb.service import KnowledgeBase, from_counts
from kb.store import integrity
from tests.processes import ROOT

CONSULT = """
import sys
from kb import service
from kb.model.advice import Focusing
from kb.service import KnowledgeBase, from_counts

print(flush=True)
sys.stdin.read()  # all start together
base = KnowledgeBase(sys.argv[1])
name = service.advise(base, from_counts(int(sys.argv[2]), 5, 1), focusing=Focusing("paper")).dataset
for quality in (0.9, 0.8, 0.7):
    base.rate(name, quality)
"""


def test_eight_processes_share_a_knowledge_base_from_its_first_use(tmp_path, base):
    # First here, so that not all eight fit the same arrays.
    service.advise(base, from_counts(100, 5, 1), focusing=Focusing("paper"))
    path, pipes = tmp_path / "new" / "shared.db", dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
    programs = [
        subprocess.Popen([sys.executable, "-c", CONSULT, path, str(500 + n)], cwd=ROOT, **pipes) for n in range(8)
    ]
    for program in programs:
        program.stdout.readline()
    for program in programs:
        program.stdin.close()
    assert [program.wait() for program in programs] == [0] * 8
    shared = KnowledgeBase(path)
    own = [listing for listing in shared.datasets() if listing.origin == "own"]
    assert [len(shared.ratings(listing.name)) for listing in own] == [3] * 8
    assert len(shared.datasets()) == len(base.datasets()) + 7 and integrity.problems(shared.store) == []


def test_a_hundred_kills_at_random_moments_leave_it_whole(tmp_path):
    command = [sys.executable, "-m", "tests.kb.store.changes", tmp_path]
    run = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    assert int(run.stdout) > 0
