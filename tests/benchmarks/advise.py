"""Time a cold `metal advise` as the file and the knowledge base grow, and against LazyPredict if it imports.

    python tests/benchmarks/advise.py PATH/TO/bank_marketing.parquet

Cold means a new process, imports included, with the cache of fitted arrays in place; the first use is timed too.
Times are CPU seconds, the best of three, but LazyPredict and the first use run once.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

FLOOR = "Importing pandas and scikit-learn, and reading the file"
LAZY = """
import resource, sys, pandas as pd
resource.setrlimit(resource.RLIMIT_AS, (18 * 2**30,) * 2)  # a model that needs more fails, and the rest go on
from lazypredict.Supervised import LazyClassifier
from sklearn.model_selection import train_test_split
table = pd.read_csv(sys.argv[1])
parts = train_test_split(table.iloc[:, :-1], pd.factorize(table.iloc[:, -1])[0], test_size=0.2, random_state=0)
print(len(LazyClassifier(ignore_warnings=True).fit(*parts)[0]), "models fitted by LazyPredict")
"""


def run(*words, quiet=True):
    """CPU seconds and peak gigabytes."""
    output = subprocess.DEVNULL if quiet else None
    process = subprocess.Popen([sys.executable, *map(str, words)], stdout=output, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, words
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1e6


def advise(path, data, runs=3):
    return min(run("-m", "metal_tui", "--kb", path, "advise", data) for _ in range(runs))


def write_files(source, folder):
    import numpy as np
    import pandas as pd

    bank, random = pd.read_parquet(source)[5:], np.random.default_rng(0)
    bank.to_csv(folder / "bank.csv", index=False)
    pd.concat([bank] * 10).to_csv(folder / "long.csv", index=False)
    wide = pd.DataFrame(random.normal(size=(1000, 2500)).round(3)).add_prefix("x")
    wide.assign(y=np.where(wide.x0 + wide.x1 > 0, "a", "b")).to_csv(folder / "wide.csv", index=False)


def add_consultations(path, count):
    """Real advice on 100 shipped datasets' characteristics, stored over and over with other numbers of rows."""
    from kb.service import Consultation, KnowledgeBase
    from kb.store import consultations, datasets
    from kb.types.advice import Focusing
    from kb.types.metrics import ACCURACY

    base = KnowledgeBase(path)
    records = base.engine(ACCURACY).knowledge.records[:100]
    given = [Consultation.resume(base, record.name).advise_as_if_unmeasured(Focusing()) for record in records]
    with base.store.write() as db:
        for number in range(count):
            record = records[number % len(records)]
            known = {**record.characteristics, "n_examples": record.characteristics["n_examples"] + number}
            copy = replace(record, id=0, name=f"c{number}", fingerprint=None, canonical=False, characteristics=known)
            consultations.save(db, datasets.save(db, copy), given[number % len(records)])


def main(source, folder):
    os.environ["METAL_CACHE"] = str(folder / "cache")
    path, bank = folder / "metal.db", folder / "bank.csv"
    # Prepared in other processes, since a child's peak memory starts at its parent's.
    run(__file__, source, folder)
    timings = {
        FLOOR: min(run("-c", "import pandas, sklearn, sys; pandas.read_csv(sys.argv[1])", bank) for _ in range(3))
    }
    timings |= {"First use": advise(path, bank, runs=1), "bank_marketing": advise(path, bank)}
    timings["Ten times the rows"] = advise(path, folder / "long.csv")
    timings["2,500 columns, 1,000 rows"] = advise(path, folder / "wide.csv")
    crowded = shutil.copy(path, folder / "crowded.db")
    run(__file__, "--crowd", crowded)
    timings["10,000 stored consultations"] = advise(crowded, bank)
    if find_spec("lazypredict"):
        timings["LazyPredict"] = run("-c", LAZY, bank, quiet=False)
    print("| Case | Seconds | Against the first row | Peak GB |\n|---|---|---|---|")
    for case, (seconds, memory) in timings.items():
        print(f"| {case} | {seconds:.1f} | {seconds / timings[FLOOR][0]:.2f} | {memory:.2f} |")


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["--crowd", crowded_path]:
            add_consultations(crowded_path, 10_000)
        case [parquet, target_folder]:
            write_files(parquet, Path(target_folder))
        case [parquet]:
            with tempfile.TemporaryDirectory() as scratch:
                main(parquet, Path(scratch))
        case _:
            sys.exit(__doc__)
