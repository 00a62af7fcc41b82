"""Keep a delivery to the user's limits. A model of all rows may be larger or slower than those of its trial."""

from importlib.util import find_spec

from kb.conversion.obstacles import check_columns, check_model
from kb.delivery import onnx_file
from kb.delivery.latency import time_one_onnx_row, time_one_row
from kb.model import Model
from kb.trials.rows import Rows, rows_of
from kb.types.advice import Advice
from kb.types.criteria import in_human_units
from kb.types.datasets import Dataset
from kb.types.profiles import Profile
from solver.errors import MetalError


def check_convertible(model: Model) -> None:
    """Raise at once if the model is known not to convert to ONNX, or not on this machine."""
    onnx_file.check_convertible(model.predictor)


def check_portable_columns(dataset: Dataset, advice: Advice) -> None:
    """Under the limit on portability, raise for a table of which no model would convert, before any is trained."""
    if advice.preferences.must_be_portable:
        check_columns(rows_of(dataset.rows, dataset.record.goal).reading)


def find_breach(model: Model, rows: Rows, preferences: Profile) -> str:
    """A sentence on how this very model breaks a limit on portability, size, latency or disparity; else empty."""
    predictor = model.predictor
    name = model.card.algorithm
    is_portable = preferences.must_be_portable
    if is_portable:
        try:
            check_model(predictor.pipelines, predictor.reading, predictor.card)
        except MetalError as error:
            return str(error)
    for limit in preferences.parsed_limits():
        allowed = in_human_units(limit.criterion, limit.value)
        if limit.criterion == "model_size" and not limit.admits(size := len(model.packed.content)):
            return f"The file of {name} would take {in_human_units('model_size', size)}, and the limit is {allowed}."
        if limit.criterion == "latency" and (not is_portable or (find_spec("onnx") and find_spec("onnxruntime"))):
            seconds = time_one_onnx_row(predictor) if is_portable else time_one_row(predictor, rows.attributes)
            if not limit.admits(seconds):
                return f"One row would take {name} {in_human_units('latency', seconds)}, and the limit is {allowed}."
    return model.card.find_disparity_breach(preferences.most_disparity)
