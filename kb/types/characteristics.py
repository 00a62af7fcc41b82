"""The characteristics, and what each means. Raise `VERSION` when a definition changes."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

VERSION = 1

COUNTS = ("n_examples", "n_numeric", "n_symbolic", "n_classes")

RELATIONS = {"time": "in_time", "group": "in_groups"}  # by the kind of split

LANDMARKS = {
    "shallow_tree": "a tree of depth 3",
    "tree": "a full tree",
    "extra_trees": "12 extra trees",
    "boosting": "16 rounds of boosting",
    "linear": "a linear model",
    "additive": "an additive spline model",
    "kernel": "a kernel model",
    "1nn": "the nearest neighbour",
    "10nn": "10 nearest neighbours",
    "naive_bayes": "naive Bayes",
    "quadratic": "a quadratic discriminant",
}

MEANINGS = {
    "n_examples": "Rows",
    "n_numeric": "Numeric attributes",
    "n_symbolic": "Symbolic attributes",
    "n_text": "Text attributes",
    "text_length": "Characters of distinct text for each row",
    "n_classes": "Classes",
    "n_encoded": "Columns after encoding",
    "n_smallest_class": "Rows in the smallest class",
    "missing_share": "Share of cells that are missing",
    "majority_share": "Share of rows in the largest class",
    "class_balance": "Class entropy over its maximum; 1 is even",
    "class_entropy": "Class entropy, in bits",
    "in_time": "1 if models are tested on later rows",
    "in_groups": "1 if models are tested on new groups",
    "skewness": "Mean absolute skewness of numeric attributes",
    "kurtosis": "Mean excess kurtosis of numeric attributes",
    "outlier_share": "Share of numbers over 3 deviations from the mean",
    "distinct_share": "Mean share of distinct values in a numeric attribute",
    "duplicate_share": "Share of rows whose attributes repeat another's",
    "attribute_correlation": "Mean absolute correlation among numeric attributes",
    "target_correlation": "Mean correlation of a numeric attribute with the target",
    "canonical_correlation": "First canonical correlation of attributes and target",
    "attribute_entropy": "Mean attribute entropy, in bits",
    "mutual_information": "Mean information that an attribute has on the target",
    "max_mutual_information": "The most information that one attribute has on the target",
    "equivalent_attributes": "Attributes needed to tell the target, if independent",
    "noise_signal_ratio": "Irrelevant over relevant information in the attributes",
    "target_skewness": "Skewness of the target",
    "target_kurtosis": "Excess kurtosis of the target",
    "target_distinct_share": "Share of distinct values in the target",
    **{f"landmark_{name}": f"Cross-validated score of {model}" for name, model in LANDMARKS.items()},
    **{f"brier_{name}": f"Brier skill of {model}" for name, model in LANDMARKS.items()},
    "nonlinear_gain": "Best flexible landmark less the linear one",
    "interaction_gain": "Best flexible landmark less the additive one",
    "ensemble_gain": "Extra trees less one tree",
    "learning_slope": "Gain of extra trees from four times the rows",
    "tree_leaf_share": "Leaves of a full tree for each row",
    "tree_depth": "Mean depth at which an extra tree decides",
}

# Those of a panel, which depend on the goal. Figures of single series are medians over the series.
PANEL_MEANINGS = {
    "n_series": "Series",
    "n_values": "Values of all series",
    "length": "Periods of a series",
    "season": "Periods in a season",
    "long_season": "Periods in the week of hours, or the year of days",
    "length_in_seasons": "Seasons of a series",
    "horizon": "Periods to forecast",
    "horizon_share": "The horizon over the length of a series",
    "trend_strength": "Share of the variance that the trend explains",
    "season_strength": "Share of the variance that the season explains",
    "long_season_strength": "Share of the variance that the long season explains",
    "persistence": "Correlation of neighbouring periods, without the season",
    "noise": "Mean change between periods over the mean size",
    "zero_share": "Share of values that are 0",
    "absent_share": "Share of periods that have no value",
    "size_spread": "Deviation of the series' sizes, in powers of ten",
    "n_known_terms": "Known-ahead columns after encoding",
    "known_strength": "Share of the changes that known-ahead columns explain",
    "landmark_last_value": "Backtested skill of the last value; the best naive has 0",
    "landmark_last_season": "Backtested skill of the last season, repeated",
    "landmark_recent_mean": "Backtested skill of the recent mean",
    "landmark_lag_regression": "Backtested skill of a regression on past values",
}

# The most rows and cells that the measures are taken on.
SAMPLE_ROWS = 5_000
SAMPLE_CELLS = 250_000


@dataclass(frozen=True)
class Likeness:
    """A neighbour's traits in a client's words: those `shared` with the dataset at hand, and its `other` ones.

    `winner` is the algorithm that ranks first on it, if it is measured.
    """

    shared: tuple[str, ...] = ()
    other: tuple[str, ...] = ()
    winner: str | None = None


def is_characterised(names: Collection[str]) -> bool:
    """Whether these characteristics come from the data itself, and not from counts that were typed or imported."""
    return "landmark_linear" in names or describes_panel(names)


def describes_panel(names: Collection[str]) -> bool:
    """Whether characteristics that `select_characteristics` gave are those of a panel."""
    return "n_series" in names and "horizon_share" in names


def select_characteristics(known: Mapping[str, float], *, of_panel: bool) -> dict[str, float]:
    """Those that describe a dataset as a panel, with its values as its rows; or else those of it as a table."""
    if "n_values" not in known:  # an imported table may have a characteristic of its own called noise or length
        return dict(known)
    if not of_panel:
        return {name: value for name, value in known.items() if name not in PANEL_MEANINGS}
    chosen = {name: value for name, value in known.items() if name in (*PANEL_MEANINGS, *COUNTS)}
    return chosen | {"n_examples": chosen.pop("n_values")}
