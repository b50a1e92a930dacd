"""A contextual agent of your own: ε-greedy on each action's mean, whatever the context."""

import numpy as np

import varscape


class Settings(varscape.AgentSettings):
    epsilon: float = 0.1


class GreedyMeans:
    def __init__(self, problem, rng, settings):
        self.epsilon = settings.epsilon
        self.sums, self.counts = np.zeros((2, problem.n_actions))

    def chances(self, contexts):
        row = np.full(len(self.sums), self.epsilon / len(self.sums))
        row[(self.sums / self.counts.clip(1)).argmax()] += 1 - self.epsilon
        return np.tile(row, (len(contexts), 1))

    def learn(self, contexts, actions, rewards):
        np.add.at(self.sums, actions, rewards)
        np.add.at(self.counts, actions, 1)


AGENT = varscape.ContextualAgent(settings=Settings, create=GreedyMeans)
