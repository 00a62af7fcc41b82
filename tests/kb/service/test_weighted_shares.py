import re

import numpy as np
import pandas as pd
import pytest

pytestmark = pytest.mark.few_datasets


def test_the_report_and_predict_agree_on_rows_weight_and_profit(metal, base, tmp_path):
    random = np.random.RandomState(0)
    size = random.uniform(0, 1, 1500)
    buys = np.where(random.uniform(0, 1, 1500) < size**3, "yes", "no")
    frame = pd.DataFrame({"size": size, "revenue": np.ceil(np.exp(5 * size)), "buys": buys})
    frame.to_csv(data := tmp_path / "sales.csv", index=False)
    frame[["size"]].assign(other=1).to_csv(unweighted := tmp_path / "new.csv", index=False)
    model = tmp_path / "sales.metal"
    metal(
        "fit",
        data,
        "logistic_regression",
        "--weight",
        "revenue",
        "--gain",
        100,
        "--cost",
        30,
        "-o",
        model,
        kb=base.path,
    )

    def figures(pattern, text):
        return [float(each.replace(",", "")) for each in re.search(pattern, text).groups()]

    report = metal("report", "sales", kb=base.path).stdout
    rows, weight, profit = figures(
        r"Act on the (\d+)% of rows.*hold (\d+)% of the weight.*about ([\d,]+) for every 1,000 units", report
    )
    assert weight > rows + 30 and "Their share of the weight" in report and "1,000 rows scored" not in report

    predicted = metal("predict", model, data, "--format", "csv")
    said = figures(r"of ([\d,]+) for every 1,000 units.*are (\d+)% of the rows, and hold (\d+)%", predicted.stderr)
    assert said == pytest.approx([profit, rows, weight], rel=0.1)
    assert predicted.stdout.count("\nyes,") / 15 == pytest.approx(rows, abs=2)
    assert "if each row counts once" in metal("predict", model, unweighted).stderr
