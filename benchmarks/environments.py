"""One virtual environment per peer, because their requirements conflict."""

import json
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent
TORCH = "torch==2.13.0"


class PeerError(Exception):
    """A peer cannot be installed, so its benchmark is skipped."""


@dataclass(frozen=True)
class Peer:
    installs: tuple[str, ...]
    python: str = sys.executable


PEERS = {
    # MushroomRL pins an old PyTorch, so its requirements are named here instead.
    "mushroom": Peer(
        (
            f"{TORCH} numpy<2 scipy scikit-learn matplotlib joblib tqdm pygame"
            " opencv-python-headless<4.11",
            "--no-deps mushroom-rl==1.10.2",
        )
    ),
    "obp": Peer(("obp==0.4.1 matplotlib<3.9 numpy<2",), python="python3.10"),
    "tea_tasting": Peer(("tea-tasting==2.0.0 pandas",)),
    "one_step": Peer(("lightgbm==4.7.0 scikit-learn==1.9.1 econml==0.17.1 pandas",)),
    "sepsis": Peer(("--no-deps icu-sepsis==2.0.1",)),
    "vowpal": Peer(("vowpalwabbit==9.11.9 numpy",)),
    "sb3": Peer((f"{TORCH} stable-baselines3 gymnasium[mujoco]",)),
    "bsuite": Peer(("bsuite==0.3.6 dm-haiku rlax optax",)),
    "rejax": Peer(("rejax==0.1.3 gymnax==0.0.9",)),
    "rejax_gpu": Peer(("rejax==0.1.3 gymnax==0.0.9 jax[cuda12]",)),
    "d3rlpy": Peer((TORCH, "d3rlpy==2.8.1")),
}


def interpreter(name: str) -> Path:
    """The peer's Python, installed on first use."""
    peer, folder = PEERS[name], HERE.parent / ".peers" / name
    python, stamp = folder / "bin" / "python", folder / "installed"
    if stamp.exists() and stamp.read_text() == repr(peer.installs):
        return python
    if not shutil.which(peer.python):
        raise PeerError(f"{name} needs {peer.python} on the PATH")
    print(f"Installing {name} into {folder}", file=sys.stderr)
    installs = ([python, "-m", "pip", "install", "-q", *x.split()] for x in peer.installs)
    for command in ([peer.python, "-m", "venv", "--clear", folder], *installs):
        if subprocess.run(command, check=False).returncode:
            raise PeerError(f"{name} could not be installed with {peer.python}")
    stamp.write_text(repr(peer.installs))
    return python


def measure(name: str, *arguments: object, script: str = "") -> Any:
    """Runs `peers/<name>_peer.py`, which prints its figures as a last line of JSON."""
    path = HERE / "peers" / f"{script or name + '_peer'}.py"
    command = [interpreter(name), path, *map(str, arguments)]
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    return json.loads(output.splitlines()[-1])
