"""Reach into a trained pipeline, and write a column's values as people do."""

from typing import Any

import numpy as np
import pandas as pd


def pipeline_of(model: Any) -> Any:
    """Its features and its estimator, without the scaling of a regression's target."""
    return getattr(model, "regressor_", model)


def features_of(model: Any, rows: pd.DataFrame) -> np.ndarray:
    return np.asarray(pipeline_of(model)[0].transform(rows), dtype=float)


def core_of(model: Any) -> Any:
    """The estimator inside those that tune and balance it."""
    estimator = pipeline_of(model)[-1]
    while hasattr(estimator, "model_"):
        estimator = estimator.model_
    return estimator


def value_text(value: Any) -> str:
    if isinstance(value, pd.Timestamp):
        return str(value).removesuffix(" 00:00:00")
    if isinstance(value, float):
        return f"{value:,.0f}" if 1e4 <= abs(value) < 1e15 and value.is_integer() else f"{value:.8g}"
    return str(value)
