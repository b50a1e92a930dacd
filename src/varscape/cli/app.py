"""The application that the commands attach to."""

from typing import Annotated

import typer

import varscape

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # Rich's help costs more than all the rest of start-up
    context_settings={"help_option_names": ["-h", "--help"]},
)
Assignments = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Override one value.")
]


def assigned(assignments: list[str] | None) -> dict[str, object]:
    from varscape.study.yaml_text import parse_assignments

    return parse_assignments(assignments or [])


def _print_version(wanted: bool) -> None:
    if wanted:
        print(varscape.__version__)
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Uncertainty-aware reinforcement learning: tell noise from ignorance."""
