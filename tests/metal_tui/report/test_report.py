import re
from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest

import kb
from kb import service
from kb.service import Consultation, advising, from_counts
from kb.store import runs
from kb.types.advice import Forecast
from kb.types.runs import Measurement, Run
from kb.workers import pools
from metal_tui.output.chart import chart_of, frontier_points
from metal_tui.output.ranks import short_title
from metal_tui.report import html_report, markdown_report, plot
from metal_tui.report.content import report_of
from tests.consulting import advice_on

pytestmark = pytest.mark.few_datasets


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
    return advice_on(base, from_counts(2000, 8, 2, 3, name=HOSTILE))


def test_the_html_report_is_complete_self_contained_and_harmless(base, advice):
    html = html_report(Consultation.resume(base, advice.dataset))
    page = Page(html)
    assert 'Which algorithm suits <script>alert("x")</script>' in page.text and "\x1b" not in html
    assert not {"script", "link", "img"} & set(page.tags) and not {"src", "href"} & page.attributes
    assert not re.search(r"https?:|url\(|@import", html)
    assert page.tags.count("circle") == len(frontier_points(advice, "train_time")) > 1
    named = [
        *(short_title(advice, entry.algorithm) for entry in advice.ranking),
        *(neighbour.dataset for neighbour in advice.neighbours),
    ]
    assert all(name in page.text for name in named)
    assert all(part in page.text for part in ("Range of the forecasts", "is worth 0.1 to 0.5 points", "Caveats"))


def test_the_markdown_report_has_the_trial_and_escapes_names(advice, base):
    pick = advice.ranking[0].algorithm
    taken = Measurement(pick, "ok", {"accuracy": 0.8765, "train_time": 2.0}, rows=150, folds=3)
    with base.store.write() as db:
        runs.add(db, base.record(advice.dataset).id, [Run(taken, trial=True)])
    text = markdown_report(Consultation.resume(base, advice.dataset))
    assert text.startswith("# Which algorithm suits \\<script\\>") and "[a](b)" not in text
    trial = text.partition("## Tried on this data")[2].partition("##")[0]
    assert f"| {advice.title(pick)} | 0.876 | 150 | 3 |" in trial


def test_reports_on_unsaved_measured_and_empty_advice(base):
    impossible = base.profile("paper").amended(limits=["model_size<=1"])
    empty = Consultation.open(base, from_counts(500, 4, 0), impossible)
    assert "No algorithm meets the limits" in html_report(empty)
    measured = markdown_report(Consultation.resume(base, base.datasets()[0].name, base.profile("paper")))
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


def decided(base, frame, tmp_path, algorithm, **settings):
    frame.to_csv(tmp_path / "data.csv", index=False)
    name = kb.advise(tmp_path / "data.csv", kb=base.path, **settings).dataset
    return Consultation.resume(base, name).choose(algorithm)


def test_the_report_begins_with_the_clients_problem_and_its_tables_add_up(base, customers, tmp_path):
    frame = customers.rename(columns={"age": HOSTILE[:20]}).assign(churn=customers.churn.replace("yes", "<b>gone"))
    consultation = decided(base, frame.reset_index(names="row_id"), tmp_path, "logistic_regression", positive="<b>gone")
    text, before = markdown_report(consultation), base.history("data")
    headings = re.findall(r"^## (.*)", text, re.M)
    assert headings[:3] == ["What to do", "Gains", "The question"] and headings[-1] == "Appendix"
    assert "Left out (identifier): 'row" in text and "beats the baseline by" in text
    assert text.index("What drives it") < text.index("The model itself") < text.index("Similar datasets")
    assert not {"script", "b"} & set(Page(html_report(consultation)).tags) and base.history("data") == before

    appraisal = service.appraise(consultation)
    found, (card,) = appraisal.diagnostics, appraisal.scorecards
    gone = found.confusion["<b>gone"]
    assert sum(gone.values()) == (customers.churn == "yes").sum() and found.tested_rows == 150
    assert found.flagging.recall == pytest.approx(gone["<b>gone"] / sum(gone.values()))
    assert list(appraisal.drivers)[-1] == list(card.effects)[-1] == "city"

    picked = {name: next(iter(effects.items())) for name, effects in card.effects.items()}
    model = kb.fit("data", kb=base.path)
    share = model.predict_proba({name: [value] for name, (value, _) in picked.items()})[0, 0]
    assert share == pytest.approx(1 / (1 + np.exp(-card.start - sum(add for _, add in picked.values()))), abs=0.02)


def test_many_classes_all_have_curves_and_the_unsure_rows_are_the_models_own(base, tmp_path):
    random = np.random.RandomState(0)
    team = random.choice(4, 400, p=[0.4, 0.3, 0.2, 0.1])
    frame = pd.DataFrame({"size": (np.array([0, 4, 5, 12])[team] + random.normal(size=400)).round(2)})
    consultation = decided(base, frame.assign(team=np.array(["a", "b", "<c>", "d"])[team]), tmp_path, "lda")
    found = service.appraise(consultation).diagnostics
    assert [each.label for each in found.by_class[:2]] == ["<c>", "b"]  # and not the rarest, which is the easiest
    html = html_report(consultation)
    assert html.count('class="thin"') == 8 and "<c>" not in html and "Which rows to leave to a person" in html
    assert found.sure_levels[0.95] in kb.fit("data", kb=base.path).predictor.reference.sure_levels
    assert 0.4 < found.sure_levels[0.95].share < 0.7 and found.sure_levels[0.95].rate > 0.95


