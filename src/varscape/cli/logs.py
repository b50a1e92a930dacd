"""Commands for your own logs. Each imports what it needs, so that `--help` is instant."""

import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import varscape
from varscape.cli.app import Assignments, app, assigned
from varscape.core.progress import tell

Policy = Annotated[Path, Argument(help="The folder that `fit` wrote, or its policy file.")]
DropInvalid = Annotated[bool, Option("--drop-invalid", help="Drop and count rows with a bad cell.")]
ExactLabels = Annotated[bool, Option("--exact-labels", help="Let labels differ by case alone.")]
Propensity = Annotated[str | None, Option(metavar="COL", help="The logged action's probability.")]
Seed = Annotated[int, Option(help="The random seed.")]


def _column(about: str, many: bool = False) -> Any:
    return Option(metavar="COL,..." if many else "COL", help=about)


@app.command("map")
def map_log(
    log: Annotated[Path, Argument(help="A CSV, TSV, Parquet or JSON Lines table.")],
    out: Annotated[Path, Option(help="The folder for report.html and landscape.csv.")],
    action: Annotated[str, _column("What was done.")] = "action",
    reward: Annotated[str, _column("What came of it.")] = "reward",
    state: Annotated[str, _column("What tells situations apart.", many=True)] = "",
    bins: Annotated[int | None, Option(help="Group numeric states into N quantiles.")] = None,
    propensity: Propensity = None,
    drop_invalid: DropInvalid = False,
    exact_labels: ExactLabels = False,
) -> None:
    """Map a log's noise and ignorance, and say which action is best."""
    found = varscape.landscape(
        log,
        action,
        reward,
        state,
        bins=bins,
        propensity=propensity,
        drop_invalid=drop_invalid,
        exact_labels=exact_labels,
        out=out,
    )
    print(found.finding, *found.notes, found.report, sep="\n")


@app.command()
def collect(
    env: Annotated[str, Argument(help="One of our environments, or a Gymnasium id.")],
    out: Annotated[Path, Option(help="The dataset's folder.")],
    quality: Annotated[str, Option(help="random, medium, medium-replay or expert.")] = "medium",
    steps: Annotated[int, Option(help="Transitions to collect.")] = 50_000,
    seed: Seed = 0,
    train_steps: Annotated[int | None, Option(help="The most steps to train an agent for.")] = None,
    expert_return: Annotated[float | None, Option(help="The return that scores 100.")] = None,
    assignments: Assignments = None,
) -> None:
    """Make a Minari dataset."""
    from varscape.offline.references import References

    options = {
        "train_steps": train_steps,
        "expert_return": expert_return,
        "settings": assigned(assignments),
    }
    data = varscape.collect(env, quality, steps, out, seed=seed, **options)
    ends = References(data.about["random_return"], data.about["expert_return"])
    played = data.about["behaviour_return"]
    print(data.summary())
    print(f"Played by {data.about['policy']}: a mean return of {ends.describe(played)}.")


@app.command()
def fit(
    data: Annotated[str, Argument(help="A table, Minari folder or id, D4RL HDF5 or .npz file.")],
    out: Annotated[Path, Option(help="The folder for the policy and its report.")],
    agent: Annotated[str, Option(help="bc, td3_bc, cql, iql, edac or cql_u.")] = "cql_u",
    steps: Annotated[int | None, Option(help="Updates.  [default: by the log's size]")] = None,
    seed: Seed = 0,
    assignments: Assignments = None,
    obs: Annotated[str | None, _column("Observations.  [default: obs*]", many=True)] = None,
    next_obs: Annotated[
        str | None, _column("Next observations.  [default: next_obs*]", many=True)
    ] = None,
    categorical: Annotated[
        str | None, _column("Observations whose numbers are labels.", many=True)
    ] = None,
    action: Annotated[str | None, _column("What was done.  [default: action]", many=True)] = None,
    action_type: Annotated[str | None, Option(help="discrete or continuous.")] = None,
    reward: Annotated[str | None, _column("What came of it.  [default: reward]")] = None,
    episode: Annotated[str | None, _column("The episode's id.  [default: episode]")] = None,
    step: Annotated[str | None, _column("The order within an episode.  [default: step]")] = None,
    terminated: Annotated[str | None, _column("The episode ended.  [default: terminated]")] = None,
    truncated: Annotated[str | None, _column("It was cut short.  [default: truncated]")] = None,
    propensity: Propensity = None,
    drop_invalid: DropInvalid = False,
    exact_labels: ExactLabels = False,
) -> None:
    """Learn a policy from a log."""
    given = locals().copy()
    settings = assigned(given.pop("assignments"))
    varscape.fit(**given, settings=settings)
    print(out, out / "report.html", sep="\n")


@app.command()
def predict(
    policy: Policy,
    table: Annotated[Path, Argument(help="A table with the policy's observation columns.")],
    keep: Annotated[str, _column("Columns to copy into the output.", many=True)] = "",
    all_actions: Annotated[bool, Option("--all-actions", help="Add each action's value.")] = False,
) -> None:
    """Print each row's action, value, noise, ignorance and support, as CSV."""
    from varscape.data.export import frame_as_csv

    found = varscape.load_policy(policy).predict(table, keep, all_actions)
    sys.stdout.buffer.writelines(frame_as_csv(found))
    unsupported = int((~found["supported"]).sum())
    tell(f"The log does not support {unsupported:,} of {len(found):,} rows.", quiet=not unsupported)


@app.command()
def evaluate(
    policy: Policy,
    env: Annotated[str | None, Option(help="Play in this environment.")] = None,
    data: Annotated[str | None, Option(help="Estimate from this log alone.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
    episodes: Annotated[int, Option(help="Episodes to play.")] = 100,
    seed: Annotated[int | None, Option(help="The random seed.  [default: the policy's]")] = None,
    assignments: Assignments = None,
    propensity: Propensity = None,
    drop_invalid: DropInvalid = False,
) -> None:
    """Say what a policy is worth."""
    from varscape.core.files import strict_json

    columns = {"propensity": propensity, "drop_invalid": drop_invalid}
    found = varscape.evaluate(
        policy, env, data, episodes=episodes, seed=seed, settings=assigned(assignments), **columns
    )
    print(strict_json(found, indent=True).decode() if as_json else found)


@app.command()
def export(
    policy: Policy, file: Annotated[Path, Argument(help="The .onnx file to write.")]
) -> None:
    """Write a policy as an ONNX model."""
    print(varscape.export(policy, file))
