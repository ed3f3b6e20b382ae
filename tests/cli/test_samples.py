"""Whatever the sample asks for, and however the download holds its tables."""

import bz2
import gzip
import json

import numpy as np
import pandas as pd
import pytest

from outfold.tables import Download

LINEAR = ("--models", "linear", "--trials", 1, "--folds", 2)


@pytest.fixture
def solve(cli, tmp_path):
    """Write these tables as a download, and give the submission."""
    folder = tmp_path / "tables"
    folder.mkdir()

    def solve(metric, *options, **tables):
        for name, table in tables.items():
            table.to_csv(folder / f"{name}.csv", index=False)
        solve.said = cli("new", "case", "--data", folder, "--metric", metric, *options) + cli.err
        solve.run = cli.json("case", *LINEAR)
        cli("check", "case", solve.run["submission"])
        return pd.read_csv(solve.run["submission"], dtype={"id": str}, keep_default_na=False)

    solve.folder = folder
    return solve


def cut(table, targets=("y",)):
    return {"train": table[:450], "test": table[450:].drop(columns=list(targets))}


def rmse(answers, truth):
    return np.sqrt(np.mean((np.asarray(answers) - np.asarray(truth)) ** 2))


def test_a_line_for_each_id_and_target_in_any_order(cli, table, solve):
    table["z"] = 100 - 5 * table.b
    long = table[450:].melt("id", ["y", "z"], "what", "truth").sample(frac=1, random_state=0)
    answers = solve(
        "rmse", **cut(table, "yz"), sample_submission=long[["what", "id"]].assign(value=0)
    )
    assert answers[["what", "id"]].to_numpy().tolist() == long[["what", "id"]].to_numpy().tolist()
    assert rmse(answers.value, long.truth) < 0.8
    blend = pd.read_csv(cli.json("blend", "case")["submission"], dtype={"id": str})
    assert blend.equals(answers)


@pytest.mark.parametrize("template", ["{id} X {label}", "{label}_{id}", "ID-{id}|{label}"])
def test_a_line_for_each_class_named_within_the_id(cli, table, solve, template):
    table["y"] = pd.qcut(table.y, 3, labels=["low", "so_so", "high"]).astype(str)
    lines = table[450:].merge(pd.DataFrame({"label": ["so_so", "high", "low", "never"]}), "cross")
    ids = [template.format(**line) for line in lines.to_dict("records")]
    answers = solve("logloss", **cut(table), sample_submission=pd.DataFrame({"key": ids, "p": 0}))
    assert answers.key.tolist() == ids
    assert answers.p[lines.y == lines.label].mean() > 0.6
    again = cli.json("predict", "case", "--data", solve.folder / "test.csv")["submission"]
    assert pd.read_csv(again).set_index("key").p[ids].tolist() == answers.p.tolist()


def test_one_target_in_a_column_for_each_metric(table, solve):
    table["y"] = (table.y > 2.5) * 1
    sample = table[450:][["id"]].assign(TargetF1=0, TargetRAUC=0)
    answers = solve("auc", **cut(table), sample_submission=sample)
    assert (answers.TargetF1 == table.y[450:].to_numpy()).mean() > 0.9
    assert answers.TargetRAUC.nunique() > 100
    assert (
        answers.TargetRAUC[answers.TargetF1 == 1].min()
        > answers.TargetRAUC[answers.TargetF1 == 0].max()
    )


def test_columns_that_ask_for_something_else_are_not_filled_with_the_target(cli, table, download):
    folder = download(table, sample={"y": 0, "Confidence": 1})
    assert "submission=" in cli.error("new", "case", "--data", folder, "--metric", "mae")


@pytest.mark.parametrize("separator", [" ", "|"])
def test_sets_of_labels_in_one_cell(table, solve, separator):
    flags = pd.DataFrame({"big": table.a > 0, "wet": table.b > 0, "red": table.colour == "red"})
    table["y"] = [separator.join(flags.columns[row]) for row in flags.to_numpy()]
    answers = solve(
        "samples_f1", **cut(table), sample_submission=table[450:][["id"]].assign(y="big")
    )
    given = answers.y.str.get_dummies(separator)[list(flags)]
    assert (given == flags[450:].to_numpy()).mean(axis=None) > 0.88


