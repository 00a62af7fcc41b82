import csv
from dataclasses import replace

import pandas as pd
import pytest

import kb
from tests.consulting import stored_advice
from tests.later import delivered, visits, with_changes

pytestmark = pytest.mark.few_datasets


async def test_a_saved_model_flags_rows_with_reasons_and_is_reviewed_and_refreshed(launch, base):
    training = visits("independent", 300, 0, classes=True)
    visits("independent", 300, 1, dose_shift=1, dose_effect=0, classes=True).to_csv("l", index=False)
    kb.advise(training, name="visits", kb=base.path)
    model = delivered(training, "result", "lda")
    model = with_changes(
        model, reference=replace(model.predictor.reference, fingerprint=base.record("visits").fingerprint)
    )
    model.save("visits.metal")
    async with launch(stored_advice(base, "visits")) as user:
        await user.press("enter", "down", "enter", "l", "down", "down", "down", "2", "down", "x", "enter")
        assert "give a share" in user.text
        await user.press("backspace", "down", "9", "enter")
        with open("visits-predictions.csv") as file:
            rows = list(csv.DictReader(file))
        assert len(rows) == 300 and sum(row["prediction"] == "ill" for row in rows) == 9 and rows[0]["reason_2"]

        await user.press("home", "down", "enter", "l", *["down"] * 6, "9", "5", "%")
        await user.press("enter", "y")
        with open("visits-predictions.csv") as file:
            assert {row["unsure"] for row in csv.DictReader(file)} == {"true", "false"}

        await user.press("end", "up", "up", "enter", "l", "enter")
        assert "Worse than promised" in user.text and user.column("drift", "column")[0] == "dose"
        await user.press("enter")
        assert (
            user.where == "RatingScreen"
            and float(user.app.focused.value) == base.record("visits").proposed_rating < 0.5
        )

        later = visits("independent", 100, 2, classes=True)
        pd.concat([training, later.assign(dose=100 * later.dose)]).to_csv("g", index=False)
        await user.press("f3", "enter", "end", "up", "enter")
        assert user.column("history", "result") == ["worse"] and "●" in user.lines[-12] + "".join(user.lines[4:-12])
        await user.press("enter", "g", "enter")
        assert "visits.metal is kept as it was" in user.text and "'dose' is about" in user.text
        await user.press("a", "y")
        assert "visits.metal is replaced" in user.text and kb.load_model("visits.metal").card.rows == 400
        await user.press("escape")
        assert user.column("history", "result") == ["replaced", "kept", "worse"]
