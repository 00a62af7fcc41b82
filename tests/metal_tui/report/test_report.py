import re
from dataclasses import replace
from html.parser import HTMLParser

import pytest

from kb import service
from kb.model.advice import Forecast
from kb.model.runs import Measurement, Run
from kb.service import from_counts
from kb.store import runs
from metal_tui.output.chart import chart_of, frontier_points
from metal_tui.report import html_report, markdown_report

HOSTILE = '<script>alert("x")</script> | [a](b) \x1b[2J'


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = [], set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes |= {name for name, _ in attributes}

    def handle_data(self, data):
        self.text += data


@pytest.fixture
def advice(base):
    return service.advise(base, from_counts(2000, 8, 2, 3, name=HOSTILE))


def test_the_html_report_is_complete_self_contained_and_harmless(base, advice):
    html = html_report(base, advice)
    page = Page(html)
    assert 'Which algorithm suits <script>alert("x")</script>' in page.text and "\x1b" not in html
    assert not {"script", "link", "img"} & set(page.tags) and not {"src", "href"} & page.attributes
    assert not re.search(r"https?:|url\(|@import", html)
    assert page.tags.count("circle") == len(frontier_points(advice, "train_time")) > 1
    named = [*(entry.algorithm for entry in advice.ranking), *(neighbour.dataset for neighbour in advice.neighbours)]
    assert all(name in page.text for name in named)
    assert all(part in page.text for part in ("Range of the forecasts", "is worth 0.1 to 0.5 points", "Caveats"))


def test_the_markdown_report_has_the_trial_and_escapes_names(advice, base):
    pick = advice.ranking[0].algorithm
    taken = Measurement(pick, "ok", {"accuracy": 0.8765, "train_time": 2.0}, detail="3 folds, at random")
    with base.store.write() as db:
        runs.add(db, base.record(advice.dataset).id, [Run(taken, trial=True)])
    text = markdown_report(base, service.show(base, advice.dataset))
    assert text.startswith("# Which algorithm suits \\<script\\>") and "[a](b)" not in text
    trial = text.partition("## Tried on this data")[2].partition("##")[0]
    assert f"| {pick} | 0.876 |" in trial and "3 folds, at random" in trial


def test_reports_on_unsaved_measured_and_empty_advice(base):
    impossible = base.profile("paper").amended(limits=["model_size<=1"])
    empty = service.advise(base, from_counts(500, 4, 0), impossible, save=False)
    assert "no algorithm meets the limits" in html_report(base, empty)
    measured = markdown_report(base, service.show(base, base.datasets()[0].name, base.profile("paper")))
    assert "nothing here is a forecast" in measured and "Similar datasets" not in measured


def test_the_frontier_holds_those_that_nothing_beats_on_both_axes(advice):
    figures = [(1, 0.80), (2, 0.79), (10, 0.82), (10, 0.81), (100, -1.0)]
    ranking = [
        replace(entry, forecast=Forecast(train_time=cost, quality=quality))
        for entry, (cost, quality) in zip(advice.ranking, figures, strict=False)
    ]
    marks = chart_of(replace(advice, ranking=tuple(ranking)), "train_time").marks
    assert [mark.point.on_frontier for mark in marks] == [True, False, True, False, False]
    assert [mark.is_below for mark in marks] == [False] * 4 + [True]
    assert all(0 <= mark.x <= 1 and 0 <= mark.y <= 1 for mark in marks)
