"""The building blocks of a neural agent or an offline learner of your own."""

from varscape.core.arrays import Tensor as Tensor
from varscape.core.settings import Count as Count, Fraction as Fraction, NonNegative as NonNegative, Positive as Positive, Probability as Probability
from varscape.deep import actor_critic as actor_critic
from varscape.deep.acting import values_of as values_of
from varscape.deep.actors import action_values as action_values, squashed as squashed
from varscape.deep.algorithm import ActInputs as ActInputs, Batch as Batch, Losses as Losses, LossInputs as LossInputs, Memory as Memory, OfflineLearner as OfflineLearner, OnlineAgent as OnlineAgent, Transition as Transition
from varscape.deep.exploration import epsilon_greedy as epsilon_greedy
from varscape.deep.learner import bellman as bellman
from varscape.deep.networks import Net as Net, Nets as Nets, create_net as create_net, forward as forward, one_hot as one_hot
from varscape.deep.settings import Critics as Critics, EpsilonGreedy as EpsilonGreedy, Learning as Learning, Online as Online
