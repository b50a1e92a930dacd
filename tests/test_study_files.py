import pytest

import varscape
from varscape import InputError
from varscape.api.studies import prepare
from varscape.study import catalogue

GOOD = """\
environment:
  name: NoisyGridworld
agents:
  vlm_q: {c1: 1.0}
experiment:
  n_episodes: 10
"""


@pytest.fixture
def planned(tmp_path):
    def plan(text, **overrides):
        (tmp_path / "mine.yaml").write_text(text)
        return prepare(tmp_path / "mine.yaml", tmp_path / "out", False, overrides).variants

    yield plan
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("c1:", "c_1:", r"mine.yaml: agents.vlm_q: unknown key 'c_1'. Did you mean 'c1'"),
        ("c1: 1.0", "alpha: 1.5", "agents.vlm_q.alpha: .* less than or equal to 1"),
        ("c1: 1.0", "c1: .nan", "agents.vlm_q.c1"),
        ("c1: 1.0", "c1: yes", "a number is needed"),
        ("c1: 1.0", "c1: 1, c1: 2", "line 4: the key 'c1' is repeated"),
        ("c1: 1.0", "sweep: {k: [1, -1]}", "agents.vlm_q.k"),
        ("c1: 1.0", "sweep: {k: [1, 1.0]}", "repeats a value"),
        ("vlm_q: {c1: 1.0}", "q_learning: {epsilon: {decai: 0.5}}", "Did you mean 'decay'"),
        ("vlm_q:", "vlmq:", "Did you mean 'vlm_q'"),
        ("n_episodes", "n_episode", "Did you mean 'n_episodes'"),
        ("n_episodes: 10", "n_seeds: 3", "n_episodes or n_steps is missing"),
        ("experiment:", "experimnt:", "Did you mean 'experiment'"),
        ("experiment:", "sweep: {alpa: [1]}\nexperiment:", "Did you mean 'alpha'"),
        ("experiment:", "tune: {metric: regrets}\nexperiment:", "Did you mean 'regret'"),
        ("NoisyGridworld", "NoisyGridworld\n  grid_sze: 3", "Did you mean 'grid_size'"),
        ("NoisyGridworld", "NoisyGridworld\n  grid_size: 99999", "past the limit"),
        ("NoisyGridworld", "CartPole-v1", "needs discrete observations"),
        ("NoisyGridworld", "WindyMaze\n  layout: |\n    S..\n    .\n    ..G", "line 5 of the file"),
        ("c1: 1.0", "c1: " + "[" * 5000 + "]" * 5000, "nested past the limit"),
        (
            "c1: 1.0",
            f"sweep: {{c1: &a {list(range(99))}, c2: *a, k: *a}}",
            "runs is past the limit",
        ),
        ("c1: 1.0}", "c1: 1.0", "line 5 is not valid YAML"),
    ],
    ids=lambda value: value[:20],
)
def test_mistakes_are_refused_before_any_work(planned, old, new, message):
    with pytest.raises(InputError, match=message):
        planned(GOOD.replace(old, new))


def test_sweeps_apply_to_the_agents_that_have_the_setting(planned):
    agents = "  ucbv: {sweep: {b: [0.3, 1]}}\n  uniform:\nsweep: {alpha: [0.1, 5e-1]}\nexperiment"
    points = [(v.agent, v.point) for v in planned(GOOD.replace("experiment", agents))]
    assert points == [
        *(("vlm_q", {"alpha": alpha}) for alpha in (0.1, 0.5)),
        *(("ucbv", {"alpha": alpha, "b": b}) for alpha in (0.1, 0.5) for b in (0.3, 1)),
        ("uniform", {}),
    ]


def test_set_overrides_values_and_sweeps(planned):
    overrides = {"environment.grid_size": 3, "agents.vlm_q.k": 7, "experiment.n_steps": 9}
    (variant,) = planned(GOOD + "sweep: {k: [1, 2]}", **overrides)
    recipe = variant.recipe
    assert (recipe.task.settings["grid_size"], recipe.settings["k"]) == (3, 7)
    assert (recipe.budget.unit, recipe.budget.total) == ("steps", 9)


def test_the_short_form_for_click_logs(tmp_path):
    study = {
        "bandit": {"behavior_policy": "random", "campaign": "men", "n_steps": 400, "n_seeds": 2},
        "agents": {"vlm_q": {"gamma": 0.0, "k": 20.0}},
        "experiment": {"log_interval": 200, "output_dir": str(tmp_path / "here")},
    }
    result = varscape.run(study, quiet=True)
    assert result.folder == tmp_path / "here"
    assert result.results.conditions[0].marks == [200, 400]
    assert prepare(study, tmp_path / "there", False, {}).folder == tmp_path / "there" / "study"


@pytest.mark.parametrize("name", catalogue.names())
def test_a_shown_study_is_a_valid_file(planned, name):
    assert planned(varscape.show(name))
