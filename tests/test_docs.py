"""The manual's commands and code, run as written."""

import inspect
import re
import subprocess
import sys

import pytest
from manual import ROOT, blocks, follow

import varscape
from varscape.api.studies import prepare

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def test_the_guide_from_a_csv_to_a_deployed_policy(tmp_path):
    printed = follow("logs.md", tmp_path)
    assert "'run' in 7" in printed
    assert "is better than the logged behaviour" in printed
    assert re.search(r"1,run,.*true\n2,service,.*true\n3,.*false", printed)


def test_the_read_out_of_an_experiment(tmp_path):
    printed = follow("experiments.md", tmp_path)
    assert "bought: The best action is 'new'" in printed
    assert "Rows repeat by 'user_id'" in printed


def test_the_python_page(tmp_path):
    assert "vlm_plus has the lowest regret" in follow("python.md", tmp_path)


def test_an_agent_and_an_environment_of_your_own(tmp_path):
    follow("agents.md", tmp_path)
    (comparison,) = varscape.compare(tmp_path / "results" / "own_study").comparisons
    regrets = {summary.agent: summary.mean.value for summary in comparison.agents}
    assert regrets["vlm_plus"] < regrets["softmax"]


@pytest.mark.parametrize("text", [text for page in PAGES for text in blocks(page, "yaml")], ids=len)
def test_study_files_in_the_manual_are_valid(text, tmp_path):
    (tmp_path / "s.yaml").write_text(text)
    assert prepare(tmp_path / "s.yaml", tmp_path, False, {}).variants


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!https:)([^)#]+)", page.read_text()):
        assert (page.parent / target).exists()


def test_every_agent_and_environment_is_in_the_manual():
    for kind in ("agents", "environments"):
        page = (ROOT / "docs" / f"{kind}.md").read_text()
        assert [name for name in varscape.available()[kind] if f"`{name}`" not in page] == []


def test_neural_agents_of_your_own(tmp_path):
    assert re.search(r"^[01] [01]$", follow("own-agents.md", tmp_path), re.MULTILINE)


def test_the_guide_to_one_step_logs(tmp_path):
    assert "gain" in follow("one-step.md", tmp_path)
    assert len((tmp_path / "chosen.csv").read_text().splitlines()) > 1_000


def test_a_web_service_around_the_whole_loop(tmp_path):
    assert "its gain is" in follow("live.md", tmp_path)
    assert len(varscape.load_agent(tmp_path / "offers").log()) == 1_500


def test_the_site_builds_with_no_warning(tmp_path):
    command = [sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", tmp_path]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    assert "--tensorboard" in (tmp_path / "commands.html").read_text()


def test_public_functions_describe_their_parameters():
    for function in filter(inspect.isfunction, (getattr(varscape, x) for x in varscape.__all__)):
        described = re.findall(r"^ +\**(\w+): ", function.__doc__, re.MULTILINE)
        assert described == list(inspect.signature(function).parameters), function
