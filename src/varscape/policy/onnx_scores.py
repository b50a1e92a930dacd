"""How a policy scores its actions, as ONNX nodes. The best score wins."""

from functools import partial, reduce

import numpy as np
from onnx import TensorProto

from varscape.deep.acting import Greedy
from varscape.deep.networks import NORM_FLOOR, Net, hidden_layers
from varscape.policy.neural_policy import NeuralPolicy
from varscape.policy.one_step_policy import OneStepPolicy
from varscape.policy.onnx_graph import Graph
from varscape.policy.protocol import Policy
from varscape.policy.tried import ROUNDING
from varscape.rewards.members import Member, wild_from

ALLOWED = "allowed"


def of(op: Graph, policy: Policy, states: str) -> str:
    if isinstance(policy, NeuralPolicy):
        return _neural(op, policy.greedy, states)
    assert isinstance(policy, OneStepPolicy)
    scores = _neural(op, policy.greedy, states) if policy.greedy else _means(op, policy, states)
    # As `best_of`: an untried action loses to a tried one, and one that is not allowed to any.
    odds, floors, barred, usual, corners = policy.tried
    rank = op("Mul", scores, np.zeros((), np.float32 if policy.greedy else float))
    masks = []
    if odds:
        margins = op("Sub", _outputs(op, odds, states), floors)
        least = op("Min", op("ReduceMax", margins, [1]), np.float32(0))
        masks.append(op("GreaterOrEqual", margins, least))
    if barred is not None:
        gaps = op("Abs", op("Sub", states, usual.astype(np.float32)))
        flags = op("Cast", op("Greater", gaps, np.float32(ROUNDING)), to=TensorProto.FLOAT)
        masks.append(op("Less", op("MatMul", flags, barred), np.float32(0.5)))
    if corners:
        values = op("Mul", op("Gather", states, corners.inputs, axis=1), corners.signs)
        holds = op("Cast", op("Greater", values, corners.limits), to=TensorProto.FLOAT)
        inside = op("ReduceMin", holds, [2], keepdims=0)
        masks.append(op("Less", op("MatMul", inside, corners.actions), np.float32(0.5)))
    rank = op("Cast", rank, to=TensorProto.DOUBLE)
    if masks:
        rank = op("Where", reduce(partial(op, "And"), masks), rank, -1.0)
    if policy.record.columns.get("allowed") and not policy.record.is_live:
        labels = list(map(str, policy.encoding.actions.labels))
        rank = op("Where", op.input(ALLOWED, TensorProto.BOOL, labels), rank, -2.0)
    is_open = op("GreaterOrEqual", rank, op("ReduceMax", rank, [1]))
    return op("Where", is_open, op("Cast", scores, to=TensorProto.DOUBLE), -np.inf)


def _means(op: Graph, policy: OneStepPolicy, states: str) -> str:
    """As `Stack.means`, less the hurdles."""
    stack = policy.model.means.stack
    zeros = op("Mul", op("Gather", states, [0], axis=1), np.float32(0))
    total = op("Cast", zeros, to=TensorProto.DOUBLE)
    for member, common, own in zip(
        policy.model.means.members, stack.common, stack.own, strict=True
    ):
        outputs = _outputs(op, member, states)
        outputs = op("Sigmoid", outputs) if member.is_chance else outputs
        values = op("Mul", op("Cast", outputs, to=TensorProto.DOUBLE), member.scale)
        if size := member.size:
            column = op("Gather", _within(op, member, states), [size.input], axis=1)
            sizes = op("Max", op("Cast", column, to=TensorProto.DOUBLE), size.least)
            values = op("Mul", op("Add", values, size.level), op("Sub", sizes, size.zero))
        mixes = op("ReduceSum", op("Mul", values, stack.mix.astype(float)), [1])
        total = op("Add", total, op("Add", op("Mul", values, own), op("Mul", mixes, common - own)))
    return op("Add", op("Mul", total, stack.varies), stack.levels - policy.hurdles)


def _within(op: Graph, member: Member, states: str) -> str:
    reach = np.asarray(member.reach, np.float32)
    clipped = op("Min", op("Max", states, np.asarray(-reach)), reach)
    return op("Where", op("Less", op("Abs", states), wild_from(reach)), clipped, np.float32(0))


def _outputs(op: Graph, member: Member, states: str) -> str:
    if not member.has_trees:
        outputs = _forward(op, member.arrays, _within(op, member, states))
        return op("ReduceMean", outputs, [0], keepdims=0)
    columns, thresholds, leaves = (member.arrays[x] for x in ("columns", "thresholds", "leaves"))
    answers = op("Greater", op("Gather", states, columns, axis=1), thresholds)
    digits = 2.0 ** np.arange(columns.shape[1], dtype=np.float32)
    leaf = op("MatMul", op("Cast", answers, to=TensorProto.FLOAT), digits)
    leaf = op(
        "Add", op("Cast", leaf, to=TensorProto.INT64), np.arange(len(leaves)) * leaves.shape[1]
    )
    return op("ReduceSum", op("Gather", leaves.reshape(-1, leaves.shape[2]), leaf), [1], keepdims=0)


def _neural(op: Graph, greedy: Greedy, states: str) -> str:
    if "actor" in greedy.nets:
        return _forward(op, greedy.nets["actor"], states)
    values = _forward(op, greedy.nets["critic"], states)
    pessimism = greedy.pessimism
    if pessimism is None:
        return op("ReduceMin", values, [0], keepdims=0)
    mean = op("ReduceMean", values, [0], keepdims=0)
    gaps = op("Sub", values, mean)
    std = op("Sqrt", op("ReduceMean", op("Mul", gaps, gaps), [0], keepdims=0))
    return op("Sub", mean, op("Mul", std, np.float32(pessimism)))


def _forward(op: Graph, net: Net, x: str) -> str:
    for i in range((last := hidden_layers(net)) + 1):
        x = op("Add", op("MatMul", x, net[f"w{i}"]), net[f"b{i}"])
        if (gain := net.get(f"gain{i}")) is not None:
            ones = np.ones(gain.shape[-1], np.float32)
            x = op("Mul", op("LayerNormalization", x, ones, epsilon=NORM_FLOOR), gain)
        x = op("Relu", x) if i < last else x
    return x
