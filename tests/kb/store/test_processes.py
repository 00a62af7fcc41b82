import json
import shutil
import subprocess
import sys

from kb.service import KnowledgeBase, from_counts
from kb.store import integrity
from kb.types.advice import Focusing
from tests.consulting import advice_on, stored_advice
from tests.kb.store.changes import KILLS_EACH
from tests.kb.store.sharing import consult, run_together, train
from tests.processes import ROOT


def test_two_races_and_a_fit_share_a_dataset_and_migrate_its_file_once(tmp_path):
    path = shutil.copy(ROOT / "tests/released/format-1.db", tmp_path / "old.db")
    assert run_together(train, path, ["race", "race", "fit"]) == [0] * 3
    shared = KnowledgeBase(path)
    assert [file.name for file in tmp_path.glob("*.bak")] == ["old.db.format-1.bak"]
    tried = {entry.algorithm for entry in stored_advice(shared, "shared").ranking if entry.forecast.measured}
    assert tried - {"blend"} == {"lda", "naive_bayes", "shallow_tree"} and integrity.problems(shared.store) == []


def test_eight_processes_share_a_knowledge_base_from_its_first_use(tmp_path, base):
    # First here, so that not all eight fit the same arrays.
    advice_on(base, from_counts(100, 5, 1), focusing=Focusing("paper"))
    path = tmp_path / "new" / "shared.db"
    assert run_together(consult, path, range(500, 508)) == [0] * 8
    shared = KnowledgeBase(path)
    own = [listing for listing in shared.datasets() if listing.origin == "own"]
    assert [len(shared.ratings(listing.name)) for listing in own] == [3] * 8
    assert len(shared.datasets()) == len(base.datasets()) + 7 and integrity.problems(shared.store) == []


def test_kills_at_random_moments_leave_it_whole(tmp_path):
    command = [sys.executable, "-m", "tests.kb.store.changes", tmp_path]
    run = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    assert json.loads(run.stdout) == dict.fromkeys(
        ("advise", "rate", "import", "measure", "race", "fit", "migrate"), KILLS_EACH
    )
