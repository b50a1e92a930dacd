# Editors read this file, and so does `__init__.py`. Its loader takes relative imports only.
# ruff: noqa: I001

from .api.agents import (
    bias_variance as bias_variance,
    load_agent as load_agent,
    make_agent as make_agent,
    make_env as make_env,
    solve as solve,
    train as train,
)
from .api.listing import available as available, show as show
from .api.logs import Landscape as Landscape, landscape as landscape
from .api.bandits import make_bandit as make_bandit
from .api.evaluating import evaluate as evaluate
from .api.fitting import fit as fit
from .api.policies import collect as collect, export as export
from .api.studies import StudyResult as StudyResult, run as run
from .api.comparing import compare as compare, curves as curves, plot as plot
from .bandits.contract import AgentSettings as AgentSettings, ContextualAgent as ContextualAgent
from .bandits.live import Bandit as Bandit, Choice as Choice
from .core.errors import InputError as InputError, RunError as RunError
from .core.jit import jitable as jitable
from .data.dataset import Dataset as Dataset
from .data.loading import load_dataset as load_dataset
from .deep.agent import NeuralAgent as NeuralAgent
from .deep.reward_net import HeteroskedasticRewardNet as HeteroskedasticRewardNet
from .envs.finite_env import FiniteEnv as FiniteEnv
from .envs.jax_env import JaxEnv as JaxEnv
from .envs.mdp import FiniteMDP as FiniteMDP, Outcome as Outcome
from .estimators.variance_map import VarianceLandscapeMap as VarianceLandscapeMap
from .estimators.welford import WelfordAccumulator as WelfordAccumulator
from .ope.evaluation import Evaluation as Evaluation
from .policy.loading import load_policy as load_policy
from .policy.protocol import Policy as Policy
from .tabular.stepping import TabularAgent as TabularAgent
from .tabular.targets import weighted_variance as weighted_variance

__version__: str

def _finite_env(render_mode: str | None = None, **settings: object) -> FiniteEnv: ...

# The names of `envs.names.FINITE`.
NoisyGridworld = _finite_env
NoisyFrozenLake = _finite_env
HeteroskedasticBandit = _finite_env
OBPBandit = _finite_env
Gridworld = _finite_env
TeleportGridworld = _finite_env
CliffWalking = _finite_env
WindyMaze = _finite_env
DeepSea = _finite_env
Chain = _finite_env
SixArms = _finite_env
RiverSwim = _finite_env
RandomMDP = _finite_env
RandomGridworld = _finite_env
RandomBandit = _finite_env
