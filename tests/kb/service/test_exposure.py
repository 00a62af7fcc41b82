import numpy as np
import pandas as pd
import pytest

import kb
from kb.characteristics.rates import is_already_a_rate

pytestmark = pytest.mark.few_datasets


def policies(frequency, shortest=0.05, rows=3000):
    random = np.random.RandomState(0)
    frame = pd.DataFrame({"age": random.randint(18, 80, rows) * 1.0, "exposure": random.uniform(shortest, 1, rows)})
    frame["claims"] = random.poisson(frequency * frame.exposure * np.exp((50 - frame.age) / 60))
    frame["losses"] = frame.claims * random.lognormal(7, 1, rows)
    return frame


def is_rate(frame, target):
    return is_already_a_rate(np.asarray(target, float), frame.exposure.to_numpy(), frame[["age"]])


@pytest.mark.parametrize("frequency", [0.1, 1, 30])
@pytest.mark.parametrize("total", ["claims", "losses"])
def test_a_total_is_told_from_its_rate(frequency, total):
    frame = policies(frequency, rows=10_000)
    assert not is_rate(frame, frame[total]) and is_rate(frame, frame[total] / frame.exposure)


@pytest.mark.parametrize(("frequency", "shortest"), [(0.002, 0.05), (0.02, 0.05), (0.1, 0.98), (30, 0.98), (1, 1)])
def test_rare_claims_and_a_nearly_constant_exposure_are_no_rate(frequency, shortest):
    frame = policies(frequency, shortest)
    assert not is_rate(frame, frame.claims) and not is_rate(frame, frame.losses)


def test_totals_that_fall_as_the_exposure_rises_are_no_rate():
    random = np.random.RandomState(0)
    frame = pd.DataFrame({"age": random.randint(40, 90, 300) * 1.0})
    frame["exposure"] = 1e5 * np.exp(-frame.age / 20) * random.lognormal(0, 0.3, 300)
    deaths = random.poisson(frame.exposure * np.exp(frame.age / 10 - 10))
    assert not is_rate(frame, deaths) and is_rate(frame, deaths / frame.exposure)
    lifetimes = random.exponential(1, 300)
    assert not is_rate(frame.assign(exposure=np.minimum(lifetimes, 2)), lifetimes < 2)


def test_a_rate_is_refused_with_an_exposure_and_led_to_the_weight(base):
    frame = policies(0.3).eval("frequency = claims / exposure")[["age", "exposure", "frequency"]]
    with pytest.raises(kb.MetalError, match=r"'frequency' does not grow with 'exposure'.*weight='exposure'"):
        kb.advise(frame, exposure="exposure", kb=base.path)
    notes = " ".join(kb.advise(frame, kb=base.path).notes)
    assert "weight='exposure'" in notes and "exposure='exposure'" not in notes
