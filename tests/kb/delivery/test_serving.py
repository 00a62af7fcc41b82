import numpy as np
import pandas as pd
import pytest

from kb import service
from kb.delivery.plain_row import plain_row
from kb.delivery.serving import serving_copies
from kb.recipes.catalogue import WITH_VARIANTS
from kb.trials.evaluation import trained
from kb.trials.rows import rows_of
from kb.types.request import DataRequest, Goal
from tests.later import delivered

pytest.importorskip("xgboost")
ENSEMBLES = ["extra_trees", "random_forest", "adaboost", "hist_gradient_boosting", "small_boosting", "xgboost"]
NAMES = [*ENSEMBLES, "spline_gam", "mlp", "rbf_network", "rbf_network/laplacian", "rbf_network/cubic"]
pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_serving_copies_answer_as_their_pipelines_do_and_share_their_steps(n_classes):
    random = np.random.RandomState(0)
    frame = pd.DataFrame({"x": random.normal(size=120), "town": random.choice(list("abcd"), 120)})
    frame.loc[:2, "town"] = "aa"  # so rare that some of a booster's models never see it
    frame["y"] = frame.x + (frame.town == "c") + random.normal(size=120) / 4
    frame["y"] = pd.qcut(frame.y, n_classes, list("pqr")[:n_classes]) if n_classes else frame.y
    frame.loc[::7, "x"] = np.nan
    frame.loc[5::9, "town"] = None
    rows = rows_of(service.describe(DataRequest("frame"), frame).rows, Goal())
    pipelines = [trained(rows.pipeline(WITH_VARIANTS[rows.task][name]), rows) for name in NAMES]
    copies = serving_copies(pipelines, are_ours=True)
    known = {}
    for pipeline, served in zip(pipelines, copies, strict=True):
        assert served.estimator_ is not pipeline.estimator_
        assert served.answers(rows.attributes, known) == pytest.approx(pipeline.answers(rows.attributes), abs=1e-8)
        assert served.answers(rows.attributes[:3]) == pytest.approx(pipeline.answers(rows.attributes[:3]), abs=1e-8)
    assert copies[0].steps_[0] is copies[1].steps_[0]


@pytest.mark.parametrize("algorithm", ["spline_gam", "hist_gradient_boosting"])
def test_a_plain_row_gets_the_answer_that_it_gets_among_others(algorithm):
    random = np.random.RandomState(0)
    frame = pd.DataFrame(
        {
            "x": random.normal(size=300),
            "count": random.poisson(4, 300),
            "town": random.choice(["Graz", "Lyon", None], 300),
            "shop": [f"s{number}" for number in random.randint(40, size=300)],
            "floor": pd.Categorical(random.choice([1, 2, 3], 300)),
        }
    )
    frame["y"] = frame.x + (frame.town == "Graz") + frame.shop.str.len() + frame.floor.astype(int)
    frame.loc[::7, "x"] = np.nan
    model = delivered(frame, "y", algorithm)
    rows = frame.iloc[:30, ::-1]
    assert sum(plain_row(rows[at : at + 1], model.reading, model.card) is not None for at in range(30)) > 25
    singly = [model.predict(rows[at : at + 1])[0] for at in range(30)]
    assert singly == pytest.approx(model.predict(rows), abs=1e-9)

    usual = {"x": 0.5, "count": 3, "town": "Graz", "shop": "s1", "floor": 2}
    assert plain_row(usual, model.reading, model.card) is not None
    for name, cell in (("x", 1e9), ("x", "0.5"), ("count", None), ("count", True), ("town", "Oslo"), ("floor", 7)):
        assert plain_row(usual | {name: cell}, model.reading, model.card) is None
