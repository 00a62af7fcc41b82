import subprocess
import sys

from kb.advice.model import Focusing
from kb.base import KnowledgeBase
from kb.store import maintenance
from kb.subject import from_counts
from tests.processes import ROOT

CONSULT = """
import sys
from kb.advice.model import Focusing
from kb.advisor import Advisor
from kb.base import KnowledgeBase
from kb.subject import from_counts

print(flush=True)
sys.stdin.read()  # all start together
base = KnowledgeBase(sys.argv[1])
name = Advisor(base).advise(from_counts(int(sys.argv[2]), 5, 1), focusing=Focusing("paper")).dataset
for quality in (0.9, 0.8, 0.7):
    base.rate(name, quality)
"""


def test_eight_processes_share_a_knowledge_base_from_its_first_use(tmp_path, advisor):
    advisor.advise(from_counts(100, 5, 1), focusing=Focusing("paper"))  # so that not all eight fit the same arrays
    path, pipes = tmp_path / "new" / "shared.db", dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
    programs = [
        subprocess.Popen([sys.executable, "-c", CONSULT, path, str(500 + n)], cwd=ROOT, **pipes) for n in range(8)
    ]
    for program in programs:
        program.stdout.readline()
    for program in programs:
        program.stdin.close()
    assert [program.wait() for program in programs] == [0] * 8
    base = KnowledgeBase(path)
    own = [listing for listing in base.datasets() if listing.origin == "own"]
    assert [len(base.ratings(listing.name)) for listing in own] == [3] * 8
    assert len(base.datasets()) == len(advisor.base.datasets()) + 7 and maintenance.problems(base.store) == []


def test_a_hundred_kills_at_random_moments_leave_it_whole(tmp_path):
    command = [sys.executable, "-m", "tests.kb.store.changes", tmp_path]
    run = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    assert int(run.stdout) > 0
