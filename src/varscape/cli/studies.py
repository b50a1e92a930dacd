"""Commands for studies. Each imports what it needs, so that `--help` is instant."""

import sys
from pathlib import Path
from typing import Annotated, Literal, Unpack

import typer
from typer import Argument, Option

import varscape
from varscape.cli.app import Assignments, app, assigned
from varscape.cli.flags import with_flags
from varscape.core.errors import InputError, has_extra
from varscape.core.flags import TableFlags
from varscape.core.progress import tell

MOST_FAILURES_TOLD = 5
DIRECTIONS = "--lower-is-better/--higher-is-better"
DIRECTION_HELP = "By default the metric's name decides."


@app.command()
def run(
    studies: Annotated[list[str], Argument(help="Built-in studies, `all`, or YAML files.")],
    out: Annotated[Path | None, Option(help="Write to OUT/<study>/.  [default: results]")] = None,
    quick: Annotated[bool, Option("--quick", help="Shrink each study to seconds.")] = False,
    assignments: Assignments = None,
    workers: Annotated[int | None, Option(help="Processes.  [default: one per core]")] = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run on this Dask scheduler.")
    ] = None,
    tensorboard: Annotated[
        Path | None, Option(metavar="DIR", help="Write each run's curves here as it goes.")
    ] = None,
) -> None:
    """Run studies and write their reports."""
    from varscape.api.studies import prepare, run_prepared

    names = [name for given in studies for name in (_runnable() if given == "all" else [given])]
    overrides = assigned(assignments)
    prepared = [prepare(name, out, quick, overrides, tensorboard) for name in dict.fromkeys(names)]
    if len({study.folder for study in prepared}) < len(prepared):
        raise InputError("Two of these studies would share a folder. Rename one file.")
    reports, failures = [], []
    try:
        for result in run_prepared(prepared, workers, scheduler, quiet=False):
            print(f"{result.results.name}{' (quick run)' * quick}: {result.finding}\n", flush=True)
            reports.append(result.report)
            failures += result.failures
    except KeyboardInterrupt:
        tell("Stopped. Finished runs are stored: run the same command again to go on.")
        raise typer.Exit(130) from None  # as shells report Ctrl-C
    for failure in failures[:MOST_FAILURES_TOLD]:
        tell("Failed: {agent} in {environment}, seed {seed}: {cause}".format(**failure))
    tell(f"{len(failures):,} runs failed. The report lists them.", quiet=not failures)
    print(*reports, sep="\n")
    raise typer.Exit(1 if failures else 0)


def _runnable() -> list[str]:
    from varscape.study import catalogue

    names = []
    for name in catalogue.names():
        if (extra := catalogue.header(name).get("needs")) and not has_extra(extra):
            tell(f"Skipping {name}: it needs the `{extra}` extra.")
        else:
            names.append(name)
    return names


@app.command("list")
def list_available() -> None:
    """List the built-in studies, agents and environments."""
    for kind, entries in varscape.available().items():
        lines = (f"  {name:23}{line}" for name, line in entries.items())
        print(kind.capitalize(), *lines, "", sep="\n")
    print("Any Gymnasium id is an environment too.")


@app.command()
def show(study: Annotated[str, Argument(help="A built-in study.")]) -> None:
    """Print a study's YAML, ready to edit."""
    print(varscape.show(study), end="")


@app.command()
@with_flags(TableFlags)
def stats(
    path: Annotated[
        Path,
        Argument(help="A study's folder or results JSON, or a table of scores or curves."),
    ],
    metric: Annotated[str | None, Option(help="The metric, or column, to compare.")] = None,
    lower_is_better: Annotated[bool | None, Option(DIRECTIONS, help=DIRECTION_HELP)] = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
    latex: Annotated[bool, Option("--latex", help="Print LaTeX tables.")] = False,
    **flags: Unpack[TableFlags],
) -> None:
    """Compare agents, in each environment and over all of them."""
    from varscape.core.files import strict_json

    if as_json and latex:
        raise InputError("Give --json or --latex, not both.")
    found = varscape.compare(path, metric, lower_is_better=lower_is_better, **flags)
    print(
        strict_json(found, indent=True).decode() if as_json else found.latex() if latex else found
    )


@app.command()
@with_flags(TableFlags)
def plot(
    path: Annotated[Path, Argument(help="A study's folder or JSON file, or a table of curves.")],
    out: Annotated[Path | None, Option(help="The folder.  [default: the study's own]")] = None,
    format: Annotated[Literal["png", "pdf", "svg"], Option(help="png has a report too.")] = "png",
    width: Annotated[
        float | None, Option(help="In inches.  [default: 3.25 for pdf and svg]")
    ] = None,
    smooth: Annotated[int, Option(help="Points of a curve to take a moving mean over.")] = 1,
    metric: Annotated[str | None, Option(help="The metric to rank a table's agents by.")] = None,
    **flags: Unpack[TableFlags],
) -> None:
    """Draw a study's figures: for its report, or for a paper."""
    print(
        varscape.plot(path, out, format=format, width=width, smooth=smooth, metric=metric, **flags)
    )


@app.command()
def curves(study: Annotated[Path, Argument(help="A finished study's folder.")]) -> None:
    """Print every seed's curves, as CSV."""
    from varscape.data.export import frame_as_csv

    sys.stdout.buffer.writelines(frame_as_csv(varscape.curves(study)))
