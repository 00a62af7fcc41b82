import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import balanced_accuracy_score, f1_score

import kb
from kb import service
from kb.service import Consultation
from kb.steps.decisions import best_threshold

pytestmark = pytest.mark.few_datasets


def claims(seed, count):
    random = np.random.RandomState(seed)
    x = random.normal(size=count).round(3)
    return pd.DataFrame({"x": x, "claim": np.where(1.2 * x + random.logistic(size=count) > 3.5, "yes", "no")})


@pytest.mark.parametrize(("aim", "judge"), [("f1", f1_score), ("youden", balanced_accuracy_score)])
def test_no_other_threshold_does_clearly_better(aim, judge):
    random = np.random.RandomState(0)
    probabilities = random.uniform(size=120).round(1)
    is_case = random.uniform(size=120) < probabilities**3
    best = max(judge(is_case, probabilities > cut) for cut in np.unique(probabilities)[:-1])
    assert judge(is_case, probabilities > best_threshold(is_case, probabilities, aim, np.ones(120))) == pytest.approx(
        best, abs=0.05
    )


@pytest.mark.parametrize(("metric", "least_found"), [(None, 0.2), ("roc_auc", 0.6)])
def test_a_model_for_finding_rare_cases_flags_them_and_its_card_and_script_know(base, tmp_path, metric, least_found):
    claims(0, 2000).to_csv(tmp_path / "claims.csv", index=False)
    (later := claims(1, 4000)).to_csv(tmp_path / "later.csv", index=False)
    model = kb.fit(tmp_path / "claims.csv", algorithm="lda", metric=metric, kb=base.path)
    predicted = model.predict(later)
    assert (predicted[later.claim == "yes"] == "yes").mean() > least_found
    assert model.card.scores["accuracy"] == pytest.approx((predicted == later.claim).mean(), abs=0.02)
    names = {"__name__": "script"}
    exec(service.write_script(Consultation.resume(base, "claims")), names)
    assert list(names["predict"](tmp_path / "later.csv")) == list(predicted)


def test_a_count_is_never_negative_and_the_metric_settles_a_guessed_task(base):
    random = np.random.RandomState(0)
    x = random.normal(size=300)
    visits = {"x": x, "visits": np.clip(np.round(2 + 2 * x), 0, 6).astype(int)}
    assert kb.advise(visits, kb=base.path, save=False).task == "classification"
    model = kb.fit(visits, algorithm="ridge", metric="rmse", kb=base.path)
    assert model.card.task == "regression" and model.predict({"x": [-4, 0]}) == pytest.approx([0, 2], abs=0.3)
