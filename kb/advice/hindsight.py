"""Hold the advice from before a dataset's own trials against the ranking that those trials gave."""

import numpy as np

from kb.advice.forecasts import finite_or_none
from kb.types.advice import Advice
from kb.types.datasets import Hindsight, PastAdvice
from solver.agreement import spearman

_LEAST_RANKED = 3  # two can only agree fully or not at all


def judge_past_advice(past: PastAdvice, advice: Advice) -> Hindsight | None:
    """How it did on the algorithms that have been tried since; None unless there are two, and one finished.

    One that did not finish ranks last, and loses as much as the worst that did.
    """
    entries = {entry.algorithm: entry for entry in advice.entries}
    known = [entries[name] for name in past.ranks if name in entries]
    tried = [each for each in known if each.forecast.measured or (each.score is None and each.forecast.risk == 1)]
    gaps = {each.algorithm: each.forecast.gap for each in tried if each.forecast.gap is not None}
    if len(tried) < 2 or not gaps:
        return None
    pick = min((each.algorithm for each in tried), key=past.ranks.__getitem__)
    best = min(gaps, key=gaps.__getitem__)
    forecast = np.array([-past.ranks[each.algorithm] for each in tried], dtype=float)
    found = np.array([-np.inf if each.score is None else each.score for each in tried])
    agreement = finite_or_none(float(spearman(forecast, found))) if len(tried) >= _LEAST_RANKED else None
    return Hindsight(len(tried), pick, best, gaps.get(pick, max(gaps.values())) - gaps[best], agreement)
