import pytest


@pytest.fixture(autouse=True)
def the_extra():
    pytest.importorskip("onnx")
    pytest.importorskip("onnxruntime")
