"""Inferred labels and sample columns, and the round trip that stops a wrong inference."""

import ast
import re
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest

import outfold
from outfold import runs
from outfold.metrics import get_metric
from outfold.scaffold import create, ids, label_sets, targets
from outfold.scaffold.findings import Findings
from outfold.scaffold.parts import Parts
from outfold.submission import answers, check, layout_of, write
from outfold.submission.labels import match_classes
from outfold.support.errors import InputError
from outfold.task import Task
from outfold.task.labels import label_key
from outfold.workflow import loading
from outfold.workflow.round_trip import verify_round_trip

LINEAR = ("--models", "linear", "--trials", 1, "--folds", 2)
ROUND_TRIP = "do not survive a round trip"
LIKERT = ["Very Low", "Low", "Medium", "High", "Very High"]
COMPASS = [*"NSEW", "N E", "N W", "S E", "S W"]
CLASS_NAMES = [
    LIKERT,
    COMPASS,
    ["Extremely Negative", "Negative", "Neutral", "Positive", "Extremely Positive"],
    [f"{shade}{hue}" for shade in ("", "Light ", "Dark ") for hue in ("Red", "Blue", "Green")],
    ["Upper", "Upper Middle", "Middle", "Lower Middle", "Lower"],
    ["Yes", "No", "Yes, often", "No, often", "Yes, once", "No, once"],
]


def create_tables(values, **sample_columns):
    """Return train with the target `y` cycling through `values`, test, and a sample."""
    train = pd.DataFrame({"id": range(120), "x": np.arange(120) % 7})
    train["y"] = [values[index % len(values)] for index in range(120)]
    test = pd.DataFrame({"id": range(120, 130), "x": range(10)})
    return {"train": train, "test": test, "sample": test[["id"]].assign(**sample_columns)}


def infer_task(tables, metric, **hints):
    return create._describe(Findings(), Parts({}, tables), create.Hints(metric, **hints))


def verify_task(tables, metric, **keywords):
    task = Task(**tables, **{"id": "id", "target": "y"} | keywords, metric=metric)
    verify_round_trip(task, layout_of(task)[0])


def create_label_sets(labels, separator=" "):
    masks = product([True, False], repeat=len(labels))
    return [separator.join(np.array(labels)[list(mask)]) for mask in masks if any(mask)]


def create_panel(period):
    train = pd.DataFrame(product(range(1, 13), range(10)), columns=["week", "store"])
    if isinstance(period, str):
        train["week"] = train.week.map("2023-{:02}-01".format)
    test = pd.DataFrame({"week": period, "store": range(10)})
    return {"train": train.assign(y=np.arange(120) / 8), "test": test, "sample": test.assign(y=0)}


@pytest.mark.parametrize("classes", CLASS_NAMES)
@pytest.mark.parametrize("metric", ["accuracy", "macro_f1"])
def test_multi_word_classes_are_not_label_sets(classes, metric):
    target = infer_task(create_tables(classes, y=classes[1]), metric).outcome
    assert (target.kind, target.classes) == ("multiclass", sorted(classes))


@pytest.mark.parametrize("classes", CLASS_NAMES)
def test_round_trip_stops_classes_split_into_words(monkeypatch, classes):
    monkeypatch.setattr(label_sets, "has_free_combinations", lambda *_: True)
    with pytest.raises(InputError, match=ROUND_TRIP):
        infer_task(create_tables(classes, y=classes[1]), "accuracy")


@pytest.mark.parametrize(
    "values",
    [
        create_label_sets(["wet", "big", "red"]),
        create_label_sets(["wet", "big", "red"], ", "),
        create_label_sets(["wet road", "big", "red"], "|"),
        ["hot", "cold", "wet", "hot wet", "wet hot", "cold wet"],
        [f"{sky} {tags}" for sky in ("sun", "fog", "haze") for tags in create_label_sets([*"abc"])],
    ],
)
@pytest.mark.parametrize("metric", ["accuracy", "micro_f1"])
def test_label_sets_pass_in_any_order(values, metric):
    assert infer_task(create_tables(values, y=values[0]), metric).outcome.kind == "sets"


def test_listed_labels_confirm_sets_that_look_like_classes():
    tables = create_tables(LIKERT, y="Low")
    with pytest.raises(InputError, match=r"'Very (Low|High)' in .* is written as '\w+ Very'"):
        verify_task(tables, "micro_f1", label_separator=" ")
    labels = ["Very", "Low", "Medium", "High"]
    verify_task(tables, "micro_f1", label_separator=" ", classes=labels)


