"""The file of a saved agent or policy: safetensors, with JSON in its header. No pickle."""

import json
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from varscape.core.arrays import Array
from varscape.core.errors import InputError, not_ours
from varscape.core.files import check_version, write_atomically
from varscape.core.source import digest

FORMAT_VERSION = 3
HEADER_KEY = "varscape"


def pack(kind: str, about: Mapping[str, object], tree: Mapping[str, object]) -> bytes:
    """`tree` is nested mappings of arrays."""
    arrays = {name: np.array(array, order="C") for name, array in _leaves(tree)}
    header = {"format_version": FORMAT_VERSION, "kind": kind, "about": about}
    return save(arrays, {HEADER_KEY: json.dumps(header | {"checksum": _checksum(about, arrays)})})


def unpack(path: str | Path, *kinds: str) -> tuple[str, dict[str, Any], dict[str, Any]]:
    """The kind, the JSON and the tree of arrays."""
    path = Path(path).expanduser()
    if not path.is_file():
        raise InputError(f"{path} {'is not a file' if path.exists() else 'does not exist'}.")
    damaged = InputError(f"{path} is damaged, or is no {kinds[0]} that varscape saved.")
    try:
        with safe_open(path, "numpy") as file:
            header = json.loads(file.metadata()[HEADER_KEY])
            arrays = {name: file.get_tensor(name) for name in file.offset_keys()}
    except SafetensorError, KeyError, TypeError, ValueError:
        raise damaged from None
    check_version(header.get("format_version"), FORMAT_VERSION, path)
    if header.get("checksum") != _checksum(header.get("about"), arrays):
        raise damaged
    if header.get("kind") not in kinds:
        raise InputError(f"{path} holds a saved {header.get('kind')}, not a {kinds[0]}.")
    tree: dict[str, Any] = {}
    for name, array in arrays.items():
        *branches, leaf = name.split("/")
        node = tree
        for branch in branches:
            node = node.setdefault(branch, {})
        node[leaf] = array
    return header["kind"], header["about"], tree


def write(path: str | Path, content: bytes) -> Path:
    """Replaces only our own files, which name varscape in their first bytes."""
    path = Path(path).expanduser()
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file to write.")
    if os.path.lexists(path):
        with path.open("rb") as file:
            if b'{"__metadata__":{"varscape"' not in (start := file.read(64)) and start:
                raise not_ours(path, "Move it, or choose another name.")
    write_atomically(path, content)
    return path


def _leaves(tree: Mapping[str, object], prefix: str = "") -> Iterator[tuple[str, object]]:
    for name, node in tree.items():
        if isinstance(node, Mapping):
            yield from _leaves(node, f"{prefix}{name}/")
        else:
            yield prefix + name, node


def _checksum(about: object, arrays: Mapping[str, Array]) -> str:
    layout = json.dumps([about, {name: a.shape for name, a in arrays.items()}], sort_keys=True)
    return digest(layout.encode(), *(arrays[name].tobytes() for name in sorted(arrays)))
