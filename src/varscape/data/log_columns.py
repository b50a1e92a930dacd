"""Which of a log's columns is which."""

from collections.abc import Mapping
from typing import Annotated

from pydantic import BeforeValidator

from varscape.core.errors import InputError
from varscape.core.flags import ActionType, Ending
from varscape.core.settings import Model
from varscape.data.live_columns import LIVE_COLUMNS
from varscape.data.terms import amounts_by_label
from varscape.tables.names import comparable, split_names
from varscape.tables.options import Reading
from varscape.tables.table import Table

OPTIONAL = ("episode", "step", "terminated", "truncated", "propensity")
# Left unnamed, these would silently turn a log of episodes into one of single steps.
LOOKALIKES = {
    "episode": ("episode_id", "episodes", "trajectory", "trajectory_id"),
    "terminated": ("done", "dones", "terminal", "terminals", "terminations"),
    "truncated": ("timeout", "timeouts", "truncations"),
}
# These are about one file, so a policy does not remember them for the next.
OF_ONE_FILE = {"drop_invalid", "sheet", "encoding", "decimal"}
Names = Annotated[list[str], BeforeValidator(split_names)]
Costs = Annotated[
    dict[str, float],
    BeforeValidator(
        lambda given: {str(k): x for k, x in amounts_by_label(given, "--cost").items()}
    ),
]


class LogColumns(Model):
    """What is None is found by its usual name."""

    obs: Names | None = None
    next_obs: Names | None = None
    categorical: Names | None = None
    action: Names | None = None
    reward: str | None = None
    episode: str | None = None
    step: str | None = None
    terminated: str | None = None
    truncated: str | None = None
    propensity: str | None = None
    unit: str | None = None
    allowed: str | None = None
    cost: Costs | None = None
    action_type: ActionType | None = None
    episodes_end: Ending | None = None
    sheet: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    date_format: str | None = None
    drop_invalid: bool = False
    exact_labels: bool = False

    @property
    def reading(self) -> Reading:
        return Reading.of(self.model_dump(include=set(vars(Reading()))))

    @property
    def expected(self) -> list[str]:
        return [*(self.action or ["action"]), self.reward or "reward", *(self.obs or [])]


def still_there(table: Table, earlier: LogColumns) -> dict[str, object]:
    """An earlier log's columns, less the optional ones that this table does without."""
    kept = earlier.model_dump(exclude_none=True)
    lacking = [key for key in ("propensity", "step", "unit") if not table.has(kept.get(key, ""))]
    lacking += ["allowed"] * (kept.get("allowed") == "allowed" and not table.has("allowed"))
    lacking += [key for key in OPTIONAL if kept.get(key) == key]  # found again, if it is there
    lacking += [] if all(map(table.has, earlier.next_obs or [])) else ["next_obs"]
    return {key: value for key, value in kept.items() if key not in lacking}


def found_in(table: Table, given: LogColumns) -> LogColumns:
    """With every role filled in, wildcards expanded, and observations as the table names them."""

    def starting(prefix: str) -> list[str]:
        return [name for name in table.columns if comparable(name).startswith(prefix)]

    usual_names = (key for key in OPTIONAL if getattr(given, key) is None)
    single = {key: key for key in usual_names if table.has(key)} | {"reward": "reward"}
    single |= {
        key: name for key in (*OPTIONAL, "reward", "allowed") if (name := getattr(given, key))
    }
    numbered = [name for name in starting("action") if comparable(name)[6:].strip("_").isdigit()]
    usual = ["action"] if table.has("action") or not numbered else numbered
    action = table.matching(given.action or usual, single.values())
    following = table.matching(given.next_obs or [])
    used = {table.position(name, "--action") for name in action}
    used |= {table.position(name, f"--{key}") for key, name in single.items()}
    used |= {table.position(name, "--next-obs") for name in following}
    unused = [name for i, name in enumerate(table.columns) if name and i not in used]
    unused = [name for name in unused if comparable(name) != comparable(given.unit or "")]
    _refuse_lookalikes(table, unused, single)
    if given.obs is None:
        obs = [name for name in usual_observations(table) if table.position(name) not in used]
        if unused and not obs:
            raise InputError(
                f"{table.title} has no column that starts with 'obs'. Name the observations with "
                f"--obs, from: {', '.join(unused[:30])}. For none, give --obs ''."
            )
    else:
        taken = [table.columns[i] for i in used] + [f"next_{name}" for name in unused]
        obs = list(map(table.own_name, table.matching(given.obs, taken)))
    used -= {table.position(single["step"])} if "step" in single else set()  # a policy may see it
    for name in (name for name in obs if table.position(name) in used):
        raise InputError(
            f"{table.title}: '{name}' cannot be an observation and also have another role."
        )
    usual = [f"next_{name}" for name in obs]
    if given.next_obs is None or set(map(comparable, usual)) == set(map(comparable, following)):
        following = usual if all(map(table.has, usual)) else []
    elif len(following) != len(obs):
        raise InputError(f"--next-obs needs one column for each of {', '.join(obs)}.")
    lists = {"obs": obs, "next_obs": following or None, "action": action}
    lists["categorical"] = list(map(table.own_name, table.matching(given.categorical or [])))
    return given.model_copy(update=single | lists)


def with_live_defaults(table: Table, given: LogColumns) -> LogColumns:
    """In a live bandit's log, all other columns are observations."""
    obs = [name for name in table.columns if name and comparable(name) not in LIVE_COLUMNS]
    usual = {"obs": obs, "allowed": "allowed", "action_type": "discrete", "unit": ""}
    usual |= {role: "" for role in OPTIONAL if role not in LIVE_COLUMNS}
    return given.model_copy(update={k: x for k, x in usual.items() if getattr(given, k) is None})


def usual_observations(table: Table) -> list[str]:
    return [name for name in table.columns if comparable(name).startswith("obs")]


def _refuse_lookalikes(table: Table, unused: list[str], found: Mapping[str, str]) -> None:
    for key, lookalikes in LOOKALIKES.items():
        for name in (n for n in unused if comparable(n) in lookalikes and key not in found):
            if key != "truncated" or "terminated" not in found or "episode" not in found:
                raise InputError(
                    f"{table.title} has no column '{key}', but has '{name}'. If that is what it "
                    f"means, give --{key} {name}. Otherwise rename it."
                )
