from pathlib import Path

import pytest

from tests.converting import model_of

pytestmark = pytest.mark.few_datasets


async def test_the_limit_is_set_and_a_saved_model_is_handed_over(launch, advice, customers):
    onnxruntime = pytest.importorskip("onnxruntime")
    model_of(customers, "churn", "knn").save("customers.metal")
    async with launch(advice) as user:
        await user.press("p")
        user.app.screen.query_one("#portable").focus()
        await user.press("right")
        assert user.app.advice.preferences.must_be_portable
        assert {entry.algorithm for entry in user.app.advice.set_aside} == {"knn", "svm_rbf"}

        await user.press("f3", "enter", "end", "enter", "enter")
        assert "cannot convert knn" in user.text and not Path("customers.onnx").exists()
        model_of(customers, "churn", "lda").save("customers.metal")
        await user.press("enter")
        assert "Wrote customers.onnx" in user.text
    assert [each.name for each in onnxruntime.InferenceSession("customers.onnx").get_inputs()] == list(customers)[:-1]
