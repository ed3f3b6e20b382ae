"""Fit one forecasting peer, with the help that a competent user would give it.

Runs in the peer's own environment: run_forecaster.py PEER CONTEST TRAIN SECONDS ROWS
It is told the series, the step and the horizon, and gets a log target for a relative metric, its
gaps filled and the keys as static features. ROWS lists what to forecast, and is replaced by that.
"""

import sys
import time
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from contests import CONTESTS


def autogluon(past: pd.DataFrame, step: str, horizon: int, loss: str, seconds: float) -> pd.Series:
    from autogluon.timeseries import TimeSeriesDataFrame, TimeSeriesPredictor

    static = past.drop(columns=["ds", "y"]).drop_duplicates("unique_id")
    frame = TimeSeriesDataFrame.from_data_frame(
        past[["unique_id", "ds", "y"]], "unique_id", "ds", static_features_df=static
    )
    metric = {"l1": "MAE", "l2": "RMSE"}[loss]
    predictor = TimeSeriesPredictor("y", prediction_length=horizon, freq=step, eval_metric=metric)
    unreachable = ["Chronos", "Chronos2", "Toto", "Toto2"]  # Their weights are needed.
    predictor.fit(frame, time_limit=seconds, excluded_model_types=unreachable, verbosity=2)
    return predictor.predict(frame)["0.5" if loss == "l1" else "mean"]


def mlforecast(past: pd.DataFrame, step: str, horizon: int, loss: str, seconds: float) -> pd.Series:
    """As many settings as time allows are tried on the last horizon, and the best is refitted."""
    from lightgbm import LGBMRegressor
    from mlforecast import MLForecast
    from mlforecast.lag_transforms import RollingMean, SeasonalRollingMean
    from mlforecast.target_transforms import LocalStandardScaler

    week, year = (7, 364) if step == "D" else (1, 52)
    static = [name for name in past if name not in ("unique_id", "ds", "y")]

    def forecast(rows: pd.DataFrame, yearly: bool, scaled: bool, leaves: int) -> pd.Series:
        recent = [RollingMean(n * week, min_samples=1) for n in (4, 13)]
        model = MLForecast(
            {"y": LGBMRegressor(objective=loss, n_estimators=300, num_leaves=leaves, verbose=-1)},
            step,
            lags=sorted({1, *(n * week for n in (1, 2, 3, 4)), *([year] * yearly)}),
            lag_transforms={1: recent, week: [SeasonalRollingMean(week, 8, min_samples=1)]},
            date_features=["dayofweek", "dayofyear", "month", "year"],
            target_transforms=[LocalStandardScaler()] * scaled,
        )
        model.fit(rows, static_features=static, dropna=False)
        return model.predict(horizon).set_index(["unique_id", "ds"]).y

    started, errors = time.monotonic(), {}
    is_held = past.ds >= np.sort(past.ds.unique())[-horizon]
    held = past[is_held].set_index(["unique_id", "ds"]).y
    for leaves, scaled, yearly in product((63, 15, 255), (False, True), (True, False)):
        misses = (forecast(past[~is_held], yearly, scaled, leaves) - held).abs()
        errors[yearly, scaled, leaves] = (misses ** int(loss[1])).mean()
        if (time.monotonic() - started) * (1 + 2.3 / len(errors)) > seconds:
            break
    return forecast(past, *min(errors, key=errors.__getitem__))


def _regular(rows: pd.DataFrame, step: str, static: list[str]) -> pd.DataFrame:
    """Every series up to the cut-off. A gap takes the value of a week before, or else the last."""
    wide = rows.pivot(index="ds", columns="unique_id", values="y").asfreq(step)
    wide = wide.groupby(wide.index.day_of_week).ffill().ffill()
    keys = rows.drop_duplicates("unique_id").set_index("unique_id")[static].astype("category")
    return wide.stack().dropna().rename("y").reset_index().join(keys, on="unique_id")


def main(peer: str, name: str, train: str, seconds: str, out: str) -> None:
    contest = CONTESTS[name]
    *keys, date = contest.keys
    rows, asked = (
        table.assign(unique_id=table[keys].astype(str).agg("|".join, axis=1), ds=table[date])
        for table in (pd.read_csv(path, parse_dates=[date]) for path in (train, out))
    )
    logged, step = contest.metric != "mae", "D" if contest.metric != "mae" else "W-FRI"
    rows["y"] = np.log1p(rows[contest.target]) if logged else rows[contest.target]
    horizon = len(pd.date_range(rows.ds.max(), asked.ds.max(), freq=step)) - 1
    fit = {"autogluon": autogluon, "mlforecast": mlforecast}[peer]
    loss = "l2" if contest.metric == "rmsle" else "l1"
    found = fit(_regular(rows, step, keys), step, horizon, loss, float(seconds))
    values = found.reindex(pd.MultiIndex.from_frame(asked[["unique_id", "ds"]]))
    values = values.fillna(rows.y.median() * logged).to_numpy()
    pd.Series(np.expm1(values).clip(0) if logged else values).to_csv(Path(out))


if __name__ == "__main__":
    main(*sys.argv[1:])
