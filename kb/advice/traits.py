"""What a table or a panel is like, in a client's words. Each trait is a test on its characteristics."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from kb.types.characteristics import describes_panel
from kb.types.datasets import Characteristics, n_attributes

_FEW_ROWS = 1_000
_MANY_ROWS = 10_000
_NOISE_ROWS = 6  # the best of a dozen landmarks explains about so many rows' worth by noise alone
_MOST_LANDMARK_ROWS = 2_000
# What the linear landmark explains, as a share of what the best one does
_STRAIGHT_SHARE = 0.9
_CURVED_SHARE = 0.8
_CURVED_GAIN = 0.04  # also in accuracy or R², since the linear landmark gives poor probabilities even where it is right
_RARE_SHARE = 0.2  # of the rows that the smallest class would have if all were even
_MANY_CLASSES = 5
_ROWS_FOR_A_COLUMN = 10
_MUCH_MISSING = 0.05
_LONG_TAIL = 2.0

_MANY_SERIES = 20
_SHORT_PERIODS = 60
_STRONG_SEASON = 0.6
_WEAK_SEASON = 0.2
_STRONG_TREND = 0.8
_MANY_ZEROS = 0.3
_LARGE_SWING = 0.25
_STRONG_KNOWN = 0.1


@dataclass(frozen=True)
class Trait:
    """`phrase` follows "has". In the figures that `holds` gets, one that is not known is NaN, and passes no test.

    One that `is_estimated` rests on the landmarks, which trials on the table know better than.
    """

    phrase: str
    holds: Callable[[Mapping[str, float]], bool]
    is_estimated: bool = False


def list_traits(characteristics: Characteristics) -> list[Trait]:
    """The traits that a dataset has, with those first that bear most on which algorithm wins."""
    figures = defaultdict(lambda: math.nan, characteristics)
    if describes_panel(characteristics):
        return [trait for trait in _PANEL_TRAITS if trait.holds(figures)]
    figures["n_attributes"] = n_attributes(characteristics)
    figures["has_no_signal"] = shows_no_signal(characteristics)
    if not figures["has_no_signal"] and (skills := _list_skills(characteristics)):
        figures["linear_share"] = skills.get("linear", math.nan) / max(skills.values())
    return [trait for trait in _TABLE_TRAITS if trait.holds(figures)]


def shows_no_signal(characteristics: Characteristics) -> bool:
    """Whether no landmark explains more than noise does."""
    skills = _list_skills(characteristics)
    return bool(skills) and max(skills.values()) < _NOISE_ROWS / min(characteristics["n_examples"], _MOST_LANDMARK_ROWS)


def _list_skills(characteristics: Characteristics) -> dict[str, float]:
    """Each landmark's Brier skill or R², which are 0 for the baseline, by its name."""
    kind = "brier_" if "n_classes" in characteristics else "landmark_"
    return {name.removeprefix(kind): value for name, value in characteristics.items() if name.startswith(kind)}


def _is_curved(figures: Mapping[str, float]) -> bool:
    return figures["linear_share"] < _CURVED_SHARE and figures["nonlinear_gain"] >= _CURVED_GAIN


_TABLE_TRAITS = (
    Trait("few rows", lambda has: has["n_examples"] < _FEW_ROWS),
    Trait("a moderate number of rows", lambda has: _FEW_ROWS <= has["n_examples"] < _MANY_ROWS),
    Trait("many rows", lambda has: has["n_examples"] >= _MANY_ROWS),
    Trait("no clear pattern", lambda has: bool(has["has_no_signal"]), is_estimated=True),
    Trait("mostly straight-line effects", lambda has: has["linear_share"] >= _STRAIGHT_SHARE, is_estimated=True),
    Trait("curved or combined effects", _is_curved, is_estimated=True),
    Trait("an order in time", lambda has: has["in_time"] > 0),
    Trait("groups of related rows", lambda has: has["in_groups"] > 0),
    Trait("a rare class", lambda has: has["n_smallest_class"] * has["n_classes"] < _RARE_SHARE * has["n_examples"]),
    Trait("free text", lambda has: has["text_length"] > 0),
    Trait("many columns for its rows", lambda has: has["n_attributes"] * _ROWS_FOR_A_COLUMN > has["n_examples"]),
    Trait("many classes", lambda has: has["n_classes"] >= _MANY_CLASSES),
    Trait("a long-tailed outcome", lambda has: abs(has["target_skewness"]) >= _LONG_TAIL),
    Trait("more categories than numbers", lambda has: has["n_symbolic"] > has["n_numeric"]),
    Trait("many missing values", lambda has: has["missing_share"] >= _MUCH_MISSING),
)

_PANEL_TRAITS = (
    Trait("a single series", lambda has: has["n_series"] == 1),
    Trait("a few series", lambda has: 1 < has["n_series"] < _MANY_SERIES),
    Trait("many series", lambda has: has["n_series"] >= _MANY_SERIES),
    Trait("many zeros", lambda has: has["zero_share"] >= _MANY_ZEROS),
    Trait("a strong seasonal pattern", lambda has: _measure_season(has) >= _STRONG_SEASON),
    Trait("little seasonal pattern", lambda has: _measure_season(has) < _WEAK_SEASON),
    Trait("a strong trend", lambda has: has["trend_strength"] >= _STRONG_TREND),
    Trait("a short history", lambda has: has["length"] < _SHORT_PERIODS),
    Trait("large swings between periods", lambda has: has["noise"] >= _LARGE_SWING),
    Trait("drivers that are known ahead", lambda has: has["known_strength"] >= _STRONG_KNOWN),
)


def _measure_season(figures: Mapping[str, float]) -> float:
    return max(figures["season_strength"], figures["long_season_strength"])
