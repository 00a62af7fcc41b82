"""One peer on one cut of a table, for race.py. It runs in the peers' own environment, and needs nothing of METAL's.

python peers.py catboost|fixed_list|flaml|autogluon FOLDER SECONDS [time|group COLUMN]
"""

import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd


def catboost(train, classifies, seconds, folder):
    from catboost import CatBoostClassifier, CatBoostRegressor

    words = [name for name, column in train.iloc[:, :-1].items() if column.dtype.kind not in "biufM"]

    def typed(rows):
        rows = rows.assign(**{name: column.astype("int64") for name, column in rows.select_dtypes("datetime").items()})
        return (
            rows.astype(dict.fromkeys(words, object)).fillna(dict.fromkeys(words, "")).astype(dict.fromkeys(words, str))
        )

    kind = CatBoostClassifier if classifies else CatBoostRegressor
    model = kind(thread_count=1, verbose=False, allow_writing_files=False)
    model.fit(typed(train.iloc[:, :-1]), train.target, cat_features=words)
    return lambda rows: (model.predict_proba if classifies else model.predict)(typed(rows))


def fixed_list(train, classifies, seconds, folder):
    from fixed_list import fit_fixed_list

    return fit_fixed_list(train.iloc[:, :-1], train.target, classifies, seconds)


def flaml(train, classifies, seconds, folder):
    from flaml import AutoML

    task, metric = ("classification", "log_loss") if classifies else ("regression", "rmse")
    model = AutoML(task=task, metric=metric, time_budget=seconds, n_jobs=1, seed=0, verbose=0)
    model.fit(train.iloc[:, :-1], train.target)
    return model.predict_proba if classifies else model.predict


def autogluon(train, classifies, seconds, folder, split=None, column=None):
    from autogluon.tabular import TabularPredictor

    kind = ("binary" if train.target.nunique() == 2 else "multiclass") if classifies else "regression"
    metric = "log_loss" if classifies else "rmse"
    model = TabularPredictor("target", kind, metric, str(folder / "autogluon"), verbosity=0)
    sequential = {"fold_fitting_strategy": "sequential_local"}
    told = {"validation_structure": {f"{split}_on": column}} if split else {}
    model.fit(train, time_limit=seconds, num_cpus=1, num_bag_folds=5, ag_args_ensemble=sequential, **told)
    model.persist()  # or each prediction would read its models from the disk
    return model.predict_proba if classifies else model.predict


def latency(predict, rows):
    """The median seconds for one row."""
    seconds = []
    for at in range(9):
        start = time.perf_counter()
        predict(rows[at : at + 1])
        seconds.append(time.perf_counter() - start)
    return np.median(seconds)


def main(peer, folder, seconds, *relation):
    start = time.perf_counter()
    train, test = (pd.read_parquet(folder / f"{part}.parquet") for part in ("train", "test"))
    predict = globals()[peer](train, train.target.dtype.kind == "i", seconds, folder, *relation)
    spent, rows = time.perf_counter() - start, test.iloc[:, :-1]
    np.savez(
        folder / "peer.npz", answers=np.asarray(predict(rows), float), seconds=spent, latency=latency(predict, rows)
    )


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), float(sys.argv[3]), *sys.argv[4:])
