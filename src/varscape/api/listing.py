"""What is built in."""

from varscape.envs.names import BUILDERS, NOISY_CONTROL
from varscape.runs.registry import AGENTS, summary
from varscape.study import catalogue


def available() -> dict[str, dict[str, str]]:
    """Lists the built-in studies, agents and environments, each with a line about it."""
    from varscape.envs.task import builder

    def first_line(text: str | None) -> str:
        return (text or "").strip().partition("\n")[0]

    built = {name: first_line(builder(name).__doc__) for name in BUILDERS}
    noise = "with reward noise that depends on the state"
    return {
        "studies": {n: catalogue.header(n)["title"] for n in catalogue.names()},
        "agents": {name: first_line(summary(name)) for name in AGENTS},
        "environments": built | {n: f"{plain}, {noise}." for n, plain in NOISY_CONTROL.items()},
    }


def show(study: str) -> str:
    """Returns a built-in study's YAML, ready to edit.

    Args:
        study: The study's name.
    """
    return catalogue.text(study)
