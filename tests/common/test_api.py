import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import KFold, TimeSeriesSplit
from sklearn.neighbors import KNeighborsRegressor
from sklearn.tree import DecisionTreeRegressor

import outfold
from outfold.models import Model
from outfold.models.protocol import constant


def test_two_dataframes_give_a_score_predictions_and_a_submission(table):
    train, test = table[:450], table[450:].drop(columns="y")
    own = [outfold.Estimator("near", KNeighborsRegressor(), {"n_neighbors": [3, 9]})]
    result = outfold.fit(train, test, id="id", target="y", metric="rmse", trials=4, own_models=own)
    assert result.interval[0] < result.cv < 0.4
    assert result.oof.id.tolist() == train.id.tolist()
    assert ((result.oof.y - train.y) ** 2).mean() ** 0.5 == pytest.approx(result.cv)
    assert pd.read_csv(result.submission).y.corr(table.y[450:].reset_index(drop=True)) > 0.97


def test_editors_see_every_public_name():
    typed = re.findall(r"import (\w+) as \1", Path(outfold.__file__).read_text())
    assert sorted(typed) == sorted(outfold.__all__)
    assert [getattr(outfold, name).__name__.rpartition(".")[2] for name in typed] == typed


LINEAR = {"target": "y", "metric": "rmse", "models": "linear", "trials": 1, "folds": 2}


@pytest.mark.parametrize(("index", "stated"), [(False, {}), (True, {}), (True, {"id": "id"})])
def test_the_id_is_found_in_a_column_or_in_the_index(table, index, stated):
    table = table.set_index("id") if index else table
    result = outfold.fit(table[:450], table[450:].drop(columns="y"), **LINEAR, **stated)
    assert pd.read_csv(result.submission, dtype=str).id[0] == "00450"
    assert result.run["features"] == ["a", "b", "colour"]


@pytest.mark.parametrize("model", ["lightgbm", "linear"])
def test_far_offsets_lose_nothing(table, model):
    table["a"] = (10 * table.a).round()
    near, far = (
        outfold.fit(
            table.assign(a=table.a + offset, y=table.y + offset), **LINEAR | {"models": model}
        )
        for offset in (0, 1.7e9)
    )
    assert far.cv == pytest.approx(near.cv, rel=0.05)


def test_with_one_refit_the_score_is_of_single_models(table):
    tree = {"models": "tree", "own_models": [outfold.Estimator("tree", DecisionTreeRegressor())]}
    result = outfold.fit(table, **LINEAR | tree | {"folds": 5}, refit=True)
    assert result.oof.y.round(6).isin(table.y).all()  # One full tree answers with a training label.


def test_a_model_says_what_it_cannot_take(table, capsys):
    own = {
        "models": ["near", "forest"],
        "own_models": [outfold.Estimator("near", KNeighborsRegressor())],
    }
    outfold.fit(table.assign(w=2), **LINEAR | own | {"metric": "mae"}, weight="w")
    said = capsys.readouterr().err
    assert "near takes no weights" in said
    assert "forest is trained on squared error" in said


def test_pruning_keeps_a_forecasts_time():
    days = pd.date_range("2021-01-01", periods=300).repeat(2)
    table = pd.DataFrame({"day": days, "shop": ["n", "s"] * 300})
    table["y"] = np.arange(600) * np.tile([1, 2], 300) + np.random.default_rng(0).normal(size=600)
    result = outfold.fit(
        table[:500],
        table[500:],
        **LINEAR | {"models": "trend", "trials": 3},
        time="day",
        prune=True,
    )
    assert result.run["test_score"] < 30


def test_tables_in_other_orders_without_an_id_do_not_blend(cli, table):
    table = table.drop(columns="id")
    for test in (table[450:], table[450:].sort_values("b")):
        outfold.fit(table[:450], test, **LINEAR)
    assert "test rows must differ" in cli.error("blend", "notebook", "--method", "mean")


