"""The small datasets that come with scikit-learn."""

from dataclasses import dataclass

from kb.reading.formats.frame import read_frame
from kb.reading.raw import RawTable
from kb.types.reading import Origin
from kb.types.table import Task
from solver.names import find_name

PREFIX = "sample:"


@dataclass(frozen=True)
class Sample:
    loader: str
    task: Task


SAMPLES = {
    "wine": Sample("load_wine", "classification"),
    "iris": Sample("load_iris", "classification"),
    "breast-cancer": Sample("load_breast_cancer", "classification"),
    "diabetes": Sample("load_diabetes", "regression"),
}


def read_sample(source: str) -> RawTable:
    name = find_name(source[len(PREFIX) :], SAMPLES, "sample")
    from sklearn import datasets

    bunch = getattr(datasets, SAMPLES[name].loader)(as_frame=True)
    if SAMPLES[name].task == "classification":
        bunch.frame["target"] = bunch.target_names[bunch.target]
    return read_frame(bunch.frame, Origin("sample", name))
