"""The built-in environments, by name. Importing this loads nothing heavy."""

from typing import Any

FINITE = {
    "NoisyGridworld": "varscape.envs.noisy_grids:noisy_gridworld",
    "NoisyFrozenLake": "varscape.envs.noisy_grids:noisy_frozen_lake",
    "HeteroskedasticBandit": "varscape.envs.bandits:heteroskedastic_bandit",
    "OBPBandit": "varscape.envs.open_bandit:obp_bandit",
    "Gridworld": "varscape.envs.textbook_grids:gridworld",
    "TeleportGridworld": "varscape.envs.textbook_grids:teleport_gridworld",
    "CliffWalking": "varscape.envs.textbook_grids:cliff_walking",
    "WindyMaze": "varscape.envs.maze:windy_maze",
}


def register_with(gymnasium: Any) -> None:
    for name in FINITE:
        gymnasium.register(
            f"varscape/{name}-v0", "varscape.envs.finite_env:FiniteEnv", kwargs={"name": name}
        )