def test_a_tree_is_given_as_rules_in_the_columns_own_units(base, tmp_path):
    random = np.random.RandomState(0)
    frame = pd.DataFrame({"noise": random.normal(size=600), "area": random.randint(1, 9, 600) * 1000})
    frame["city"], frame["day"] = random.choice(["Graz", "Lyon", "Porto"], 600), pd.date_range("2020", periods=600)
    frame["price"] = 400 * (frame.area > 5000) + 200 * (frame.city == "Graz") + 100 * (frame.day.dt.day_of_week > 4)
    appraisal = service.appraise(decided(base, frame, tmp_path, "shallow_tree", task="regression", independent=True))
    dearest = max(appraisal.rules, key=lambda rule: rule.answer)
    assert dearest.conditions == ["area > 5000", "city is 'Graz'", "the day of the week of day > Friday"]
    assert (dearest.answer, dearest.rows) == (pytest.approx(700), (frame.price == 700).sum())
    assert list(appraisal.drivers)[:3] == ["area", "city", "day"] and appraisal.diagnostics.error_sizes[0.95] < 1e-6


def test_a_file_that_is_gone_leaves_a_report_that_says_so(base, customers, tmp_path):
    consultation = decided(base, customers, tmp_path, "lda")
    (tmp_path / "data.csv").unlink()
    assert "So this report has no tests of the model." in markdown_report(consultation)


def test_a_report_tells_no_client_what_to_install(base, customers, tmp_path, monkeypatch):
    monkeypatch.setattr(advising, "find_spec", lambda package: None)
    monkeypatch.setattr(pools, "find_spec", lambda package: None)
    consultation = decided(base, customers, tmp_path, "lda")
    assert "pip install" in " ".join(consultation.advice.notes)
    text = markdown_report(consultation)
    assert "cannot be trained here" in text and "install" not in text


def test_what_was_not_tested_is_not_told_as_a_fact(base, customers):
    name = kb.advise(customers, name="untried", kb=base.path).dataset
    text = markdown_report(Consultation.resume(base, name))
    assert "to expect, going by similar tables" in text and "It beats" not in text


def test_in_time_order_the_lead_is_that_of_the_same_tests(base, customers, tmp_path):
    appraisal = service.appraise(decided(base, customers, tmp_path, "lda"))
    advice = appraisal.advice
    entry = advice.entry("lda")
    tested = advice.baseline_for(entry) + 0.05
    entry = replace(entry, forecast=replace(entry.forecast, quality=tested, expected=0.999, beats_baseline=True))
    advice = replace(advice, goal=replace(advice.goal, time="day"), ranking=(entry,))
    report = report_of(replace(appraisal, advice=advice))
    assert "beats the baseline by 5.0 points" in report.sections["The model"][0]
    assert report.figures[-1][0].endswith(f"against {tested:.3f} over all tests")


def test_labels_keep_off_the_scale_and_a_shared_rank_is_no_label(advice):
    ranking = [replace(entry, rank=1, forecast=Forecast(train_time=1, quality=0.5)) for entry in advice.ranking]
    ranking[0] = replace(ranking[0], forecast=Forecast(train_time=100, quality=0.9))
    labels = list(plot.labels(chart_of(replace(advice, ranking=tuple(ranking)), "train_time")))
    assert labels[1:] and all(box[3] < plot.BOTTOM + 14 and text != "1" for _, box, text in labels)


def test_a_scorecard_of_words_starts_from_no_class(base, tmp_path):
    random = np.random.RandomState(0)
    team = random.choice(["refund", "parcel", "invoice"], 150)
    filler = ["please", "help", "with", "my", "old", "new", "late", "urgent", "today", "thanks"]
    frame = pd.DataFrame({"text": [" ".join([*random.choice(filler, 5), each]) for each in team], "team": team})
    for card in service.appraise(decided(base, frame, tmp_path, "logistic_regression")).scorecards:
        words = card.effects["text"]
        assert max(words, key=words.get) == f"the word {card.label}" and abs(card.start) < max(words.values()) / 2


def test_a_tariff_that_found_nothing_is_not_pages_of_ones(base, tmp_path):
    frame = pd.DataFrame({"area": ["town", "city"] * 100, "claims": [0, 0, 1, 1] * 50})
    frame["age"] = np.repeat(np.arange(50) % 5, 4)
    text = markdown_report(
        decided(base, frame, tmp_path, "glm", target="claims", task="regression", metric="poisson", independent=True)
    )
    assert "much the same answer" in text and "Relativity" not in text and "Moves the prediction" not in text


def test_a_blend_of_one_variant_is_not_called_a_weighted_mean(base, customers, tmp_path):
    appraisal = service.appraise(decided(base, customers, tmp_path, "lda"))
    (one,) = report_of(replace(appraisal, members={"a/deep": 1.0})).sections["The model"]
    (two,) = report_of(replace(appraisal, members={"a/deep": 0.7, "b": 0.3})).sections["The model"]
    (easy,) = report_of(replace(appraisal, scores={"accuracy": 0.999})).sections["The model"]
    assert "On its own folds it had accuracy 0.999" in easy and "own folds" not in one
    assert "It is a/deep alone." in one
    assert "It is the weighted mean of a/deep (70%) and b (30%)." in two