POSITIVE_CLASSES = [
    (["F", "M"], "prob_F", "F"),
    (["F", "M"], "F_prob", "F"),
    (["F", "M"], "isF", "F"),
    (["F", "M"], "not_M", "F"),
    (["N", "T"], "P(N)", "N"),
    (["P", "F"], "p_f", "F"),
    (["Y", "O"], "y_O", "O"),
    (["No", "Yes"], "prob_no", "No"),
    (["0", "1"], "prob_0", "0"),
    (["0", "1"], "not_y", "0"),
    (["1", "2"], "class_1", "1"),
    (["-1", "1"], "p_-1", "-1"),
    (["ham", "spam"], "non_spam_probability", "ham"),
    (["fraud", "not fraud"], "is_fraud", "fraud"),
]


@pytest.mark.parametrize(("classes", "column", "positive"), POSITIVE_CLASSES)
def test_header_names_the_positive_class(monkeypatch, classes, column, positive):
    tables = create_tables(classes, **{column: 0.5})
    assert infer_task(tables, "auc").outcome.classes[1] == positive
    monkeypatch.setattr(targets, "infer_positive_class", lambda *_: None)
    with pytest.raises(InputError, match=f"{ROUND_TRIP}.*probability of '{positive}'"):
        infer_task(tables, "auc")


@pytest.mark.parametrize(
    ("classes", "name", "column"),
    [
        (["No", "Yes"], "no_show", "no_show"),
        (["No", "Yes"], "y", "no_show_prob"),
        (["0", "1"], "label_0", "label_0"),
        (["0", "1"], "not_paid", "prob_not_paid"),
        (["N", "Y"], "churn", "y_pred"),
        (["F", "T"], "y", "y"),
        (["1", "2"], "y", "y"),
        (["ham", "spam"], "is_spam", "is_spam"),
    ],
)
def test_incidental_words_do_not_change_the_positive_class(classes, name, column):
    tables = create_tables(classes, **{column: 0.5})
    tables["train"] = tables["train"].rename(columns={"y": name})
    assert infer_task(tables, "auc").outcome.classes == classes


@pytest.mark.parametrize(
    ("classes", "metric"),
    [("FM", "auc"), ("FM", "f1"), ("TN", "auc"), ("PF", "f1"), ("XY", "logloss"), ("12", "f1")],
)
def test_unnamed_positive_class_is_a_question(classes, metric):
    with pytest.raises(InputError, match=r"Which class of 'y' is the positive one.*--classes"):
        infer_task(create_tables(classes, y=classes[0]), metric)


def test_event_letter_is_a_question():
    tables = create_tables("FC", risk=0)
    tables["train"]["days"] = range(120)
    with pytest.raises(InputError, match="means that the event happened"):
        infer_task(tables, "concordance")


def test_indicator_column_gets_the_samples_boolean_values():
    task = infer_task(create_tables("FM", is_F=0), "f1")
    assert (task.outcome.classes, layout_of(task)[0].format.labels) == (["M", "F"], ["0", "1"])
    with pytest.raises(InputError, match="names 'F', but f1 would score 'M'"):
        verify_task(create_tables("FM", is_F=0), "f1")


@pytest.mark.parametrize(
    ("classes", "placeholder"), [(["000", "007", "010"], "0"), (["None", "LowRisk", "X"], "none")]
)
def test_one_placeholder_does_not_respell_the_labels(monkeypatch, classes, placeholder):
    tables = create_tables(classes, y=placeholder)
    assert layout_of(infer_task(tables, "accuracy"))[0].format.labels == sorted(classes)
    monkeypatch.setattr(answers, "spelled_like", lambda labels, *_: list(map(label_key, labels)))
    with pytest.raises(InputError, match=r"is written as '(7|lowrisk)'"):
        infer_task(tables, "accuracy")


def test_round_trip_stops_a_label_that_train_lacks(monkeypatch):
    monkeypatch.setattr(answers, "spelled_like", lambda labels, *_: [x[:3] for x in labels])
    with pytest.raises(InputError, match=r"'tiger' in .* is written as 'tig'"):
        infer_task(create_tables(["cat", "dog", "tiger"], y="cat"), "accuracy")


