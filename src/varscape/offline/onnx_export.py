"""A policy as an ONNX model, from the user's units to the user's actions."""

from pathlib import Path
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from varscape.core.errors import InputError
from varscape.core.files import write_atomically
from varscape.deep.networks import NORM_FLOOR, Net
from varscape.offline.encoding import FARTHEST, Encoding
from varscape.offline.policy import Policy

OPSET, IR_VERSION = 19, 9
PRODUCER = "varscape"


class _Graph:
    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self.inputs: list[Any] = []

    def __call__(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        """Adds a node. An input is another node's name, or an array."""
        names = [x if isinstance(x, str) else self._constant(x) for x in inputs]
        self.nodes.append(helper.make_node(operator, names, [f"n{len(self.nodes)}"], **attributes))
        return f"n{len(self.nodes) - 1}"

    def input(self, name: str, kind: int, columns: list[str]) -> str:
        self.inputs.append(
            helper.make_tensor_value_info(name, kind, ["rows", len(columns)], ", ".join(columns))
        )
        return name

    def _constant(self, array: Any) -> str:
        self.constants.append(numpy_helper.from_array(np.asarray(array), f"c{len(self.constants)}"))
        return f"c{len(self.constants) - 1}"


def export_onnx(policy: Policy, path: Path) -> None:
    if path.exists() and PRODUCER.encode() not in path.read_bytes()[:16]:
        raise InputError(
            f"{path} was not written by varscape, so it will not be replaced. Choose another name."
        )
    op, actions = _Graph(), policy.encoding.actions
    scores = _scores(op, policy, _states(op, policy.encoding))
    if actions.labels:
        labels = np.array(actions.labels)
        labels = labels.astype(object) if labels.dtype.kind == "U" else labels
        action, shape = op("Gather", labels, op("ArgMax", scores, axis=-1, keepdims=0)), ["rows"]
        kind = helper.np_dtype_to_tensor_dtype(labels.dtype)
    else:
        low, high = np.array([actions.low, actions.high], np.float32)
        squashed = op("Tanh", op("Gather", scores, np.arange(len(low)), axis=1))
        action = op(
            "Max",
            op("Min", op("Add", op("Mul", squashed, (high - low) / 2), (high + low) / 2), high),
            low,
        )
        kind, shape = TensorProto.FLOAT, ["rows", len(low)]  # type: ignore[list-item]
    op.nodes.append(helper.make_node("Identity", [action], ["action"]))
    output = helper.make_tensor_value_info("action", kind, shape)
    graph = helper.make_graph(op.nodes, "policy", op.inputs, [output], op.constants)
    opsets = [helper.make_opsetid("", OPSET)]
    model = helper.make_model(
        graph, producer_name=PRODUCER, ir_version=IR_VERSION, opset_imports=opsets
    )
    write_atomically(path, model.SerializeToString())


def _states(op: _Graph, encoding: Encoding) -> str:
    """Numbers come in as `observations`, and labels as `categories`."""
    numeric = [i for i, feature in enumerate(encoding.features) if not feature.categories]
    labelled = [i for i, feature in enumerate(encoding.features) if feature.categories]
    if numeric or not labelled:
        numbers = op.input(
            "observations", TensorProto.FLOAT, [encoding.features[i].name for i in numeric]
        )
        if not numeric:
            return op("Pad", numbers, np.array([0, 0, 0, 1]))
        centre, scale = np.array([encoding.centre, encoding.scale])[:, numeric]
        # Rounded as the input is, so that a constant column still cancels.
        centre = np.where(scale <= 2e-6 * abs(centre), centre.astype(np.float32), centre)
        standard = op("Div", op("Sub", op("Cast", numbers, to=TensorProto.DOUBLE), centre), scale)
        numbers = op(
            "Clip",
            op("Cast", standard, to=TensorProto.FLOAT),
            np.float32(-FARTHEST),
            np.float32(FARTHEST),
        )
    if not labelled:
        return numbers
    labels = op.input(
        "categories", TensorProto.STRING, [encoding.features[i].name for i in labelled]
    )
    columns = []
    for i, (_, categories) in enumerate(encoding.features):
        if categories:
            same = op(
                "Equal",
                op("Gather", labels, [labelled.index(i)], axis=1),
                np.array(categories, object),
            )
            columns.append(op("Cast", same, to=TensorProto.FLOAT))
        else:
            columns.append(op("Gather", numbers, [numeric.index(i)], axis=1))
    return op("Concat", *columns, axis=1)


def _scores(op: _Graph, policy: Policy, states: str) -> str:
    if "actor" in policy.nets:
        return _forward(op, policy.nets["actor"], states)
    values, pessimism = (
        _forward(op, policy.nets["critic"], states),
        getattr(policy.h, "pessimism", None),
    )
    if pessimism is None:
        return op("ReduceMin", values, [0], keepdims=0)
    mean = op("ReduceMean", values, [0], keepdims=0)
    gaps = op("Sub", values, mean)
    std = op("Sqrt", op("ReduceMean", op("Mul", gaps, gaps), [0], keepdims=0))
    return op("Sub", mean, op("Mul", std, np.float32(pessimism)))


def _forward(op: _Graph, net: Net, x: str) -> str:
    for i in range(layers := sum(name[0] == "w" for name in net)):
        x = op("Add", op("MatMul", x, net[f"w{i}"]), net[f"b{i}"])
        if (gain := net.get(f"gain{i}")) is not None:
            x = op(
                "Mul",
                op(
                    "LayerNormalization", x, np.ones(gain.shape[-1], np.float32), epsilon=NORM_FLOOR
                ),
                gain,
            )
        x = op("Relu", x) if i < layers - 1 else x
    return x
