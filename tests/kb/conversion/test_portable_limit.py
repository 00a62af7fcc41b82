"""The limit `portable>=1` keeps the advice, the trials, the race and the delivery to what converts."""

import numpy as np
import pandas as pd
import pytest

import kb
from kb.types.profiles import BUILT_IN
from solver.errors import MetalError
from tests.converting import TOLERANCE, with_remarks

pytestmark = pytest.mark.few_datasets


PORTABLE = "portable>=1"
AMPLE = 3_600  # so that no result depends on the machine's speed


def set_aside(advice):
    return {entry.algorithm for entry in advice.set_aside if "does not convert to ONNX" in entry.note}


def test_advice_sets_aside_what_does_not_convert_until_the_limit_is_lifted(base, customers):
    advice = kb.advise(customers, name="shop", limit=[PORTABLE, "understandability>=0"], kb=base.path)
    assert set_aside(advice) == {"knn", "svm_rbf"}
    with pytest.raises(MetalError, match="does not convert to ONNX"):
        kb.choose("shop", "knn", kb=base.path)
    with pytest.raises(MetalError, match="does not convert to ONNX"):
        kb.fit(customers, name="shop", algorithm="knn", kb=base.path)
    assert set_aside(kb.advise(customers, name="shop", limit="portable>=0", kb=base.path)) == set()


@pytest.mark.parametrize("typed", ["portable<=1", "portable>=2", "portable>=1s"])
def test_any_other_bound_is_refused(typed):
    with pytest.raises(MetalError, match="portable"):
        BUILT_IN["balanced"].amended(limits=[typed])


def test_a_stored_blend_with_a_kernel_model_gives_way_to_one_that_converts(base, tmp_path):
    rows = pd.DataFrame(np.random.RandomState(0).normal(size=(300, 8))).add_prefix("x")
    rows["y"] = rows.sum(axis=1) + 2 * np.sign(rows.x0) + rows.x1 * rows.x2
    settings = {"name": "mixed", "profile": "accuracy", "kb": base.path}
    algorithms = ["svm_rbf", "ridge", "small_boosting"]
    assert "svm_rbf" in kb.race(rows, budget=AMPLE, algorithms=algorithms, **settings).members

    assert "blend" in set_aside(kb.advise(rows, limit=PORTABLE, **settings))
    with pytest.raises(MetalError, match="svm_rbf, which does not convert"):
        kb.fit(rows, algorithm="blend", **settings)

    race = kb.race(rows, budget=AMPLE, algorithms=algorithms, **settings)
    assert set(race.members) == {"ridge", "small_boosting"}
    model = kb.fit(rows, **settings)
    assert model.card.members == race.members and model.convert(tmp_path / "mixed.onnx").difference < TOLERANCE


def test_text_is_pointed_out_and_no_time_is_spent_until_it_is_left_out(metal, base, customers, tmp_path):
    with_remarks(customers)[["remark", *customers]].to_csv(table := tmp_path / "remarks.csv", index=False)
    warning = "no model that learns from its words converts"
    assert warning in metal("advise", table, "--limit", PORTABLE).stderr
    for words in (["try"], ["try", "--budget", "1m"], ["fit", "lda", "-o", tmp_path / "m.metal"]):
        assert "(--ignore remark)" in metal(words[0], table, *words[1:], status=1).stderr
    assert base.runs("remarks") == []
    assert warning not in metal("advise", table, "--ignore", "remark").stderr
