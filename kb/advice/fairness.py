"""What a ranking says of fairness: whether it is known, whether noise hides it, and what it costs."""

from collections.abc import Iterator

import numpy as np

from kb.types.advice import Advice, Entry
from kb.types.criteria import DISPARITY, in_human_units
from solver.errors import Note, Remedy


def note_on_fairness(advice: Advice) -> Iterator[Note]:
    """Notes on the disparities in an advice; none without a protected column."""
    if not advice.goal.protected:
        return
    tested = [entry for entry in advice.entries if entry.forecast.disparity is not None]
    if not tested:
        effect = ", so your preference on it does not count yet" if advice.preferences.weighs_disparity else ""
        if any(entry.forecast.expected is not None for entry in advice.entries):
            yield Note(f"The protected groups have too few rows to tell a disparity{effect}.")
        else:
            yield Note(f"Only a trial or a fit tells the disparity between the protected groups{effect}.")
        return
    noise = float(np.median([entry.forecast.disparity_noise or 0 for entry in tested]))
    limit = advice.preferences.most_disparity
    if limit is not None and limit < noise:
        cause = (
            f"Noise alone gives a disparity of about {noise:.3f} on so few rows, so even a fair model will mostly "
            f"break your limit of {limit:g}, and one that keeps it may owe that to chance."
        )
        yield Note(cause, Remedy("Add rows, or loosen it", "limits", f"{DISPARITY}<={np.ceil(150 * noise) / 100:g}"))
    if price := describe_price_of_fairness(advice):
        yield Note(price, level="fact")


def describe_price_of_fairness(advice: Advice) -> str:
    """What a fairer model gives up against the most accurate; empty if none that was tried is notably fairer.

    That is the first pick, if fairness has made it so, and else the one that gains the most for each point.
    """
    tested = [entry for entry in advice.entries if entry.forecast.disparity is not None and entry.forecast.measured]
    if not tested:
        return ""
    best = min(tested, key=lambda entry: entry.forecast.gap or 0)
    noise = best.forecast.disparity_noise or 0

    def gain(entry: Entry) -> float:
        return (best.forecast.disparity or 0) - max(entry.forecast.disparity or 0, noise)

    def points(entry: Entry) -> float:
        return (entry.forecast.gap or 0) - (best.forecast.gap or 0)

    fairer = [entry for entry in tested if gain(entry) > noise / 2 and entry.forecast.beats_baseline]
    first = tested[0]
    limit = advice.preferences.most_disparity
    is_forced = first.rank is not None and limit is not None and (best.forecast.disparity or 0) > limit
    if is_forced or (advice.preferences.weighs_disparity and first in fairer):
        lead = "What fairness costs"
        other = first
    elif fairer:
        lead = "What a fairer model would cost"
        other = max(fairer, key=lambda entry: gain(entry) / (1 + points(entry)))
    else:
        return ""
    disparities = [in_human_units(DISPARITY, entry.forecast.disparity) for entry in (other, best)]
    return (
        f"{lead}: {other.algorithm} has a disparity of {disparities[0]}, against {disparities[1]} for "
        f"{best.algorithm}, the most accurate, and gives up {points(other):.1f} points of {advice.metric.title}."
    )
