"""Each learner's losses, against a calculation that shares no code with them."""

import jax
import numpy as np
import pytest
from scipy import special, stats

from varscape.deep.algorithm import Batch, LossInputs
from varscape.deep.learner import noise_shape
from varscape.deep.runtime import configured
from varscape.offline.learning import load_learner

ROWS, INPUTS, ACTIONS = 5, 3, 2


def mlp(net, x):
    """One row through one network, in float64."""
    for i in range(3):
        x = x @ net[f"w{i}"].astype(float) + net[f"b{i}"][0]
        if f"gain{i}" in net:
            x = (x - x.mean()) / np.sqrt(x.var() + 1e-5) * net[f"gain{i}"][0]
        x = np.maximum(x, 0) if i < 2 else x
    return x


class Sample:
    def __init__(self, name, continuous, **settings):
        self.learner, rng = load_learner(name), np.random.default_rng(0)
        own = self.learner.settings(hidden=8, batch_size=ROWS, **settings)
        self.config = configured(own, n_inputs=INPUTS, n_actions=ACTIONS, continuous=continuous)
        self.nets, self.targets = (self.learner.create(rng, self.config) for _ in range(2))
        action = (
            rng.uniform(-1, 1, (ROWS, ACTIONS))
            if continuous
            else rng.integers(ACTIONS, size=(ROWS, 1))
        )
        states = rng.normal(size=(2, ROWS, INPUTS))
        self.batch = Batch(
            states[0], action, *rng.normal(size=(2, ROWS)), rng.choice([0, 0.9], ROWS), states[1]
        )
        self.noise = rng.normal(size=noise_shape(self.learner, self.config))

    def check(self, net, row_loss):
        inputs = LossInputs(self.nets, self.targets, self.batch, self.noise, self.config, {})
        found = jax.jit(self.learner.losses[net])(inputs)
        rows = [row_loss(i, Batch(*(column[i] for column in self.batch[:-1]))) for i in range(ROWS)]
        expected = {part: np.mean([row[part] for row in rows]) for part in rows[0]}
        assert {part: float(x) for part, x in found.items()} == pytest.approx(
            expected, rel=2e-3, abs=1e-6
        )

    def table(self, state, target=False):
        critics = (self.targets if target else self.nets)["critic"]
        return np.array(
            [
                mlp({k: w[i] for k, w in critics.items()}, state)
                for i in range(self.config.n_critics)
            ]
        )

    def q(self, state, action, target=False):
        """A discrete action is a vector of probabilities."""
        if self.config.continuous:
            return self.table(np.append(state, action), target)[:, 0]
        return self.table(state, target) @ action

    def logged(self, row):
        return row.action if self.config.continuous else np.eye(ACTIONS)[row.action[0]]

    def pi(self, state, target=False):
        raw = mlp((self.targets if target else self.nets)["actor"], state)
        return np.tanh(raw) if self.config.continuous else special.softmax(raw)

    def draw(self, state, noise):
        mean, log_std = np.split(mlp(self.nets["actor"], state), 2)
        raw = mean + np.exp(log_std) * noise
        density = stats.norm.pdf(raw, mean, np.exp(log_std)) / (1 - np.tanh(raw) ** 2)
        return np.tanh(raw), np.log(density).sum()

    def soft_value(self, i, row):
        action, log_chance = self.draw(row.next_state, self.noise[0, i])
        return self.q(row.next_state, action, True).min() - self.config.temperature * log_chance

    def bellman(self, row, ahead):
        return np.mean(
            (self.q(row.state, self.logged(row)) - row.n_step_return - row.discount * ahead) ** 2
        )

    def distance(self, row):
        return np.sum((self.pi(row.state) - self.logged(row)) ** 2)

    def imitation(self, row):
        return (
            self.distance(row)
            if self.config.continuous
            else -np.log(self.pi(row.state)[row.action[0]])
        )


both_kinds = pytest.mark.parametrize("continuous", [False, True])


@both_kinds
def test_bc(continuous):
    s = Sample("bc", continuous)
    s.check("actor", lambda i, row: {"imitation": s.imitation(row)})


@both_kinds
def test_td3_bc(continuous):
    s = Sample("td3_bc", continuous, bc_weight=0.4)

    def critic(i, row):
        action = s.pi(row.next_state, True)
        if continuous:
            action = np.clip(action + np.clip(0.2 * s.noise[0, i], -0.5, 0.5), -1, 1)
        return {"bellman": s.bellman(row, s.q(row.next_state, action, True).min())}

    s.check("critic", critic)
    values = np.array([s.q(state, s.pi(state))[0] for state in s.batch.state])
    s.check(
        "actor",
        lambda i, row: {
            "value": -values[i] / abs(values).mean(),
            "imitation": 0.4 * s.distance(row) / ACTIONS,
        },
    )


