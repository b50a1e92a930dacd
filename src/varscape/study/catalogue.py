"""The built-in studies, which are YAML files."""

from importlib.resources import files

from varscape.core.errors import InputError, suggest
from varscape.study import yaml_text

_FOLDER = files(__package__) / "builtin"


def names() -> list[str]:
    found = (file.name for file in _FOLDER.iterdir())
    return sorted(name.removesuffix(".yaml") for name in found if name.endswith(".yaml"))


def text(name: str) -> str:
    if name not in names():
        raise InputError(f"'{name}' is no built-in study and no file. {suggest(name, names())}")
    return (_FOLDER / f"{name}.yaml").read_text("utf-8")


def header(name: str) -> dict[str, str]:
    """Its title, and any extra that it needs."""
    study = yaml_text.parse(text(name), name)
    assert isinstance(study, dict)
    return {key: study[key] for key in ("title", "needs") if key in study}
