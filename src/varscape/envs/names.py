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
    "Chain": "varscape.envs.hard_exploration:chain",
    "SixArms": "varscape.envs.hard_exploration:six_arms",
    "RiverSwim": "varscape.envs.hard_exploration:river_swim",
    "RandomMDP": "varscape.envs.hard_exploration:random_mdp",
    "RandomGridworld": "varscape.envs.noisy_grids:random_gridworld",
    "RandomBandit": "varscape.envs.bandits:random_bandit",
}
IN_JAX = {
    "CartPoleSwingUp": "varscape.envs.vector_tasks:cart_pole_swing_up",
    "DenseDeepSea": "varscape.envs.vector_tasks:dense_deep_sea",
    "NoisyTV": "varscape.envs.vector_tasks:noisy_tv",
}
CONTEXTUAL = {
    "TableBandit": "varscape.envs.contextual:table_bandit",
    "RandomContextualBandit": "varscape.envs.contextual:random_contextual_bandit",
}
BUILDERS = FINITE | IN_JAX | CONTEXTUAL
# Gymnasium's environments whose table of transitions is exact, and the settings that keep it so.
TOY_TEXT = "FrozenLake", "FrozenLake8x8", "CliffWalking", "CliffWalkingSlippery", "Taxi"
TABLE_SETTINGS = {
    *("max_steps", "map_name", "desc", "is_slippery", "success_rate", "reward_schedule"),
    *("is_rainy", "rainy_probability"),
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
