"""A graph of ONNX operators as plain data. What is asked for twice is computed once, so a blend shares its features."""

from __future__ import annotations

import hashlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

_GIVE_TRUTHS = ("Equal", "Greater", "GreaterOrEqual", "IsNaN", "Less")
_N_OUTPUTS = {"TopK": 2}


@dataclass(frozen=True, eq=False)
class Node:
    operator: str
    inputs: Sequence[str]
    outputs: Sequence[str]
    attributes: Mapping[str, Any]


@dataclass(frozen=True, eq=False)
class Tensor:
    """A value in a graph, whose first axis is the rows. Arithmetic on it adds operators, and broadcasts as in NumPy."""

    graph: Graph
    name: str
    dtype: np.dtype

    def apply(self, operator: str, *others: Any, **attributes: Any) -> Tensor:
        """The operator's result on this and the others. Those that are plain numbers take this one's type."""
        inputs = [self, *map(self._alike, others)]
        return self.graph.add(operator, inputs, bool if operator in _GIVE_TRUTHS else self.dtype, **attributes)

    def __add__(self, other: Any) -> Tensor:
        return self if _is_scalar(other, 0) else self.apply("Add", other)

    def __sub__(self, other: Any) -> Tensor:
        return self if _is_scalar(other, 0) else self.apply("Sub", other)

    def __mul__(self, other: Any) -> Tensor:
        return self if _is_scalar(other, 1) else self.apply("Mul", other)

    def __truediv__(self, other: Any) -> Tensor:
        return self if _is_scalar(other, 1) else self.apply("Div", other)

    def __matmul__(self, other: Any) -> Tensor:
        return self.apply("MatMul", other)

    def __lt__(self, other: Any) -> Tensor:
        return self.apply("Less", other)

    def __ge__(self, other: Any) -> Tensor:
        return self.apply("GreaterOrEqual", other)

    def cast(self, dtype: Any) -> Tensor:
        return self.graph.add("Cast", [self], dtype, to=np.dtype(dtype))

    def clip(self, least: float, most: float) -> Tensor:
        return self.apply("Clip", least, most)

    def at_least(self, least: Any) -> Tensor:
        return self if _is_scalar(least, -np.inf) else self.apply("Max", least)

    def filled(self, value: Any) -> Tensor:
        """The tensor with this value in place of each NaN."""
        return where(self.apply("IsNaN"), value, self)

    def reshape(self, *shape: int) -> Tensor:
        """The same in this shape, in which 0 keeps an axis as it is."""
        return self.apply("Reshape", self.graph.constant(shape, np.int64))

    def take(self, places: Any, axis: int = 1) -> Tensor:
        return self.apply("Gather", self.graph.constant(places, np.int64), axis=axis)

    def reduce(self, operator: str, axis: int, *, keeps_axis: bool = False) -> Tensor:
        return self.apply(operator, self.graph.constant([axis], np.int64), keepdims=int(keeps_axis))

    def look_up(self, table: np.ndarray) -> Tensor:
        """For each of these whole numbers, that row of the table."""
        return self.graph.constant(table, table.dtype).apply("Gather", self)

    def softmax(self) -> Tensor:
        return self.apply("Softmax", axis=-1)

    def _alike(self, other: Any) -> Tensor:
        return other if isinstance(other, Tensor) else self.graph.constant(other, self.dtype)


class Graph:
    """None of its own names is among the `reserved` ones, which are those of its inputs."""

    def __init__(self, reserved: Collection[str]) -> None:
        self.inputs: list[Tensor] = []
        self.outputs: list[tuple[Tensor, tuple[int, ...]]] = []  # each with the shape of one row
        self.constants: dict[str, np.ndarray] = {}
        self.nodes: list[Node] = []
        self._known: dict[object, list[str]] = {}
        self._prefix = "_"
        while any(name.startswith(self._prefix) for name in reserved):
            self._prefix += "_"

    def add_input(self, name: str, dtype: Any) -> Tensor:
        self.inputs.append(Tensor(self, name, np.dtype(dtype)))
        return self.inputs[-1]

    def add_output(self, name: str, tensor: Tensor, *row_shape: int) -> None:
        self.nodes.append(Node("Identity", [tensor.name], [name], {}))
        self.outputs.append((Tensor(self, name, tensor.dtype), row_shape))

    def constant(self, values: Any, dtype: Any = float) -> Tensor:
        array = np.asarray(values, dtype)
        (name,) = self._known.setdefault(_key(array), self._new_names(1))
        self.constants[name] = array
        return Tensor(self, name, array.dtype)

    def add(self, operator: str, inputs: Sequence[Tensor], dtype: Any, output: int = 0, **attributes: Any) -> Tensor:
        """The operator's output at this place, which has this type."""
        names = tuple(each.name for each in inputs)
        key = (operator, names, tuple((name, _key(value)) for name, value in attributes.items()))
        if key not in self._known:
            self._known[key] = self._new_names(_N_OUTPUTS.get(operator, 1))
            self.nodes.append(Node(operator, names, self._known[key], attributes))
        return Tensor(self, self._known[key][output], np.dtype(dtype))

    def needed_nodes(self) -> list[Node]:
        """Those that the outputs depend on, in their order."""
        needed = {tensor.name for tensor, _ in self.outputs}
        kept = []
        for node in reversed(self.nodes):
            if needed.intersection(node.outputs):
                needed.update(node.inputs)
                kept.append(node)
        return kept[::-1]

    def _new_names(self, count: int) -> list[str]:
        return [f"{self._prefix}{len(self._known)}_{at}" for at in range(count)]


def where(condition: Tensor, chosen: Any, otherwise: Any) -> Tensor:
    """As in NumPy. At least one of the two values is a tensor."""
    model = chosen if isinstance(chosen, Tensor) else otherwise
    return model.graph.add("Where", [condition, model._alike(chosen), model._alike(otherwise)], model.dtype)


def side_by_side(matrices: Sequence[Tensor]) -> Tensor:
    return matrices[0] if len(matrices) == 1 else matrices[0].apply("Concat", *matrices[1:], axis=1)


def as_columns(vectors: Sequence[Tensor]) -> Tensor:
    """A matrix of these columns. It takes three operators however many they are."""
    if len(vectors) == 1:
        return vectors[0].reshape(0, 1)
    return vectors[0].apply("Concat", *vectors[1:], axis=0).reshape(len(vectors), -1).apply("Transpose")


def _is_scalar(value: Any, scalar: float) -> bool:
    return isinstance(value, int | float) and value == scalar


def _key(value: Any) -> object:
    if not isinstance(value, np.ndarray):
        return tuple(value) if isinstance(value, list) else value
    content = repr(value.tolist()).encode() if value.dtype == object else value.tobytes()
    return value.dtype.str, value.shape, hashlib.blake2b(content).digest()
