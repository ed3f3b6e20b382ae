"""A row keeps its identity from the download to the submission."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

LINEAR = ("--models", "linear", "--trials", 1, "--folds", 2)
RETURN = "    return outfold.Task("


def error(run, table):
    """The RMSE of a submission, by id."""
    answers = pd.read_csv(run["submission"], dtype={"id": str}).set_index("id").y
    return ((answers - table.set_index("id").y[answers.index]) ** 2).mean() ** 0.5


def content(run):
    return Path(run["submission"]).read_bytes()


def test_runs_whose_rows_stand_in_other_orders_blend_by_id(cli, table, download, edit):
    folder = download(table)
    (folder / "sample_submission.csv").unlink()
    cli("new", "mine", "--data", folder, "--metric", "rmse")
    first = cli.json("mine", *LINEAR)
    edit(RETURN, f"    train, test = train.sort_values('b'), test.sort_values('b')\n{RETURN}")
    second = cli.json("mine", *LINEAR)
    blend = cli.json("blend", "mine", first["run"], second["run"], "--method", "mean")
    assert blend["cv"] == second["cv"] == first["cv"]
    assert error(blend, table) == pytest.approx(error(first, table))
    assert error(cli.json("predict", "mine", "--run", blend["run"], "--data", folder), table) < 0.4
    assert cli.json("compare", "mine", first["run"], second["run"])["correlation"]["test"] > 0.999


@pytest.fixture
def counted(cli, table, download):
    """A competition without ids, whose sample counts test's rows from 1."""
    folder = download(table.drop(columns="id"))
    sample = pd.DataFrame({"ImageId": range(1, 151), "y": 0})
    sample.to_csv(folder / "sample_submission.csv", index=False)
    cli("new", "mine", "--data", folder, "--metric", "rmse")
    return folder


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("    return table\n", "    return table.sort_values('b')\n"),
        ("    return table\n", "    return table.sort_values('b').reset_index(drop=True)\n"),
        (
            "    return table\n",
            "    return table.merge(table[['colour']].drop_duplicates(), how='outer')\n",
        ),
        (RETURN, f"    test = test.sort_values('b', ignore_index=True)\n{RETURN}"),
    ],
)
def test_rows_without_an_id_may_be_sorted(cli, counted, edit, old, new):
    before = cli.json("mine", *LINEAR)
    edit(old, new)
    assert content(cli.json("mine", *LINEAR)) == content(before)


def test_sorted_rows_that_cannot_be_told_apart_are_refused(cli, counted, edit):
    edit(
        "    return table\n",
        "    return table.eval('a = 2 * a').sort_values('b', ignore_index=True)[['a', 'colour']]\n",
    )
    assert "cannot be told apart" in cli.error("mine", *LINEAR)


def test_new_rows_are_numbered_as_the_sample_numbers_them(cli, counted):
    cli("mine", *LINEAR)
    written = pd.read_csv(cli.json("predict", "mine", "--data", counted / "test.csv")["submission"])
    assert written.ImageId.tolist() == list(range(1, 151))


def test_new_rows_must_have_the_runs_columns_and_bring_no_others(cli, table, download):
    folder = download(table.assign(twice=2 * table.y), ["y", "twice"], {"y": 0})
    cli("new", "mine", "--data", folder, "--metric", "rmse")
    run = cli.json("mine", *LINEAR)
    table[450:].drop(columns=["y", "a"]).to_csv("less.csv", index=False)
    assert "less.csv has no column 'a'" in cli.error("predict", "mine", "--data", "less.csv")
    table[450:].drop(columns="y").assign(twice=0).to_csv("more.csv", index=False)
    assert content(cli.json("predict", "mine", "--data", "more.csv")) == content(run)


@pytest.mark.parametrize("first_row", [0, 500], ids=["whole", "new customers only"])
def test_side_tables_come_from_the_new_download(cli, table, download, edit, first_row):
    table["customer"] = "c" + table.id
    visits, rest = table[["customer", "a"]], table.drop(columns="a")
    old = download(rest[:500], hide=np.arange(500) >= 450)
    visits[:500].to_csv(old / "visits.csv", index=False)
    cli("new", "mine", "--data", old, "--metric", "rmse")
    edit("links=LINKS", "links=[]")
    edit("return table\n", "return outfold.join(table, data.table('visits.csv'), on='customer')\n")
    cli("mine", *LINEAR)
    new = download(rest, hide=np.arange(600) >= 500, name="new")
    assert "visits.csv says nothing of the new rows" in cli.error("predict", "mine", "--data", new)
    visits[first_row:].to_csv(new / "visits.csv", index=False)
    assert error(cli.json("predict", "mine", "--data", new), table) < 0.4


def test_a_source_that_would_predict_the_old_rows_again_is_refused(cli, mine, edit, table):
    edit("data.test('test.csv')", "data.table('test.csv')")
    edit("sample=data.sample('sample_submission.csv'),", "")
    cli("mine", *LINEAR)
    table[:9].drop(columns="y").to_csv("fresh.csv", index=False)
    assert "read no table from" in cli.error("predict", "mine", "--data", "fresh.csv")


def test_new_finds_groups_as_well_as_time(cli, download):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {"id": range(1200), "day": np.arange(1200) // 12, "month": np.arange(1200) // 360}
    )
    table["patient"] = rng.integers(60, size=1200) + 60 * (table.day >= 75)
    table["age"], table["y"] = (
        rng.normal(size=120)[table.patient],
        rng.integers(2, size=120)[table.patient],
    )
    said = cli("new", "mine", "--data", download(table), "--metric", "auc")
    assert "in time order of day, and grouped by patient" in said
    assert cli.json("mine", "--models", "lightgbm", "--trials", 1)["cv"] < 0.7
    same = download(table.assign(patient=table.patient % 60, age=1), name="same")
    assert "grouped" not in cli("new", "same", "--data", same, "--metric", "auc")
