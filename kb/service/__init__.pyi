from .appraising import appraise
from .browsing import dea_analysis, recent_consultations
from .consultation import Consultation
from .converting import check_convertible
from .datasets import as_request, describe, from_counts, open_dataset, read_card, reopen
from .delivering import fit, write_script
from .destinations import Destination, default_path
from .evaluating import evaluate, outcomes
from .exchanging import backup, export, import_results, manifest_entries, problems, restore
from .knowledge_base import KnowledgeBase
from .measuring import measure, measure_all
from .predicting import Model, Predictions, load_model
from .proposing import propose
from .reader import Reader
from .startup import Workers, load_libraries
from .trying import estimate_trial_seconds, race, try_algorithms
from .units import rank_file, read_units
from .validating import Experiment, validate

__all__ = [
    "Consultation",
    "Destination",
    "Experiment",
    "KnowledgeBase",
    "Model",
    "Predictions",
    "Reader",
    "Workers",
    "appraise",
    "as_request",
    "backup",
    "check_convertible",
    "dea_analysis",
    "default_path",
    "describe",
    "estimate_trial_seconds",
    "evaluate",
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
    "outcomes",
    "problems",
    "propose",
    "race",
    "rank_file",
    "read_card",
    "read_units",
    "recent_consultations",
    "reopen",
    "restore",
    "try_algorithms",
    "validate",
    "write_script",
]
