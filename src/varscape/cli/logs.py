"""Commands for your own logs. Each imports what it needs, so that `--help` is instant."""

import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import varscape
from varscape.cli.app import Assignments, app, assigned
from varscape.cli.flags import Propensity, column, with_flags
from varscape.core.flags import LogFlags, TableFlags
from varscape.core.progress import tell
from varscape.runs.registry import names_in

Policy = Annotated[Path, Argument(help="The folder that `fit` wrote, or its policy file.")]
TABLE = "A table's file, a folder or glob of them, or - for standard input"
LEARNERS = f"reward_model, {', '.join(names_in('offline'))}, or your own .py file"
RULES = "The folder that `fit` wrote, column:NAME, or action:LABEL"
Seed = Annotated[int, Option(help="The random seed.")]


@app.command("map")
@with_flags(TableFlags)
def map_log(
    log: Annotated[str, Argument(help=f"{TABLE}.")],
    out: Annotated[Path, Option(help="The folder for report.html and landscape.csv.")],
    action: Annotated[str, column("What was done.")] = "action",
    reward: Annotated[
        list[str] | None, column("What came of it. Repeat it for several outcomes.")
    ] = None,
    state: Annotated[str, column("What tells situations apart.", many=True)] = "",
    control: Annotated[
        str | None, Option(metavar="LABEL", help="The action to give lifts over.")
    ] = None,
    covariates: Annotated[str, column("Facts known before the action.", many=True)] = "",
    unit: Annotated[str | None, column("Who was given the action, if they repeat.")] = None,
    time: Annotated[str | None, column("When the action was given.")] = None,
    strata: Annotated[str | None, column("What the shares depended on.", many=True)] = None,
    split: Annotated[
        list[str] | None, Option(metavar="LABEL=SHARE", help="An intended share.")
    ] = None,
    planned: Annotated[bool, Option("--planned", help="This is the one planned look.")] = False,
    bins: Annotated[int | None, Option(help="Group numeric states into N quantiles.")] = None,
    propensity: Propensity = None,
    **flags: Any,
) -> None:
    """Read out an experiment or a log: which action is best, by how much, and how surely."""
    flags |= {"control": control, "covariates": covariates, "unit": unit, "time": time}
    flags |= {"split": split, "planned": planned, "bins": bins, "propensity": propensity}
    found = varscape.landscape(
        log, action, reward or "reward", state, strata=strata, out=out, **flags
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
    from varscape.collecting.references import References

    options: dict[str, Any] = {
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
@with_flags(LogFlags)
def fit(
    data: Annotated[str, Argument(help=f"{TABLE}; a Minari folder or id; HDF5 or .npz.")],
    out: Annotated[Path, Option(help="The folder for the policy and its report.")],
    agent: Annotated[str | None, Option(help=f"{LEARNERS}.  [default: by the log]")] = None,
    action_features: Annotated[
        str | None, Option(metavar="TABLE", help="Each action's label, then its features.")
    ] = None,
    steps: Annotated[int | None, Option(help="Updates.  [default: by the log's size]")] = None,
    seed: Seed = 0,
    assignments: Assignments = None,
    **flags: Any,
) -> None:
    """Learn a policy from a log."""
    flags |= {"action_features": action_features, "settings": assigned(assignments)}
    varscape.fit(data, out, agent=agent, steps=steps, seed=seed, **flags)
    print(out / "report.html")


@app.command()
@with_flags(TableFlags)
def predict(
    policy: Policy,
    table: Annotated[str, Argument(help=f"{TABLE}, with the policy's observations.")],
    keep: Annotated[str, column("Columns to copy into the output.", many=True)] = "",
    all_actions: Annotated[bool, Option("--all-actions", help="Add each action's value.")] = False,
    **flags: Any,
) -> None:
    """Print each row's action, value, noise, ignorance and support, as CSV."""
    from varscape.data.export import frame_as_csv

    found = varscape.load_policy(policy).predict(table, keep, all_actions, **flags)
    sys.stdout.buffer.writelines(frame_as_csv(found))
    unsupported, invalid = int((~found["supported"]).sum()), int(found["supported"].isna().sum())
    tell(f"Rows left empty for an invalid cell: {invalid:,}.", quiet=not invalid)
    tell(f"The log does not support {unsupported:,} of {len(found):,} rows.", quiet=not unsupported)


@app.command()
@with_flags(LogFlags)
def evaluate(
    policy: Annotated[str, Argument(help=f"{RULES}.")],
    env: Annotated[str | None, Option(help="Play in this environment.")] = None,
    data: Annotated[str | None, Option(help="Estimate from this log alone.")] = None,
    against: Annotated[
        str | None,
        Option(
            metavar="POLICY", help="The rival.  [default: the best single action, or the behaviour]"
        ),
    ] = None,
    overlap: Annotated[
        bool | None, Option(help="Whether it learned from rows of this log.")
    ] = None,
    gamma: Annotated[
        float | None, Option(help="A sequential log's discount.  [default: the policy's, or 0.99]")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
    episodes: Annotated[int, Option(help="Episodes to play.")] = 100,
    seed: Annotated[int | None, Option(help="The random seed.  [default: the policy's]")] = None,
    assignments: Assignments = None,
    **flags: Any,
) -> None:
    """Say what a policy is worth."""
    from varscape.core.files import strict_json

    flags |= {"against": against, "overlap": overlap, "gamma": gamma}
    found = varscape.evaluate(
        policy, env, data, episodes=episodes, seed=seed, settings=assigned(assignments), **flags
    )
    print(strict_json(found, indent=True).decode() if as_json else found)


@app.command()
def export(
    policy: Policy, file: Annotated[Path, Argument(help="The .onnx file to write.")]
) -> None:
    """Write a policy as an ONNX model."""
    print(varscape.export(policy, file))
