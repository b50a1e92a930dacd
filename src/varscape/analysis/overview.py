"""One sentence on many environments' comparisons."""

from collections import defaultdict
from collections.abc import Sequence

from varscape.analysis import vocabulary
from varscape.analysis.comparison import Comparison
from varscape.analysis.estimate import number
from varscape.analysis.vocabulary import listing

MOST_WINNERS = 4  # named; more would not fit a sentence
MOST_PLACES = 5  # named for each outcome


def overview(comparisons: Sequence[Comparison]) -> str:
    """Every environment is counted, and the length does not grow with their number."""
    contests: dict[str, list[Comparison]] = defaultdict(list)
    solos: dict[str, list[Comparison]] = defaultdict(list)
    for comparison in comparisons:
        (contests if comparison.pairs else solos)[comparison.metric].append(comparison)
    return " ".join([*map(_winners, contests.values()), *map(_range, solos.values())])


def _winners(comparisons: Sequence[Comparison]) -> str:
    places: dict[str | None, list[str]] = defaultdict(list)
    for comparison in comparisons:
        places[comparison.winner].append(comparison.environment)
    open_places = places.pop(None, [])
    ranked = sorted(places.items(), key=lambda item: -len(item[1]))
    if others := [place for _, won in ranked[MOST_WINNERS:] for place in won]:
        ranked[MOST_WINNERS:] = [("another agent", others)]
    ranked += [("no agent", open_places)] if open_places else []
    clauses = [
        f"{agent} {'does' if position else 'beats all the others'} on {len(won):,} "
        f"({listing(won, MOST_PLACES)})"
        for position, (agent, won) in enumerate(ranked)
    ]
    title = vocabulary.metric(comparisons[0].metric).title
    return f"By {title}, over {_counted(comparisons)}: {'; '.join(clauses)}."


def _range(comparisons: Sequence[Comparison]) -> str:
    if len(comparisons) == 1:
        return comparisons[0].finding
    agents = list(dict.fromkeys(comparison.agents[0].agent for comparison in comparisons))
    means = sorted((c.agents[0].mean.value, c.environment) for c in comparisons)
    low, high = (f"{number(mean)} ({place})" for mean, place in (means[0], means[-1]))
    return (
        f"Over {_counted(comparisons)} with one agent ({listing(agents, MOST_WINNERS)}), the "
        f"{vocabulary.metric(comparisons[0].metric).title} runs from {low} to {high}."
    )


def _counted(comparisons: Sequence[Comparison]) -> str:
    return f"{len(comparisons):,} environment{'s' * (len(comparisons) > 1)}"
