"""The ways that libraries lay out a log in named arrays, each brought to one row a step."""

import re
from collections import OrderedDict, defaultdict
from collections.abc import Mapping, Sized
from dataclasses import dataclass

import numpy as np

from varscape.core.arrays import Array
from varscape.core.errors import InputError
from varscape.data.structured import Place, cell_names, parts_of

SPELLINGS = {
    "observations": ("observations", "obs", "states", "observation", "state"),
    "actions": ("actions", "acts", "action"),
    "rewards": ("rewards", "rews", "reward"),
    "terminals": ("terminals", "terminations", "terminated", "terminateds", "terminal"),
    "timeouts": ("timeouts", "truncations", "truncated", "truncateds", "timeout"),
    "next_observations": (
        *("next_observations", "next_obs", "next_states"),
        *("next_observation", "next_state", "obs_next", "new_obs"),
    ),
    "propensities": ("propensities", "propensity"),
    "dones": ("dones", "done", "episode_terminals"),
    "episode_starts": ("episode_starts", "episode_start"),
    "episode_ends": ("episode_ends", "episode_end"),
    "episode": (
        *("episode", "episodes", "episode_id", "episode_ids", "episode_index", "eps_id"),
        *("trajectory", "trajectory_id", "trajectory_ids"),
    ),
    "step": ("step", "steps", "timestep", "timesteps"),
    "episode_lengths": ("episode_lengths", "traj_lengths"),
    "indices": ("indices",),
}
REQUIRED = ("observations", "actions", "rewards")
SIDES = ("observations", "next_observations")
PER_EPISODE = re.compile(r"(observations|actions|rewards|terminated)_(\d+)(?:_(\d+))?")


@dataclass
class Steps:
    """`arrays` are under the first of their spellings, with observations' parts side by side."""

    arrays: dict[str, Array]
    columns: list[str]
    unread: list[str]
    notes: list[str]


def read_steps(title: str, source: Mapping[str, object]) -> Steps:
    if "num_episodes" in source and "rewards_0" in source:
        try:
            source = _joined_episodes(source)
        except KeyError, ValueError:
            raise InputError(
                f"{title} has d3rlpy's layout, but its episodes do not match."
            ) from None
    keys = _keys(title, source)
    found = {role: _looked_up(title, source, key) for role, key in keys.items()}
    for role in [role for role, value in found.items() if _is_setting(role, value)]:
        del keys[role], found[role]
    arrays = {
        role: _numbers(title, keys[role], value, allow_text=role == "episode")
        for role, value in found.items()
        if role not in SIDES
    }
    count = len(arrays["rewards"])
    sides = {role: _parts(title, keys[role], found[role], count) for role in SIDES if role in found}
    if set(sides.get("next_observations", sides["observations"])) != set(sides["observations"]):
        raise InputError(f"{title}: observations and next observations have different parts.")
    shape = _leading_shape(title, arrays, sides)
    places = list(sides["observations"])
    sizes = [(place, sides["observations"][place][(0,) * len(shape)].size) for place in places]
    for role, parts in sides.items():
        flat = [parts[place].reshape(*parts[place].shape[: len(shape)], -1) for place in places]
        arrays[role] = flat[0] if len(flat) == 1 else np.concatenate(flat, axis=-1)
    unread = [str(key) for key in source if str(key).partition("/")[0] not in keys.values()]
    steps = Steps(arrays, cell_names(sizes), unread, [])
    if "indices" in arrays:
        _split_at_indices(title, steps)
    if len(shape) > 1:
        _unstack(title, steps, shape)
    _flag_positions(title, steps, keys)
    return steps


def follows(next_observations: Array, observations: Array) -> Array:
    """Whether rows are the same, though one may have been stored with fewer digits."""
    a, b = next_observations, observations
    narrow = np.float16 if np.float16 in (a.dtype, b.dtype) else np.float32
    with np.errstate(over="ignore"):
        same = (a == b) | (a.astype(narrow) == b) | (a == b.astype(narrow))
    return np.asarray((same | (np.isnan(a) & np.isnan(b))).all(axis=-1))


def _keys(title: str, source: Mapping[str, object]) -> dict[str, str]:
    """The key that plays each role."""
    held = {str(key).partition("/")[0] for key in source}
    keys = {
        role: key
        for role, spellings in SPELLINGS.items()
        if (key := next((key for key in spellings if key in held), None))
    }
    for role in (role for role in REQUIRED if role not in keys):
        names = ", ".join([str(key) for key in source][:30])
        raise InputError(f"{title} has no '{role}'. It holds: {names}.")
    # These two say something only beside another array.
    if "episode" not in keys:
        keys.pop("step", None)
    if keys.get("terminals") != "terminal" or keys["actions"] != "acts":
        keys.pop("indices", None)
    return keys


