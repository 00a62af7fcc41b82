"""A model for a quantile covers its share of new outcomes."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import kb
from kb import service
from kb.types.request import Goal
from metal_tui.report import markdown_report
from solver.errors import MetalError
from tests.later import delivered
from tests.simulation import SimulatedWorkers

pytestmark = pytest.mark.filterwarnings("ignore")


def deliveries(seed, count):
    """The table, and the true distribution of each row's hours. Long trips scatter more."""
    random = np.random.RandomState(seed)
    frame = pd.DataFrame({"km": random.uniform(1, 100, count), "van": random.choice(["old", "new"], count)})
    hours = stats.gamma(3, scale=frame.km / 10 + (frame.van == "old"))
    return frame.assign(hours=hours.rvs(random_state=random)), hours


@pytest.mark.parametrize(
    ("algorithm", "quantile"), [("lightgbm", 0.9), ("xgboost", 0.2), ("catboost", 0.75), ("small_boosting", 0.95)]
)
def test_each_library_learns_the_quantile_for_short_and_long_trips(algorithm, quantile):
    model = delivered(deliveries(0, 900)[0], "hours", algorithm, "pinball", Goal(quantile=quantile))
    later, hours = deliveries(1, 3000)
    covered = hours.cdf(model.predict(later))
    assert covered.mean() == pytest.approx(quantile, abs=0.03)
    assert [covered[later.km < 50].mean(), covered[later.km > 50].mean()] == pytest.approx([quantile] * 2, abs=0.06)
    assert model.card.scores.keys() == {"pinball"} and model.card.expected < 0.9 * model.card.baseline["pinball"]


@pytest.mark.parametrize("rate", [2, 60])
def test_a_quantile_of_counts_is_whole_and_holds_for_short_and_long_exposures(rate):
    def sales(seed, count):
        random = np.random.RandomState(seed)
        frame = pd.DataFrame({"price": random.normal(size=count), "days": random.choice([0.1, 1, 5], count)})
        counts = stats.poisson(rate * frame.days * np.exp(-frame.price / 4))
        return frame.assign(sold=counts.rvs(random_state=random)), counts

    model = delivered(sales(0, 1200)[0], "sold", "small_boosting", "pinball", Goal(exposure="days", quantile=0.9))
    later, counts = sales(1, 3000)
    stock = model.predict(later)
    assert (stock == np.round(stock)).all() and model.predict(later.assign(days=0)).max() <= 1
    by_exposure = pd.DataFrame({"covered": counts.cdf(stock), "with_less": counts.cdf(stock - 1)}).groupby(later.days)
    assert by_exposure.covered.mean().min() > 0.85 and by_exposure.with_less.mean().max() < 0.93


def test_in_time_order_small_and_large_shops_are_both_covered():
    random = np.random.RandomState(0)
    frame = pd.DataFrame({"day": np.repeat(pd.date_range("2024", periods=260), 4), "shop": list("abcd") * 260})
    frame["sales"] = np.tile([5, 20, 100, 900], 260) * random.lognormal(0, 0.3, len(frame))
    goal = Goal(time="day", horizon="60 days", quantile=0.9)
    later = frame[800:]
    model = delivered(frame[:800], "sales", "small_boosting", "pinball", goal)
    is_covered = later.sales <= model.predict(later)
    assert is_covered.mean() == pytest.approx(0.9, abs=0.06) and is_covered.groupby(later.shop).mean().min() > 0.78


def test_a_quantile_from_the_flag_to_the_review_and_back_to_the_mean(metal, base, tmp_path):
    deliveries(0, 300)[0].to_csv(tmp_path / "trips.csv", index=False)
    deliveries(1, 1000)[0].to_csv(tmp_path / "later.csv", index=False)
    advice = json.loads(metal("advise", tmp_path / "trips.csv", "--quantile", 0.9, "--format", "json").stdout)
    reasons = {entry["algorithm"]: entry["note"] for entry in advice["set_aside"]}
    assert advice["preferences"]["metric"] == "pinball" and reasons["ridge"] == "cannot be trained for pinball loss"
    assert "cannot be trained for pinball" in metal("fit", "trips", "ridge", "-o", tmp_path / "m", status=1).stderr
    assert "drop the quantile" in metal("advise", "trips", "--metric", "rmse", status=1).stderr

    consultation = service.Consultation.resume(base, "trips")
    model = service.fit(consultation, SimulatedWorkers(), "small_boosting")
    model.save(tmp_path / "m")
    loaded = kb.load_model(tmp_path / "m")
    assert loaded.card.quantile == 0.9
    assert list(loaded.predict(tmp_path / "later.csv")) == list(model.predict(tmp_path / "later.csv"))
    assert "90% of outcomes should be at or below it" in " ".join(metal("describe", tmp_path / "m").stdout.split())
    review = loaded.evaluate(tmp_path / "later.csv")
    assert review.verdict == "holds" and review.score < review.baseline and "for an aim of 90%" in str(review.notes[-1])
    ranges = loaded.predict_range(later := pd.read_csv(tmp_path / "later.csv"))
    assert later.hours.between(ranges.low, ranges.high).mean() == pytest.approx(0.8, abs=0.06)
    assert "90% of the outcomes stayed within it" in markdown_report(consultation)

    assert not kb.advise("trips", quantile=0.8, kb=base.path).tried
    assert kb.advise("trips", quantile=0, kb=base.path).metric.name == "rmse"


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"quantile": 90}, "between 0 and 1"),
        ({"quantile": float("nan")}, "between 0 and 1"),
        ({"quantile": 0.99}, "needs 500 rows"),
        ({"quantile": 0.9, "target": "van"}, "read as classes"),
        ({"quantile": 0.9, "increasing": "km"}, "monotone"),
        ({"metric": "pinball"}, "judges a quantile"),
    ],
)
def test_a_quantile_that_cannot_be_had_is_refused(base, settings, cause):
    with pytest.raises(MetalError, match=cause):
        kb.advise(deliveries(0, 100)[0], **settings, kb=base.path, save=False)
