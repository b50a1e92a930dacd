"""Evaluating any policy against any rival on a one-step log with discrete actions."""

from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np

from varscape.analysis.vocabulary import listing
from varscape.core.arrays import Floats, Ints
from varscape.core.chunks import in_chunks
from varscape.data.dataset import Dataset
from varscape.ope import doubly_robust, overlap, rules
from varscape.ope.doubly_robust import Judged
from varscape.ope.evaluation import AsTaught, Evaluation, Relearn
from varscape.ope.one_step_log import OneStepLog, Picks, chosen
from varscape.policy.neural_policy import NeuralPolicy
from varscape.policy.observations import logged_choices, translated
from varscape.policy.one_step_policy import OneStepPolicy
from varscape.policy.protocol import Policy
from varscape.policy.record import REWARD_MODEL
from varscape.tables.labels import Positions

Contender = Policy | rules.Rule
MOST_GROWTH = 1.25  # folds of a log that has grown more would teach a better policy than it is
# Rows × actions on which a policy's own choices are compared with the folds'.
LEAD_ENTRIES = 5_000_000
TRAILING_ERRORS = 2.5
CHANGED = (
    "the log has rows that it learned from, but teaches another policy, as when rewards have "
    "drifted or were restated. Give rows that it did not learn from."
)
MOST_BOUNDED = 0.1  # of the cases, in which a live bandit's action may be untried


def evaluate(
    policy: Contender,
    rival: Contender | None,
    data: Dataset,
    seed: int,
    overlaps: bool | None,
    relearn: Relearn,
    as_taught: AsTaught,
) -> Evaluation:
    ours = [x for x in (policy, rival) if isinstance(x, Policy)]
    learned = [x for x in ours if overlap.overlaps(x, data, overlaps)]
    for grown in (x for x in learned if data.n_units > MOST_GROWTH * (x.record.units or np.inf)):
        for rows in (slice(grown.record.rows, None), slice(-grown.record.rows)):
            fresh = (
                data.subset(np.arange(len(data))[rows]) if len(data) > grown.record.rows else data
            )
            if not overlap.overlaps(grown, fresh, None):
                result = evaluate(policy, rival, fresh, seed, None, relearn, as_taught)
                result.notes.append(
                    f"It is judged on the {len(fresh):,} rows that it did not learn from."
                )
                return result
        reason = "the log mixes the rows that it learned from with others. Give the others alone."
        return Evaluation(doubly_robust.METHOD, reason=reason)
    traits = next((_traits(x, data) for x in ours if isinstance(x, OneStepPolicy)), None)
    named = [x for x in (policy, rival) if isinstance(x, str) and x.startswith("column:")]
    data = replace(data, about={**data.about, "rule_columns": [x.partition(":")[2] for x in named]})
    log = OneStepLog.of(data, traits, seed)
    lessons = {
        x: OneStepLog.of(own, traits, seed)
        for x in learned
        if (own := as_taught(x, log.data)) is not log.data
    }
    if policy in learned and policy not in lessons and _is_impersonal(policy):
        log = log.impersonal()
    bench = Bench(log, learned, relearn, lessons)
    pair = bench.pair(policy, rival)
    changed = [x for x in learned if x not in lessons and x.record.log != data.fingerprint]
    if any(x in changed and _trails(y) for x, y in zip((policy, rival), pair, strict=True)):
        return Evaluation(doubly_robust.METHOD, reason=CHANGED)
    return bench.compared(policy, *pair)


def _is_impersonal(policy: Contender) -> bool:
    if not isinstance(policy, OneStepPolicy) or policy.greedy:
        return False
    return not policy.model.means.stack.is_personal


def _trails(judged: Judged) -> bool:
    """A policy flatters itself on its own rows, so folds that beat it have learned another."""
    if judged.final is None:
        return False
    gaps = judged.scores - Judged(judged.log, "", judged.log.picks(judged.final)).scores
    return bool(gaps.sum() > TRAILING_ERRORS * np.linalg.norm(gaps))


