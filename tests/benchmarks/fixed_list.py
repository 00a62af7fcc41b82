"""The floor that the race must beat: nine untuned models in a fixed order, as far as some CPU seconds reach.

Each is fitted once for each of five folds, and a booster stops on that fold's held-out rows. The fold models are what
predicts, and their held-out predictions set the blend. It uses nothing of METAL's.
"""

import time
from functools import partial
from itertools import combinations

import catboost
import lightgbm
import numpy as np
import pandas as pd
from sklearn import compose, ensemble, impute, linear_model, model_selection, neural_network, preprocessing
from sklearn.pipeline import make_pipeline

N_FOLDS = 5
MOST_ROUNDS = 2000
PATIENCE = 50
MOST_LEVELS = 32
N_PAIRED_COLUMNS = 8
BLEND_STEPS = 40
LEAST_PROBABILITY = 1e-6


def fit_typing(rows):
    """A function that gives rows as numbers, and as categories with the levels of these."""
    words = [name for name, column in rows.items() if column.dtype.kind not in "biufM"]
    kinds = {name: pd.CategoricalDtype(rows[name].astype(object).fillna("").astype(str).unique()) for name in words}

    def type_column(column):
        if column.name in kinds:
            texts = column.astype(object).fillna("").astype(str)
            return texts.where(texts.isin(kinds[column.name].categories)).astype(kinds[column.name])
        return column.astype("int64").where(column.notna()) if column.dtype.kind == "M" else column.astype(float)

    return lambda some: pd.DataFrame({f"x{at}": type_column(column) for at, (_, column) in enumerate(some.items())})


def fit_encoded(estimator, number_steps, train, held_out):
    numbers = make_pipeline(impute.SimpleImputer(strategy="median", keep_empty_features=True), *number_steps())
    levels = preprocessing.OneHotEncoder(handle_unknown="ignore", max_categories=MOST_LEVELS, sparse_output=False)
    columns = compose.make_column_transformer(
        (numbers, compose.make_column_selector(dtype_exclude="category")),
        (levels, compose.make_column_selector(dtype_include="category")),
    )
    return predictor_of(make_pipeline(columns, estimator()).fit(*train))


def fit_lightgbm(kind, train, held_out, **settings):
    model = kind(**{"learning_rate": 0.05, "colsample_bytree": 0.7} | settings)
    model.set_params(n_estimators=MOST_ROUNDS, n_jobs=1, verbose=-1, random_state=0)
    stopping = lightgbm.early_stopping(PATIENCE, verbose=False)
    return predictor_of(model.fit(*train, eval_X=held_out[0], eval_y=held_out[1], callbacks=[stopping]))


def fit_generated(kind, train, held_out):
    """LightGBM with the products, ratios and differences of the columns that go most with the target."""
    strengths = train[0].select_dtypes(float).corrwith(train[1], method="spearman").abs()
    pairs = list(combinations(strengths.nlargest(N_PAIRED_COLUMNS).index, 2))

    def widen(rows):
        made = {f"{a}_{op}_{b}": getattr(rows[a], op)(rows[b]) for a, b in pairs for op in ("mul", "div", "sub")}
        return rows.join(pd.DataFrame(made, rows.index).replace([np.inf, -np.inf], np.nan))

    predict = fit_lightgbm(kind, (widen(train[0]), train[1]), (widen(held_out[0]), held_out[1]), colsample_bytree=0.3)
    return lambda rows: predict(widen(rows))


def fit_catboost(kind, train, held_out):
    words = list(train[0].select_dtypes("category"))

    def as_codes(rows):
        return rows.assign(**{name: rows[name].cat.codes for name in words})

    model = kind(MOST_ROUNDS, learning_rate=0.08, thread_count=1, verbose=False, allow_writing_files=False)
    stopping = {"eval_set": (as_codes(held_out[0]), held_out[1]), "early_stopping_rounds": PATIENCE}
    predict = predictor_of(model.fit(as_codes(train[0]), train[1], cat_features=words, **stopping))
    return lambda rows: predict(as_codes(rows))