@pytest.mark.parametrize(
    ("classes", "columns"),
    [
        (["-1", "0", "1"], ["class_-1", "class_0", "class_1"]),
        (["A", "A-", "A+"], ["p_A", "p_A-", "p_A+"]),
        (["A", "B", "C"], ["A_proba", "B_proba", "C_proba"]),
        (["a", "A", "b"], ["is_a", "is_A", "is_b"]),
        (["High", "Very High", "Low"], ["probHigh", "probVeryHigh", "probLow"]),
        (["1", "11", "2"], ["c01", "c11", "c02"]),
        (["a", "b", "tie"], ["winner_model_a", "winner_model_b", "winner_tie"]),
        (["ham", "spam"], ["not_spam", "spam"]),
    ],
)
def test_each_class_gets_its_own_column(monkeypatch, classes, columns):
    assert match_classes(["id", *columns[::-1]], classes) == columns
    tables = create_tables(classes, **dict.fromkeys(columns[::-1], 0.1))
    verify_task(tables, "logloss", classes=classes)
    monkeypatch.setattr(answers, "match_classes", lambda *_: [*columns[1:], columns[0]])
    with pytest.raises(InputError, match=f"{ROUND_TRIP}.*names .* but receives"):
        verify_task(tables, "logloss", classes=classes)


@pytest.mark.parametrize(
    "columns", [["Very_High", "Quite_High", "Low", "Mid"], ["High_or_Mid", "Low", "Other"]]
)
def test_class_without_a_column_of_its_own_is_refused(columns):
    tables = create_tables(["High", "Low", "Mid"], **dict.fromkeys(columns, 0.1))
    with pytest.raises(InputError, match="but the classes of 'y' are High, Low, Mid"):
        infer_task(tables, "logloss")


def test_round_trip_stops_one_column_for_two_classes(monkeypatch):
    monkeypatch.setattr(answers, "match_classes", lambda *_: ["a_b", "a_b", "c"])
    with pytest.raises(InputError, match=f"{ROUND_TRIP}.*receives 'a'"):
        verify_task(create_tables("abc", a_b=0.5, c=0.5), "logloss")


@pytest.mark.parametrize(
    ("names", "levels"),
    [
        ("q0_1 q0_5 q0_9", [0.1, 0.5, 0.9]),
        ("q0p9 q0p025", [0.9, 0.025]),
        ("p10 p50 p90", [0.1, 0.5, 0.9]),
        ("q5 q25 q75", [0.05, 0.25, 0.75]),
        ("q05 q5 q95", [0.05, 0.5, 0.95]),
        ("q01 q05 q09", [0.1, 0.5, 0.9]),
        ("q025 q500 q975", [0.025, 0.5, 0.975]),
        ("q005 q050 q095", [0.05, 0.5, 0.95]),
        ("q2_5 q50 q97_5", [0.025, 0.5, 0.975]),
        ("2.5% 97.5%", [0.025, 0.975]),
        ("0.9 0.1", [0.9, 0.1]),
        ("y1_10 y1_90", [0.1, 0.9]),
        ("q10_h1 median_h1 q90_h1", [0.1, 0.5, 0.9]),
        ("upper_95 lower_95", [0.975, 0.025]),
        ("lower_5 upper_95", [0.05, 0.95]),
        ("lo-80 lo-95 point hi-80 hi-95", [0.1, 0.025, 0.5, 0.9, 0.975]),
        ("q1 q2 q3", []),
        ("q025 q050", []),
        ("lower upper", []),
        ("pm25_lower pm25_upper", []),
    ],
)
def test_quantile_levels_are_parsed_from_names(names, levels):
    assert answers.quantiles_in(names.split()) == levels


@pytest.mark.parametrize("columns", [["q3", "q1"], ["pm25_hi", "pm25_lo"], ["ymax", "ymin"]])
def test_quantile_columns_without_levels_are_ordered_by_name(columns):
    task = infer_task(create_tables(range(50), **dict.fromkeys(columns, 0)), "pinball@0.25,0.75")
    assert [answer.column for answer in layout_of(task)[0].format.answers] == columns[::-1]


def test_round_trip_stops_quantiles_that_contradict_their_columns(monkeypatch):
    tables = create_tables(range(50), q0_1=0, q0_5=0, q0_9=0)
    assert infer_task(tables, "pinball").scored_by.quantiles == (0.1, 0.5, 0.9)
    monkeypatch.setattr(answers, "_by_level", lambda names, _: names)
    monkeypatch.setattr(create, "quantiles_in", lambda _: [0.01, 0.05, 0.09])
    with pytest.raises(InputError, match=r"'q0_9' names the quantile 0.9 but receives 0.09"):
        infer_task(tables, "pinball")
    with pytest.raises(InputError, match=r"'upper' receives the quantile 0.05"):
        infer_task(create_tables(range(50), upper=0, lower=0), "interval@0.9")
    with pytest.raises(InputError, match=r"'q90' names the quantile 0.9 but receives 0.1"):
        infer_task(create_tables(range(50), q90=0), "pinball@0.1")


