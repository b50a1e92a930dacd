"""An action that is no longer chosen may have been out of order when it was tried.

So it gets a few more tries each time that the history doubles, and more at once if those go well.
"""

import numpy as np

from varscape.bandits.changes import DROP_ERRORS
from varscape.bandits.history import Outcomes
from varscape.core.arrays import Floats
from varscape.core.groups import means_by

FEWEST_OUTCOMES = 100
IDLE_SHARE = 0.25  # of its tries, at most, are in the later half, if an action has been left
MOST_TRIES = 30  # there; with more, the model follows it unaided
FEWEST_RETRIES = 12  # fewer may all be of one kind of case, which the model is just learning
RETRIES = 2  # over the outcomes so far, is the chance of such an action
MOST_CHANCE, TRIAL_CHANCE = 0.02, 0.1  # of all those together; and of one whose retries went well
PROMISING_ERRORS, FARTHEST = 1.5, 2.5  # deviations: of those retries' mean, and of each at most


def reviewed(outcomes: Outcomes, n_actions: int) -> tuple[Floats, int]:
    """Each action's least chance, and for how many outcomes one has been clearly mended, if any."""
    count, late = len(outcomes), outcomes.part(slice(len(outcomes) // 2, None))
    tries, lately = (np.bincount(x.actions, minlength=n_actions) for x in (outcomes, late))
    is_left = (lately <= MOST_TRIES) & (lately < tries)
    if count < FEWEST_OUTCOMES or not is_left.any() or not (spread := late.errors.std()):
        return np.zeros(n_actions), 0
    usual, early = late.rewards.mean(), outcomes.part(slice(count // 2))
    margins = (usual - means_by(early.actions, early.rewards, n_actions)).clip(0) / 2
    # Only tries count whose forecasts were still nearer its old rewards than the usual ones.
    is_doubted = late.rewards - late.errors < usual - margins[late.actions]
    owners = late.actions[rows := np.flatnonzero(is_left[late.actions] & is_doubted)]
    errors = (late.errors[rows] / np.maximum(spread, margins[owners])).clip(-FARTHEST, FARTHEST)
    is_good = means_by(owners, late.rewards[rows], n_actions) > usual
    retries = np.bincount(owners, minlength=n_actions)
    evidence = is_good * means_by(owners, errors, n_actions) * retries**0.5
    if (is_mended := (evidence > DROP_ERRORS) & (retries >= FEWEST_RETRIES)).any():
        return np.zeros(n_actions), len(late) - int(rows[is_mended[owners]][0])
    is_idle, is_promising = is_left & (lately <= IDLE_SHARE * tries), evidence > PROMISING_ERRORS
    chances = is_idle * min(RETRIES / count, MOST_CHANCE / (np.count_nonzero(is_idle) or 1))
    return chances + is_promising * TRIAL_CHANCE / (np.count_nonzero(is_promising) or 1), 0
