"""Forecasts far beyond the shipped repository."""

from kb.service import from_counts
from tests.consulting import advice_on


def test_with_hundreds_of_classes_what_would_be_killed_comes_after_all_that_finish(base):
    """Tried on such a table, the forests and the SVM passed a limit, and knn and qda took seconds."""
    advice = advice_on(base, from_counts(18_000, 20, 0, 900), save=False)
    doomed = [advice.entry(name) for name in ("svm_rbf", "random_forest", "catboost")]
    sound = [advice.entry(name) for name in ("knn", "qda")]
    assert max(entry.forecast.risk for entry in sound) < 0.5 < min(entry.forecast.risk for entry in doomed)
    assert max(entry.rank for entry in sound) < min(entry.rank for entry in doomed)
    # The SVM's size does not grow within the measured class counts, so only its time gives it away.
    assert all(entry.forecast.train_memory >= entry.forecast.model_size > 2e8 for entry in doomed[1:])


def test_on_a_very_wide_table_what_is_expected_to_fail_is_last_whatever_its_score(base):
    ranking = advice_on(base, from_counts(3_000, 20_000, 0, 2), save=False).ranking
    is_doomed = [entry.forecast.risk > 0.5 for entry in ranking]
    assert is_doomed == sorted(is_doomed) and is_doomed[-1] and not is_doomed[0]
