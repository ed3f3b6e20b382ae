"""Runs that earlier releases stored open whole. The fixtures are as those releases wrote them."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

pytestmark = pytest.mark.usefixtures("repeats")
FIXTURES = Path(__file__).resolve().parents[1] / "fixtures"


def content(run):
    return Path(run["submission"]).read_bytes()


def test_a_run_of_format_1_still_lists_checks_and_predicts(cli, home):
    shutil.copytree(FIXTURES / "format-1/runs", home / "runs")
    (run,) = (home / "runs" / "stored").glob("*/")
    assert [row["name"] for row in cli.json("leaderboard", "stored")] == ["first"]
    cli("check", "stored", run / "submission.csv")
    assert content(cli.json("predict", "stored")) == (run / "submission.csv").read_bytes()
    refitted = cli.json("predict", "stored", "--data", FIXTURES / "format-1/download")
    expected = pd.read_csv(run / "submission.csv")
    pd.testing.assert_frame_equal(pd.read_csv(refitted["submission"]), expected, atol=0.2)


@pytest.fixture(params=["format-1-workspace", "format-2-workspace"])
def stored(request, home, cli):
    """A workspace that has been moved, with each named run's row of the leaderboard."""
    shutil.copytree(FIXTURES / request.param, home, dirs_exist_ok=True)
    before = {path: path.read_bytes() for path in home.glob("runs/*/*/*.*")}
    yield {row["name"]: row for row in cli.json("leaderboard")}
    assert {path: path.read_bytes() for path in before} == before


def refit_differs_by(cli, name, run, home):
    own, again = (
        pd.read_csv(cli.json("predict", name, "--run", run, *data)["submission"], index_col="id")
        for data in ([], ["--data", home / "data" / name / "test.csv"])
    )
    return (own - again).abs().mean(axis=None)


def test_runs_on_text_and_groups_blend_refit_and_share_their_board(cli, stored, home):
    both = cli.json("blend", "notes", "text", "line", "--method", "mean")
    assert both["cv"] == pytest.approx(stored["both"]["cv"])
    assert content(both) == content(cli.json("predict", "notes", "--run", "both"))
    assert refit_differs_by(cli, "notes", "both", home) < 0.04
    again = cli.json("notes", "--like", "line")
    assert again["difference"]["value"] == pytest.approx(0, abs=0.003)
    assert cli.json("compare", "notes", "line", again["run"])["correlation"]["oof"] > 0.999
    fresh = cli.json("notes", "--trials", 1, "--models", "linear", "--folds", 2)
    assert cli.json("compare", "notes", "line", fresh["run"])["correlation"]["oof"] > 0.9
    cli("report", "notes", "--run", "text", "--out", "report.html")
    assert "200 notes" in Path("report.html").read_text()


def test_a_forecast_with_an_own_metric_is_refitted_and_compared(cli, stored, home):
    assert refit_differs_by(cli, "sales", "trend", home) < 1
    assert cli.json("sales", "--like", "trend")["verdict"] == "within noise"
    assert cli.json("blend", "sales", "trend")["cv"] == stored["trend"]["cv"]


def test_an_own_metric_is_known_again_under_another_python(cli, home):
    shutil.copytree(FIXTURES / "format-2-workspace", home, dirs_exist_ok=True)
    for path in home.glob("runs/sales/*/manifest.json"):
        manifest = json.loads(path.read_bytes())
        manifest["metric"]["code"], manifest["versions"]["python"] = "other bytecode", "3.0.0"
        path.write_text(json.dumps(manifest))
    assert cli.json("sales", "--like", "trend")["verdict"] == "within noise"
