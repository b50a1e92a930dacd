"""Setting an offline learner to work on a dataset."""

from collections.abc import Sequence

import numpy as np

from varscape.core.arrays import Floats, Ints
from varscape.core.plugins import misbehaving
from varscape.core.settings import Settings
from varscape.data.dataset import Dataset
from varscape.deep.algorithm import OfflineLearner
from varscape.deep.batch_loop import BatchLoop
from varscape.deep.networks import forward
from varscape.deep.settings import Learning
from varscape.ope.models import config_for, row_weights
from varscape.policy import transition_table
from varscape.policy.encoding import Encoding
from varscape.runs import registry
from varscape.runs.budget import Member
from varscape.runs.streams import Stream, generator

CONTINUOUS_DEFAULTS = {"hidden": [128, 128], "batch_size": 128, "tau": 0.01}


def load_learner(name: str) -> OfflineLearner[Learning]:
    learner: OfflineLearner[Learning] = registry.load(name, "offline").AGENT
    return learner


def defaults(name: str, continuous: bool) -> Settings:
    """What differs from the learner's `Settings` where actions are continuous."""
    return CONTINUOUS_DEFAULTS | load_learner(name).continuous_defaults if continuous else {}


def start_learning(
    name: str, members: Sequence[Member], data: Dataset, updates: int
) -> tuple[BatchLoop[Learning], Encoding, list[Learning]]:
    """Also returns each member's config. They share `gamma` and `n_step`."""
    learner, shared = load_learner(name), members[0].settings
    encoding = Encoding.of(data, shared["gamma"])
    configs = [config_for(learner.settings(**member.settings), encoding) for member in members]
    _check_can_act(learner, configs[0])

    def following(rows: Ints, reached: Ints) -> dict[str, Floats]:
        """An episode's last action stands in for the one after it."""
        if not learner.sees_next_action:
            return {}
        return {"next_action": encoding.inner_actions(data.actions[reached + ~data.last[reached]])}

    table = transition_table.packed(
        data, encoding, shared["gamma"], shared["n_step"], row_weights(data), extra=following
    )
    seeded = [(config, member.seed) for config, member in zip(configs, members, strict=True)]
    return BatchLoop(learner, seeded, table, updates), encoding, configs


def _check_can_act(learner: OfflineLearner[Learning], config: Learning) -> None:
    """A saved policy acts without its learner's code, so its network must have the usual form."""
    nets, n = learner.create(generator(0, Stream.WEIGHTS), config), config.n_actions
    net = nets.get("actor") or (None if config.continuous else nets.get("critic"))
    shape = forward(net, np.zeros((1, config.n_inputs), np.float32)).shape if net else ()
    fits = [(1, n), (1, n * (1 + config.continuous))] if "actor" in nets else [(*shape[:1], 1, n)]
    if shape not in fits:
        needs = "an 'actor' with an output for each action"
        raise misbehaving(
            learner.create, f"must make {needs} or, if those are discrete, an ensemble 'critic'"
        )
