import csv

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from outfold import submission
from outfold.submission import Answer, Format, Layout, Style
from outfold.support.errors import InputError


def layout(header, style, ids=("007", "NA", "1e3"), labels=()):
    answers = [Answer(name, Style(style), 0) for name in header if name != "id"]
    return Layout(Format("s.csv", header, ["id"], answers, labels), pd.DataFrame({"id": ids}))


ID = st.text('0e1NA,"é x\n', min_size=1, max_size=6)


@given(st.dictionaries(ID, st.floats(allow_nan=False, allow_infinity=False), min_size=1))
def test_ids_and_numbers_come_back_as_they_were(tmp_path_factory, answers):
    path = tmp_path_factory.mktemp("s") / "s.csv"
    values = np.array([[*answers.values()]]).T
    submission.write(path, layout(["a,b", "id"], "numbers", list(answers)), lambda _: values)
    with path.open(newline="", encoding="utf-8") as file:
        assert [(r["id"], float(r["a,b"])) for r in csv.DictReader(file)] == list(answers.items())


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("ID,y\n007,0\nNA,1\n1e3,2\n", "row 1: the header"),
        ("id,y\n7,0\nNA,1\n1000,2\n", r"row 2, column 'id' \('7'\): '007' is due.*row 4"),
        ("id,y\nNA,1\n007,0\n1e3,2\n", "row 2, column 'id'.*order"),
        ("id,y\n007,0\nNA,1.0\n1e3,5\n", "row 3, column 'y'.*one of 0, 1, 2.*row 4"),
        ("id,y\n007,0\nNA,1\n", "2 rows where 3 are expected"),
        ("id,y\n007,0\nNA,1\n1e3,2\nx,1\n", "row 5 is the first extra"),
        ("id,y\n007,0,0\n", "not a sound CSV"),
        ("", "row 1: the header"),
    ],
)
def test_check_names_the_first_bad_rows(tmp_path, content, message):
    (tmp_path / "s.csv").write_text(content)
    with pytest.raises(InputError, match=message):
        submission.check(tmp_path / "s.csv", layout(["id", "y"], "labels", labels=["0", "1", "2"]))


def test_a_bad_file_never_replaces_a_good_one(tmp_path):
    form, path = layout(["id", "p"], "probabilities"), tmp_path / "out" / "s.csv"
    submission.write(path, form, lambda _: np.full((3, 1), 0.25))
    with pytest.raises(InputError, match="between 0 and 1"):
        submission.write(path, form, lambda _: np.full((3, 1), 1.5))
    assert path.read_text() == "id,p\n007,0.25\nNA,0.25\n1e3,0.25\n"
    assert list(path.parent.iterdir()) == [path]
