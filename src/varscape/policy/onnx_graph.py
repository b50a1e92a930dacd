"""An ONNX graph, built by calling it."""

from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper


class Graph:
    def __init__(self) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []
        self.inputs: list[ValueInfoProto] = []

    def __call__(self, operator: str, *inputs: object, **attributes: Any) -> str:
        """Adds a node. An input is another node's name, or an array."""
        names = [x if isinstance(x, str) else self._constant(x) for x in inputs]
        self.nodes.append(helper.make_node(operator, names, [f"n{len(self.nodes)}"], **attributes))
        return f"n{len(self.nodes) - 1}"

    def input(self, name: str, kind: int, columns: list[str]) -> str:
        shape, about = ("rows", len(columns)), ", ".join(columns)
        self.inputs.append(helper.make_tensor_value_info(name, kind, shape, about))
        return name

    def _constant(self, array: object) -> str:
        self.constants.append(numpy_helper.from_array(np.asarray(array), f"c{len(self.constants)}"))
        return f"c{len(self.constants) - 1}"
