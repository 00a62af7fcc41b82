"""A model's fitted pipelines as one ONNX graph, from the client's columns to the decision."""
