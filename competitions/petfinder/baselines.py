"""The write-up's three classifiers, on its own features."""

from typing import Any

from competitions.petfinder.listings import CODES
from outfold import Estimator

FIRST_ROUND = [
    *CODES,
    *("Age", "Quantity", "Fee", "PhotoAmt", "age band", "colours", "has name", "pure breed"),
    *("name length", "description length", "sentiment score", "sentiment product"),
]
IMAGE_METADATA = [
    f"photo {name}"
    for name in (
        *("width", "height", "crop confidence", "crop importance", "red", "green", "blue"),
        *("colour score", "colour share", "label score"),
    )
]


def _filled(classifier: Any) -> Any:
    """The write-up put 0 where a pet had no sentiment or photo."""
    from sklearn.impute import SimpleImputer
    from sklearn.pipeline import Pipeline

    return Pipeline([("fill", SimpleImputer(strategy="constant")), ("model", classifier)])


def voting() -> Any:
    from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier, VotingClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler
    from sklearn.svm import SVC

    voters = [
        ("forest", RandomForestClassifier()),
        ("extra", ExtraTreesClassifier(min_samples_leaf=2)),
        ("svc", make_pipeline(StandardScaler(), SVC(cache_size=600))),
    ]
    return _filled(VotingClassifier(voters, voting="hard"))


def bagging() -> Any:
    from sklearn.ensemble import BaggingClassifier, RandomForestClassifier

    return _filled(BaggingClassifier(RandomForestClassifier(20), n_estimators=10))


def boosting() -> Any:
    from sklearn.ensemble import GradientBoostingClassifier

    return _filled(GradientBoostingClassifier(max_features="sqrt"))


def _baseline(name: str, make: Any, setting: str, values: list[int]) -> Estimator:
    """`--drop vision` gives the write-up's first round, before it added image metadata."""
    columns = FIRST_ROUND + IMAGE_METADATA
    optional = [column for column in columns if column.startswith(("sentiment ", "photo "))]
    grid = {f"model__{setting}": values}
    return Estimator(name, make, grid, view="table", columns=columns, optional_columns=optional)


BASELINES = [
    _baseline("voting", voting, "forest__min_samples_leaf", [1, 4]),
    _baseline("bagging", bagging, "estimator__min_samples_leaf", [1, 4]),
    _baseline("gradient-boosting", boosting, "max_depth", [3, 5]),
]
