"""The pages that MkDocs makes from the README, the commands' help and the docstrings."""

import inspect
from pathlib import Path

from mkdocs.structure.files import File
from typer.testing import CliRunner

import varscape
from varscape.cli import app


def commands() -> str:
    names = [command.name or command.callback.__name__ for command in app.registered_commands]
    runner, page = CliRunner(), "# Commands\n"
    for name in sorted(names):
        shown = runner.invoke(app, [name, "--help"], prog_name="varscape").output
        page += f"\n## {name}\n\n```text\n{shown}```\n"
    return page


def reference() -> str:
    public = (getattr(varscape, name) for name in varscape.__all__)
    own = (x for x in public if inspect.isclass(x) or inspect.isfunction(x))
    return "# Reference\n\n" + "".join(f"::: {x.__module__}.{x.__name__}\n\n" for x in own)


def on_files(files, config):
    readme = Path(config.config_file_path).with_name("README.md").read_text()
    pages = {
        "index": readme.replace("](docs/", "]("),
        "commands": commands(),
        "reference": reference(),
    }
    for name, content in pages.items():
        files.append(File.generated(config, f"{name}.md", content=content))
    return files
