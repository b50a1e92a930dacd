"""Runs the benchmarks that are named, or the usual ones, and writes their table and chart.

Each runs in a process of its own, so that JAX starts with the cores that it is meant to have.
"""

import json
import os
import pkgutil
import subprocess
import sys
from dataclasses import asdict

from environments import PeerError
from harness import HERE, Row

USUAL = {
    "tabular": "tabular:run",
    "neural": "neural:run",
    "exploration": "exploration:tabular",
    "offline": "offline:run",
    "logs": "logs:run",
    "readout": "readout:run",
    "calibration": "calibration:run",
    "policy-calibration": "policy_calibration:run",
    "sequential-calibration": "sequential_calibration:run",
    "one-step": "one_step:regret",
    "one-step-speed": "one_step:speed",
    "contextual": "contextual:regret",
    "contextual-speed": "contextual:speed",
    "live-calibration": "contextual:own_log",
    "studies": "studies:run",
    "quick": "studies:quick",
    "estimates": "estimates:run",
    "propensities": "estimates:against_obp",
    "control": "control:run",
    "sac-learning": "neural:learning",
    "offline-scores": "offline:scores",
    "gpu": "neural:gpu",
    "long-tests": "long_tests:run",
}
BENCHMARKS = USUAL | {"full-studies": "studies:full", "deep-exploration": "exploration:neural"}
ON_ALL_CORES = (
    "logs",
    "readout",
    "one-step-speed",
    "studies",
    "quick",
    "gpu",
    "full-studies",
    "long-tests",
)
ONE_THREAD = dict.fromkeys(("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "PJRT_NPROC"), "1")
RESULTS = HERE.parent / "results" / "benchmarks"


def line(row: Row) -> str:
    value = f"{row.value:,.0f}" if abs(row.value) >= 100 else f"{row.value:.3g}"
    return (
        f"| {row.name} | {value} | {row.target}{'' if row.is_met else ' (missed)'} | {row.detail} |"
    )


def measure(name: str) -> None:
    rows = []
    try:
        for row in pkgutil.resolve_name(BENCHMARKS[name])():
            print(line(row), flush=True)
            rows.append(asdict(row))
    except PeerError as error:
        print(f"  The rest of {name} is skipped: {error}.")
    RESULTS.mkdir(parents=True, exist_ok=True)
    (RESULTS / f"{name}.json").write_text(json.dumps(rows, default=float))


def chart(rows: list[Row]) -> bytes:
    from varscape.report import style

    with style.house_style():
        figure, axes = style.plot_area("our speed over the peer's", "", 1 + 0.25 * len(rows))
        figure.set_figwidth(8)
        bars = axes.barh(
            [row.name for row in rows], [row.value - 1 for row in rows], left=1, color=style.BLUE
        )
        axes.bar_label(bars, [f"{row.value:,.{int(row.value < 10)}f}×" for row in rows], padding=3)
        style.log_scale(axes, "x")
        axes.set_yticks(range(len(rows)), [row.name for row in rows])
        ratios = [row.value for row in rows]
        axes.set(
            xlim=(1 if min(ratios) >= 1 else min(ratios) / 2, 2 * max(ratios)),
            ylim=(len(rows) - 0.4, -0.6),
        )
        axes.grid(False, axis="y")
        return style.picture(figure, "speed", "").content


def main(names: list[str]) -> None:
    for name in set(names) - set(BENCHMARKS):
        raise SystemExit(f"Unknown benchmark '{name}'. Choose from: {', '.join(BENCHMARKS)}.")
    RESULTS.mkdir(parents=True, exist_ok=True)
    for name in names or USUAL:
        print(f"\n{name}", flush=True)
        variables = os.environ | ({} if name in ON_ALL_CORES else ONE_THREAD)
        subprocess.run([sys.executable, __file__, "--measure", name], env=variables, check=True)
    files = [file for name in BENCHMARKS if (file := RESULTS / f"{name}.json").exists()]
    rows = [Row(**row) for file in files for row in json.loads(file.read_text())]
    header = ["| Measure | Result | Target | Detail |", "|---|---:|---|---|"]
    (RESULTS / "table.md").write_text("\n".join([*header, *map(line, rows), ""]))
    if compared := [row for row in rows if row.peer and "step by step" not in row.name]:
        (RESULTS / "speed.png").write_bytes(chart(compared))
    print(f"\nThe table and chart are in {RESULTS}")


if __name__ == "__main__":
    measure(sys.argv[2]) if sys.argv[1:2] == ["--measure"] else main(sys.argv[1:])
