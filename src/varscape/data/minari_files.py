"""Reading and writing Minari datasets."""

import json
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import minari
import numpy as np
from gymnasium import Env, Space, spaces
from gymnasium.core import ActType, ObsType
from gymnasium.envs.registration import EnvSpec
from minari.data_collector import EpisodeBuffer
from minari.dataset.minari_storage import MinariStorage

from varscape.core.arrays import Array, Ints
from varscape.core.errors import InputError
from varscape.core.files import check_version
from varscape.data.arrays import unread_note
from varscape.data.dataset import Dataset
from varscape.data.episodes import Episode
from varscape.data.from_episodes import checked_actions, from_episodes
from varscape.data.observation_space import ObservationColumns

METADATA = "metadata.json"
OUR_FILES = ("main_data.hdf5", METADATA)
FORMAT_VERSION = 1  # of the `varscape` entry in the metadata


def read_minari(folder: Path) -> Dataset:
    """`folder` is the dataset's, or its `data` folder. Nothing that it names is imported."""
    data = folder if (folder / METADATA).is_file() else folder / "data"
    if not (data / METADATA).is_file():
        raise InputError(f"{folder} is a folder, but no Minari dataset: it has no data/{METADATA}.")
    try:
        metadata = MinariStorage.read_raw_metadata(data)
        if not all(isinstance(metadata.get(k), str) for k in ("observation_space", "action_space")):
            raise InputError(
                f"{data / METADATA} lacks observation_space or action_space. Minari would find "
                "them by running the code that env_spec names, so it is refused. Add both."
            )
        storage = MinariStorage.read(data.resolve())
        observations = storage.observation_space
        actions = checked_actions(str(folder), storage.action_space)
        layout, episodes, infos = ObservationColumns(observations), [], set[str]()
        for stored in storage.get_episodes(range(storage.total_episodes)):
            episodes.append(_episode(stored, layout, folder))
            infos.update(stored.get("infos") or ())
        about = _about(metadata)
        check_version(about.get("format_version", 1), FORMAT_VERSION, data / METADATA)
        dataset = from_episodes(str(folder), episodes, observations, actions, about)
        dataset.notes.extend(unread_note([f"infos/{key}" for key in sorted(infos)]))
        return dataset
    except InputError, MemoryError:
        raise
    except Exception as error:  # Minari and h5py have many ways to refuse a damaged file
        raise InputError(f"{folder} cannot be read as a Minari dataset: {error}") from None


def _episode(stored: dict[str, Any], layout: ObservationColumns, folder: Path) -> Episode:
    ends = np.ravel(stored["terminations"])
    if len(ends) != len(stored["rewards"]) or ends[:-1].any():
        raise InputError(
            f"{folder}, episode {stored['id']} needs one termination flag for each reward, "
            "and only the last may be set."
        )
    observations = layout.rows(stored["observations"])
    return Episode(observations, np.asarray(stored["actions"]), stored["rewards"], any(ends[-1:]))


def _about(metadata: dict[str, Any]) -> dict[str, object]:
    about = dict(metadata.get("varscape", {}))
    spec = json.loads(metadata.get("eval_env_spec") or metadata.get("env_spec") or "{}")
    if re.fullmatch(r"[\w/.-]+", str(spec.get("id", ""))):  # an id with a colon imports a module
        about.setdefault("environment", spec["id"])
        about["env_spec"] = {key: spec[key] for key in ("id", "max_episode_steps") if key in spec}
        about["env_spec"]["kwargs"] = dict(spec.get("kwargs") or {})
        about["env_spec"]["wrappers"] = [w["name"] for w in spec.get("additional_wrappers") or ()]
    for ours, theirs in [("random_return", "ref_min_score"), ("expert_return", "ref_max_score")]:
        about |= {ours: float(metadata[theirs])} if metadata.get(theirs) is not None else {}
    return about


def local_minari_folder(dataset_id: str) -> Path:
    root = os.environ.get("MINARI_DATASETS_PATH") or Path.home() / ".minari" / "datasets"
    return Path(root) / dataset_id


def our_files(folder: Path) -> list[str]:
    """Those of a dataset that varscape collected there. Anyone else's is refused."""
    data = folder / "data"
    found = [f"data/{name}" for name in OUR_FILES if os.path.lexists(data / name)]
    metadata = data / METADATA
    if found and not (metadata.is_file() and b'"varscape"' in metadata.read_bytes()):
        raise InputError(
            f"{data} holds a dataset that varscape did not write, so it will not be replaced. "
            "Choose another folder with --out."
        )
    return found


def write_minari(
    folder: Path,
    episodes: Sequence[Episode],
    env: Env[ObsType, ActType],
    about: Mapping[str, object],
) -> None:
    (data := folder.resolve() / "data").mkdir()
    storage = MinariStorage.new(data, env.observation_space, env.action_space, _storable(env.spec))
    storage.update_episodes(_buffer(episode, env) for episode in episodes)
    name = re.sub(r"\W+", "-", f"{about['environment']}-{about['quality']}".lower())
    storage.update_metadata(
        {
            "dataset_id": f"varscape/{name}-v0",
            "minari_version": minari.__version__,
            "algorithm_name": about["policy"],
            "ref_min_score": about["random_return"],
            "ref_max_score": about["expert_return"],
            "varscape": {"format_version": FORMAT_VERSION, **about},
        }
    )


def _storable(spec: EnvSpec | None) -> EnvSpec | None:
    """Minari keeps a spec as JSON, so a class goes by its name, and other objects cannot go."""

    def named(maker: object) -> str | None:
        if maker is None or isinstance(maker, str):
            return maker
        name = getattr(maker, "__qualname__", "")
        return f"{maker.__module__}:{name}" if name.isidentifier() else None

    if spec is None:
        return None
    entry, vector_entry = named(spec.entry_point), named(spec.vector_entry_point)
    spec = replace(spec, entry_point=entry, vector_entry_point=vector_entry)
    try:
        spec.to_json()
    except TypeError, ValueError:
        return None
    return spec


def _buffer(episode: Episode, env: Env[ObsType, ActType]) -> EpisodeBuffer:
    def shaped(rows: Array, space: Space[object]) -> Array | tuple[Ints, ...]:
        if isinstance(space, spaces.Tuple):
            return tuple(rows.T.astype(np.int64))
        return rows.reshape(len(rows), *space.shape or ()).astype(space.dtype)

    last = np.arange(len(episode.rewards)) == len(episode.rewards) - 1
    return EpisodeBuffer(
        observations=shaped(episode.observations, env.observation_space),
        actions=shaped(episode.actions, env.action_space),
        rewards=episode.rewards.astype(float),
        terminations=last & episode.terminated,
        truncations=last & (not episode.terminated),
    )
