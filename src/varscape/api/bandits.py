"""Making a live bandit, and joining one."""

import os
import time
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from varscape.bandits.store import FILE_NAME
from varscape.core.errors import InputError
from varscape.runs import registry
from varscape.tables.names import split_names

if TYPE_CHECKING:
    from varscape.bandits.live import Bandit
    from varscape.tables.sources import TableSource

USUAL_TABULAR_AGENT = "vlm_plus"
FIXED = "agent", "settings", "wait", "default_reward", "min_probability"  # when a bandit is made


def make_bandit(
    actions: int | Sequence[object],
    name: str | None = None,
    *,
    features: str | Sequence[str] = (),
    categorical: str | Sequence[str] = (),
    action_features: "TableSource | None" = None,
    path: str | Path | None = None,
    seed: int = 0,
    wait: float | None = None,
    default_reward: float | None = None,
    min_probability: float | None = None,
    **settings: Any,
) -> "Bandit":
    """Makes a bandit for live choices, with `choose(context)` and `reward(id, amount)`.

    Args:
        actions: The actions' labels, or the number of actions.
        name: The agent's name. A tabular agent has only `act` and `record`.
        features: The names of the facts that the bandit is told about each case.
        categorical: The features whose numbers are labels.
        action_features: A table of each action's label and its features.
        path: A folder to keep the bandit in, so that it lasts and processes can share it.
        seed: The random seed.
        wait: The seconds after which a choice with no outcome gets `default_reward`, or else is
            left out.
        default_reward: The reward of a choice whose outcome does not arrive within `wait`.
        min_probability: The least chance of each allowed action.
        **settings: The agent's settings.
    """
    from varscape.bandits import live_tables, store
    from varscape.bandits.family import load_agent
    from varscape.bandits.live import Bandit
    from varscape.bandits.terms import USUAL_AGENT, Terms
    from varscape.bandits.traits import traits_of
    from varscape.core.settings import resolve, validate

    if not isinstance(name, str | None):
        raise InputError(f"{name!r:.80} is no agent's name. Give features as features=[...].")
    actions = actions.tolist() if hasattr(actions, "tolist") else actions
    live = {"wait": wait, "default_reward": default_reward, "min_probability": min_probability}
    names, labelled = split_names(features or ()), split_names(categorical or ())
    is_plain = not names and all(x is None for x in (action_features, path, *live.values()))
    has_own_labels = not isinstance(actions, int) and not all(
        isinstance(x, str | int | float) for x in actions
    )
    if name is None and is_plain and (has_own_labels or set(settings) - {"n_steps"}):
        name = USUAL_TABULAR_AGENT
    if registry.entry(name := name or USUAL_AGENT).family == "tabular":
        if not is_plain:
            raise InputError(f"{name} has only act() and record(). For more, leave out its name.")
        from varscape.tabular.stepping import TabularAgent

        return TabularAgent(name, 1, actions, seed=seed, horizon=1, **settings)  # type: ignore[return-value]
    settings.pop("n_steps", None)
    for unknown in set(labelled) - set(names):
        raise InputError(f"categorical: '{unknown}' is not among the features.")
    if isinstance(actions, str) or len(set(names)) < len(names):
        raise InputError("Give the actions as a list or a count, and each feature once.")
    given: dict[str, object] = {
        "agent": name,
        "settings": resolve(load_agent(name).settings, settings, name),
    }
    given |= {
        "actions": list(range(min(actions, 10**5)) if isinstance(actions, int) else actions),
        "seed": seed,
    }
    given |= {"features": {x: "label" * (x in labelled) for x in names}, **live}
    terms = validate(Terms, given, "make_bandit").checked()
    if action_features is not None:
        traits_of(action_features, terms.actions)
        terms = terms.model_copy(
            update={"action_features": live_tables.traits_table(action_features)}
        )
    folder = None if path is None else Path(path).expanduser()
    opened = store.Store.created(folder, terms.model_dump())
    _check_same(Terms(**opened.about()), terms, folder)
    return Bandit(opened)


def _check_same(stored: Any, given: Any, folder: Path | None) -> None:
    """Every worker of a service may call `make_bandit` alike, also once actions have come or
    gone."""
    differing = [key for key in FIXED if getattr(stored, key) != getattr(given, key)]
    differing += ["features"] * (list(stored.features) != list(given.features))
    differing += ["actions"] * any(action not in stored.actions for action in given.actions)
    if differing:
        raise InputError(
            f"{folder} holds a bandit with other {' and '.join(differing)}. Join it with "
            "load_agent(path), which has add_action(), or choose another path."
        )


def is_bandit(path: object) -> bool:
    return isinstance(path, str | os.PathLike) and (Path(path).expanduser() / FILE_NAME).is_file()


def joined(path: str | os.PathLike[str]) -> "Bandit":
    from varscape.bandits.live import Bandit
    from varscape.bandits.store import Store

    return Bandit(Store(Path(path).expanduser() / FILE_NAME))


def as_log[Source](source: Source) -> Any:
    """A bandit's folder stands for its log."""
    if not is_bandit(source):
        return source
    from varscape.bandits.live_tables import log_of
    from varscape.bandits.store import Store
    from varscape.bandits.terms import Terms
    from varscape.tables.sources import TITLE

    store = Store(Path(str(source)).expanduser() / FILE_NAME)
    terms = Terms(**store.about())
    if terms.wait:
        with store.writing():
            store.expire(time.time() - terms.wait, terms.default_reward)
    log = log_of(store, terms)
    log.attrs[TITLE] = str(source)
    return log
