import numpy as np
import pandas as pd
import pytest

import kb
from kb import service
from kb.types.request import DataRequest, Split

pytestmark = pytest.mark.few_datasets


ROWS = 600
RANDOM = np.random.RandomState(0)
MEMBER = RANDOM.permutation(ROWS) // 6
DAYS = pd.Timestamp("2022-01-01") + pd.to_timedelta(RANDOM.randint(700, size=ROWS), "D")
LONG_AGO = pd.Timestamp("2022-01-01") - pd.to_timedelta(RANDOM.exponential(2500, ROWS).astype(int), "D")
POPULAR = np.minimum(RANDOM.zipf(1.3, ROWS), 80)


@pytest.mark.parametrize(
    ("columns", "split"),
    [
        ({"Bestelldatum": DAYS}, Split("time", "Bestelldatum")),
        ({"dob": DAYS - pd.Timedelta(days=9000), "seen": DAYS}, Split("time", "seen")),
        ({"Fiscal Year": 2010 + np.arange(ROWS) % 6, "customer_id": MEMBER}, Split("time", "Fiscal Year")),
        ({"week": np.arange(ROWS) // 10}, Split("time", "week")),
        ({"id": MEMBER}, Split("group", "id")),
        ({"PatientID": 1000 + 7 * POPULAR}, Split("group", "PatientID")),
        ({"cow": [f"B{each:02}" for each in MEMBER], "diet": MEMBER % 3}, Split("group", "cow")),
        ({"plot": MEMBER + 1, "soil": MEMBER % 4, "visit": np.arange(ROWS) % 6}, Split("group", "plot")),
        ({"date_of_birth": DAYS}, Split()),
        ({"started": LONG_AGO}, Split()),
        ({"year_built": 1950 + np.arange(ROWS) % 60}, Split()),
        ({"Year": LONG_AGO.year}, Split()),
        ({"month": np.sort(np.arange(ROWS) % 12 + 1)}, Split()),
        ({"postcode": [f"N{each}" for each in MEMBER], "city": MEMBER % 5}, Split()),
        ({"product_id": MEMBER, "price": MEMBER % 7}, Split()),
        ({"breed": [f"breed {chr(65 + each % 26) * (1 + each // 26)}" for each in POPULAR]}, Split()),
        ({"number": MEMBER % 9}, Split()),
        ({"age": 20 + MEMBER % 50, "family": np.minimum(POPULAR, 12)}, Split()),
    ],
    ids=lambda case: "-".join(case) if isinstance(case, dict) else None,
)
def test_how_rows_are_related_is_seen_and_nothing_else_is_taken_for_it(toy, columns, split):
    random = np.random.RandomState(1)
    rows = pd.DataFrame(columns).assign(x=random.normal(size=ROWS), y=random.choice(["a", "b"], ROWS))
    assert service.propose(toy, service.describe(DataRequest("frame"), rows)).goal.split == split


def test_a_model_learns_nothing_of_the_groups_and_a_doubtful_column_is_offered(base):
    random = np.random.RandomState(0)
    risk = random.normal(size=100)
    rows = pd.DataFrame(
        {"patient": MEMBER, "dose": random.normal(size=ROWS), "height": random.normal(size=100)[MEMBER]}
    )
    rows["ill"] = rows.dose + 2 * risk[MEMBER] > 0
    card = kb.fit(rows, algorithm="hist_gradient_boosting", metric="log_loss", kb=base.path).card
    assert "patient" not in card.columns and 0.6 < card.expected < card.baseline["log_loss"] + 0.05

    placed = rows.drop(columns="patient").assign(postcode=[f"N{each}" for each in MEMBER])
    advice = kb.advise(placed, "ill", kb=base.path)
    assert advice.goal.split == Split() and "new values of 'postcode', say so (group='postcode')" in advice.notes[0]