@pytest.mark.parametrize(
    ("metric", "columns"), [("pinball", ["q90", "q10"]), ("interval@0.8", ["pi_upper", "pi_lower"])]
)
def test_quantile_columns_cover_as_they_claim(table, solve, metric, columns):
    sample = table[450:][["id"]].assign(**dict.fromkeys(columns, 0))
    answers = solve(metric, **cut(table), sample_submission=sample)
    below = [(table.y[450:].to_numpy() < answers[column]).mean() for column in columns]
    assert below == pytest.approx([0.9, 0.1], abs=0.08)
    assert (answers[columns[0]] - answers[columns[1]]).mean() < 1.2


@pytest.mark.parametrize("template", ["{shop} x {slot}", "s{slot}--{shop}.jpg", "{slot}_{shop}"])
def test_ids_of_several_columns_where_the_sample_lists_train_too(table, solve, template):
    table = table.drop(columns="id").assign(
        shop=[f"a_{i % 7}" for i in range(600)], slot=np.arange(600) // 7
    )
    table = table.sample(frac=1, random_state=0, ignore_index=True)
    ids = pd.Series([template.format(**row) for row in table.to_dict("records")])
    answers = solve(
        "rmse", **cut(table), sample_submission=pd.DataFrame({"key": ids[::-1], "y": 0})
    )
    assert answers.key.tolist() == ids[450:][::-1].tolist()
    assert rmse(answers.y, table.y[450:][::-1]) < 0.5
    assert "also lists 450 train rows" in solve.said


def test_a_sample_that_lacks_test_rows_says_which(table, solve):
    answers = solve("rmse", **cut(table), sample_submission=table[450:598][["id"]].assign(y=0))
    assert len(answers) == 148
    assert "lacks 2 of test's rows, so the submission does too: id 00598, 00599" in solve.said


def test_without_a_test_file_the_samples_ids_spell_its_rows(solve):
    days = pd.date_range("2021-01-01", periods=140).repeat(2)
    table = pd.DataFrame({"shop": ["air_1", "air_2"] * 140, "day": days.strftime("%Y-%m-%d")})
    table["visitors"] = np.tile([10, 30], 140) + 20 * (days.day_of_week == 5)
    sample = pd.DataFrame({"id": table.shop + "_" + table.day, "visitors": 0})[252:]
    answers = solve(
        "rmse", visits=table[:252], shops=table[["shop"]][:2].assign(n=1), sample_submission=sample
    )
    assert rmse(answers.visitors, table.visitors[252:]) < 2
    assert "shops.csv, looked up by 'shop'" in solve.said


@pytest.mark.parametrize("placeholder", ["", 0])
def test_train_and_test_in_one_file(table, solve, placeholder):
    hidden = np.arange(600) % 4 == 0
    data = table.assign(y=table.y.astype(object).mask(hidden, placeholder))
    answers = solve("rmse", data=data, sample_submission=table[hidden][["id"]].assign(y=0))
    assert rmse(answers.y, table.y[hidden]) < 0.4


def test_rows_without_a_target_can_be_skipped(table, solve):
    table.loc[[3, 9], "y"] = np.nan
    assert rmse(solve("rmse", "--unlabelled", "skip", **cut(table)).y, table.y[450:]) < 0.4
    assert "no target in row 5, 11" in solve.said


def test_train_and_test_as_families_of_files(table, solve):
    table["y"] = np.where(table.y > 0, "Good", "Bad")
    tables = {f"{part}perf": rows for part, rows in cut(table).items()}
    tables |= {f"{part}history": rows[["id", "b"]] for part, rows in cut(table).items()}
    answers = solve("auc", **tables, SampleSubmission=table[450:][["id"]].assign(Good_Bad_flag=1))
    assert ((answers.Good_Bad_flag > 0.5) == (table.y[450:] == "Good").to_numpy()).mean() > 0.9


