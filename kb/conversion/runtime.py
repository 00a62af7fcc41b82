"""A graph as the bytes of an ONNX file, and such a file at work. Only this module needs the extra `onnx`."""

import os
from collections.abc import Mapping
from importlib.metadata import version
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from kb.conversion.graph import Graph, Node, Tensor

_IR_VERSION = 10
_ML_DOMAIN = "ai.onnx.ml"
_OPSETS = {"": 21, _ML_DOMAIN: 5}
_ML_OPERATORS = ("LabelEncoder", "TreeEnsemble")
_ERRORS_ONLY = 3  # a severity in ONNX Runtime's log
PRODUCER = "METAL"


def file_content(graph: Graph, metadata: Mapping[str, str]) -> bytes:
    model = onnx.ModelProto(ir_version=_IR_VERSION, producer_name=PRODUCER, producer_version=version("metal-advisor"))
    model.opset_import.extend(helper.make_opsetid(domain, number) for domain, number in _OPSETS.items())
    helper.set_model_props(model, dict(metadata))
    nodes = graph.needed_nodes()
    used = {name for node in nodes for name in node.inputs}
    model.graph.name = "model"
    model.graph.input.extend(_declared(tensor, ()) for tensor in graph.inputs)
    model.graph.output.extend(_declared(tensor, row_shape) for tensor, row_shape in graph.outputs)
    model.graph.node.extend(map(_node, nodes))
    constants = (numpy_helper.from_array(array, name) for name, array in graph.constants.items() if name in used)
    model.graph.initializer.extend(constants)
    return model.SerializeToString()


def open_session(content: bytes) -> Any:
    """ONNX Runtime's session for a file with this content, on one thread, and with its telemetry off."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # it is read once, when the library loads
    import onnxruntime

    onnxruntime.disable_telemetry_events()  # for Windows' own tracing, and where the caller has loaded it before
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = _ERRORS_ONLY
    return onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])


def _declared(tensor: Tensor, row_shape: tuple[int, ...]) -> onnx.ValueInfoProto:
    element_type = helper.np_dtype_to_tensor_dtype(tensor.dtype)
    return helper.make_tensor_value_info(tensor.name, element_type, ["rows", *row_shape])


def _node(node: Node) -> onnx.NodeProto:
    domain = _ML_DOMAIN if node.operator in _ML_OPERATORS else ""
    made = helper.make_node(node.operator, node.inputs, node.outputs, domain=domain)
    made.attribute.extend(_attribute(name, value) for name, value in node.attributes.items())
    return made


def _attribute(name: str, value: Any) -> onnx.AttributeProto:
    """The attribute. An array of int64 is a list to ONNX, and any other array a tensor."""
    if isinstance(value, np.dtype):
        return helper.make_attribute(name, helper.np_dtype_to_tensor_dtype(value))
    if not isinstance(value, np.ndarray):
        return helper.make_attribute(name, value)
    if value.dtype == np.int64:  # the helper would check a forest's million numbers one by one
        return onnx.AttributeProto(name=name, type=onnx.AttributeProto.INTS, ints=value.tolist())
    return helper.make_attribute(name, numpy_helper.from_array(value))
