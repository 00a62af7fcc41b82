"""The layouts and the names here are those of MLflow's `search_runs`, its runs page and its autologging."""

import pandas as pd
import pytest

import kb
from kb.exchange.mlflow_names import ScoreKind, find_algorithm, find_score_kind, name_estimator
from kb.service import KnowledgeBase
from solver.errors import MetalError
from tests.toy import contents


@pytest.fixture
def empty(tmp_path):
    return KnowledgeBase(tmp_path / "metal.db", empty=True)


def write_runs(folder, *runs):
    rows = [{"run_id": f"r{at}", "experiment_id": 1, "status": "FINISHED", **run} for at, run in enumerate(runs)]
    pd.DataFrame(rows).to_csv(folder / "runs.csv")
    return folder / "runs.csv"


def scores(base, name):
    return {run.algorithm: dict(run.measurement.values) for run in base.runs(name)}


@pytest.mark.parametrize(
    ("logged", "algorithm"),
    [
        ("XGBClassifier", "xgboost"),
        ("sklearn.ensemble._forest.RandomForestRegressor", "random_forest"),
        ("AdaBoostClassifier(estimator=DecisionTreeClassifier())", "adaboost"),
        ("[('scale', StandardScaler()), ('clf', LogisticRegression(C=3))]", "logistic_regression"),
        ("light-gbm tuned v2", "lightgbm"),
        ("sparse_logistic", "sparse_logistic"),
        ("BaggingClassifier(estimator=DecisionTreeClassifier())", None),
        ("LinearSVC", None),
        ("xgb_vs_rf", None),
        ("sassy-owl-12", None),
    ],
)
def test_models_are_known_by_their_usual_names(logged, algorithm):
    assert find_algorithm(name_estimator(logged)) == algorithm


@pytest.mark.parametrize(
    ("key", "kind"),
    [
        ("accuracy_score-2_X_test", ("accuracy", "test")),
        ("RandomForestRegressor_score_X_val", ("r2", "validation")),
        ("validation_0-logloss", ("log_loss", "validation")),
        ("valid_0-l2", ("mse", "validation")),
        ("mean_test_neg_root_mean_squared_error", ("rmse", "cross-validation")),
        ("mean_absolute_error", ("mae", "")),
        ("best_cv_score", ("score", "cross-validation")),
        *((key, None) for key in ("training_roc_auc", "training_score", "r2_score_X_train", "std_test_score", "l2")),
    ],
)
def test_only_held_out_scores_are_taken(key, kind):
    assert find_score_kind(key) == (kind and ScoreKind(*kind))


def test_the_runs_page_gives_medians_of_finished_runs_and_a_second_import_changes_nothing(empty, tmp_path):
    lines = [
        "Start Time,Duration,Run ID,Name,Source Type,Source Name,User,Status,dataset,n_rows,test_neg_log_loss,val_auc",
        *(
            f'"2026-01-02 10:00:00","1.2min","{run_id}","{name}","LOCAL","a.py","ann","{status}","data/loans.csv",'
            f'"900","{loss}","{auc}"'
            for run_id, name, status, loss, auc in [
                ("a", "xgb-1", "FINISHED", "'-0.4", 0.70),
                ("b", "xgb-2", "FINISHED", "", 0.80),
                ("c", "xgb-3", "FINISHED", "", 0.99),
                ("c", "xgb-3", "FINISHED", "", 0.99),
                ("d", "logreg", "FINISHED", "'-0.5", 0.75),
                ("e", "logreg", "FAILED", "", 0.5),
                ("f", "catboost", "KILLED", "", 0.6),
                ("g", "TabNet", "FINISHED", "", 0.9),
            ]
        ),
    ]
    (path := tmp_path / "runs.csv").write_text("\n".join(lines))
    done = kb.import_results(path, kb=empty.path)
    assert scores(empty, "loans-mlflow") == {
        "xgboost": {"roc_auc": 0.8, "log_loss": 0.4},
        "logistic_regression": {"roc_auc": 0.75, "log_loss": 0.5},
    }
    assert done.notes[0] == "Left out 2 runs, since they are failed or killed."
    assert "alias='TabNet=ALGORITHM'" in done.notes[1]
    with empty.store.write() as db:
        db.execute("UPDATE datasets SET updated_at = '2020-01-01T00:00:00+00:00'")
    before = contents(empty)
    kb.import_results(path, kb=empty.path)
    assert contents(empty) == before and not empty.record("loans-mlflow").canonical


