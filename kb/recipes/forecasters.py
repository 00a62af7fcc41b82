"""The algorithms for a panel, which forecast each series from its own past. `kb/forecasting` has their methods."""

from kb.libraries.library import USUAL_LOSSES, LossSettings, Settings
from kb.recipes.algorithm import FORECASTER, Algorithm
from kb.recipes.calls import Call
from kb.types.losses import ABSOLUTE, POISSON_DEVIANCE, SQUARED, TWEEDIE_DEVIANCE, Loss
from kb.types.pretrained import PRETRAINED_MODELS


def _quantile_settings(loss: Loss) -> Settings:
    return {"loss": "quantile", "quantile": loss.quantile}


_OWN_LOSSES: LossSettings = {
    SQUARED.name: {},
    ABSOLUTE.name: {"loss": "absolute"},
    POISSON_DEVIANCE.name: {"loss": "poisson"},
    TWEEDIE_DEVIANCE.name: {"loss": "poisson"},
    "pinball": _quantile_settings,
}


def _forecaster(method: str, title: str, understandability: int, losses: LossSettings = USUAL_LOSSES) -> Algorithm:
    estimator = Call(FORECASTER, method=method, loss="squared")
    return Algorithm(method, title, understandability, "raw", estimator, losses=losses, for_panels=True, version=1)


def list_forecasters() -> list[Algorithm]:
    return [
        _forecaster("last_value", "The last value", 2),
        _forecaster("last_season", "The last season, repeated", 2),
        _forecaster("recent_mean", "The recent mean", 2),
        _forecaster("ets", "Exponential smoothing", 2),
        _forecaster("theta", "Theta method", 2),
        _forecaster("mstl", "Decomposition into long and short seasons", 1),
        _forecaster("intermittent", "Smoothing of intermittent demand", 2),
        _forecaster("lag_regression", "Regression on past values", 1, _OWN_LOSSES),
        _forecaster("lag_boosting", "Boosting on past values", 0, _OWN_LOSSES),
        *(_forecaster(name, f"{model.title}, pretrained", 0, _OWN_LOSSES) for name, model in PRETRAINED_MODELS.items()),
    ]
