"""Whether a model converts to ONNX, for the faces. It is apart so that predicting does not load the converter."""

from kb.delivery.onnx_file import check_convertible

__all__ = ["check_convertible"]
