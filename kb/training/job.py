"""What a worker is asked to run, and what comes back."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from kb.model.runs import Limits, Measurement
from kb.model.table import Task
from kb.training.calls import Call

Fold = tuple[np.ndarray, np.ndarray]  # the places of the rows to train on, and of those to test on


@dataclass(frozen=True, eq=False)
class Problem:
    """`split` names the folds. With no folds, the job is to train on all rows and hand the model over."""

    task: Task
    attributes: pd.DataFrame
    labels: np.ndarray
    folds: list[Fold]
    split: str = ""


@dataclass(frozen=True)
class Job:
    algorithm: str
    recipe: Call
    limits: Limits


@dataclass(frozen=True)
class Outcome:
    """`model` is the pickled pipeline, if one was asked for."""

    measurement: Measurement
    environment: Mapping[str, str] = field(default_factory=dict)
    model: bytes = b""
