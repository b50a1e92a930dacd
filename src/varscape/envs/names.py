"""The built-in environments, by name. Importing this loads nothing heavy."""

from types import ModuleType

FINITE = {
    "NoisyGridworld": "varscape.envs.noisy_grids:noisy_gridworld",
    "NoisyFrozenLake": "varscape.envs.noisy_grids:noisy_frozen_lake",
    "HeteroskedasticBandit": "varscape.envs.bandits:heteroskedastic_bandit",
    "OBPBandit": "varscape.envs.open_bandit:obp_bandit",
    "Gridworld": "varscape.envs.textbook_grids:gridworld",
    "TeleportGridworld": "varscape.envs.textbook_grids:teleport_gridworld",
    "CliffWalking": "varscape.envs.textbook_grids:cliff_walking",
    "WindyMaze": "varscape.envs.maze:windy_maze",
    "DeepSea": "varscape.envs.hard_exploration:deep_sea",
    "RiverSwim": "varscape.envs.hard_exploration:river_swim",
    "RandomMDP": "varscape.envs.hard_exploration:random_mdp",
    "RandomGridworld": "varscape.envs.noisy_grids:random_gridworld",
    "RandomBandit": "varscape.envs.bandits:random_bandit",
}
CONTEXTUAL = {
    "TableBandit": "varscape.envs.contextual:table_bandit",
    "RandomContextualBandit": "varscape.envs.contextual:random_contextual_bandit",
}
NOISY_CONTROL = {
    "NoisyCartPole": "CartPole-v1",
    "NoisyMountainCar": "MountainCar-v0",
    "NoisyAcrobot": "Acrobot-v1",
    "NoisyPendulum": "Pendulum-v1",
}


def register_with(gymnasium: ModuleType) -> None:
    for name in FINITE:
        entry_point = "varscape.envs.finite_env:FiniteEnv"
        gymnasium.register(f"varscape/{name}-v0", entry_point, kwargs={"name": name})
    for name, plain in NOISY_CONTROL.items():
        gymnasium.register(
            f"varscape/{name}-v0",
            "varscape.envs.noisy_control:NoisyControl",
            max_episode_steps=gymnasium.spec(plain).max_episode_steps,
            kwargs={"name": plain},
        )