@pytest.mark.parametrize("metric", ["winkler@0.1", "interval@0.1"])
def test_interval_alpha_is_not_taken_for_its_coverage(metric):
    with pytest.raises(InputError, match=r"use the metric interval@0\.9"):
        infer_task(create_tables(range(50), lower=0, upper=0), metric)
    assert get_metric("interval@0.1").quantiles == (0.45, 0.55)  # as a stored run names it


@pytest.mark.parametrize("period", [13, "2024-01-01"])
@pytest.mark.parametrize("order", [["week", "store", "y"], ["store", "week", "y"]])
@pytest.mark.parametrize("test_table", ["keys", "placeholder", "absent"])
def test_constant_key_column_is_part_of_the_id(period, order, test_table):
    tables = create_panel(period)
    tables["sample"] = tables["sample"][order]
    if test_table != "keys":
        tables["test"] = tables["sample"] if test_table == "placeholder" else None
    task = infer_task(tables, "rmse")
    assert (task.ids, task.outcome.names) == (order[:2], ["y"])


def test_round_trip_stops_a_key_column_taken_for_a_target(monkeypatch):
    monkeypatch.setattr(ids, "find_constant_keys", lambda *_: [])
    with pytest.raises(InputError, match=r"'13' in .*column 'week' is a key"):
        infer_task(create_panel(13), "rmse")


def test_key_column_is_not_filled_with_a_copy_of_the_target():
    tables = {part: t.rename(columns={"week": "y_week"}) for part, t in create_panel(13).items()}
    with pytest.raises(InputError, match=r"column 'y_week' is a key"):
        verify_task(tables, "rmse", id="store")
    with pytest.raises(InputError, match="The sample asks for y, uncertainty"):
        infer_task(create_tables(range(50), y=0, uncertainty=1), "rmse")


def test_placeholder_targets_in_test_are_not_keys():
    tables = create_tables(range(50), z=0, y=0)
    tables["train"]["z"] = np.arange(120) / 3
    tables["test"] = tables["test"].assign(z=0, y=0)
    task = infer_task(tables, "rmse")
    assert (task.ids, task.outcome.names) == (["id"], ["z", "y"])


@pytest.mark.parametrize(
    ("values", "placeholder", "expected"),
    [
        (["['b', 'a']", "['c d']", "[]"], "['a']", "['a', 'b']"),
        (['["b","a"]', '["c"]'], "", '["a","b"]'),
        (["[2, 1]", "[3]"], "[]", "[1, 2]"),
        (["['b' 'a']", "['c']"], "0", "['a' 'b']"),
        (["('b', 'a')", "('c',)"], "('c',)", "('a', 'b')"),
        (["['b', 'a']", "['c']"], "a c", "a b"),
        ([["b", "a"], ["c"]], '["a", "c"]', '["a", "b"]'),
    ],
)
def test_lists_are_written_in_the_style_of_train(tmp_path, values, placeholder, expected):
    layout = layout_of(infer_task(create_tables(values, y=placeholder), "micro_f1"))[0]
    write(tmp_path / "s.csv", layout, lambda _: np.tile([1, 1, 0], (10, 1)))
    assert set(pd.read_csv(tmp_path / "s.csv").y) == {expected}


@pytest.mark.parametrize("template", ["['{}']", "[{}]"])
def test_round_trip_stops_lists_split_at_commas(monkeypatch, template):
    separator = "', '" if "'" in template else ", "
    values = map(template.format, create_label_sets(["a", "b", "c", "d"], separator))
    monkeypatch.setattr(label_sets, "find_separator", lambda *_: ",")
    with pytest.raises(InputError, match=ROUND_TRIP):
        infer_task(create_tables(list(values), y=""), "micro_f1")


def test_round_trip_stops_lists_taken_for_classes():
    with pytest.raises(InputError, match="is a list of labels, but would be scored as one class"):
        verify_task(create_tables(["['a', 'b']", "['a']", "['b']"], y="['a']"), "micro_f1")


def test_bins_in_brackets_are_classes():
    task = infer_task(create_tables(["[0, 5]", "[5, 9]", "[9, 20]"], y="[0, 5]"), "accuracy")
    assert task.outcome.kind == "multiclass"


