"""Train and test files in the course's format, or ordinary tables."""

import pandas as pd

from outfold.selection.reading import class_column, feature_values
from outfold.tables import Download, match_columns, origin_of, select


def read_tables(data: Download) -> tuple[pd.DataFrame, pd.DataFrame | None, str]:
    """Train, test and the class column. A test file may have its class column or not."""
    train, test = match_columns(data.train(columns=None), ["id"]), data.test(columns=None)
    if test is not None:
        test = match_columns(test, ["id", *train.columns])
    lacking = [] if test is None else [name for name in train if name not in test and name != "id"]
    if origin_of(train).numbered:
        target = class_column(train)
        features = [f"feature {i}" for i in range(1, train.shape[1])]
        names = features[:]
        names.insert(train.columns.get_loc(target), "class")
        train, target = train.set_axis(names, axis=1), "class"
        if test is not None and test.shape[1] in (len(names), len(features)):
            test = test.set_axis(names if test.shape[1] == len(names) else features, axis=1)
    else:
        target = lacking[0] if len(lacking) == 1 else class_column(train)
    inputs = [name for name in train if name not in (target, "id")]
    for table in (train,) if test is None else (train, test):
        feature_values(select(table, inputs))
    return train, test, target
