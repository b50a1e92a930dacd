"""Counts of where each state and action has led, in lists that compiled code can extend."""

from typing import NamedTuple

import numpy as np

from varscape.core.arrays import Ints, Records
from varscape.core.jit import jitable
from varscape.tabular.parts import Problem

LINK = np.dtype([("state", "i4"), ("next", "i4"), ("count", "f8")])
LINKS_PER_PAIR, SPARE_LINKS = (
    8,
    2**20,
)  # room for all in a small model, and in a large one for a few


class Successors(NamedTuple):
    """Link 0 ends a list, and its `next` is the number of links in use."""

    first: Ints  # each pair's newest link
    links: Records


def create_successors(problem: Problem) -> Successors:
    pairs = problem.n_states * problem.n_actions
    room = min(pairs * problem.n_states, pairs * LINKS_PER_PAIR + SPARE_LINKS)
    return Successors(np.zeros(pairs, np.int32), np.zeros(room + 1, LINK))


@jitable
def count(successors: Successors, pair: int, state: int) -> bool:
    """Returns whether the successor is new. With no room left, it counts as the pair's newest."""
    links, at = successors.links, successors.first[pair]
    while at and links[at]["state"] != state:
        at = links[at]["next"]
    is_new = not at
    if is_new:
        at = successors.first[pair]
        reserved = len(successors.first) if at and len(links) > SPARE_LINKS else 0  # first links
        if links[0]["next"] < len(links) - 1 - reserved:
            links[0]["next"] += 1
            at = links[0]["next"]
            links[at]["state"], links[at]["next"] = state, successors.first[pair]
            successors.first[pair] = at
    links[at]["count"] += 1
    return is_new
