"""Predicting from a second download, and what `fit` keeps from an index or a parent run."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import outfold
from outfold.tables.frames import as_frame

LINEAR = {"metric": "rmse", "models": "linear", "trials": 1, "folds": 2}
NAIVE = LINEAR | {"models": "naive"}
LINEAR_OPTIONS = ("--models", "linear", "--trials", 1, "--folds", 2)


def predict_download(cli, path):
    return pd.read_csv(cli.json("predict", "mine", "--data", path)["submission"])


def build_series():
    """Return 120 days of two shops, 100 apart, whose level rises by 40 on day 70."""
    days = np.arange(120).repeat(2)
    table = pd.DataFrame({"day": pd.date_range("2023-01-01", periods=120)[days]}, days)
    noise = np.random.default_rng(0).normal(0, 0.1, 240)
    return table.assign(shop=["n", "s"] * 120, y=np.tile([0, 100], 120) + 40 * (days >= 70) + noise)


def test_predict_refits_on_a_changed_train_only(cli, mine, table, download):
    expected = Path(cli.json("mine", *LINEAR_OPTIONS)["submission"]).read_bytes()
    resaved = download(table, name="resaved")
    (resaved / "train.csv").unlink()
    table[:450].iloc[::-1, ::-1].to_parquet(resaved / "train.parquet", index=False)
    record = cli.json("predict", "mine", "--data", resaved)
    assert Path(record["submission"]).read_bytes() == expected
    assert "differs" not in cli.err

    revised = table.assign(y=table.y + 100)
    longer = download(revised, hide=np.arange(600) >= 550, name="longer")
    assert abs(predict_download(cli, longer).y - revised.y[550:].to_numpy()).mean() < 0.4
    assert "refitted on its 550 rows" in cli.err

    revised[:550].to_csv(resaved / "train_stage2.csv", index=False)
    assert "train_stage2.csv beside" in cli.error("predict", "mine", "--data", resaved)

    increment = download(table[450:], name="increment")
    assert "add the earlier ones" in cli.error("predict", "mine", "--data", increment)

    revised[:450].to_csv(mine / "train.csv", index=False)
    assert abs(predict_download(cli, mine).y - revised.y[450:].to_numpy()).mean() < 0.4


def test_updated_train_uses_side_tables_of_the_run(table):
    shops = pd.DataFrame({"shop": [f"s{i}" for i in range(600)], "a": table.a})
    table = table.drop(columns="a").assign(shop=shops.shop)
    test, links = table[550:].drop(columns="y"), [outfold.Lookup("shops", on="shop")]
    result = outfold.fit(table[:400], test, tables={"shops": shops}, links=links, **LINEAR)
    predictions = result.predict(test, tables={"train": table[:550].assign(y=-table.y[:550])})
    assert abs(predictions.y + table.y[550:].to_numpy()).mean() < 0.5


def test_updated_train_with_another_class_is_refused(table):
    table = table[:200].assign(y=table.colour)
    test = table[150:].drop(columns="y")
    result = outfold.fit(table[:150], test, **LINEAR | {"metric": "accuracy"})
    with pytest.raises(outfold.InputError, match="has the outputs blue, green, pink"):
        result.predict(test, tables={"train": table[:150].replace({"y": {"red": "pink"}})})


def test_predict_returns_every_row_for_a_headerless_sample(table):
    test = table[590:].drop(columns="y")
    test[["id"]].assign(y=0).to_csv("sample.csv", header=False, index=False)
    result = outfold.fit(table[:100], test, sample="sample.csv", **LINEAR)
    assert result.predict(test[:3]).id.tolist() == test.id[:3].tolist()


def test_forecast_beyond_its_horizon_needs_the_later_train():
    table = build_series()
    rows = table.drop(columns="y")
    result = outfold.fit(table.loc[:59], rows.loc[60:64], **NAIVE)
    with pytest.raises(outfold.InputError, match=r"56 to 60 steps .* horizon=5"):
        result.predict(rows.loc[115:])
    predictions = result.predict(rows.loc[115:], tables={"train": table.loc[:114]})
    assert predictions.y.tolist() == pytest.approx([40, 140] * 5, abs=2)


def test_forecast_from_one_table_trains_on_its_held_out_period():
    table = build_series()
    result = outfold.fit(table.loc[:84], target="y", time="day", **NAIVE)
    predictions = result.predict(table.loc[85:86].drop(columns="y"))
    assert predictions.y.tolist() == pytest.approx([40, 140] * 2, abs=2)


def test_like_inherits_the_arguments_of_the_parent(table):
    table = table.assign(w=np.where(table.colour == "red", 20, 1))
    train, extra, test = table[:40], table[40:500], table[500:].drop(columns=["y", "w"])
    parent = outfold.fit(train, test, target="y", extra=extra, weight="w", **LINEAR)
    child = outfold.fit(train, test, metric="rmse", like=parent)
    assert child.cv == parent.cv
    assert outfold.fit(train, test, metric="rmse", like=child, extra=None).cv != parent.cv

    with pytest.raises(outfold.InputError, match="was fitted with extra=, which"):
        outfold.fit(train, test, metric="rmse", like=child.run.id)
    assert outfold.fit(train, test, metric="rmse", like=child.run.id, extra=extra).cv == parent.cv

    path = parent.run.folder / "manifest.json"
    manifest = json.loads(path.read_text())
    del manifest["data"]["arguments"]
    path.write_text(json.dumps(manifest))
    with pytest.raises(outfold.InputError, match="was fitted with extra=, weight="):
        outfold.fit(train, test, metric="rmse", like=parent.run.id)


DAYS = pd.date_range("2024-01-01", periods=2)


@pytest.mark.parametrize(
    ("index", "expected"),
    [
        (DAYS, {"date": list(DAYS)}),
        (DAYS.to_period("D"), {"date": list(DAYS)}),
        (pd.Index(["p", "q"]), {"index": ["p", "q"]}),
        (pd.MultiIndex.from_product([[7], DAYS]), {"index": [7, 7], "date": list(DAYS)}),
        (
            pd.MultiIndex.from_arrays([["p", "p"], [4, 9]], names=["shop", None]),
            {"shop": ["p", "p"]},
        ),
        (pd.Index([9, 4]), {}),
    ],
    ids=["datetime", "period", "text", "panel", "partly named", "row numbers"],
)
def test_informative_index_becomes_columns(index, expected):
    table = as_frame(pd.DataFrame({"y": [1, 2]}, index), "train")
    assert table.to_dict("list") == expected | {"y": [1, 2]}


def test_unnamed_datetime_index_gives_time_folds():
    table = build_series()[::2].set_index("day").rename_axis(None).assign(shop=np.arange(120) % 2)
    result = outfold.fit(table[:110], table[110:][["shop"]], **LINEAR)
    assert "in time order of date" in result.run["folds"]
    assert list(pd.read_csv(result.submission)) == ["date", "y"]
