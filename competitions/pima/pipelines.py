"""The scikit-learn pipelines behind the baselines."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.decomposition import PCA
from sklearn.ensemble import BaggingClassifier, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from outfold import FeatureSelector

Array = np.ndarray
ENTROPY = {"criterion": "entropy", "max_depth": 5, "max_leaf_nodes": 22, "class_weight": "balanced"}
GINI = {"max_depth": 7, "max_leaf_nodes": 25, "class_weight": {0: 1.105, 1: 1.15}}


def eliminators(fewest: int) -> list[Any]:
    judges = (LogisticRegression(), KNeighborsClassifier(6))
    return [FeatureSelector(judge, method="backward", fewest=fewest, cv=3) for judge in judges]


class Elimination(TransformerMixin, BaseEstimator):
    """Keeps what either logistic regression or six neighbours keeps, dropping two or three."""

    def fit(self, x: Array, y: Array) -> "Elimination":
        selectors = [
            s.set_params(size=max(1, x.shape[1] - 2)) for s in eliminators(max(1, x.shape[1] - 3))
        ]
        self.kept_ = np.any([selector.fit(x, y).get_support() for selector in selectors], axis=0)
        return self

    def transform(self, x: Array) -> Array:
        return x[:, self.kept_]


class Vote(ClassifierMixin, BaseEstimator):
    """100 trees, entropy to Gini as 5 to 4. The share of their votes is the probability."""

    def __init__(self, resample: bool = False, random_state: int | None = None) -> None:
        self.resample, self.random_state = resample, random_state

    def fit(self, x: Array, y: Array) -> "Vote":
        rng = np.random.default_rng(self.random_state)
        self.classes_, self.trees_ = np.unique(y), []
        for number in range(100):
            rows, columns = (
                rng.integers(n, size=n) if self.resample else np.arange(n) for n in x.shape
            )
            settings = ENTROPY if number % 9 < 5 else GINI
            tree = DecisionTreeClassifier(**settings, random_state=int(rng.integers(2**31)))
            self.trees_.append((tree.fit(x[rows][:, columns], y[rows]), columns))
        return self

    def predict_proba(self, x: Array) -> Array:
        share = np.mean([tree.predict(x[:, columns]) for tree, columns in self.trees_], axis=0)
        return np.column_stack([1 - share, share])


def _pipeline(model: Any, features: str = "raw") -> Pipeline:
    reduction = {"raw": "passthrough", "pca": PCA(5), "bfe": Elimination()}[features]
    steps = [("fill", SimpleImputer()), ("scale", StandardScaler()), ("reduce", reduction)]
    return Pipeline([*steps, ("model", model)])


def plain(classifier: str, features: str) -> Pipeline:
    models = {
        "logistic": LogisticRegression(),
        "naive-bayes": GaussianNB(),
        "knn": KNeighborsClassifier(4),
        "gini-tree": DecisionTreeClassifier(),
        "entropy-tree": DecisionTreeClassifier(criterion="entropy"),
        "svm": SVC(),
    }
    return _pipeline(models[classifier], features)


def tuned_tree() -> Pipeline:
    return _pipeline(DecisionTreeClassifier(class_weight="balanced"))


def bagged_trees() -> Pipeline:
    return _pipeline(BaggingClassifier(DecisionTreeClassifier(**ENTROPY), 100))


def random_forest() -> Pipeline:
    return _pipeline(RandomForestClassifier(**ENTROPY))


def vote(resample: bool) -> Pipeline:
    return _pipeline(Vote(resample))
