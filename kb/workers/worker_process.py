"""The worker process: reads jobs from standard input, and replies on standard output.

Its first reply is its process id. For each job, it then sends the number of each stage that starts, and the outcome.
"""

import gc
import os
import pickle
import queue
import sys
import threading
import warnings
from importlib import import_module
from typing import Any, BinaryIO

from kb.recipes.calls import build
from kb.trials.job import Job, Material, Outcome
from kb.trials.problem import Problem
from kb.types.runs import Measurement
from kb.workers.training import StartStage, cross_validate, train_on_all_rows

_LONGEST_CAUSE = 200


def _receive(requests: BinaryIO, inbox: queue.Queue[Any]) -> None:
    try:
        while True:
            inbox.put(pickle.load(requests))
    finally:
        os._exit(0)  # the parent is gone, however it died; a fit under way must not outlive it


def main() -> None:
    requests = os.fdopen(os.dup(0), "rb")
    replies = os.fdopen(os.dup(1), "wb")
    nowhere = os.open(os.devnull, os.O_RDWR)
    for stream in (0, 1):  # an estimator's own printing must not mix with the replies
        os.dup2(nowhere, stream)
    warnings.resetwarnings()  # scikit-learn copies every filter for each tree of a forest, which would be timed
    warnings.simplefilter("ignore")

    def reply(message: object) -> None:
        pickle.dump(message, replies)
        replies.flush()

    reply(os.getpid())
    inbox: queue.Queue[Any] = queue.Queue()
    threading.Thread(target=_receive, args=(requests, inbox), daemon=True).start()
    gc.freeze()  # or each full collection would walk all the libraries, and be timed as part of a fit
    while True:
        material, job = inbox.get()
        reply(_outcome(material, job, reply))


def _outcome(material: Material, job: Job, start_stage: StartStage) -> Outcome:
    sys.path += [folder for folder in job.module_folders if folder not in sys.path]
    is_imported = False
    try:
        build(job.pipeline)  # so that imports are not timed, and a broken installation shows as such
        for module in job.imports:
            import_module(module)
        is_imported = True
        if isinstance(material, Problem):
            return cross_validate(material, job, start_stage)
        return train_on_all_rows(material, job, start_stage)
    except MemoryError:
        return Outcome(Measurement(job.algorithm, "memory_limit", detail="ran out of memory"))
    except Exception as error:
        cause = " ".join(f"{type(error).__name__}: {error}".split())
        return Outcome(
            Measurement(job.algorithm, "failed", detail=cause[:_LONGEST_CAUSE]), is_blameless=not is_imported
        )


if __name__ == "__main__":
    main()