def predictor_of(model):
    return getattr(model, "predict_proba", model.predict)


def list_models(classifies):
    """Functions from the training rows and the held-out ones to a function that predicts."""

    def of_task(module, stem):
        return getattr(module, stem + ("Classifier" if classifies else "Regressor"))

    def scaled():
        return [preprocessing.StandardScaler()]

    def splines():
        return [preprocessing.QuantileTransformer(n_quantiles=50), preprocessing.SplineTransformer()]

    linear = partial(linear_model.LogisticRegression, max_iter=300) if classifies else linear_model.RidgeCV
    booster = of_task(lightgbm, "LGBM")
    forest = partial(of_task(ensemble, "ExtraTrees"), min_samples_leaf=3, max_features=0.5, random_state=0)
    network = partial(of_task(neural_network, "MLP"), hidden_layer_sizes=(64, 64), early_stopping=True, random_state=0)
    return [
        partial(fit_encoded, linear, scaled),
        partial(fit_lightgbm, booster),
        partial(fit_encoded, linear, splines),
        partial(fit_lightgbm, booster, num_leaves=6, learning_rate=0.08),
        partial(fit_lightgbm, booster, extra_trees=True, min_child_samples=5),
        partial(fit_encoded, forest, list),
        partial(fit_catboost, of_task(catboost, "CatBoost")),
        partial(fit_generated, booster),
        partial(fit_encoded, network, scaled),
    ]


def measure_loss(predictions, truth):
    if predictions.ndim == 1:
        return np.mean((predictions - truth) ** 2)
    return -np.log(np.maximum(predictions[np.arange(len(truth)), truth], LEAST_PROBABILITY)).mean()


def weigh_greedily(held_out_predictions, truth):
    """Each model's weight in the blend, by forward selection with replacement."""
    counts = np.zeros(len(held_out_predictions))
    total = 0
    for step in range(1, BLEND_STEPS + 1):
        best = np.argmin([measure_loss((total + each) / step, truth) for each in held_out_predictions])
        total = total + held_out_predictions[best]
        counts[best] += 1
    return counts / BLEND_STEPS


def fit_fixed_list(rows, target, classifies, seconds):
    """A function that predicts. A model is passed over if its first fold shows that all five would not fit the time."""
    start = time.process_time()
    typed = fit_typing(rows)
    rows = typed(rows)
    centre, spread = (0, 1) if classifies else (target.mean(), target.std())
    target = target if classifies else (target - centre) / spread
    splitter = model_selection.StratifiedKFold if classifies else model_selection.KFold
    folds = list(splitter(N_FOLDS, shuffle=True, random_state=0).split(rows, target))
    order = np.argsort(np.concatenate([held_out for _, held_out in folds]))
    members = []
    held_out_predictions = []
    for fit in list_models(classifies):
        begun = time.process_time()
        if begun - start > seconds:
            break
        fold_models = []
        for parts in folds:
            fold_models.append(fit(*((rows.iloc[part], target.iloc[part]) for part in parts)))
            foreseen = (time.process_time() - begun) * N_FOLDS
            if members and len(fold_models) == 1 and begun - start + foreseen > seconds:
                break
        else:
            members.append(fold_models)
            by_fold = [predict(rows.iloc[held_out]) for predict, (_, held_out) in zip(fold_models, folds, strict=True)]
            held_out_predictions.append(np.concatenate(by_fold)[order])
    weights = weigh_greedily(held_out_predictions, target.to_numpy())

    def predict(new_rows):
        new_rows = typed(new_rows)
        used = [(weight, models) for weight, models in zip(weights, members, strict=True) if weight]
        return centre + spread * sum(weight * model(new_rows) / N_FOLDS for weight, models in used for model in models)

    return predict
