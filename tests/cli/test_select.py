from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import load_iris

from competitions.feature_selection.demo import planted


@pytest.fixture
def course():
    np.savetxt("course.txt", planted(300, 12), "%15.7e", newline="\r")
    return "course.txt"


def test_the_planted_pair_is_found_and_counted_from_one(cli, course):
    found = cli.json("select", course, "--nested", "--plots", "plots")
    assert found["features"] == [4, 11]
    assert [len(level["features"]) for level in found["path"]] == list(range(1, 13))
    assert 0.8 < found["nested_accuracy"] <= found["accuracy"] + 0.02
    assert "optimistic" in cli.err
    assert {path.name for path in Path("plots").iterdir()} == {"accuracy.png", "features.png"}
    assert "on 100 rows" in cli("select", course, "--rows", 100)


def test_the_trace_has_the_courses_shape(cli):
    Path("tiny.txt").write_text("1 0 0\n1 1 9\n2 5 1\n2 6 8\n")
    assert cli("select", "tiny.txt", "--trace").splitlines()[2:] == [
        "Beginning search.",
        "Using feature(s) {1} accuracy is 100.0%",
        "Using feature(s) {2} accuracy is 0.0%",
        "Feature set {1} was best, accuracy is 100.0%",
        "Using feature(s) {2,1} accuracy is 0.0%",
        "Feature set {2,1} was best, accuracy is 0.0%",
        "(Warning, Accuracy has decreased! Continuing search in case of local maxima)",
        "Finished search!! The best feature subset is {1}, which has an accuracy of 100.0%",
    ]


def test_iris_gives_the_petals(cli):
    iris = load_iris(as_frame=True)
    table = iris.data.assign(kind=iris.target_names[iris.target])
    table.to_csv("iris.data", header=False, index=False)
    table.to_csv("iris.csv", index=False)
    assert cli.json("select", "iris.data", "--scale", "minmax")["features"] == [3, 4]
    named = cli.json("select", "iris.csv", "--target", "Kind", "--scale", "minmax")
    assert named["names"] == ["petal length (cm)", "petal width (cm)"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("1 2 3\n2 3 4\n1 5\n2 1 1\n", "line 3"),
        ("1 2\n2 3 4\n1 5 6\n2 1 1\n", "line 1"),
        ("1,2,3\n2,,4\n1,5,6\n", "line 2"),
        ("1 2 3\n2 nan 4\n1 5 6\n", "line 2"),
        ("1 2 3\n2 3 4\n1 x 6\n", "line 3"),
        ("1 2 3\n1 3 4\n", "one class"),
        ("", "empty"),
    ],
)
def test_bad_files_name_the_line(cli, content, message):
    Path("bad.txt").write_text(content)
    assert message in cli.error("select", "bad.txt")


def test_a_search_of_hours_says_so_first(cli):
    np.savetxt("wide.txt", planted(500, 60))
    assert "hours" in cli.error("select", "wide.txt", "--method", "exhaustive", "--size", 8)