def test_test_rows_get_most_from_a_fit_on_all_rows_and_scored_rows_nothing():
    class Count(Model):
        name = "count"

        def fit(self, settings, rows):
            return constant(np.array([len(rows.y)]))

    table = pd.DataFrame({"a": np.arange(3000.0), "y": np.arange(3000.0)})
    result = outfold.fit(
        table,
        table[["a"]][:2],
        target="y",
        metric="rmse",
        own_models=[Count()],
        models="count",
        trials=1,
    )
    assert set(result.oof.y) == {2400}
    assert result.test.y.tolist() == pytest.approx([0.6 * 3000 + 0.4 * 2400] * 2)


@pytest.mark.parametrize("library", ["pandas", "polars", "pyarrow.csv"])
def test_the_command_line_and_python_write_the_same_file(cli, download, table, library):
    table = table.assign(
        id=range(600),
        shop=np.arange(600) // 10,
        day="2024-02-" + (table.index % 28 + 1).map("{:02}".format),
    )
    table.loc[::7, "b"] = np.nan
    folder, read = download(table), pytest.importorskip(library).read_csv
    cli("new", "mine", "--data", folder, "--metric", "rmse")
    run = cli.json("mine", "--trials", 2, "--folds", 2, "--models", "lightgbm,linear")
    train, test, sample = (
        read(folder / f"{n}.csv") for n in ("train", "test", "sample_submission")
    )
    given = {"metric": "rmse", "trials": 2, "folds": 2, "models": ["lightgbm", "linear"]}
    for result in (outfold.fit(train, test, sample=sample, **given), outfold.fit(folder, **given)):
        assert "grouped by shop" in result.run["folds"]
        assert result.submission.read_bytes() == Path(run["submission"]).read_bytes()


def test_arrays_go_in_with_their_labels_apart(table):
    x, y = table[["a", "b"]].to_numpy(), table.y.to_numpy()
    result = outfold.fit(x[:450], x[450:], **LINEAR | {"target": y[:450]})
    assert result.predict(np.array([[1.0, 0], [-1, 0]])).target.tolist() == pytest.approx(
        [2.33, -1.67], abs=0.1
    )


def test_a_splitter_or_an_array_gives_the_folds(table):
    train, test = table[:450].sample(frac=1, random_state=0), table[450:].drop(columns="y")
    expected = pd.Series(np.arange(450) // 150, train.id)
    for folds in (KFold(3), expected.to_numpy()):
        oof = outfold.fit(train, test, **LINEAR | {"folds": folds}).oof
        assert oof.fold.tolist() == expected[oof.id].tolist()


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"budget": float("nan"), "trials": None}, "budget= must be a number"),
        ({"budget": 5}, "only one of budget= and trials="),
        ({"trials": 1.5}, "trials= must be a whole number"),
        ({"drop": "ab"}, "'ab'"),
        ({"folds": [0, 1]}, "one fold for each of the 600 rows"),
        ({"folds": TimeSeriesSplit(3)}, "time="),
        ({"test": np.zeros(600)}, "pass it as target="),
        ({"tables": {"side": pd.DataFrame([[1, 2]], columns=["a", "a"])}}, "more than one column"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unusable_argument_is_an_error(table, given, message):
    with pytest.raises(outfold.InputError, match=message):
        outfold.fit(table, **LINEAR | given)


def test_results_are_refitted_compared_blended_ranked_and_shown(table):
    def parts(rows):
        return rows[:450], rows[450:].drop(columns="y")

    table = table.rename(columns={"a": "<a>"})
    poor = outfold.fit(*parts(table.drop(columns="<a>")), **LINEAR, name="poor")
    good = outfold.fit(*parts(table), metric="rmse", like=poor)
    assert outfold.compare("poor", good).loc["all", "verdict"] == "better"
    both = outfold.blend(poor, good, weights=[1, 3])
    assert outfold.leaderboard().run.tolist() == [good.run.id, both.run.id, poor.run.id]
    new = both.predict(parts(table)[1][::-1])
    assert new.id.tolist() == table.id[450:].tolist()[::-1]
    assert new.y[::-1].tolist() == pytest.approx((0.25 * poor.test.y + 0.75 * good.test.y).tolist())
    assert good.importances().loss.idxmax() == "<a>"
    assert "<td>linear</td>" in good._repr_html_()
    assert "Which features matter" in good.report().read_text()
