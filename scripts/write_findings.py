"""Rewrites the tables of docs/findings.md from studies' folders: write_findings.py results/*"""

import json
import re
import sys
from pathlib import Path

from varscape.analysis.estimate import Estimate, number

PAGE = Path(__file__).parent.parent / "docs" / "findings.md"


def table(header: list[str], rows: list[list[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "".join(f"| {' | '.join(map(str, line))} |\n" for line in lines) + "\n" if rows else ""


def tables(analysis: dict) -> str:
    ratios = [
        [
            r["text"],
            Estimate(**r["geometric_mean"]),
            "{1:.2f} ({0})".format(*max(r["by_environment"].items(), key=lambda item: item[1])),
        ]
        for r in analysis["ratios"]
    ]
    claims = [
        [v["claim"], v["verdict"], v["test"], Estimate(**v["effect"]) if v["effect"] else "–"]
        for v in analysis["verdicts"]
    ]
    return table(["Regret", "Geometric mean", "Worst task"], ratios) + table(
        ["Claim", "Verdict", "What would support it", "Measured"], claims
    )


def means(results: dict, metric: str) -> str:
    """Agents that sweep without tuning are left out."""
    rows = {}
    for condition in results["conditions"]:
        agents = [group["agent"] for group in condition["groups"]]
        rows[condition["label"]] = {
            group["agent"]: number(
                round(sum(run[metric] for run in group["runs"]) / len(group["runs"]), 1)
            )
            for group in condition["groups"]
            if agents.count(group["agent"]) == 1
        }
    agents = list(next(iter(rows.values())))
    return table(
        [f"Mean {metric}", *agents], [[label, *map(row.get, agents)] for label, row in rows.items()]
    )


page = PAGE.read_text()
for folder in map(Path, sys.argv[1:]):
    for opening, metric in re.findall(rf"(<!-- {folder.name}(?: (\w+))? -->\n)", page):
        text = tables(json.loads((folder / "statistical_analysis.json").read_text()))
        if metric:
            text = (
                means(json.loads((folder / f"{folder.name}_results.json").read_text()), metric)
                + text
            )
        start = page.index(opening) + len(opening)
        page = page[:start] + text + page[page.index("<!-- end -->", start) :]
PAGE.write_text(page)
