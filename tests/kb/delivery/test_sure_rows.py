import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from kb.delivery.sure_rows import find_sure_level, measure_sure_levels
from kb.delivery.word_reasons import find_strongest_words
from kb.trials.scoring import ScoredRows
from solver.errors import MetalError
from tests.later import delivered, with_changes


def tickets(n_rows, seed, scatter=1.0):
    random = np.random.RandomState(seed)
    team = random.randint(3, size=n_rows)
    places = np.array([[0, 0], [2.5, 0], [0, 2.5]])[team] + random.normal(size=(n_rows, 2))
    frame = pd.DataFrame((scatter * places + (1 - scatter) * 1.25).round(2), columns=["a", "b"])
    return frame.assign(team=np.array(["cards", "loans", "tax"])[team])


@pytest.fixture(scope="module")
def model():
    return delivered(tickets(1_500, 0), "team", "logistic_regression")


def test_the_rate_comes_true_on_later_rows_in_the_command_and_in_python(model, metal, tmp_path):
    model.save(tmp_path / "m.metal")
    (later := tickets(3_000, 1)).to_csv(tmp_path / "later.csv", index=False)
    words = ["predict", tmp_path / "m.metal", tmp_path / "later.csv", "--sure", 0.95]
    found = json.loads(metal(*words, "--format", "json").stdout)
    rows = pd.DataFrame(found["predictions"])
    is_right = rows.prediction == later.team
    assert is_right.mean() < 0.87 and 0.95 <= is_right[~rows.unsure].mean() < 0.98 and rows.unsure.mean() < 0.5
    assert list(rows.unsure) == list(model.is_unsure(later, 0.95))
    assert found["notes"][-1].startswith(f"Unsure, and left to a person: {rows.unsure.sum():,} of 3,000 rows")
    assert {line.split(",")[1] for line in metal(*words).stdout.splitlines()} == {"unsure", "true", "false"}


def test_a_rate_out_of_reach_and_harder_rows_are_told(model):
    with pytest.warns(UserWarning, match=r"Every row is unsure.*Ask for 9[\d.]+% at most.*sure='0\.9\d+'"):
        assert model.is_unsure(tickets(50, 1), 0.9999).all()
    with pytest.warns(UserWarning, match="They seem to be harder"):
        model.is_unsure(tickets(500, 1, scatter=0.4), 0.95)


def test_what_cannot_be_marked_is_refused_by_name(model):
    rows = tickets(60, 1)
    for reference in (None, replace(model.predictor.reference, sure_levels=())):
        with pytest.raises(MetalError, match="keeps no rates from held-out rows"):
            with_changes(model, reference=reference).is_unsure(rows, 0.9)
    with pytest.raises(MetalError, match="between 0 and 1, and 98 does not"):
        model.is_unsure(rows, 98)


def test_stated_probabilities_are_not_believed_and_blocks_that_fail_together_count_less():
    stated = np.linspace(0.999, 0.99, 1_000)
    truth = (np.arange(1_000) % 10 == 0).astype(int)
    ones = np.ones(1_000, dtype=int)
    tested = ScoredRows(truth, np.column_stack([stated, 1 - stated]), "probabilities", ones, ones, np.arange(1_000))
    levels = measure_sure_levels(tested)
    assert find_sure_level(levels, 0.95) is None and find_sure_level(levels, 0.88).share == 1
    assert find_sure_level(measure_sure_levels(replace(tested, blocks=np.arange(1_000) % 20)), 0.88) is None


def test_the_reason_of_a_long_text_is_its_few_words_that_count():
    def predict(rows):
        has = rows.text.str.contains
        return (2.0 * (has("refund") | has("repay")) + has("late") - 3 * has("thanks")).to_numpy(float)

    filler = " ".join(f"w{number}" for number in range(400))
    rows = pd.DataFrame({"text": [f"Late {filler} REFUND, repay", "Thanks, it's late", "?!"]})
    found = find_strongest_words(predict, rows, "text", None, np.array([3.0, -2.0, 1.0]))
    assert sorted(found[0].split(", ")) == ["late", "refund", "repay"] and found[1:] == ["thanks", None]
