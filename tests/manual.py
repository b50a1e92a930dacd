"""Follows a page of the manual, as its reader would."""

import os
import re
import shutil
import subprocess
import sys
from itertools import groupby
from pathlib import Path

ROOT = Path(__file__).parents[1]
SAVED_FILE = re.compile(r"Save this as `(.+?)`:\s+```\w+\n(.*?)```", re.DOTALL)


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def follow(page, folder):
    """Runs the page's blocks in order, as one Python script, and returns what they printed."""
    text = (ROOT / "docs" / page).read_text()
    if "examples/" in text:
        shutil.copytree(ROOT / "examples", folder / "examples")
    for name, content in SAVED_FILE.findall(text):
        (folder / name).write_text(content)
    steps = re.findall(r"```(sh|python)\n(.*?)```", SAVED_FILE.sub("", text), re.DOTALL)
    script = "import subprocess\n"
    for language, neighbours in groupby(steps, key=lambda step: step[0]):
        code = "".join(content for _, content in neighbours)
        in_shell = f"subprocess.run(['bash', '-ec', {code!r}], check=True)\n"
        script += in_shell if language == "sh" else code
    done = subprocess.run(
        [sys.executable, "-uc", script],
        cwd=folder,
        env=os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stdout
    return done.stdout
