import json
import os
import time

import pytest

import kb
from kb import service
from kb.types.advice import Focusing
from tests.consulting import advice_on, stored_advice

pytestmark = pytest.mark.few_datasets


@pytest.fixture
def on_toy(metal, toy):
    return lambda *words, **settings: metal(*words, kb=toy.path, **settings)


@pytest.fixture
def change(customers, customers_csv):
    return lambda rows: customers[:rows].to_csv(customers_csv, index=False)


def own_rows(base):
    return {each.name: each.n_examples for each in base.datasets() if each.origin == "own"}


def test_the_remedy_for_a_changed_file_works_and_keeps_the_earlier_advice(on_toy, toy, customers_csv, change):
    on_toy("advise", customers_csv, "--name", "my shop", "--ignore", "city", "--time", "age")
    toy.rate("my shop", 0.9)
    before, date = stored_advice(toy, "my shop"), service.list_recent_consultations(toy, 1)[0].date
    change(140)
    assert "(metal advise 'my shop')" in on_toy("try", "my shop", status=1).stderr
    on_toy("advise", "my shop", "--no-save")
    assert own_rows(toy) == {"my shop": 150}

    advice, kept = json.loads(on_toy("advise", "my shop", "--format", "json").stdout), f"my shop-{date}"
    assert advice["dataset"] == "my shop" and f"kept as {kept!r}" in " ".join(advice["notes"])
    assert "my shop" not in [neighbour["dataset"] for neighbour in advice["neighbours"]]
    assert own_rows(toy) == {"my shop": 140, kept: 150}
    record = service.reopen(toy.record("my shop")).record
    assert (record.rating, record.goal.time, record.characteristics["n_symbolic"]) == (1, "age", 0)
    assert (stored_advice(toy, kept).ranking, toy.record(kept).rating) == (before.ranking, 0.9)
    assert "knows no file" in on_toy("try", kept, status=1).stderr

    change(150)
    on_toy("advise", "my shop")
    assert (toy.record("my shop").rating, len(own_rows(toy))) == (0.9, 2)


def test_a_name_passes_only_to_the_same_file_read_in_the_same_way(toy, customers_csv, change):
    def advised(source=customers_csv, **settings):
        return kb.advise(source, kb=toy.path, **settings).dataset

    assert advised() == advised(group="city") == "customers" and len(own_rows(toy)) == 1
    change(140)
    assert advised(ignore="city") == "customers-2"
    assert advised(ignore="") == "customers" and own_rows(toy)["customers"] == 140
    change(130)
    assert advised(name="march") == advised() == "march"
    with pytest.raises(kb.MetalError, match="was advised as 'march'"):
        advised("customers")


def test_an_exclusion_follows_a_new_name(toy):
    advice_on(toy, service.from_counts(5000, 6, 0, 2, name="x"), focusing=Focusing(exclude=("d100",)))
    toy.rename("d100", "other")
    assert stored_advice(toy, "x").focusing.exclude == ("other",)


def test_recent_consultations_are_the_newest_own_ones(toy, customers_csv):
    assert service.list_recent_consultations(toy, 2) == []
    for name in ("z", "a"):
        advice_on(toy, service.from_counts(5000, 6, 0, 2, name=name))
    pick = kb.advise(customers_csv, kb=toy.path).ranking[0].algorithm
    newest, older = service.list_recent_consultations(toy, 2)
    assert (newest.name, newest.pick, newest.is_file_newer, older.name) == ("customers", pick, False, "a")
    os.utime(customers_csv, (time.time() + 5,) * 2)
    assert service.list_recent_consultations(toy, 1)[0].is_file_newer
