from .advising import describe_installation
from .appraising import appraise, tabulate_model
from .browsing import analyse_efficiency, list_recent_consultations
from .consultation import Consultation
from .datasets import as_request, describe, from_counts, open_dataset, read_card, reopen, reread_for_metric
from .delivering import fit
from .destinations import Destination, default_path
from .evaluating import evaluate, outcomes
from .exchanging import backup, export, find_problems, import_results, read_manifest, restore
from .forecasting import forecast
from .knowledge_base import KnowledgeBase
from .limits import check_convertible
from .measuring import measure, measure_all
from .predicting import Model, Predictions, load_model
from .pretrained import download
from .proposing import propose, with_proposed_panel
from .reader import Reader
from .refreshing import list_history, refresh
from .scripting import write_script
from .startup import Workers, load_libraries
from .track_record import list_track_record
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
    "analyse_efficiency",
    "appraise",
    "as_request",
    "backup",
    "check_convertible",
    "default_path",
    "describe",
    "describe_installation",
    "download",
    "estimate_trial_seconds",
    "evaluate",
    "export",
    "find_problems",
    "fit",
    "forecast",
    "from_counts",
    "import_results",
    "list_history",
    "list_recent_consultations",
    "list_track_record",
    "load_libraries",
    "load_model",
    "measure",
    "measure_all",
    "open_dataset",
    "outcomes",
    "propose",
    "race",
    "rank_file",
    "read_card",
    "read_manifest",
    "read_units",
    "refresh",
    "reopen",
    "reread_for_metric",
    "restore",
    "tabulate_model",
    "try_algorithms",
    "validate",
    "with_proposed_panel",
    "write_script",
]
