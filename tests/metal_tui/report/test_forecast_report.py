import re

import pytest

import kb
from kb import service
from metal_tui.report import html_report, markdown_report
from tests.shops import shop_sales

pytestmark = pytest.mark.few_datasets


def test_the_report_shows_the_forecast_its_errors_and_what_was_mended(base, tmp_path):
    table = shop_sales().replace("Oak", "<b>Oak")
    table["sales"] = (table.sales / (1 + 0.5 * table.pop("promo"))).round()
    table.loc[101, "sales"] = 40_000
    table.to_csv(tmp_path / "sales.csv", index=False)
    made = kb.forecast(tmp_path / "sales.csv", horizon="4 weeks", algorithm="recent_mean", kb=base.path)
    total = made.overall.total
    consultation = service.Consultation.resume(base, "sales")

    text = markdown_report(consultation)
    assert f"about {total.prediction:,.0f} over the 4 weeks from 2024-07-15" in text
    assert f"{total.low:,.0f} to {total.high:,.0f}" in text
    assert text.count("40,000 at 2023-08-21") == 1
    assert 2 < float(re.search(r"([\d.]+)% is the usual error", text)[1]) < 5  # the noise is 4%
    assert "What drives it" not in text and "new rows" not in text.partition("## Appendix")[0]

    page = html_report(consultation)
    assert page.count('<polygon class="range"') == 4 and "<b>" not in page
