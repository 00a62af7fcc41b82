import numpy as np
import pandas as pd
import pytest

from kb.trials.folds import fold_count
from kb.types.request import Goal
from solver.errors import MetalError
from tests.learning import problem_of, scores, table_of


def test_folds_test_each_row_once_a_round_and_keep_a_class_of_one(customers):
    customers.loc[0, "churn"] = "maybe"
    assert sorted(np.concatenate([test for _, test in problem_of(customers, folds=5).folds])) == list(range(150))
    assert scores(customers, "naive_bayes", folds=5)["log_loss_skill"] > 0.2


def test_large_tables_get_fewer_folds_unless_their_positives_are_rare():
    assert [fold_count(rows, 10, 2) for rows in (200, 1000, 5000, 50_000)] == [10, 5, 2, 1]
    assert [fold_count(50_000, 10, 2, rare) for rare in (100, 700, 5000)] == [5, 3, 1]


def test_groups_stay_together_and_time_runs_forward(customers):
    customers.insert(0, "customer", np.arange(150) // 6)
    grouped = problem_of(customers, folds=10, goal=Goal(group="customer"))
    groups = grouped.rows.relation.groups
    assert len(set(groups)) == 25 and "customer" not in grouped.rows.attributes
    assert all(not set(groups[train]) & set(groups[test]) for train, test in grouped.folds)
    forward = problem_of(customers, folds=10, goal=Goal(time="age"))
    times = forward.rows.attributes.age.to_numpy()
    assert len(forward.folds) == 3 and all(times[train].max() < times[test].min() for train, test in forward.folds)
    with pytest.raises(MetalError, match="not both"):
        table_of(customers, goal=Goal("customer", "age"))


def test_one_row_of_one_of_two_classes_is_refused(customers):
    with pytest.raises(MetalError, match="one row, such as 'yes', cannot be both learned and tested"):
        problem_of(customers.assign(churn=["yes"] + ["no"] * 149))


def test_copied_rows_fake_no_skill():
    random = np.random.RandomState(0)
    noise = pd.DataFrame(random.normal(size=(200, 3))).assign(y=random.choice(["a", "b"], 200))
    copied = pd.concat([noise] * 4)
    assert problem_of(copied).copies == 600 and problem_of(copied).description.endswith("copies together")
    assert scores(copied, "knn", folds=5)["accuracy"] == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize("kind", ["few categories", "products"])
def test_natural_repeats_are_not_taken_for_copies(kind):
    random = np.random.RandomState(0)
    if kind == "few categories":  # a rule decides the target
        rows = pd.DataFrame(random.choice(list("abc"), (600, 3))).assign(y=lambda rows: rows[0] == rows[1])
    else:  # the columns go together, and the same product sells on some days and not on others
        rows = (
            pd.DataFrame(random.normal(size=(60, 3)))
            .sample(600, replace=True, random_state=0)
            .assign(y=random.rand(600) < 0.3)
        )
    assert problem_of(rows).copies == 0
