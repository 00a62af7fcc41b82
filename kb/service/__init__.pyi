from .advising import (
    advise,
    choose,
    current_advice,
    dea_analysis,
    decide,
    explain,
    refocus,
    rerank,
    save_advice,
    show,
    surroundings,
    tipping_points,
    trade_offs,
    with_reliability,
)
from .appraising import appraise
from .datasets import as_request, describe, from_counts, open_dataset, read_card, reopen, with_goal
from .delivering import fit, script
from .destination import Destination
from .exchanging import backup, export, import_results, manifest_entries, problems
from .knowledge_base import KnowledgeBase, default_path
from .measuring import measure, measure_all
from .models import Model, load_model
from .predicting import Predictions
from .proposing import propose
from .racing import race
from .reader import Reader
from .returning import advise_again, advise_latest, recent_consultations
from .training import Workers
from .trying import trial_seconds, try_algorithms
from .units import rank_file, read_units
from .validating import Experiment, validate
from .warming import load_libraries

__all__ = [
    "Destination",
    "Experiment",
    "KnowledgeBase",
    "Model",
    "Predictions",
    "Reader",
    "Workers",
    "advise",
    "advise_again",
    "advise_latest",
    "appraise",
    "as_request",
    "backup",
    "choose",
    "current_advice",
    "dea_analysis",
    "decide",
    "default_path",
    "describe",
    "explain",
    "export",
    "fit",
    "from_counts",
    "import_results",
    "load_libraries",
    "load_model",
    "manifest_entries",
    "measure",
    "measure_all",
    "open_dataset",
    "problems",
    "propose",
    "race",
    "rank_file",
    "read_card",
    "read_units",
    "recent_consultations",
    "refocus",
    "reopen",
    "rerank",
    "save_advice",
    "script",
    "show",
    "surroundings",
    "tipping_points",
    "trade_offs",
    "trial_seconds",
    "try_algorithms",
    "validate",
    "with_goal",
    "with_reliability",
]
