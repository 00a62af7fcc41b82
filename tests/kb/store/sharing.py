"""Work that several processes do on one knowledge base, all starting at the same moment."""

import kb
from kb.service import KnowledgeBase, from_counts, load_libraries
from kb.types.advice import Focusing
from kb.workers import launching, pools
from tests.consulting import advice_on
from tests.forking import FORKS, start_process

PATIENCE_SECONDS = 180


def run_together(work, path, arguments):
    """The exit code of each process. There is one for each argument."""
    barrier = FORKS.Barrier(len(arguments), timeout=PATIENCE_SECONDS)
    processes = [start_process(work, barrier, path, argument) for argument in arguments]
    for process in processes:
        process.join()
    return [process.exitcode for process in processes]


def consult(barrier, path, n_rows):
    barrier.wait()
    base = KnowledgeBase(path)
    name = advice_on(base, from_counts(n_rows, 5, 1), focusing=Focusing("paper")).dataset
    for quality in (0.9, 0.8, 0.7):
        base.rate(name, quality)


def train(barrier, path, how):
    load_libraries()
    worker = launching.forked()  # as a command does, while it has no thread
    pools.spawned = lambda: worker
    barrier.wait()
    settings = {"method": "paper", "kb": path, "name": "shared"}
    if how == "race":
        kb.race("sample:wine", budget="1h", algorithms=["lda", "naive_bayes"], **settings)
    else:
        kb.fit("sample:wine", algorithm="shallow_tree", **settings)
