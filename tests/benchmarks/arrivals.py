"""Does advice get worse once 100 unrated consultations are among the possible neighbours?

    python tests/benchmarks/arrivals.py

Each tenth of the families is judged twice, on a knowledge base of a random half of the others: as it is, and after the
remaining datasets have been advised and stored. Those are repeated under other names until there are 100.
"""

import tempfile
from pathlib import Path

import numpy as np

from kb.advice.distances import family_splits
from kb.service import KnowledgeBase
from kb.types.metrics import metrics_of
from kb.types.profiles import BUILT_IN
from kb.types.table import TASKS
from kb.validation.incremental import Arrivals, Policy

CONSULTATIONS = 100


def before_and_after(engine):
    knowledge, ideal, random = engine.knowledge, engine.ideal(BUILT_IN["balanced"]), np.random.RandomState(0)
    reached = []
    for tested, others in family_splits(knowledge):
        is_canonical = random.permutation(knowledge.families.max() + 1)[knowledge.families[others]] % 2 == 0
        arriving = np.concatenate([np.resize(others[~is_canonical], CONSULTATIONS), tested])
        arrivals = Arrivals(ideal, "learned", others[is_canonical], arriving)
        reached.append([arrivals.run(policy, random)[CONSULTATIONS:] for policy in (Policy(serve=False), Policy())])
    return np.nanmean(np.hstack(reached), axis=1)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        base = KnowledgeBase(Path(scratch) / "metal.db")
        for task in TASKS:
            print("{}: ρ {:.3f} before, {:.3f} after".format(task, *before_and_after(base.engine(metrics_of(task)[0]))))
