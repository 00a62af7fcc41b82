"""Protected groups are cut, compared and told from noise as they should be."""

import numpy as np
import pandas as pd
import pytest
from fairlearn import metrics as fairlearn

from kb.trials.disparity import compare_groups
from kb.trials.protected import assign_groups, find_stand_ins, make_grouping
from kb.trials.scoring import ScoredRows
from kb.types.reading import CellFormat, ColumnReading


def group_by(values, people=None):
    """The grouping of these values, and each row's group."""
    cells = pd.Series(values)
    is_symbolic = cells.dtype.kind not in "fM"
    cells = cells.astype("category") if is_symbolic else cells
    column = ColumnReading("trait", 0, CellFormat("number"), tuple(cells.cat.categories) if is_symbolic else ())
    groupings = [make_grouping(column, cells, people)]
    return groupings, assign_groups(groupings, [cells])


def compare(values, truth, predictions, weights=None, people=None):
    """Predictions of whole numbers are classes, of which 1 is positive."""
    classifies = predictions.dtype.kind != "f"
    zeros = np.zeros(len(truth), dtype=int)
    scored = ScoredRows(
        truth=truth.astype(int) if classifies else truth,
        predictions=np.eye(2)[predictions.astype(int)] if classifies else predictions,
        kind="labels" if classifies else "numbers",
        weights=np.ones(len(truth)) if weights is None else weights,
        periods=zeros,
        blocks=zeros,
        positive=1 if classifies else None,
    )
    return compare_groups(scored, *group_by(values, people), people)


@pytest.mark.parametrize("is_weighted", [False, True])
def test_the_figures_are_fairlearns(is_weighted):
    random = np.random.RandomState(0)
    trait = random.choice(["a", "b", "c"], 2000)
    truth = random.uniform(size=2000) < np.where(trait == "a", 0.5, 0.3)
    flags = random.uniform(size=2000) < 0.2 + 0.5 * truth + 0.15 * (trait == "b")
    weights = random.exponential(size=2000) if is_weighted else np.ones(2000)
    found = compare(trait, truth, flags, weights)
    theirs = fairlearn.equalized_odds_difference(truth, flags, sensitive_features=trait, sample_weight=weights)
    assert found.disparity == pytest.approx(theirs)
    rates = {
        "flagged": fairlearn.selection_rate,
        "false_alarms": fairlearn.false_positive_rate,
        "misses": fairlearn.false_negative_rate,
    }
    for group in found.groups:
        own = trait == group.group
        assert group.rows == own.sum()
        for name, rate in rates.items():
            assert getattr(group, name) == pytest.approx(rate(truth[own], flags[own], sample_weight=weights[own]))
    assert [each.is_clear for each in found.differences] == [True]


def test_for_numbers_it_is_the_difference_in_mean_error_over_the_mae():
    trait = np.repeat(["a", "b"], 100)
    errors = np.tile([-1.0, 1.0], 100) + (trait == "b")
    found = compare(trait, np.zeros(200), errors)
    assert [group.mean_error for group in found.groups] == pytest.approx([0, 1])
    assert found.disparity == pytest.approx(1 / np.abs(errors).mean())
    assert (found.differences[0].higher, found.differences[0].is_clear) == ("b", True)


@pytest.mark.parametrize("kind", ["classes", "skewed numbers", "repeated people"])
def test_noise_seldom_passes_for_a_difference_and_its_usual_size_is_told(kind):
    found = []
    for random in map(np.random.RandomState, range(100)):
        trait = random.choice(list("abcde"), 800, p=[0.5, 0.25, 0.15, 0.07, 0.03])
        truth = random.uniform(size=800) < 0.3
        flags = random.uniform(size=800) < 0.15 + 0.5 * truth
        people = np.arange(4000) % 800
        if kind == "skewed numbers":
            found.append(compare(trait, random.exponential(size=800), np.ones(800)))
        elif kind == "repeated people":
            found.append(compare(trait[people], truth[people], flags[people], people=people))
        else:
            found.append(compare(trait, truth, flags))
    assert np.mean([each.differences[0].is_clear for each in found]) <= 0.08
    assert np.mean([each.disparity_range[0] > 0 for each in found]) <= 0.08
    if kind != "repeated people":
        assert np.median([each.disparity / each.disparity_noise for each in found]) == pytest.approx(1, abs=0.2)


def test_a_small_group_is_shown_but_not_counted_and_a_tiny_one_is_not_named():
    trait = np.repeat(["many", "more", "few", "Ann"], [200, 200, 20, 2])
    flags = np.isin(trait, ["few", "Ann"]) | (np.arange(len(trait)) % 10 == 0)
    found = compare(trait, np.zeros(len(trait)), flags)
    assert found.disparity == 0
    assert [group.group for group in found.groups] == ["few", "many", "more", "(other)"]
    assert "false_alarms" in found.groups[0].uncounted and found.groups[-1].false_alarms is None
    assert (found.differences[0].higher, found.differences[0].is_clear) == ("few", True)


@pytest.mark.parametrize(
    ("values", "names"),
    [
        (np.arange(1000) % 50 + 20.0, ["under 30", "30 to 39", "40 to 49", "50 to 59", "60 and over"]),
        (np.arange(400) * 251.3, ["under 50000", "50000 and over"]),
        (np.append(np.zeros(900), np.arange(1, 101)), ["under 1", "1 and over"]),
        (np.tile([1, 2, np.nan], 20), ["1", "2", "(missing)"]),
        (pd.date_range("1960-01-01", periods=480, freq="MS"), ["under 1980", "1980 and over"]),
    ],
)
def test_numbers_are_cut_into_round_bands(values, names):
    (grouping,), groups = group_by(values)
    assert [grouping.names[at] for at in np.unique(groups)] == names


def test_a_copy_and_a_correlate_stand_in_but_a_column_of_many_levels_does_not():
    random = np.random.RandomState(0)
    age = random.randint(18, 80, 1500).astype(float)
    attributes = pd.DataFrame({"born": 2024 - age, "tenure": age + random.normal(0, 12, 1500)})
    attributes["street"] = pd.Categorical(random.randint(400, size=1500))
    copy, correlate = find_stand_ins(attributes, *group_by(age))
    assert (copy.column, correlate.column) == ("born", "tenure")
    assert copy.strength > 0.95 > 0.7 > correlate.strength
