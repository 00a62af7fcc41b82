from .api import (
    MetalError,
    advise,
    choose,
    download,
    evaluate,
    explain,
    export,
    fit,
    forecast,
    import_results,
    load_model,
    race,
    rate,
    refresh,
)
from .model import Model
from .service.reader import Reader
from .types.advice import Advice, Entry, Forecast, Neighbour
from .types.evaluation import Evaluation
from .types.panel_forecast import PanelForecast
from .types.races import Race
from .types.refresh import Refresh

__all__ = [
    "Advice",
    "Entry",
    "Evaluation",
    "Forecast",
    "MetalError",
    "Model",
    "Neighbour",
    "PanelForecast",
    "Race",
    "Reader",
    "Refresh",
    "advise",
    "choose",
    "download",
    "evaluate",
    "explain",
    "export",
    "fit",
    "forecast",
    "import_results",
    "load_model",
    "race",
    "rate",
    "refresh",
]