def test_a_search_stands_for_its_trials_and_children_inherit_their_dataset(empty, tmp_path):
    search = {"tags.estimator_name": "GridSearchCV", "params.estimator": "RandomForestRegressor()"}
    search |= {"params.scoring": "neg_mean_squared_error", "tags.mlflow.parentRunId": "r0"}
    trial = {"tags.estimator_name": "RandomForestRegressor", "tags.mlflow.parentRunId": "r1"}
    path = write_runs(
        tmp_path,
        {"params.dataset": "houses", "params.n_rows": 500, "tags.mlflow.runName": "study"},
        {**search, "metrics.best_cv_score": -16, "metrics.training_root_mean_squared_error": 1},
        *({**trial, "metrics.mean_test_score": score} for score in (-16, -100, -400)),
        {"tags.estimator_name": "Ridge", "tags.mlflow.parentRunId": "r0", "metrics.cv_rmse": 5, "metrics.test_rmse": 3},
    )
    kb.import_results(path, kb=empty.path)
    assert scores(empty, "houses-mlflow") == {"random_forest": {"rmse": 4}, "ridge": {"rmse": 5}}
    assert empty.record("houses-mlflow").characteristics == {"n_examples": 500}


def test_each_refusal_names_the_flag_that_answers_it(metal, empty, tmp_path):
    runs = [{"params.kind": kind, "metrics.fit": score} for kind, score in (("Net", 91), ("Trees", 88))]
    words = ["import", write_runs(tmp_path, *runs)]
    for asked, answer in [
        ("--column roc_auc=COL", ["--column", "accuracy=fit"]),
        ("--column algorithm=COL", ["--column", "algorithm=params.kind"]),
        ("--alias Net=ALGORITHM", ["--alias", "Net=mlp", "--alias", "trees=lightgbm"]),
        ("--name NAME", ["--name", "leads"]),
        ("--examples ROWS", ["--examples", 700]),
    ]:
        assert asked in metal(*words, status=1).stderr and not empty.datasets()
        words += answer
    metal(*words)
    assert scores(empty, "leads-mlflow") == {"mlp": {"accuracy": 0.91}, "lightgbm": {"accuracy": 0.88}}


def test_a_bad_score_is_refused_by_its_line(empty, tmp_path):
    path = write_runs(tmp_path, {"params.model": "svc", "metrics.auc": 0.7}, {"params.model": "mlp", "metrics.auc": -3})
    with pytest.raises(MetalError, match=r"Line 3: 'metrics.auc' is '-3.0', which ROC AUC cannot be"):
        kb.import_results(path, name="x", examples=100, kb=empty.path)


def test_results_without_their_datasets_ask_for_a_flag(metal, tmp_path):
    (tmp_path / "scores.csv").write_text("dataset,algorithm,accuracy\na,x,0.5\na,y,0.6\n")
    refusal = metal("import", tmp_path / "scores.csv", status=1).stderr
    assert "--datasets FILE" in refusal and "datasets.csv" not in refusal


@pytest.mark.few_datasets
@pytest.mark.parametrize("metric", ["roc_auc", "log_loss"])
def test_the_runs_shape_the_advice_on_next_years_table_and_on_no_other(base, customers, tmp_path, metric):
    def advise(name):
        advice = kb.advise(customers, name=name, profile="accuracy", metric=metric, save=False, kb=base.path)
        return advice, advice.entry("logistic_regression").forecast.gap - advice.entry("xgboost").forecast.gap

    before = advise("Telco-Churn-2026-03")[1]
    scores = {"XGBClassifier": 0.93, "RandomForestClassifier": 0.9, "LogisticRegression": 0.8}
    runs = [{"tags.estimator_name": model, "metrics.val_auc": score} for model, score in scores.items()]
    kb.import_results(write_runs(tmp_path, *runs), name="telco_churn_2025", examples=5_000, kb=base.path)
    advice, lead = advise("Telco-Churn-2026-03")
    assert before < 0 < lead and {each.dataset for each in advice.learned} == {"telco_churn_2025-mlflow"}
    assert advise("telco_fraud")[1] == before
