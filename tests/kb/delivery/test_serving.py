import numpy as np
import pandas as pd
import pytest

from kb import service
from kb.delivery.serving import serving_copies
from kb.recipes.catalogue import CATALOGUE
from kb.trials.evaluation import trained
from kb.trials.rows import rows_of
from kb.types.request import DataRequest, Goal

pytest.importorskip("xgboost")
ENSEMBLES = ["extra_trees", "random_forest", "adaboost", "hist_gradient_boosting", "small_boosting", "xgboost"]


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
    pipelines = [trained(rows.pipeline(CATALOGUE[rows.task][name]), rows) for name in ENSEMBLES]
    copies = serving_copies(pipelines, are_ours=True)
    known = {}
    for pipeline, served in zip(pipelines, copies, strict=True):
        assert served.estimator_ is not pipeline.estimator_
        assert served.answers(rows.attributes, known) == pytest.approx(pipeline.answers(rows.attributes), abs=1e-9)
    assert copies[0].steps_[0] is copies[1].steps_[0]