def _is_setting(role: str, value: object) -> bool:
    """A single number, such as a count of `episodes`, only shares its name with an array."""
    return role not in REQUIRED and (np.isscalar(value) or getattr(value, "shape", None) == ())


def _looked_up(title: str, source: Mapping[str, object], key: str) -> object:
    """Flat keys such as `observations/goal` make a group, as they do in HDF5."""
    if key not in source:
        depth = key.count("/") + 1
        inner = {name.split("/")[depth] for name in source if name.startswith(key + "/")}
        return {name: _looked_up(title, source, f"{key}/{name}") for name in inner}
    try:
        return source[key]
    except ValueError:
        raise InputError(
            f"{title}: {key} is damaged, or is an object array, which is never unpickled. "
            "Save plain numeric arrays with numpy.savez."
        ) from None


def _numbers(title: str, name: str, value: object, allow_text: bool = False) -> Array:
    try:
        values = np.asarray(None if isinstance(value, Mapping) else value)
        if allow_text and values.ndim and values.dtype.kind in "USO":
            values = np.unique(values, return_inverse=True)[1].reshape(values.shape)
    except ValueError, TypeError:  # rows of several lengths or types
        values = np.asarray(None)
    if values.dtype.kind not in "biuf" or not values.ndim or not (values.size or name == "indices"):
        raise InputError(f"{title}: {name} must be an array of numbers, with one row a step.")
    return values


def _parts(title: str, name: str, value: object, count: int) -> dict[Place, Array]:
    try:
        nested = list(parts_of(_by_part(value, count)))
    except KeyError, TypeError, ValueError:
        nested = []
    if not nested:
        raise InputError(f"{title}: {name} must have the same parts at every step.")
    parts = {
        place: _numbers(title, "/".join(map(str, (name, *place))), part) for place, part in nested
    }
    if len(lengths := {len(part) for part in parts.values()}) > 1:
        raise InputError(f"{title}: the parts of {name} differ in length: {sorted(lengths)}.")
    return parts


def _by_part(value: object, count: int) -> object:
    """A sequence may hold the parts, each with a row a step, or else the `count` steps."""
    if isinstance(value, Mapping):
        parts = {key: _by_part(part, count) for key, part in value.items()}
        return OrderedDict(parts) if isinstance(value, OrderedDict) else parts
    if not isinstance(value, list | tuple) or not value:
        return value
    if len(value) != count:
        are_columns = (isinstance(part, Sized) and len(part) == count for part in value)
        is_split = isinstance(value, tuple) or all(are_columns)
        return tuple(_by_part(part, count) for part in value) if is_split else value
    if isinstance(value[0], Mapping):
        columns = [(key, [step[key] for step in value]) for key in value[0]]
        mapping = OrderedDict if isinstance(value[0], OrderedDict) else dict
        return _by_part(mapping(columns), count)
    if isinstance(value[0], tuple):
        return tuple(_by_part(list(part), count) for part in zip(*value, strict=True))
    return list(value)


def _leading_shape(
    title: str, arrays: Mapping[str, Array], sides: Mapping[str, Mapping[Place, Array]]
) -> tuple[int, ...]:
    """Steps, or else steps and environments in either order."""
    parts = [part for side in sides.values() for part in side.values()]
    rewards = arrays["rewards"]
    shape = rewards.shape[:2]
    is_stacked = all(values.shape[:2] == shape for values in (*parts, *arrays.values()))
    if rewards.size == len(rewards):  # one environment's buffer still has that axis
        return shape if is_stacked and all(part.ndim > 2 for part in parts) else shape[:1]
    if not is_stacked or rewards.size > np.prod(shape):
        raise InputError(
            f"{title}: rewards is {rewards.shape}. It needs one number a step, or else every array "
            "must start with the same two axes, of steps and of environments or episodes."
        )
    return shape


def _unstack(title: str, steps: Steps, shape: tuple[int, ...]) -> None:
    """Runs side by side, as in a Stable-Baselines3 buffer, are put one after another."""
    arrays = steps.arrays
    if _time_axis(title, arrays, shape) == 0:
        arrays = {role: values.swapaxes(0, 1) for role, values in arrays.items()}
    runs, length = arrays["rewards"].shape[:2]
    is_filled = np.ones((runs, length), bool)
    if "next_observations" in arrays:
        written = [values.reshape(runs, length, -1).any(axis=-1) for values in arrays.values()]
        is_filled = np.logical_or.accumulate(np.any(written, axis=0)[:, ::-1], axis=1)[:, ::-1]
    if not is_filled.any():
        raise InputError(f"{title} holds only zeros.")
    if blank := int((~is_filled).sum()):
        steps.notes.append(f"Rows of zeros that a buffer had not filled were left out: {blank:,}.")
    steps.arrays = {role: values[is_filled] for role, values in arrays.items()}
    steps.arrays["run"] = np.nonzero(is_filled)[0]


