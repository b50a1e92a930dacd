"""The built-in studies, which are YAML files."""

from importlib.resources import files

from varscape.core.errors import InputError, suggest
from varscape.study import yaml_text

_FOLDER = files(__package__) / "builtin"


def names() -> list[str]:
    return sorted(
        f.name.removesuffix(".yaml") for f in _FOLDER.iterdir() if f.name.endswith(".yaml")
    )


def text(name: str) -> str:
    if name not in names():
        raise InputError(f"'{name}' is no built-in study and no file. {suggest(name, names())}")
    return (_FOLDER / f"{name}.yaml").read_text("utf-8")


def header(name: str) -> dict[str, str]:
    """Its title, and any extra that it needs."""
    study = yaml_text.parse(text(name), name)
    return {key: study[key] for key in ("title", "needs") if key in study}
