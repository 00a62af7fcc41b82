"""Estimators that behave well, or badly in one way each."""

import os
import signal
import subprocess
import sys
import time

from sklearn.dummy import DummyClassifier
from sklearn.tree import DecisionTreeClassifier


def stump():
    return DecisionTreeClassifier(max_depth=1)


class Spins(DummyClassifier):
    def fit(self, rows, labels):
        while True:
            pass


class Sleeps(DummyClassifier):
    def fit(self, rows, labels):
        time.sleep(600)


class Hoards(DummyClassifier):
    def fit(self, rows, labels):
        self.hoard = b"x" * 700_000_000
        time.sleep(600)


class Raises(DummyClassifier):
    def fit(self, rows, labels):
        raise ValueError("cannot learn this")


class Dies(DummyClassifier):
    def fit(self, rows, labels):
        os._exit(3)


class Chatters(DummyClassifier):
    def fit(self, rows, labels):
        os.write(1, b"progress 50%\n")
        return super().fit(rows, labels)


class WaitsForTheGate(DummyClassifier):
    """Leaves its process id in the folder `GATE`, and fits once a file `open` is there."""

    def fit(self, rows, labels):
        gate = os.environ["GATE"]
        open(os.path.join(gate, str(os.getpid())), "w").close()
        while not os.path.exists(os.path.join(gate, "open")):
            time.sleep(0.05)
        return super().fit(rows, labels)


class IsKilled(DummyClassifier):
    def fit(self, rows, labels):
        os.kill(os.getpid(), signal.SIGKILL)


class IsKilledOnce(DummyClassifier):
    def fit(self, rows, labels):
        if not os.path.exists(mark := os.path.join(os.environ["GATE"], "killed")):
            open(mark, "w").close()
            os.kill(os.getpid(), signal.SIGKILL)
        return super().fit(rows, labels)


class Delegates(DummyClassifier):
    """Has a child process run `WORK`, as an estimator with `n_jobs` does."""

    WORK = "import time\nwhile time.process_time() < 0.4: pass"

    def fit(self, rows, labels):
        subprocess.run([sys.executable, "-c", self.WORK], check=True)
        return super().fit(rows, labels)


class DelegatesForEver(Delegates):
    WORK = "while True: pass"


class DelegatesHoarding(Delegates):
    WORK = "import time; hoard = b'x' * 700_000_000; time.sleep(600)"
