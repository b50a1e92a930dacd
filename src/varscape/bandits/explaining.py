"""A policy in a few readable rules, and how much each observation matters to it."""

from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from varscape.core.arrays import Bools, Floats, Ints
from varscape.core.chunks import in_chunks
from varscape.data.dataset import Dataset, Feature
from varscape.ope import doubly_robust
from varscape.ope.doubly_robust import Judged
from varscape.policy.protocol import Policy
from varscape.policy.record import Segment

MOST_RULES, MOST_CONDITIONS, MOST_ACTIONS = 8, 3, 30
SAMPLED_ROWS, LEAST_SHARE = 10_000, 0.02
LABEL_CUTS, NUMBER_CUTS = 16, 64
LEAST_GAIN = 0.02  # of the actions' impurity, for which a rule is split in two
SHUFFLED_ENTRIES, MOST_SHUFFLED_ROWS = 2_000_000, 1_000


class Condition(NamedTuple):
    column: int
    cut: float  # a label's position; or a number, or NaN to ask whether it is missing
    is_label: bool
    holds: bool = True

    def __call__(self, observations: Floats) -> Bools:
        cells = observations[:, self.column]
        if np.isnan(self.cut):
            return np.asarray(np.isnan(cells) == self.holds)
        return np.asarray((cells == self.cut if self.is_label else cells > self.cut) == self.holds)

    def text(self, feature: Feature, may_be_missing: bool) -> str:
        if self.is_label:
            label = (
                "missing" if np.isnan(self.cut) else feature.categories[int(self.cut)] or "missing"
            )
            return f"{feature.name} is {'' if self.holds else 'not '}{label}"
        text = f"{feature.name} {'>' if self.holds else '≤'} {self.shown(feature)}"
        return f"({text} or missing)" if may_be_missing else text

    def shown(self, feature: Feature) -> str:
        if feature.spelling.kind == "time":
            return f"{datetime.fromtimestamp(self.cut, UTC):%Y-%m-%d %H:%M}"
        return f"{self.cut + 0:.10g}"


type Rule = tuple[Condition, ...]


