"""Neither compiling nor the user's JAX precision shows in a run's numbers."""

import time

import jax
import numpy as np
import pandas as pd
import pytest
from helpers import train
from numba.core import event

import varscape
from varscape.deep import stepper
from varscape.tabular import stepping

SMALL = {"hidden": [8], "learning_starts": 10, "batch_size": 4}


@pytest.mark.parametrize(("agent", "settings"), [("q_learning", {}), ("dqn", SMALL)])
def test_seconds_leave_out_compiling(monkeypatch, agent, settings):
    """On a clock that ticks only when something is compiled, or is loaded from a cache."""
    ticks = []

    def tick(name, *_, **__):
        ticks.extend([name] * ("compile" in name))

    stepping._calls_for.cache_clear()
    stepper._calls_for.cache_clear()
    monkeypatch.setattr(time, "perf_counter", lambda: len(ticks) + len(numba_events.buffer))
    jax.monitoring.register_event_duration_secs_listener(tick)
    try:
        with event.install_recorder("numba:compiler_lock") as numba_events:
            result = train(agent, "Blackjack-v1", 600, unit="steps", **settings)
    finally:
        jax.monitoring.unregister_event_duration_listener(tick)
    assert time.perf_counter() > 0
    assert result.metrics["seconds"] == 0


def stepped():
    return train("dqn", "Blackjack-v1", 600, unit="steps", **SMALL).metrics["mean_return"]


def trained_and_reloaded(path):
    agent = varscape.train("c51", "CartPole-v1", 30, quiet=True, **SMALL)
    return varscape.load_agent(agent.save(path)).values([0.1] * 4)


def reward_net():
    net = varscape.HeteroskedasticRewardNet(1, 2, hidden=4)
    return net.fit([[0.1], [0.7]], [0, 1], [1.0, 3.0], steps=5).std([[0.5]], [1])


def fitted():
    log = {"obs": [0.1, 0.7, 0.4] * 40, "action": ["a", "b"] * 60, "reward": range(120)}
    return np.frombuffer(varscape.fit(pd.DataFrame(log), steps=10, quiet=True).packed(), np.uint8)


@pytest.mark.long
def test_64_bit_jax_changes_no_number_and_stays_on(tmp_path):
    def everything():
        return [stepped(), *trained_and_reloaded(tmp_path / "agent"), *reward_net(), *fitted()]

    jax.config.update("jax_enable_x64", True)
    try:
        wide = everything()
        assert jax.numpy.zeros(1).dtype == np.float64
    finally:
        jax.config.update("jax_enable_x64", False)
    assert wide == everything()
