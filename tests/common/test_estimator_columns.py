"""`Estimator(columns=...)` rejects unknown names, and accepts those that a run drops."""

import pytest
from sklearn.linear_model import Ridge

import outfold
from outfold.models import Estimator
from outfold.support.errors import InputError


def check_columns(columns, dropped=(), **keywords):
    model = Estimator("ridge", Ridge(), view="table", columns=columns, **keywords)
    model.check_columns(["age", "income"], dropped)


def test_a_misspelled_column_is_rejected_with_the_closest_name():
    with pytest.raises(InputError, match=r"'ridge'.*no column 'incme'. Did you mean 'income'"):
        check_columns(["age", "incme", "height"], dropped=["height"])


def test_dropped_columns_and_links_are_accepted_unless_no_column_remains():
    check_columns(None)
    check_columns(["age", "height"], optional_columns=["height"])
    check_columns(["age", "height", "visits: rows"], dropped=["height", "visits"])
    with pytest.raises(InputError, match=r"all of columns=\['height'\] are dropped"):
        check_columns(["height"], dropped=["height"])


def test_fit_rejects_a_misspelled_column_and_accepts_a_dropped_one(table):
    def fit_ridge(columns):
        models = [Estimator("ridge", Ridge(), view="table", columns=columns)]
        options = {"own_models": models, "models": "ridge", "drop": ["b"], "trials": 1, "folds": 2}
        return outfold.fit(table, target="y", metric="rmse", **options)

    assert fit_ridge(["a", "b"]).cv == pytest.approx(0.56, abs=0.05)
    with pytest.raises(InputError, match="Did you mean 'colour'"):
        fit_ridge(["a", "color"])
