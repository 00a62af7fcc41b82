"""A method that fits each series on its own is spread over the workers, and gives what one worker would."""

from dataclasses import replace

import pytest

from kb.trials.job import Job, Outcome
from kb.types.runs import Limits, Measurement
from kb.workers.sharding import join_outcomes
from tests.panels import assert_sharding_changes_nothing


@pytest.mark.parametrize("method", ["theta", "intermittent"])
def test_two_workers_give_the_forecasts_of_one(method, monkeypatch):
    assert_sharding_changes_nothing(method, monkeypatch, jobs=2)


def test_a_shard_that_fails_is_the_outcome():
    done = Outcome(Measurement("theta", "ok"))
    failed = replace(done, measurement=Measurement("theta", "failed", detail="no memory"))
    assert join_outcomes([done, failed], None, Job("theta", None, Limits())).measurement.detail == "no memory"
