import json
import subprocess
import sys

import pytest
from helpers import small_study

import varscape


def test_the_main_job_then_stats_and_plot(cli, tmp_path):
    done = cli("run", "tabular", "obp-agents", "--quick")
    reports = done.stdout.splitlines()[-2:]
    assert reports == ["results/tabular/report.html", "results/obp-agents/report.html"]
    folder = tmp_path / "results" / "obp-agents"
    page = (folder / "report.html").read_text()
    assert "quick run" in page
    assert "46 clicks" in page
    assert "http" not in page.replace("http-equiv", "").split("data:image")[0]
    for figure in ("cumulative_regret", "variance_recovery", "spearman_convergence"):
        (folder / f"obp_{figure}.png").unlink()
    cli("plot", folder / "learning_curves.json")
    assert (folder / "obp_variance_recovery.png").exists()
    assert (folder / "report.html").read_text() == page
    from_folder = json.loads(cli("stats", folder, "--json").stdout)["comparisons"][0]
    from_table = varscape.compare(folder / "runs.csv", "regret").comparisons[0]
    assert from_folder["finding"] == from_table.finding
    assert from_table.finding in cli("stats", folder / "obp-agents_results.json").stdout


@pytest.mark.parametrize(
    ("study", "figure"),
    [
        ("bandit", "arm_variance_error"),
        ("obp", "obp_spearman_convergence"),
        ("sarsa", "q_variance_across_seeds_by_alpha"),
    ],
)
@pytest.mark.long
def test_built_in_studies_test_all_their_claims(tmp_path, study, figure):
    result = varscape.run(study, tmp_path, quick=True, quiet=True)
    assert (result.folder / f"{figure}.png").exists()
    assert result.statistics.verdicts
    assert [v.claim for v in result.statistics.verdicts if v.effect is None] == []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "tabullar"], "Did you mean 'tabular'"),
        (["run", "missing.yaml"], "missing.yaml"),
        (["run", "bandit", "--set", "experiment.seeds=2"], "Did you mean 'n_seeds'"),
        (["run", "bandit", "--set", "oops"], "KEY=VALUE"),
        (["run", "bandit", "--workers", "0"], "number of workers"),
        (["stats", "."], "holds 0 files"),
        (["plot", "nowhere"], "does not exist"),
    ],
)
def test_bad_input_exits_with_2(cli, arguments, message):
    done = cli(*arguments, status=2)
    assert message in done.stderr
    assert done.stdout == ""


def test_tensorboard_gets_a_file_for_each_run(cli, file, tmp_path):
    cli("run", file(json.dumps(small_study()), "s.yaml"), "--tensorboard", "board", "--workers", 1)
    written = [path.read_bytes() for path in tmp_path.glob("board/s/*/*/seed*/*tfevents*")]
    assert [b"regret" in content for content in written] == [True] * 6


def test_list_names_everything(cli):
    listed = cli("list").stdout
    assert all(name in listed for names in varscape.available().values() for name in names)


def test_heavy_libraries_load_only_when_used(tmp_path):
    script = f"""
import sys, varscape.cli
assert not {{"numpy", "pydantic"}} & set(sys.modules)
varscape.run("bandit", {str(tmp_path)!r}, quick=True)
assert not {{"jax", "duckdb", "pandas"}} & set(sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
