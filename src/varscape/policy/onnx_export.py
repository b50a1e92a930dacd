"""A policy as an ONNX model, from the user's units to the user's actions."""

from collections import defaultdict
from pathlib import Path

import numpy as np
from onnx import TensorProto, helper

from varscape.core.errors import not_ours
from varscape.core.files import write_atomically
from varscape.data.outliers import FARTHEST
from varscape.policy import onnx_scores
from varscape.policy.encoding import Encoding
from varscape.policy.onnx_graph import Graph
from varscape.policy.protocol import Policy
from varscape.tables.cells import EMPTY
from varscape.tables.labels import identity

OPSET, IR_VERSION = 19, 9
ML_DOMAIN, ML_OPSET = "ai.onnx.ml", 2
PRODUCER = "varscape"
NUMBERS, PRECISE, LABELS = "observations", "precise_observations", "categories"
LEAST_SPREAD = 5e-4  # of its size; with less, float32 is off by 1/10,000 of a column's spread


def export_onnx(policy: Policy, path: Path) -> None:
    if path.exists() and PRODUCER.encode() not in path.read_bytes()[:16]:
        raise not_ours(path, "Choose another name.")
    op, actions = Graph(), policy.encoding.actions
    scores = onnx_scores.of(op, policy, _states(op, policy.encoding))
    if actions.labels:
        labels = np.array(actions.labels)
        labels = labels.astype(object) if labels.dtype.kind == "U" else labels
        action, shape = op("Gather", labels, op("ArgMax", scores, axis=-1, keepdims=0)), ["rows"]
        kind = helper.np_dtype_to_tensor_dtype(labels.dtype)
    else:
        low, high = np.array([actions.low, actions.high], np.float32)
        squashed = op("Tanh", op("Gather", scores, np.arange(len(low)), axis=1))
        scaled = op("Add", op("Mul", squashed, (high - low) / 2), (high + low) / 2)
        action = op("Max", op("Min", scaled, high), low)
        kind, shape = TensorProto.FLOAT, ["rows", len(low)]  # type: ignore[list-item]
    op.nodes.append(helper.make_node("Identity", [action], ["action"]))
    output = helper.make_tensor_value_info("action", kind, shape)
    graph = helper.make_graph(op.nodes, "policy", op.inputs, [output], op.constants)
    opsets = [helper.make_opsetid("", OPSET)]
    opsets += [helper.make_opsetid(ML_DOMAIN, ML_OPSET)] * bool(policy.encoding.positions)
    model = helper.make_model(
        graph, producer_name=PRODUCER, ir_version=IR_VERSION, opset_imports=opsets
    )
    write_atomically(path, model.SerializeToString())


def _states(op: Graph, encoding: Encoding) -> str:
    """Numbers come in as `observations`, unless they need float64, and labels as `categories`."""
    features, groups = encoding.features, defaultdict(list)
    for i, feature in enumerate(features):
        is_precise = not feature.categories and _needs_float64(encoding, i)
        groups[LABELS if feature.categories else PRECISE if is_precise else NUMBERS].append(i)
    if not features:
        return op("Pad", op.input(NUMBERS, TensorProto.FLOAT, []), np.array([0, 0, 0, 1]))
    parts: list[str] = []
    places: dict[tuple[int, str], int] = {}  # of the network's inputs, among the parts' columns
    for name, kind in [(NUMBERS, TensorProto.FLOAT), (PRECISE, TensorProto.DOUBLE)]:
        if columns := groups[name]:
            given = op.input(name, kind, [features[i].name for i in columns])
            parts += _standardised(op, given, encoding, columns, is_rounded=name == NUMBERS)
            for key in [(i, part) for part in ("value", "gap") for i in columns]:
                places[key] = len(places)
    if groups[LABELS]:
        given = op.input(LABELS, TensorProto.STRING, [features[i].name for i in groups[LABELS]])
    for at, i in enumerate(groups[LABELS]):
        parts.append(_one_hot(op, op("Gather", given, [at], axis=1), encoding, i))
        for label in features[i].categories:
            places[i, label] = len(places)
    order = [places[i, x] for i, f in enumerate(features) for x in f.categories or ["value"]]
    order += [places[i, "gap"] for i in encoding.gaps]
    return op("Gather", op("Concat", *parts, axis=1), order, axis=1)


def _needs_float64(encoding: Encoding, column: int) -> bool:
    """Whether rounding to float32 would blur the column, as it does times."""
    size, scale = abs(encoding.centre[column]), encoding.scale[column]
    if encoding.features[column].spelling.kind == "time" or not 1e-30 < max(size, scale) < 1e30:
        return True
    is_constant = scale == 1e-6 * size
    return not is_constant and scale < size * (LEAST_SPREAD if size < 2**24 else 0.1)


def _standardised(
    op: Graph, numbers: str, encoding: Encoding, columns: list[int], is_rounded: bool
) -> list[str]:
    """With 0 for NaN, and then the flags that say where that was."""
    centre, scale = np.array([encoding.centre, encoding.scale])[:, columns]
    if is_rounded:  # as the input is, so that a constant column still cancels
        centre = np.where(scale <= 2e-6 * abs(centre), centre.astype(np.float32), centre)
    standard = op("Div", op("Sub", op("Cast", numbers, to=TensorProto.DOUBLE), centre), scale)
    standard = op("Cast", standard, to=TensorProto.FLOAT)
    is_missing = op("IsNaN", standard)
    filled = op("Where", is_missing, np.float32(0), standard)
    clipped = op("Clip", filled, np.float32(-FARTHEST), np.float32(FARTHEST))
    return [clipped, op("Cast", is_missing, to=TensorProto.FLOAT)]


def _one_hot(op: Graph, labels: str, encoding: Encoding, column: int) -> str:
    """A label may come in any of the spellings that programs give it."""
    categories, position = encoding.features[column].categories, encoding.positions[column]
    same = list(map(identity, categories))
    tried = {*categories, *same, *(f"{x}.0" for x in same), *EMPTY, "None", "NA", "NULL"}
    tried |= {case(x) for x in ("true", "false") for case in (str.title, str.upper)}
    spellings = sorted(text for text in tried if position(text) >= 0)
    table = {"keys_strings": spellings, "values_int64s": list(map(position, spellings))}
    found = op("LabelEncoder", labels, domain=ML_DOMAIN, default_int64=-1, **table)
    return op("Cast", op("Equal", found, np.arange(len(categories))), to=TensorProto.FLOAT)