def segments(policy: Policy, ours: Judged, rival: Judged, rng: Generator) -> list[Segment]:
    """Rules that part the cases by the policy's actions, each with its gain out of fold."""
    data = ours.log.data
    rows = rng.permutation(len(data))[: min(SAMPLED_ROWS, SHUFFLED_ENTRIES * 10 // ours.log.width)]
    observations, features = _with_allowed(data)
    seen, allowed = observations[rows], data.allowed
    actions = in_chunks(
        lambda at: policy.inner_actions(data.observations[at], allowed.at(at) if allowed else None),
        rows,
        width=ours.log.width,
    )[:, 0].astype(int)
    if rival.final is not None:  # the folds may differ on the best action, and a rule names one
        rival = Judged(ours.log, rival.name, ours.log.picks(rival.final))
    found: list[Segment] = []
    for rule in _rules(seen, actions, features):
        inside, counts = _meets(rule, observations), np.bincount(actions[_meets(rule, seen)])
        gaps = np.isnan(observations)[inside].any(axis=0)
        gain = doubly_robust.gain(ours, rival, inside)
        found.append(
            {
                "rule": _text(rule, features, gaps),
                "action": data.action_space.labels[counts.argmax()],
                "share": float(inside.mean()),
                "gain": gain.value,
                "gain_low": gain.low,
                "gain_high": gain.high,
                "agreement": float(counts.max() / counts.sum()),
            }
        )
    return sorted(found, key=lambda segment: -segment["share"])


def importances(policy: Policy, observations: Floats, rng: Generator) -> dict[str, float]:
    """The share of cases whose action changes when a column is shuffled."""
    width = max(policy.encoding.n_inputs, policy.encoding.n_actions)
    count = min(SHUFFLED_ENTRIES // (width * max(observations.shape[1], 1)), MOST_SHUFFLED_ROWS)
    if count < 50:
        return {}
    seen = observations[rng.permutation(len(observations))[:count]]
    actions, found = policy.inner_actions(seen), {}
    for i, name in enumerate(policy.columns):
        shuffled = seen.copy()
        shuffled[:, i] = np.roll(seen[:, i], 1)
        found[name] = float((policy.inner_actions(shuffled) != actions).mean())
    return dict(sorted(found.items(), key=lambda item: -item[1]))


def _meets(rule: Rule, observations: Floats) -> Bools:
    return np.all([np.ones(len(observations), bool), *(x(observations) for x in rule)], axis=0)


def _text(rule: Rule, features: tuple[Feature, ...], gaps: Bools) -> str:
    """Two limits of one number read as a range."""
    conditions, parts = _tightest(rule), []
    limits = {(x.column, x.holds): x for x in conditions if not x.is_label}
    for x in conditions:
        feature, other = features[x.column], not x.is_label and limits.get((x.column, not x.holds))
        if not (other and x.holds):
            lower = f"{other.shown(feature)} < " if other else ""
            parts.append(lower + x.text(feature, gaps[x.column]))
    return " and ".join(parts) or "everyone"


def _tightest(rule: Rule) -> list[Condition]:
    """A later condition on a number implies an earlier one on the same side."""
    last = {(x.column, x.holds, x.cut * x.is_label): x for x in rule}
    named = {x.column for x in rule if x.is_label and x.holds}
    return [x for x in last.values() if x.holds or x.column not in named]


def _rules(seen: Floats, actions: Ints, features: tuple[Feature, ...]) -> list[Rule]:
    """A decision tree, grown where it gains most, less the splits that change no action."""
    frequent = np.argsort(-np.bincount(actions), kind="stable")[:MOST_ACTIONS]
    flags = (actions[:, None] == frequent).astype(np.float32)
    offers = [
        x for i, feature in enumerate(features[:200]) for x in _offers(i, seen[:, i], feature)
    ]
    sides = np.array([offer(seen) for offer in offers], np.float32).reshape(-1, len(seen))

    def purity(counts: Floats) -> Floats:
        return np.asarray((counts**2).sum(axis=-1) / counts.sum(axis=-1).clip(1))

    def best_split(rule: Rule) -> tuple[float, int]:
        own = flags * _meets(rule, seen)[:, None]
        left, total = sides @ own, own.sum(axis=0)
        is_large = np.minimum(left.sum(axis=1), (total - left).sum(axis=1)) >= LEAST_SHARE * len(
            seen
        )
        gains = (purity(left) + purity(total - left) - purity(total)) * is_large
        return (
            (gains.max(), int(gains.argmax())) if offers and len(rule) < MOST_CONDITIONS else (0, 0)
        )

    leaves: dict[Rule, tuple[float, int]] = {(): best_split(())}
    least = LEAST_GAIN * (flags.sum() - purity(flags.sum(axis=0))) + 1e-3
    while len(leaves) < MOST_RULES and max(leaves.values())[0] > least:
        rule = max(leaves, key=leaves.__getitem__)
        offer = offers[leaves.pop(rule)[1]]
        leaves |= {x: best_split(x) for x in ((*rule, offer), (*rule, offer._replace(holds=False)))}
    usual = {rule: np.bincount(actions[_meets(rule, seen)]).argmax() for rule in leaves}
    for depth in range(MOST_CONDITIONS, 0, -1):
        for rule in [rule for rule in usual if len(rule) == depth and rule[-1].holds]:
            if usual.get(other := (*rule[:-1], rule[-1]._replace(holds=False))) == usual[rule]:
                usual[rule[:-1]] = usual.pop(rule)
                del usual[other]
    return list(usual)


def _offers(column: int, cells: Floats, feature: Feature) -> list[Condition]:
    if feature.categories:
        counts = np.bincount(cells.astype(int))[: len(feature.categories)]
        frequent = np.argsort(-counts, kind="stable")[:LABEL_CUTS]
        return [Condition(column, float(code), True) for code in frequent]
    missing = [Condition(column, np.nan, True)] * bool(np.isnan(cells).any())
    if not len(cells := cells[~np.isnan(cells)]):
        return []
    cuts = np.unique(cells)
    if len(cuts) > NUMBER_CUTS:
        cuts = np.unique(np.quantile(cells, np.linspace(0, 1, NUMBER_CUTS), method="lower"))
    # Each is rounded as far as the gap to its nearer neighbour allows.
    gaps = np.diff(cuts, prepend=-np.inf)
    digits = -np.floor(np.log10(np.minimum(gaps[:-1], gaps[1:]) * 1.01)).astype(int)
    rounded = {round(float(x), int(n)) for x, n in zip(cuts[:-1], digits, strict=True)}
    return missing + [Condition(column, cut, False) for cut in sorted(rounded)]


def _with_allowed(data: Dataset) -> tuple[Floats, tuple[Feature, ...]]:
    """The observations, and a column for each common action that only some may get."""
    if not data.allowed:
        return data.observations, data.features
    sets, varying, labels = data.allowed.sets, data.allowed.varying, data.action_space.labels
    common = varying[np.argsort(-np.bincount(data.actions, minlength=len(labels))[varying])]
    barred = ~sets[:, common[:MOST_ACTIONS]][data.allowed.codes]
    flags = (Feature(str(labels[x]), ("allowed",)) for x in common[:MOST_ACTIONS])
    return np.hstack([data.observations, barred]), (*data.features, *flags)