def _time_axis(title: str, arrays: Mapping[str, Array], shape: tuple[int, ...]) -> int:
    """Steps × environments and episodes × steps have the same shapes, so the data must tell."""
    if 1 in shape:
        return int(shape[0] == 1)
    if "next_observations" in arrays:
        seen, following = (arrays[role] for role in SIDES)
        if seen.shape == following.shape:
            down = follows(following[:-1], seen[1:]).mean()
            across = follows(following[:, :-1], seen[:, 1:]).mean()
            if down != across:
                return int(across > down)
    raise InputError(
        f"{title}: rewards is {shape}, and nothing shows which of those axes is time. Give "
        "next_observations, or put the environments or episodes one after another."
    )


def _flag_positions(title: str, steps: Steps, keys: Mapping[str, str]) -> None:
    """Episodes given by their lengths, or by the rows where they start or end, become flags."""
    arrays, count = steps.arrays, len(steps.arrays["rewards"])
    for role in ("episode_starts", "episode_ends", "episode_lengths"):
        given = arrays.get(role, np.zeros(0)).ravel()
        is_flags = len(given) == count and role != "episode_lengths" and given.max() <= 1
        if not len(given) or is_flags:
            continue
        if role == "episode_starts":
            bounds = np.append(given, count)
        else:  # an end is the last row, or the one after it
            ends = given.cumsum() if role == "episode_lengths" else given + (given[-1] == count - 1)
            bounds = np.append(0, ends)
        del arrays[role]
        if bounds[0] == 0 and bounds[-1] == count and (np.diff(bounds.astype(float)) >= 1).all():
            arrays["episode_starts"] = np.isin(np.arange(count), bounds)
        elif {"terminals", "timeouts"} & set(arrays):  # these mark episodes without it
            steps.unread.append(keys[role])
        else:
            raise InputError(f"{title}: {role} does not divide the {count:,} steps into episodes.")


def _split_at_indices(title: str, steps: Steps) -> None:
    """The `imitation` library keeps each episode's final observation, and one flag an episode."""
    arrays, count = steps.arrays, len(steps.arrays["rewards"])
    lengths = np.diff([0, *arrays.pop("indices").ravel().astype(int), count])
    seen, ended = arrays["observations"], arrays["terminals"].ravel()
    if (lengths < 1).any() or (len(seen), len(ended)) != (count + len(lengths), len(lengths)):
        raise InputError(
            f"{title}: indices marks {len(lengths):,} episodes in {count:,} steps. Each needs one "
            "terminal flag, and one more observation than it has steps."
        )
    episode = np.repeat(np.arange(len(lengths)), lengths)
    rows = np.arange(count) + episode
    arrays |= {"observations": seen[rows], "next_observations": seen[rows + 1], "episode": episode}
    arrays["terminals"] = np.zeros(count, bool)
    arrays["terminals"][lengths.cumsum() - 1] = ended


def _joined_episodes(source: Mapping[str, object]) -> dict[str, object]:
    """d3rlpy 2 writes `rewards_0`, `rewards_1` and so on, and `observations_0_1` for a part."""
    pieces: dict[tuple[str, int], dict[int, Array]] = defaultdict(dict)
    joined: dict[str, object] = {}
    for key in source:
        if match := PER_EPISODE.fullmatch(key):
            values = np.atleast_1d(np.asarray(source[key]))
            pieces[match[1], int(match[3] or -1)][int(match[2])] = values
        elif key not in ("columns", "num_episodes", "version"):
            joined[key] = source[key]
    ordered = {key: [found[i] for i in sorted(found)] for key, found in sorted(pieces.items())}
    whole = {key: np.concatenate(episodes) for key, episodes in ordered.items()}
    joined |= {name: values for (name, part), values in whole.items() if part < 0}
    if parts := tuple(values for (_, part), values in whole.items() if part >= 0):
        joined["observations"] = parts
    lengths = np.array([len(rewards) for rewards in ordered["rewards", -1]])
    terminals = np.zeros(lengths.sum(), bool)
    terminals[lengths.cumsum() - 1] = joined.pop("terminated")
    return joined | {"terminals": terminals, "episode_lengths": lengths}
