"""Fit the arrays that a first use needs, into kb/repository/fitted. `make fitted` runs this."""

import os
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from kb import service
from kb.advice import cache, forecasts
from kb.types.metrics import ACCURACY, AVERAGE_PRECISION, BALANCED_ACCURACY, MAE, MASE, POISSON, RMSE, TWEEDIE
from kb.types.profiles import BUILT_IN, DEFAULT_PROFILE
from kb.types.request import DataRequest, Goal

# A sample of each task, with the metrics that a first use may be proposed.
PROPOSED = {"wine": (ACCURACY, AVERAGE_PRECISION, BALANCED_ACCURACY), "diabetes": (RMSE, MAE, POISSON, TWEEDIE)}
PROPOSED_FOR_PANELS = (MASE, RMSE)


def make_panel() -> pd.DataFrame:
    """A panel to ask for advice on. The fitted arrays are the same for any."""
    days = pd.date_range("2024-01-01", periods=100)
    return pd.DataFrame({"day": days, "sales": np.random.default_rng(0).normal(100, 10, len(days))})


def main(scratch: Path) -> None:
    os.environ["METAL_CACHE"] = str(scratch)
    shutil.rmtree(cache.SHIPPED, ignore_errors=True)
    base = service.KnowledgeBase(scratch / "metal.db")
    for sample, metrics in PROPOSED.items():
        dataset = service.describe(DataRequest(f"sample:{sample}"))
        for metric in metrics:
            service.Consultation.open(base, dataset, replace(BUILT_IN[DEFAULT_PROFILE], metric=metric.name))
    panel = service.describe(DataRequest("panel", "sales", goal=Goal(time="day", horizon="7d")), make_panel())
    for metric in PROPOSED_FOR_PANELS:
        service.Consultation.open(base, panel, replace(BUILT_IN[DEFAULT_PROFILE], metric=metric.name))
    cache.SHIPPED.mkdir()
    for path in scratch.glob("fit-*.npz"):
        if (name := path.name.rpartition("-")[2]) != cache.file_name(forecasts.reference_key()):
            shutil.copy(path, cache.SHIPPED / name)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
