import pytest

import kb
from kb import service

pytestmark = pytest.mark.few_datasets


@pytest.fixture
def write(customers, customers_csv):
    """Rewrites the file with its first rows, with two more columns in front, and without those named."""
    frame = customers.assign(stars=customers.age % 5 + 1, visits=customers.age % 17 + customers.index % 3)
    frame = frame[["stars", "visits", *customers]]
    return lambda rows, without=(), **how: (
        frame[:rows].drop(columns=[*without]).to_csv(customers_csv, index=False, **how)
    )


@pytest.fixture
def advise(toy, customers_csv):
    return lambda **settings: kb.advise(customers_csv, kb=toy.path, **settings)


@pytest.fixture
def read(toy, customers_csv):
    return lambda **settings: service.open_dataset(toy, *service.as_request(customers_csv, **settings))


def learned(dataset):
    return list(dataset.rows.attributes)


def test_ignored_columns_and_the_choice_stay_when_rows_are_added(base, write, customers_csv):
    write(120)
    kb.advise(customers_csv, ignore=["CITY", "stars"], kb=base.path)
    kb.choose("customers", "naive_bayes", kb=base.path)
    write(150)
    model = kb.fit(customers_csv, kb=base.path)
    assert (model.card.columns, model.card.algorithm) == (("visits", "age", "spend"), "naive_bayes")
    assert (model.card.dataset, base.record("customers").chosen) == ("customers", "naive_bayes")
    assert "Read as last time, with 'CITY' and 'stars' ignored." in model.notes[0]
    other_reading = kb.advise(customers_csv, ignore="city", kb=base.path)
    assert (other_reading.dataset, base.record("customers-2").chosen) == ("customers-2", "naive_bayes")


def test_the_newest_reading_is_kept_and_an_empty_text_drops_it(write, advise, read):
    write(150)
    advise(ignore="city")
    assert "Ignored last time, but now learned from: 'city'." in advise(ignore="").notes
    assert "city" in learned(read()) and not read().kept_reading_notes
    advise(ignore="city")
    assert "city" not in learned(read())
    assert learned(read(ignore="age")) == ["stars", "visits", "spend", "city"]
    assert "city" in learned(read(as_symbolic="city")) and read(target="city").rows.target == "city"


def test_the_target_the_roles_and_the_options_stay(write, advise, read):
    write(120, sep=";", decimal=",")
    advise(target="city", as_symbolic="stars", separator=";", decimal=",")
    write(150, sep=";", decimal=",")
    dataset = read()
    assert (dataset.rows.target, dataset.rows.attributes.stars.dtype.name) == ("city", "category")
    assert "'stars' as categories, the target 'city', the separator ';' and the decimal ','" in dataset.notes[0]
    write(150)
    with pytest.raises(kb.MetalError, match=r"Read as last time, with .*the separator ';'"):
        read()
    assert read(separator="", decimal="", target="").rows.target == "churn"


def test_a_task_stays_but_a_metric_can_still_overrule_it(base, write, customers_csv):
    write(150)
    guessed = kb.advise(customers_csv, "stars", kb=base.path).task
    other, metric = ("regression", "accuracy") if guessed == "classification" else ("classification", "mae")
    kb.advise(customers_csv, task=other, kb=base.path)
    assert kb.advise(customers_csv, kb=base.path).task == other
    assert kb.advise(customers_csv, metric="log_loss" if metric == "accuracy" else metric, kb=base.path).task == guessed


def test_a_column_that_has_gone_is_no_error_unless_it_is_typed(toy, write, advise, read):
    write(120)
    advise(ignore=["city", "stars"], weight="visits")
    write(130, without=["city"])
    advice = advise()
    assert (advice.dataset, learned(read())) == ("customers", ["visits", "age", "spend"])
    assert "no longer has 'city'" in " ".join(advice.notes)
    write(140, without=["city", "stars", "visits"])
    assert kb.advise("customers", kb=toy.path).goal.weight is None
    with pytest.raises(kb.MetalError, match="no column 'city'"):
        read(ignore="city")
    write(140, without=["churn"])
    assert "no longer has the target 'churn', so it is now 'city'" in " ".join(read().notes)
