"""The write-up's models. Imputation, scaling, PCA and elimination are steps of each pipeline, and
so are fitted inside the folds."""

from collections.abc import Callable
from functools import partial
from typing import Any

from competitions.pima.patients import MEASUREMENTS
from outfold import Estimator

CLASSIFIERS = ("logistic", "naive-bayes", "knn", "gini-tree", "entropy-tree", "svm")
FEATURE_SETS = ("raw", "pca", "bfe")


def _baseline(name: str, make: Callable[[], Any], grid: Any = None) -> Estimator:
    return Estimator(name, make, grid, view="table", columns=MEASUREMENTS)


def _built(name: str, *arguments: Any) -> Any:
    """scikit-learn takes a second to import, so it waits until a baseline is fitted."""
    from competitions.pima import pipelines

    return getattr(pipelines, name)(*arguments)


TREE_GRID = {
    "model__criterion": ["entropy", "gini"],
    "model__max_depth": [3, 5, 7],
    "model__max_leaf_nodes": [10, 25],
}
BASELINES = [
    *(
        _baseline(f"{classifier}-{features}", partial(_built, "plain", classifier, features))
        for classifier in CLASSIFIERS
        for features in FEATURE_SETS
    ),
    _baseline("tuned-tree", partial(_built, "tuned_tree"), TREE_GRID),
    _baseline("bagged-trees", partial(_built, "bagged_trees")),
    _baseline("random-forest", partial(_built, "random_forest")),
    _baseline("vote", partial(_built, "vote", False)),
    _baseline("vote-resampled", partial(_built, "vote", True)),
]
