"""The limit on latency is about the delivered model, or its ONNX file."""

import pytest

from kb import service
from kb.service import limits
from kb.types.criteria import ONNX_LATENCY, PORTABLE_LIMIT
from kb.types.profiles import ProfileRequest
from kb.workers import training
from solver.errors import MetalError
from tests.simulation import SimulatedWorkers


def open_consultation(base, frame, *given):
    dataset = service.open_dataset(base, *service.as_request(frame), whole=True)
    return service.Consultation.open(base, dataset, ProfileRequest(None, {"limits": given}))


def test_a_trial_states_the_time_of_the_model_or_under_the_limit_that_of_its_file(base, customers, monkeypatch):
    pytest.importorskip("onnxruntime")
    monkeypatch.setattr(training, "time_one_row", lambda predictor, rows: 0.02)
    monkeypatch.setattr(training, "time_one_onnx_row", lambda predictor: 3e-5)
    consultation = open_consultation(base, customers, PORTABLE_LIMIT, "latency<=1ms")
    assert consultation.advice.entry("lda").rank is not None
    service.try_algorithms(consultation, SimulatedWorkers(), ["lda"])
    assert consultation.evidence.best_tested("lda").measurement.values[ONNX_LATENCY] == 3e-5
    assert consultation.advice.entry("lda").forecast.latency == pytest.approx(3e-5)
    in_python = consultation.with_preferences(consultation.advice.preferences.amended(limits=["", "latency<=5ms"]))
    assert in_python.advice.entry("lda").note == "time for one row 20 ms is over 5 ms"


def test_a_model_that_is_slower_than_its_trial_said_is_not_delivered(base, customers, monkeypatch):
    monkeypatch.setattr(limits, "time_one_row", lambda predictor, rows: 2.0)
    with pytest.raises(MetalError, match="One row would take lda 2 s, and the limit is 1 s"):
        service.fit(open_consultation(base, customers, "latency<=1s"), SimulatedWorkers(), "lda")
