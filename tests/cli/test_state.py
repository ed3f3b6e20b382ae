"""Nothing that is cached or stored goes stale, or mixes with another run's."""

import importlib
import math
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import outfold
from outfold import runs
from outfold.support import cache

LINEAR = ("--models", "linear", "--trials", 1, "--folds", 2)
OWN = ("--models", "own", "--trials", 1, "--folds", 2)
FROM_A_FILE = """
def make():
    import json, knobs
    from sklearn.linear_model import Ridge
    return Ridge(knobs.SCALE * json.loads((Path(__file__).parent / "alpha.json").read_text()))

MODELS = [outfold.Estimator("own", make),"""


def content(run):
    return Path(run["submission"]).read_bytes()


def test_a_model_follows_its_files_and_a_run_keeps_its_own(cli, mine, edit, home):
    folder = home / "competitions/mine"
    edit("MODELS = [", FROM_A_FILE)

    def run(alpha, scale):
        (folder / "alpha.json").write_text(str(alpha))
        (folder / "knobs.py").write_text(f"SCALE = {scale}")
        return cli.json("mine", *OWN)

    stiff, loose, scaled = run(1e6, 1), run(0.01, 1), run(0.01, 1e8)
    assert (stiff["cv"] > 1.9, loose["cv"] < 0.4, scaled["cv"] > 1.9) == (True, True, True)
    cli("cache", "--clear")
    assert content(cli.json("predict", "mine", "--run", loose["run"], "--data", mine)) == content(
        loose
    )


