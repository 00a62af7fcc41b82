"""Forecasts by a pretrained Chronos model, which reads each series' past and learns nothing from the panel."""

import math
import warnings
from typing import Any

import numpy as np
from scipy.interpolate import make_interp_spline
from scipy.special import ndtri

from kb.forecasting.learning import Loss
from kb.forecasting.panel import Panel
from kb.forecasting.smoothing import average, divide, fill, fill_forward
from kb.libraries.chronos import load_pipeline
from kb.types.pretrained import PRETRAINED_MODELS

_MOST_CONTEXT = 2048  # periods; Chronos-Bolt reads no more, and Chronos-2's time grows with them
_BATCH_SERIES = 32
_LEVELS_OF_A_MEAN = (np.arange(50) + 0.5) / 50
_PATCH_PERIODS = 16
_PATHS_OF_A_LATER_PASS = 9  # beyond its own steps, a model goes on from each decile
_STARTING_SECONDS = 2.0  # to load the weights, with a fit's share of importing PyTorch


def forecast_pretrained(name: str, panel: Panel, n_steps: int, loss: Loss, quantile: float) -> np.ndarray:
    """The forecasts that suit the loss, shape (series, steps). A series that has not varied keeps its last value."""
    pipeline = load_pipeline(name)
    context = panel.values[:, -_MOST_CONTEXT:]
    # The models compute in single precision, in which a large level would swallow its changes.
    centres = average(context)[:, None]
    spreads = np.sqrt(average((context - centres) ** 2))[:, None]
    standardised = divide(context - centres, spreads)
    is_present = ~np.isnan(standardised)
    starts = is_present.argmax(axis=1)
    by_length = np.argsort(starts, kind="stable")
    varied = by_length[is_present.any(axis=1)[by_length]]
    levels = {"absolute": [0.5], "quantile": [quantile]}.get(loss, _LEVELS_OF_A_MEAN)
    forecasts = np.full((panel.n_series, n_steps), np.nan)
    for first in range(0, len(varied), _BATCH_SERIES):
        batch = varied[first : first + _BATCH_SERIES]
        quantiles = _predict_quantiles(pipeline, standardised[batch, starts[batch].min() :], n_steps)
        # Straight lines over normal scores also reach the tails beyond the model's own levels.
        curve = make_interp_spline(ndtri(pipeline.quantiles), quantiles, k=1, axis=1)
        forecasts[batch] = curve(ndtri(levels)).mean(axis=1)
    return fill(centres + spreads * forecasts, fill_forward(panel.values)[:, -1:])


def estimate_fit_seconds(name: str, panel: Panel, n_steps: int) -> float:
    """About how long one core takes for `forecast_pretrained`."""
    model = PRETRAINED_MODELS[name]
    is_present = ~np.isnan(panel.values[:, -_MOST_CONTEXT:])
    lengths = is_present.shape[1] - is_present.argmax(axis=1)
    n_patches = np.sum(np.ceil((lengths + n_steps) / _PATCH_PERIODS) + 1)
    n_passes = 1 + _PATHS_OF_A_LATER_PASS * (math.ceil(n_steps / model.n_steps) - 1)
    return _STARTING_SECONDS + float(n_patches) * n_passes * model.patch_seconds


def _predict_quantiles(pipeline: Any, context: np.ndarray, n_steps: int) -> np.ndarray:
    """The quantiles at the model's own levels, in rising order, shape (series, levels, steps)."""
    import torch

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "We recommend keeping prediction length")  # the backtests judge that
        predictions = pipeline.predict(list(torch.tensor(context, dtype=torch.float32)), n_steps)
    return np.sort([each.numpy().reshape(-1, n_steps) for each in predictions], axis=1)