@dataclass(frozen=True)
class Bench:
    """The policies that `learned` from this log are judged by what its other folds teach."""

    log: OneStepLog
    learned: list[Policy]
    relearn: Relearn
    lessons: dict[Policy, OneStepLog] = field(default_factory=dict)  # where those were not `log`

    def pair(self, policy: Contender, rival: Contender | None) -> tuple[Judged, Judged]:
        theirs = self._single if rival is None else self._judged(rival, "the rival policy")
        return self._judged(policy, "the policy"), theirs

    def compared(self, policy: Contender, ours: Judged, theirs: Judged) -> Evaluation:
        result = doubly_robust.evaluation(ours, theirs)
        if theirs.name.startswith("action:") and theirs.final is not None:
            share = np.mean(theirs.final == self.log.ranking.argmax())
            result = replace(result, against_share=float(share))
        if self.learned:
            result.notes.append("The policy learned from this log, so it is judged out of fold.")
        if isinstance(policy, Policy):
            known = Positions(policy.encoding.actions.labels)
            if new := [repr(x) for x in self.log.data.action_space.labels if known(x) < 0]:
                result.notes.append(
                    f"The log has actions that the policy does not know: {listing(new)}."
                )
        return result

    @cached_property
    def _single(self) -> Judged:
        log, best = self.log, self.log.ranking.argmax()
        ranking = np.broadcast_to(log.ranking, (len(log.data), len(log.ranking)))
        final = in_chunks(log.among_open, ranking, np.arange(len(ranking)), width=log.width)
        name = f"action:{log.data.action_space.labels[best]}"
        return Judged(log, name, log.single, final)

    def _judged(self, contender: Contender, name: str) -> Judged:
        log = self.log
        if isinstance(contender, rules.Learning) and log.data.about.get("is_live"):
            return self._live(contender)
        if not isinstance(contender, Policy):
            picks = log.picks(rules.choices_of(contender, log.data))
            return Judged(log, rules.name_of(contender), picks)
        if contender not in self.learned:
            return Judged(log, name, log.picks(logged_choices(contender, log.data)))
        lesson = self.lessons.get(contender, log)
        if contender.record.agent != REWARD_MODEL:
            picks = lesson.picks(self._relearned(contender, lesson))
        else:
            picks = lesson.single if _is_impersonal(contender) else lesson.learned
        if lesson is not log:
            picks = log.picks(picks.choices[lesson.data.places_of(log.data)])
        return self._with_lead(contender, name, picks)

    def _live(self, bandit: rules.Learning) -> Judged:
        """The folds' policy stands in for it. Each one's own model says how far it may be ahead."""
        log, picks = self.log, self.log.learned
        final, values = rules.choices_of(bandit, log.data), bandit.values(log.data)
        lead = np.nan_to_num(chosen(values, final) - chosen(values, picks.choices)).clip(0)
        lag = (picks.direct - log.picks(final).direct).clip(0)
        # Where it has yet to try its own choice, that may earn any reward that the log has.
        untried, rewards = log.untried_share(final), log.data.rewards
        lead = lead + untried * (rewards.max() - picks.direct).clip(0)
        lag = lag + untried * (picks.direct - rewards.min()).clip(0)
        return Judged(log, "the bandit", picks, final, lead, lag=lag, most_untried=MOST_BOUNDED)

    def _with_lead(self, policy: Policy, name: str, picks: Picks) -> Judged:
        """Of a large log, a sample's choices are enough, and each counts for those beside it."""
        data, final, lead = self.log.data, picks.choices.copy(), np.zeros(len(self.log.data))
        rows = np.arange(0, len(data), len(data) * self.log.width // LEAD_ENTRIES + 1)
        final[rows] = logged_choices(policy, data, rows)
        own = np.array(
            [*map(Positions(policy.encoding.actions.labels), data.action_space.labels), -1]
        )
        differ = rows[
            (final[rows] != picks.choices[rows])
            & (own[final[rows]] >= 0)
            & (own[picks.choices[rows]] >= 0)
        ]
        if len(differ):
            seen = translated(data.observations[differ], data, policy.encoding)
            values = (
                in_chunks(policy.values_at, seen, own[x[differ], None], width=self.log.width)[:, 0]
                for x in (final, picks.choices)
            )
            lead[differ] = (next(values) - next(values)).clip(0) * len(data) / len(rows)
        return Judged(self.log, name, picks, final, lead, len(data) / len(rows))

    def _relearned(self, policy: Policy, log: OneStepLog) -> Ints:
        data, folds = log.data, log.rewards.folds
        actions = np.zeros(len(data), int)

        def act(twin: NeuralPolicy, rows: Ints) -> Ints:
            scores = twin.greedy.scores(twin.encoding.states(data.observations[rows]))
            return log.among_open(np.asarray(scores), rows)

        for fold in np.unique(folds):
            twin = self.relearn(policy, data.subset((folds != fold) | ~folds.any()))
            rows = np.flatnonzero(folds == fold)
            actions[rows] = in_chunks(partial(act, twin), rows, width=log.width)
        return actions


def _traits(policy: OneStepPolicy, data: Dataset) -> Floats | None:
    """An action that the policy does not know gets the average features."""
    if policy.traits is None:
        return None
    places = list(map(Positions(policy.encoding.actions.labels), data.action_space.labels))
    return np.vstack([policy.traits, 0 * policy.traits[:1]])[places]
