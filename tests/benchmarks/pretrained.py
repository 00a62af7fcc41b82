"""How the default model does with a pretrained forecaster, beside that forecaster alone.

    python -m tests.benchmarks.pretrained PANELS CACHE [--model chronos_2] [--half tuning|reported] [--panels N]

It needs the extra `pretrained` and the model's weights. PANELS, CACHE and the errors are those of forecast.py.
"Alone" is the library's own median for the unmended history. --panels takes the N on which the model is quickest.
"""

import argparse
from pathlib import Path

from tests.benchmarks.forecast import average_ratios, blend  # first, since it sets the thread count

# isort: split
import numpy as np
import pandas as pd

from kb.forecasting.blending import choose_default_methods
from kb.forecasting.pretrained import estimate_fit_seconds
from kb.libraries.chronos import load_pipeline
from kb.types.pretrained import PRETRAINED_MODELS
from tests.benchmarks.forecast_panels import TREND, list_panels


def forecast_alone(case, cache, model):
    import torch

    path = cache / case.entry.name / f"{model}_alone.npy"
    if not path.exists():
        histories = [torch.tensor(row[np.isnan(row).argmin() :], dtype=torch.float32) for row in case.raw_history]
        _, medians = load_pipeline(model).predict_quantiles(histories, case.entry.horizon, [0.5])
        np.save(path, np.array([median.numpy().ravel() for median in medians]))
    return np.load(path)


def measure(case, cache, model):
    """The MASE of each way to forecast, over the baseline's."""
    usual = [method for method in choose_default_methods(case.panel) if not method.startswith(TREND)]
    runs = {method: case.load(cache, method) for method in [*usual, model]}
    forecasts = {
        "alone": forecast_alone(case, cache, model),
        "as a forecaster": runs[model]["final"],
        "default without it": blend(case, runs, usual)["final"],
        "default with it": blend(case, runs, [*usual, model])["final"],
    }
    return {name: case.compare(each)[0] for name, each in forecasts.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, metavar="PANELS")
    parser.add_argument("cache", type=Path, metavar="CACHE")
    parser.add_argument("--model", choices=list(PRETRAINED_MODELS), default="chronos_2")
    parser.add_argument("--half", choices=["tuning", "reported"], default="tuning")
    parser.add_argument("--panels", type=int)
    arguments = parser.parse_args()
    cases = list_panels(arguments.folder, arguments.half)
    cases.sort(key=lambda case: estimate_fit_seconds(arguments.model, case.panel, case.entry.horizon))
    errors = pd.DataFrame(
        {case.entry.name: measure(case, arguments.cache, arguments.model) for case in cases[: arguments.panels]}
    ).T
    summary = {
        "mase": errors.apply(average_ratios),
        "median": errors.median(),
        "worst": errors.max(),
        "beats_alone": errors.lt(errors["alone"], axis=0).sum(),
    }
    print(errors.round(2).to_string(), f"{len(errors)} panels", pd.DataFrame(summary).round(3).to_string(), sep="\n")


if __name__ == "__main__":
    main()
