"""Rewards that are mostly 0, as clicks and purchases are."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from varscape.bandits.changes import SCREENED_COLUMNS
from varscape.bandits.history import Outcomes
from varscape.core.arrays import Floats, Ints
from varscape.core.groups import centred_by, means_by
from varscape.rewards.stacking import levels_of

RARE_SHARE = 0.3  # of the outcomes pay anything, at the most
JACKPOT_SHARE = 0.5
TELLING_SIZES = 3_000  # with so many that paid, each one's own size counts half
MOST_GROUPS, SWEEPS, SIZES_LEVEL = 20, 5, 1e-3  # of the test that sizes follow the case


def are_rare(rewards: Floats) -> bool:
    return bool(len(rewards) and rewards.min() == 0 and 0 < np.mean(rewards > 0) < RARE_SHARE)


@dataclass(frozen=True)
class Sizes:
    """Most of a rare reward's noise is in its size, so that is drawn towards its action's usual
    one."""

    usual: Floats
    own_share: float

    @classmethod
    def of(cls, rewards: Floats, actions: Ints, n_actions: int) -> "Sizes":
        if not are_rare(rewards):
            return cls(np.zeros(n_actions), 1.0)
        paid = rewards > 0
        share = paid.sum() / (paid.sum() + TELLING_SIZES)
        count = n_actions + 1  # the last is for actions that are added later
        usual = levels_of(rewards[paid], actions[paid], count)
        return cls(
            np.where(np.bincount(actions[paid], minlength=count), usual, np.nan), float(share)
        )

    def __call__(self, rewards: Floats, actions: Ints) -> Floats:
        """An action's first is left as it is, since its price may be unlike the others'."""
        usual = self.usual[np.minimum(actions, len(self.usual) - 1)]
        tamed = rewards + (1 - self.own_share) * np.nan_to_num(usual - rewards)
        return np.where(rewards > 0, tamed, rewards)


def sizes_follow_the_case(outcomes: Outcomes) -> bool:
    """Whether one feature clearly changes which action's rewards are the larger."""
    paid = np.flatnonzero(outcomes.rewards > 0)[-TELLING_SIZES:]
    actions, logs = outcomes.actions[paid], np.log(outcomes.rewards[paid])
    for cells in outcomes.contexts[paid, :SCREENED_COLUMNS].T:
        distinct, groups = np.unique(cells, return_inverse=True)
        groups = groups if len(distinct) <= MOST_GROUPS else groups * 3 // len(distinct)
        left = logs
        for owners in (groups, actions) * SWEEPS:
            left = centred_by(owners, left)
        pairs = np.unique(groups * (actions.max() + 1) + actions, return_inverse=True)[1]
        explained = np.bincount(pairs) @ means_by(pairs, left) ** 2 / (left.var() + 1e-9)
        if special.chdtrc(pairs.max() + 1, explained) < SIZES_LEVEL:
            return True
    return False


def unseen_worth(rewards: Floats, actions: Ints, n_actions: int, uses: float) -> Floats:
    """What each action may still be worth more, if its rewards have all been equal.

    They may be the gaps between rare and large ones. `uses` is how often the answer will be needed.
    """
    tries, own = np.bincount(actions, minlength=n_actions), np.zeros(n_actions)
    own[actions] = rewards
    varies = np.bincount(actions, rewards != own[actions], n_actions) > 0
    is_silent, worth = ~varies & (tries > 0), (rewards.max() - own) * np.log(uses)
    if may_have_jackpots(rewards, actions):  # whose size has a heavy tail
        odds = JACKPOT_SHARE * uses / max(int(is_silent.sum()), 1)
        worth += (rewards.mean() - own).clip(0) * odds**0.5
    return np.asarray(worth / tries.clip(1) * is_silent)


def may_have_jackpots(rewards: Floats, actions: Ints) -> bool:
    """Unless they are yeses and noes, which an action that has had both shows."""
    is_paid = rewards > rewards.min()
    has_both = np.intersect1d(actions[is_paid], actions[~is_paid]).size
    return bool(is_paid.any() and ((rewards[is_paid] != 1).any() or not has_both))