def partitions(rows, path):
    rows.assign(part=np.arange(len(rows)) * 3 // len(rows)).to_parquet(
        f"{path}.parquet", partition_cols="part"
    )


def numbered(rows, path):
    for number, start in enumerate(range(0, len(rows), 40), 1):
        rows[start : start + 40].to_csv(f"{path}_{number}.csv", index=False)


def nested(rows, path):
    records = [{"id": row.pop("id"), "facts": row} for row in rows.to_dict("records")]
    records = [
        record | ({"y": record["facts"].pop("y")} if "y" in rows else {}) for record in records
    ]
    path.with_suffix(".json").write_text(json.dumps({"version": 1, "data": records}))


SAVERS = {
    "records": lambda rows, path: rows.to_json(f"{path}.json", orient="records"),
    "columns": lambda rows, path: rows.to_json(f"{path}.json"),
    "lines": lambda rows, path: rows.to_json(f"{path}.jsonl.gz", orient="records", lines=True),
    "lines as json": lambda rows, path: rows.to_json(f"{path}.json", orient="records", lines=True),
    "nested": nested,
    "partitions": partitions,
    "numbered": numbered,
    "feather": lambda rows, path: rows.reset_index(drop=True).to_feather(f"{path}.feather"),
    "bare gz": lambda rows, path: path.with_suffix(".gz").write_bytes(
        gzip.compress(rows.to_csv(index=False).encode())
    ),
    "bare bz2": lambda rows, path: path.with_suffix(".bz2").write_bytes(
        bz2.compress(rows.to_json(orient="records").encode())
    ),
    "no suffix": lambda rows, path: rows.to_parquet(path),
}


@pytest.mark.parametrize("save", SAVERS.values(), ids=SAVERS)
def test_tables_in_other_containers(cli, table, tmp_path, save):
    (tmp_path / "d").mkdir()
    for part, rows in cut(table).items():
        save(rows, tmp_path / "d" / part)
    data = Download(tmp_path / "d")
    for part, rows in {"train": data.train(), "test": data.test()}.items():
        found = rows.rename(columns=lambda name: name.removeprefix("facts."))[
            list(cut(table)[part])
        ]
        assert (
            found.astype(str).to_numpy().tolist()
            == cut(table)[part].astype(str).to_numpy().tolist()
        )


def test_the_users_function_lays_out_any_other_submission(cli, mine, edit, table):
    lines = table[450:].merge(pd.DataFrame({"week": [1, 2]}), "cross")[::-1]
    lines[["id", "week"]].assign(y=0, sure=1).to_csv(mine / "sample_submission.csv", index=False)
    function = "lambda a: a.merge(pd.DataFrame({'week': [1, 2]}), 'cross').assign(sure=5)"
    edit("target='y',", f"target='y', submission={function},")
    for run in (cli.json("mine", *LINEAR), cli.json("blend", "mine")):
        answers = pd.read_csv(run["submission"])
        assert (answers.week.tolist(), set(answers.sure)) == (lines.week.tolist(), {5})
        assert rmse(answers.y, lines.y) < 0.4
    edit("[1, 2]", "[1]")
    assert "submission= has no row for id, week" in cli.error("mine", *LINEAR)


def test_new_says_how_it_read_each_column_and_takes_corrections(table, solve):
    table = table.assign(zone=np.arange(600) % 3, at="4:44:10 PM", later=1)
    solve(
        "rmse",
        "--categorical",
        "zone",
        **cut(table, ["y", "later"]) | {"sample_submission": table[450:][["id", "y"]]},
    )
    assert "  number: 'a', 'b'\n  category: 'colour', 'zone'\n  time of day: 'at'\n" in solve.said
    assert "as test lacks them: 'later'" in solve.said


@pytest.mark.parametrize(
    ("slope", "cut_by"), [(0.02, "in time order of block"), (0, "grouped by block")]
)
def test_a_drifting_number_is_a_clock_if_the_target_moves_with_it(table, solve, slope, cut_by):
    table = table.assign(block=np.arange(600) // 10, y=table.y + slope * np.arange(600))
    solve("rmse", **cut(table))
    assert cut_by in solve.said
