"""Users' neural agents and offline learners, from files outside the package."""

import shutil
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from helpers import train

import varscape
from varscape import InputError
from varscape.core import source
from varscape.runs import registry

EXAMPLES = Path(__file__).parents[1] / "examples"
ONLINE, OFFLINE = (str(EXAMPLES / name) for name in ("double_dqn.py", "crr.py"))


def edited(example, folder, old, new):
    """The file, and the number of the line that changed."""
    text = Path(example).read_text()
    (path := folder / "mine.py").write_text(text.replace(old, new))
    return str(path), text[: text.index(old)].count("\n") + 1


def test_an_online_agent_learns_and_is_saved_and_loaded(tmp_path):
    agent = varscape.train(ONLINE, "CartPole-v1", 40_000, quiet=True)
    path = agent.save(tmp_path / "agent")
    with pytest.raises(InputError, match="code="):
        varscape.load_agent(path)
    loaded, env, steps = varscape.load_agent(path, ONLINE), varscape.make_env("CartPole-v1"), 0
    seen, is_over = env.reset(seed=0)[0], False
    while not is_over:
        seen, _, *endings, _ = env.step(loaded.act(seen, greedy=True))
        steps, is_over = steps + 1, any(endings)
    assert steps > 150  # random play lasts about 22


def test_an_agent_decides_how_it_explores(tmp_path):
    rule = 'neural.epsilon_greedy(forward(inputs.nets["critic"], inputs.state), inputs)'
    mine, _ = edited(ONLINE, tmp_path, rule, "inputs.step % 2")
    agent, seen, actions = varscape.make_agent(mine, varscape.make_env("CartPole-v1")), [0] * 4, []
    for _ in range(6):
        actions.append(agent.act(seen))
        agent.update(seen, actions[-1], 1, seen, False)
    assert actions == [0, 1] * 3


def test_asking_again_draws_again():
    agent = varscape.make_agent("dqn", varscape.make_env("CartPole-v1"))
    assert {agent.act([0] * 4) for _ in range(30)} == {0, 1}


def test_an_offline_learner_gives_a_policy_that_needs_none_of_its_code(tmp_path):
    rng = np.random.default_rng(0)
    seen, actions = rng.normal(size=(3_000, 1)).astype(np.float32), rng.integers(2, size=3_000)
    log = {"observations": seen, "actions": actions, "rewards": (2 * actions - 1) * seen[:, 0]}
    mine = shutil.copy(OFFLINE, tmp_path)
    varscape.fit(log, agent=mine, sharpness=20, quiet=True).save(tmp_path / "policy")
    Path(mine).unlink()
    policy = varscape.load_policy(tmp_path / "policy")
    assert (policy.predict(seen)["action"] == (seen[:, 0] > 0)).mean() > 0.95
    model = onnxruntime.InferenceSession(varscape.export(policy, tmp_path / "p.onnx"))
    assert model.run(None, {"observations": np.float32([[-1], [1]])})[0].tolist() == [0, 1]


def test_a_study_runs_them_and_names_the_line_of_an_error(tmp_path):
    broken, line = edited(OFFLINE, tmp_path, "config.sharpness", "config.sharpnes")
    study = {
        "dataset": {"environment": "CartPole-v1", "quality": "medium", "steps": 3_000},
        "agents": {"crr": {"agent": OFFLINE}, "broken": {"agent": broken}},
        "experiment": {"n_steps": 1_000, "n_seeds": 1},
    }
    result = varscape.run(study, tmp_path, quiet=True, workers=1)
    assert result.runs["score"].item() > 10
    assert f"mine.py, line {line}: AttributeError" in result.failures[0]["cause"]


@pytest.mark.parametrize(
    ("example", "old", "new", "message"),
    [
        (ONLINE, "class Settings(", "clas Settings(", "mine.py, line {}: SyntaxError"),
        (ONLINE, "neural.EpsilonGreedy", "neural.Greedy", "mine.py, line {}: AttributeError"),
        (
            ONLINE,
            'return {"critic": n',
            'return {"other": {}, "critic": n',
            "'other', but has no loss",
        ),
        (ONLINE, "neural.bellman(taken, ahead, batch)", "taken", r"line \d+: critic_loss must"),
        (ONLINE, "(taken, ahead,", "(taken, ahead[:, None],", "last axis is the batch's rows"),
        (ONLINE, "hidden, config.n_actions]", "hidden, 1]", "values must return the shape"),
        (ONLINE, "return neural.epsilon", "return 0.5 + neural.epsilon", "explore must return"),
        (ONLINE, '("critic",)', '("critic")', "mine.py, line \\d+: targets must"),
        (ONLINE, "AGENT =", "agent =", "AGENT"),
        (OFFLINE, "AGENT =", "AGENT =", "is an offline learner, and this needs an online"),
    ],
)
def test_mistakes_are_named(tmp_path, example, old, new, message):
    mine, line = edited(example, tmp_path, old, new)
    with pytest.raises(InputError, match=message.format(line)):
        varscape.train(mine, "CartPole-v1", 10, quiet=True)


def test_the_command_line_names_the_line_too(tmp_path, file, cli):
    mine, line = edited(OFFLINE, tmp_path, "config.sharpness", "config.sharpnes")
    log = file("obs,action,reward\n1,a,1\n2,b,0\n")
    assert (
        f"mine.py, line {line}" in cli("fit", log, "--agent", mine, "--out", "p", status=1).stderr
    )


def test_every_agents_file_is_registered():
    files = {path.stem: path.parts[-3] for path in source.PACKAGE.glob("*/agents/[a-z]*.py")}
    assert files == {name: entry.family for name, entry in registry.AGENTS.items()}


def test_an_environment_of_your_own_in_jax():
    own = str(Path(__file__).parents[1] / "examples/drift.py")
    assert train("dqn", own, 6_000, unit="steps").metrics["greedy_return"] > 40