def test_fit_follows_a_module_that_was_edited(table, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def score(alpha):
        source = f"from sklearn.linear_model import Ridge\ndef make(): return Ridge({alpha})"
        (tmp_path / "my_model.py").write_text(source)
        monkeypatch.delitem(sys.modules, "my_model", raising=False)
        own = [outfold.Estimator("own", importlib.import_module("my_model").make)]
        del sys.modules["my_model"]  # The tests' workers were started without this folder.
        return outfold.fit(
            table, target="y", metric="rmse", trials=1, models="own", own_models=own
        ).cv

    assert score(1e6) > 1.9 > 0.4 > score(0.01)


def test_each_parent_of_a_blend_is_refitted_with_its_own_helper(cli, mine, edit, home):
    edit("import outfold\n", "import outfold\nimport common\n")
    edit("    return table\n", "    return common.pick(table)\n")
    for name, kept in (("without", "table.drop(columns='a')"), ("with", "table")):
        (home / "competitions/mine/common.py").write_text(f"def pick(table): return {kept}")
        cli("mine", *LINEAR, "--name", name)
    blend = cli.json("blend", "mine", "without", "with", "--weights", "1,9")
    again = cli.json("predict", "mine", "--run", blend["run"], "--data", mine)
    assert content(again) == content(blend)
    assert "common" not in sys.modules


def test_an_own_metric_is_known_by_its_code(cli, mine, edit):
    edit("metric='rmse'", "metric=outfold.own_metric(score, like='rmse', maximise=False)")
    edit("def load(", "UNIT = 100\ndef score(t, a): return abs(t - a).mean() * UNIT\ndef load(")
    first = cli.json("mine", *LINEAR)
    assert first["cv"] == pytest.approx(100 * 0.3 * (2 / math.pi) ** 0.5, rel=0.15)
    edit("    return table\n", "    return table.drop(columns='colour')\n")
    changed = cli.json("mine", "--like", first["run"])
    assert changed["verdict"] == "worse"
    assert changed["difference"]["value"] == pytest.approx(changed["cv"] - first["cv"])
    edit("UNIT = 100", "UNIT = 1")
    assert "other code" in cli.error("mine", "--like", first["run"])
    second = cli.json("mine", *LINEAR)
    assert "differ in their metric" in cli.error("compare", "mine", first["run"], second["run"])


def test_reading_a_file_again_keeps_the_board(cli, mine, edit):
    first = cli.json("mine", *LINEAR)
    edit("    return table\n", "    data.train(), data.test()\n    return table\n")
    assert cli.json("mine", "--like", first["run"])["difference"]["value"] == 0


def test_a_copied_or_moved_workspace_uses_its_own_data(cli, table, download, home, monkeypatch):
    shutil.copytree(download(table), home / "data/mine")
    cli("new", "mine", "--metric", "rmse")
    run = cli.json("mine", *LINEAR)
    copy = shutil.copytree(home, home.with_name("copy"))
    table[:300].to_csv(copy / "data/mine/train.csv", index=False)
    monkeypatch.setenv("OUTFOLD_HOME", str(copy))
    cli("mine", *LINEAR)
    assert "300 train rows" in cli.err
    monkeypatch.setenv("OUTFOLD_HOME", str(home.rename(home.with_name("moved"))))
    assert cli.json("mine", "--like", run["run"])["cv"] == run["cv"]


def test_the_cache_forgets_what_was_used_longest_ago(monkeypatch, home):
    monkeypatch.setenv("OUTFOLD_CACHE_GB", str(3500 / 2**30))
    for age, key in enumerate("abc"):
        cache.save("fits", key, bytes(1000))
        os.utime(home / "cache/outfold/fits" / key, (age, age))
    cache.load("fits", "a")
    cache.save("fits", "d", bytes(1000))
    assert [key for key in "abcd" if cache.holds("fits", key)] == ["a", "c", "d"]


def test_a_killed_runs_drafts_are_cleared_and_its_name_is_free(cli, mine, home):
    script = (
        "import os; from outfold import runs; from outfold.support import drafts, workspace\n"
        "with runs.claiming('mine', 'x'), drafts.draft(workspace.cache('shipping')) as draft:\n"
        "    draft.mkdir(); os._exit(9)"
    )
    subprocess.run([sys.executable, "-c", script], check=False)
    left = list(home.rglob(".draft-*"))
    assert len(left) == 2
    with runs.claiming("mine", "taken"):
        assert "still going" in cli.error("mine", *LINEAR, "--name", "taken")
        cli("mine", *LINEAR, "--name", "x")
        assert not any(path.exists() for path in left)
        assert len(list(home.glob("runs/mine/.draft-*"))) == 1


def test_a_users_own_common_module_does_not_break_the_import(tmp_path):
    (tmp_path / "common.py").write_text("raise SystemExit(3)")
    script = "import outfold; print(outfold.cycles.DAYS, outfold.InputError.__name__)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "29 InputError\n"


@pytest.fixture
def trained(cli, mine, table):
    table[:50].assign(a=0).to_csv("extra.csv", index=False)
    table[450:].drop(columns="y").to_csv("new.csv", index=False)
    cli("mine", *LINEAR, "--extra", "extra.csv")


def test_no_command_replaces_data_source_or_a_file_that_was_not_named(cli, trained, mine, home):
    def refused(path, *command):
        before = Path(path).read_bytes()
        assert "would replace" in cli.error(*command)
        assert Path(path).read_bytes() == before

    cli("predict", "mine", "--out", "answers.csv")
    if links := ["link.csv"] * (os.name != "nt"):  # There, making one takes a privilege.
        Path(*links).symlink_to(mine / "train.csv")
    for path in ("extra.csv", *links, mine / "test.csv", home / "competitions/mine/train.py"):
        refused(path, "predict", "mine", "--data", "new.csv", "--out", path)
        refused(path, "report", "mine", "--out", path)
    refused("new.csv", "predict", "mine", "--data", "new.csv", "--out", "new.csv")
    refused(
        "answers.csv",
        "import",
        "mine",
        "--oof",
        "new.csv",
        "--test",
        "answers.csv",
        "--out",
        "answers.csv",
    )
    mine.rename("moved")
    refused("moved/test.csv", "export", "mine", "--out", "moved")
    refused("moved/sample_submission.csv", "folds", "mine", "--out", "moved/sample_submission.csv")
    assert not Path("moved/oof.csv").exists()
    Path("notebook.ipynb").write_text("my own")
    refused("notebook.ipynb", "notebook", "mine", "--out", ".")


def test_outfolds_own_files_and_named_ones_can_be_written_again(cli, trained):
    Path("answers.csv").write_text("an earlier try")
    for _ in range(2):
        cli("export", "mine", "--out", "out")
        cli("predict", "mine", "--out", "answers.csv")
    assert pd.read_csv("answers.csv").y.equals(pd.read_csv("out/test.csv").y)
