import json
import shutil
import subprocess
import sys

from kb.service import KnowledgeBase, from_counts
from kb.store import integrity
from kb.types.advice import Focusing
from tests.consulting import advice_on, stored_advice
from tests.processes import ROOT

CONSULT = """
import sys
from kb.types.advice import Focusing
from kb.service import KnowledgeBase, from_counts
from tests.consulting import advice_on

print(flush=True)
sys.stdin.read()  # all start together
base = KnowledgeBase(sys.argv[1])
name = advice_on(base, from_counts(int(sys.argv[2]), 5, 1), focusing=Focusing("paper")).dataset
for quality in (0.9, 0.8, 0.7):
    base.rate(name, quality)
"""
TRAIN = """
import sys
import kb
from kb.service import load_libraries

load_libraries()
print(flush=True)
sys.stdin.read()
settings = {"method": "paper", "kb": sys.argv[1], "name": "shared"}
if sys.argv[2] == "race":
    kb.race("sample:breast-cancer", budget="1h", algorithms=["lda", "naive_bayes"], **settings)
else:
    kb.fit("sample:breast-cancer", algorithm="shallow_tree", **settings)
"""


def together(program, path, arguments):
    pipes = dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
    programs = [subprocess.Popen([sys.executable, "-c", program, path, str(a)], cwd=ROOT, **pipes) for a in arguments]
    for each in programs:
        each.stdout.readline()
    for each in programs:
        each.stdin.close()
    assert [each.wait() for each in programs] == [0] * len(programs)


def test_two_races_and_a_fit_share_a_dataset_and_migrate_its_file_once(tmp_path):
    path = shutil.copy(ROOT / "tests/released/format-1.db", tmp_path / "old.db")
    together(TRAIN, path, ["race", "race", "fit"])
    shared = KnowledgeBase(path)
    assert [file.name for file in tmp_path.glob("*.bak")] == ["old.db.format-1.bak"]
    tried = {entry.algorithm for entry in stored_advice(shared, "shared").ranking if entry.forecast.measured}
    assert tried - {"blend"} == {"lda", "naive_bayes", "shallow_tree"} and integrity.problems(shared.store) == []


def test_eight_processes_share_a_knowledge_base_from_its_first_use(tmp_path, base):
    # First here, so that not all eight fit the same arrays.
    advice_on(base, from_counts(100, 5, 1), focusing=Focusing("paper"))
    together(CONSULT, path := tmp_path / "new" / "shared.db", range(500, 508))
    shared = KnowledgeBase(path)
    own = [listing for listing in shared.datasets() if listing.origin == "own"]
    assert [len(shared.ratings(listing.name)) for listing in own] == [3] * 8
    assert len(shared.datasets()) == len(base.datasets()) + 7 and integrity.problems(shared.store) == []


def test_a_hundred_kills_at_random_moments_leave_it_whole(tmp_path):
    command = [sys.executable, "-m", "tests.kb.store.changes", tmp_path]
    run = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    assert json.loads(run.stdout) == dict.fromkeys(
        ("advise", "rate", "import", "measure", "race", "fit", "migrate"), 15
    )
