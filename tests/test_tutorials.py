"""The tutorials run as written, and print and draw what they show."""

import re

import pytest
from manual import ROOT, blocks, follow

TUTORIALS = ROOT / "docs" / "tutorials"
CUT = "[…]"


def words(text):
    """Without the numbers' values, or the spacing that depends on them."""
    return " ".join(re.sub(r"[−-]?\d+([.,]\d+)*", "#", text).split())


def check(name, printed, folder):
    page, left = TUTORIALS / f"{name}.md", words(printed)
    outputs = blocks(page, "(?:text|output)")  # tables, and sentences that the site may wrap
    assert outputs
    for shown in (words(part) for output in outputs for part in output.split(CUT)):
        assert shown in left
        left = left[left.index(shown) + len(shown) :]
    (picture,) = re.findall(r"!\[.*?\]\((.+?)\)", page.read_text())
    assert any(folder.rglob(picture))


@pytest.mark.parametrize("name", ["experiment", "policy", "live", "agent"])
def test_a_tutorial(name, tmp_path):
    check(name, follow(f"tutorials/{name}.md", tmp_path), tmp_path)


@pytest.fixture(scope="module")
def compared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("compared")
    return follow("tutorials/compare.md", folder), folder


def test_the_tutorial_that_compares_agents(compared):
    check("compare", *compared)


def test_its_study_goes_into_a_paper(compared):
    _, folder = compared
    assert "Interquartile mean" in follow("papers.md", folder)
    assert (folder / "results/mine/figures/performance_profiles.pdf").exists()
