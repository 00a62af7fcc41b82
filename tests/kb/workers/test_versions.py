"""The library versions on a model's card are those of the workers."""

import kb
from kb.environment import this_environment, versions_in_training
from kb.workers import supervisor


def test_a_workers_version_is_found_under_the_name_that_pip_knows():
    here = {"numpy": "2.3", "scipy": "1.16", "xgboost": "3.1", "interpret": "0.7"}
    workers = [{"numpy": "2.3", "xgboost-cpu": "3.0"}, {"numpy": "2.2", "interpret-core": "0.6", "catboost": "1.2"}]
    assert versions_in_training(here, workers) == {
        "numpy": "2.2",
        "scipy": "1.16",
        "xgboost": "3.0",
        "interpret": "0.6",
    }


def test_the_card_names_the_workers_versions(base, customers, monkeypatch):
    monkeypatch.setattr(supervisor, "this_environment", lambda: this_environment() | {"scikit-learn": "1.0.7"})
    assert kb.fit(customers, algorithm="lda", kb=base.path).card.versions["scikit-learn"] == "1.0.7"
