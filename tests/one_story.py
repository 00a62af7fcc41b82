"""What must hold between a ranking's order, its figures and the words around them, as a reader sees them."""

from itertools import combinations, pairwise

import pytest

from kb.types.criteria import ALL_COSTS
from kb.types.races import frontier
from kb.types.recipes import BLEND
from metal_tui.output.ranks import ranks_sheet
from metal_tui.output.trials import explain_empty_frontier, verdict


def check_order_against_figures(advice):
    rows = [row for row in ranks_sheet(advice).rows if row["rank"] and row["score"] is not None and row["risk"] <= 0.5]
    for upper, lower in pairwise(rows):
        assert upper["rank"] <= lower["rank"] and upper["score"] >= lower["score"] - 1e-9
    if not advice.tried:
        return
    metric = advice.metric
    point = (advice.baselines[metric.key] if metric.is_loss else metric.perfect) / 100
    criteria = advice.preferences.ranker()[0].criteria
    for upper, lower in combinations(rows, 2):
        lead = metric.sign * (upper["quality"] - lower["quality"]) / point
        if max(upper["gap"], lower["gap"]) < 100:  # a disaster's gap is capped
            assert lower["gap"] - upper["gap"] == pytest.approx(lead, abs=1e-3)
        is_no_dearer = all(lower[cost] <= upper[cost] for cost in ALL_COSTS if cost in criteria)
        is_as_clear = "understandability" not in criteria or lower["understandability"] >= upper["understandability"]
        if lead < 0 and is_no_dearer and is_as_clear and "train_accuracy" not in criteria:
            assert upper["rank"] == lower["rank"]
    tried = [row for row in rows if row["measured"]]
    for row in tried:
        assert row["quality_low"] <= row["quality"] <= row["quality_high"] or row["algorithm"] == advice.delivered
        assert metric.sign * (frontier(advice)["most_accurate"].forecast.quality - row["quality"]) >= -1e-9


def check_race(race):
    advice = race.advice
    lead = verdict(race, advice)[0]
    assert race.winner == advice.winner
    assert not advice.ranking or advice.ranking[0].algorithm in lead
    assert not lead.startswith("Winner") or race.winner == advice.ranking[0].algorithm
    assert race.frontier or (race.winner is None and "Nothing has finished" not in explain_empty_frontier(advice))
    if race.winner == BLEND == advice.ranking[0].algorithm:
        best = frontier(advice)["most_accurate"]
        is_outdone = best.rank == 1 and advice.entry(BLEND).forecast.gap - best.forecast.gap > 0.06
        assert not is_outdone or f"{best.algorithm} tested" in " ".join(verdict(race, advice))