@both_kinds
def test_cql(continuous):
    s = Sample("cql", continuous, conservatism=2.0, n_action_samples=1, temperature=0.5)

    def critic(i, row):
        if continuous:
            uniform = 2 * stats.norm.cdf(s.noise[2, i]) - 1, np.log(1 / 2**ACTIONS)
            draws = uniform, s.draw(row.state, s.noise[3, i]), s.draw(row.next_state, s.noise[4, i])
            total = np.mean([np.exp(s.q(row.state, action) - log) for action, log in draws], axis=0)
            ahead = s.soft_value(i, row)
        else:
            total = np.exp(s.table(row.state)).sum(1)
            ahead = s.table(row.next_state, True)[:, s.table(row.next_state).mean(0).argmax()].min()
        return {
            "bellman": s.bellman(row, ahead),
            "conservative": 2 * np.mean(np.log(total) - s.q(row.state, s.logged(row))),
        }

    s.check("critic", critic)


@pytest.mark.parametrize("name", ["cql", "edac"])
def test_soft_actor_and_temperature(name):
    s = Sample(name, True, temperature=0.5)

    def actor(i, row):
        action, log_chance = s.draw(row.state, s.noise[1, i])
        return {"value": -s.q(row.state, action).min(), "entropy": 0.5 * log_chance}

    s.check("actor", actor)
    s.check(
        "temperature",
        lambda i, row: {"entropy": np.log(0.5) * (ACTIONS - s.draw(row.state, s.noise[1, i])[1])},
    )


@both_kinds
def test_edac(continuous):
    s = Sample("edac", continuous, n_critics=3, diversity=2.0)

    def critic(i, row):
        if not continuous:
            return {"bellman": s.bellman(row, s.table(row.next_state, True).min(0).max())}
        slopes = np.array(
            [
                s.q(row.state, row.action + step) - s.q(row.state, row.action - step)
                for step in 1e-6 * np.eye(ACTIONS)
            ]
        ).T
        ways = slopes / np.linalg.norm(slopes, axis=1, keepdims=True)
        cosines = sum(ways[j] @ ways[k] for j in range(3) for k in range(3) if j != k)
        return {"bellman": s.bellman(row, s.soft_value(i, row)), "diversity": 2 * cosines / 2 / 3}

    s.check("critic", critic)


@both_kinds
def test_iql(continuous):
    s = Sample("iql", continuous, expectile=0.8, inverse_temperature=3.0)

    def gap(row):
        return s.q(row.state, s.logged(row), True).min() - mlp(s.nets["value"], row.state)[0]

    s.check("value", lambda i, row: {"expectile": (0.8 if gap(row) > 0 else 0.2) * gap(row) ** 2})
    s.check(
        "critic",
        lambda i, row: {"bellman": s.bellman(row, mlp(s.nets["value"], row.next_state)[0])},
    )
    s.check(
        "actor", lambda i, row: {"imitation": min(np.exp(3 * gap(row)), 100) * s.imitation(row)}
    )


@pytest.mark.parametrize("quantile", [None, 0.8])
@pytest.mark.parametrize(("continuous", "actor"), [(False, False), (False, True), (True, True)])
def test_cql_u(continuous, actor, quantile):
    s = Sample(
        "cql_u",
        continuous,
        actor=actor,
        conservatism=2.0,
        bc_weight=3.0,
        calibration_quantile=quantile,
    )
    rows = [Batch(*row) for row in zip(*s.batch[:-1], strict=True)]
    in_data = [s.q(row.state, s.logged(row)).var() for row in rows]
    beta = 0.5 / (np.quantile(in_data, quantile) if quantile else 1)

    def pi(state):
        return s.pi(state) if actor else np.eye(ACTIONS)[s.table(state).mean(0).argmax()]

    def critic(i, row):
        actions = np.eye(ACTIONS)
        if continuous:
            actions = row.action, pi(row.state), 2 * stats.norm.cdf(s.noise[0, i]) - 1
        total = sum(np.exp(s.q(row.state, action)) for action in actions)
        return {
            "bellman": s.bellman(row, s.q(row.next_state, pi(row.next_state), True)),
            "conservative": 2 * np.mean(np.log(total) - s.q(row.state, s.logged(row))),
            "uncertainty": beta * s.q(row.state, pi(row.state)).var(),
        }

    s.check("critic", critic)
    if actor:
        s.check(
            "actor",
            lambda i, row: {
                "value": -s.q(row.state, pi(row.state), True).mean(),
                "imitation": 3 * s.distance(row),
            },
        )


@both_kinds
def test_rebrac(continuous):
    s = Sample("rebrac", continuous, bc_weight=0.4, critic_bc_weight=0.3)
    following = np.roll(s.batch.action, 1, axis=0)
    s.batch = s.batch._replace(extra={"next_action": following})

    def critic(i, row):
        action, logged = s.pi(row.next_state, True), following[i]
        if continuous:
            action = np.clip(action + np.clip(0.2 * s.noise[0, i], -0.5, 0.5), -1, 1)
        gap = ((action - (logged if continuous else np.eye(ACTIONS)[logged[0]])) ** 2).sum()
        return {"bellman": s.bellman(row, s.q(row.next_state, action, True).min() - 0.3 * gap)}

    s.check("critic", critic)
    values = np.array([s.q(state, s.pi(state)).min() for state in s.batch.state])
    scale = abs(values).mean()
    s.check(
        "actor", lambda i, row: {"value": -values[i] / scale, "imitation": 0.4 * s.distance(row)}
    )