@pytest.mark.parametrize(
    ("values", "metric", "valid", "invalid"),
    [
        (LIKERT, "map@2", "Very High Low", "High Very"),
        (["['a', 'b']", "['c']"], "micro_f1", "['b', 'c']", "['a', 'd']"),
        (["['a', 'b']", "['c']"], "micro_f1", "[]", "a, b"),
    ],
)
def test_check_refuses_a_label_that_train_lacks(tmp_path, values, metric, valid, invalid):
    tables, path = create_tables(values, y=values[0]), tmp_path / "s.csv"
    layout = layout_of(infer_task(tables, metric))[0]
    tables["sample"].assign(y=valid).to_csv(path, index=False)
    assert check(path, layout) == 10
    tables["sample"].assign(y=invalid).to_csv(path, index=False)
    with pytest.raises(InputError, match=re.escape(invalid)):
        check(path, layout)


def test_list_labels_are_learned_and_written_as_lists(cli, table, download, written):
    flags = pd.DataFrame({"wet": table.a > 0, "big": table.b > 0, "red": table.colour == "red"})
    table["y"] = [str(list(flags.columns[row])) for row in flags.to_numpy()]
    cli("new", "case", "--data", download(table), "--metric", "micro_f1")
    predicted = written(cli.json("case", *LINEAR)).y.map(ast.literal_eval).map(set)
    assert (predicted.to_numpy() == table.y[450:].map(ast.literal_eval).map(set)).mean() > 0.75


def test_train_stops_but_a_stored_run_still_predicts(cli, table, download, edit, monkeypatch):
    table["y"] = np.where(table.y > 0, "F", "M")
    directory = download(table, sample={"prob_F": 0.5})
    cli("new", "mine", "--data", directory, "--metric", "auc")
    edit("classes=['M', 'F'],", "")
    with monkeypatch.context() as patch:
        patch.setattr(loading, "verify_round_trip", lambda *_: None)
        cli("mine", *LINEAR)
    assert "--classes M,F" in cli.error("mine", *LINEAR)
    cli("predict", "mine", "--data", directory)


def test_fit_stops_before_training():
    with pytest.raises(InputError, match=ROUND_TRIP):
        outfold.fit(**create_tables("FM", prob_F=0.5), metric="auc", classes=["F", "M"])


@pytest.mark.parametrize(
    ("metric", "options", "columns", "threshold"),
    [
        ("f1", (), ["TargetF1", "TargetRAUC"], 0.5),
        ("auc", ("--threshold", 0.2), ["label", "probability"], 0.2),
    ],
)
def test_fixed_threshold_is_written_and_scored(
    cli, table, download, metric, options, columns, threshold
):
    table["y"] = (table.y + 2 * table.b.to_numpy()[::-1] > 3) * 1
    directory = download(table, sample=dict.fromkeys(columns, 0))
    output = cli("new", "case", "--data", directory, "--metric", metric, *options)
    assert ("fixed threshold of 0.5" in output) == (not options)
    run = cli.json("case", *LINEAR)
    cli("export", "case", "--out", "out")
    is_positive = (
        pd.read_csv("out/oof.csv").drop(columns=["id", "fold"]).iloc[:, -1].to_numpy() > threshold
    )
    truth = table.y[:450].to_numpy()
    if metric == "f1":
        f1 = 2 * (is_positive & truth).sum() / (is_positive.sum() + truth.sum())
        assert run["cv"] == pytest.approx(f1)
    else:
        accuracy = runs.find("case", run["run"])["also"]["accuracy"]
        assert accuracy == pytest.approx((is_positive == truth).mean())
    for record in (run, cli.json("blend", "case")):
        labels, probabilities = pd.read_csv(record["submission"])[columns].to_numpy().T
        assert labels.any()
        assert (labels == (probabilities > threshold)).all()


@pytest.mark.parametrize(("values", "threshold"), [("abc", 0.5), ("01", 50)])
def test_invalid_threshold_is_refused(values, threshold):
    task = infer_task(create_tables(values, y=values[0]), "accuracy")
    with pytest.raises(InputError, match=f"threshold={threshold}"):
        layout_of(replace(task, threshold=threshold))


@pytest.mark.parametrize("labels", [["007", "010"], ["1", "2"], [False, True]])
def test_predict_keeps_the_spelling_and_dtype_of_labels_and_ids(table, labels):
    table["y"] = np.array(labels)[(table.a > 0) * 1]
    result = outfold.fit(table, target="y", metric="accuracy", models="linear", trials=1, folds=2)
    rows = pd.DataFrame({"id": ["01", "02"], "a": [-2, 2], "b": 0, "colour": "red"})
    predicted = result.predict(rows)
    assert predicted.to_dict("list") == {"id": ["01", "02"], "y": labels}
    assert predicted.y.dtype == table.y.dtype
