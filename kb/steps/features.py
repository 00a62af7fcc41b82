"""Steps that turn numbers, levels and dates into features."""

from re import fullmatch
from typing import Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.preprocessing import TargetEncoder

from kb.steps.splitting import INDEPENDENT, INNER_PARTS, Relation, cross_fitting_folds

LEAST_ROWS = 3  # a level or a word of fewer rows or people could single a person out, so no model learns it
MAIL_ADDRESS = r"[^@\s]+@[^@\s]+\.\w+"  # it singles a person out, however many rows have it
LEAST_SIGNAL = 0.01  # of what chance explains, so that the levels keep their order
LARGEST_FLOAT = 1e300
FARTHEST_DEVIATIONS = 1e9  # so that squares stay finite
SOFT_LIMIT = 6  # deviations
MOST_WAVES = (4, 3, 1, 2)  # for a day, a week, a month and a year
ROWS_FOR_A_WAVE = 200
ORDERED_ROWS_FOR_A_WAVE = 15
SPANNING_DAYS = (2, 14, 120, 360)  # that show a day's, a week's, a month's and a year's cycle
ROUNDING_NOISE = 1e-9
EPOCH_WEEKDAY = 3  # 1 January 1970 was a Thursday


class Centred(TransformerMixin, BaseEstimator):
    """For trees: numbers in their order, but on a scale where no unit matters and float32 keeps neighbours apart.

    x becomes arcsinh((x - median) / typical distance from the median).
    """

    def __init__(self, fill_gaps: bool = False) -> None:
        self.fill_gaps = fill_gaps

    def fit(self, X: pd.DataFrame, y: object = None) -> Self:
        centres = []
        spreads = []
        for column in np.asarray(X, dtype=float).T:
            known = column[~np.isnan(column)]
            centre = np.median(known) if len(known) else 0
            distances = np.abs(known[known != centre] - centre)
            centres.append(centre)
            spreads.append(np.median(distances) if len(distances) else 1)
        self.centre_ = np.array(centres)
        self.spread_ = np.array(spreads)
        return self

    def transform(self, X: pd.DataFrame) -> np.ndarray:
        distances = (np.asarray(X, dtype=float) - self.centre_) / self.spread_
        numbers = np.arcsinh(np.clip(distances, -LARGEST_FLOAT, LARGEST_FLOAT))
        return np.nan_to_num(numbers) if self.fill_gaps else numbers


class Standardised(TransformerMixin, BaseEstimator):
    """Numbers scaled to mean 0 and deviation 1, with the median for missing values.

    `robust` also adds a flag for each column that had missing values, and clips far values softly: z becomes z / sqrt(1
    + (z / SOFT_LIMIT)²).
    """

    def __init__(self, robust: bool = False) -> None:
        self.robust = robust

    def fit(self, X: pd.DataFrame, y: object = None) -> Self:
        numbers = pd.DataFrame(np.asarray(X, dtype=float))
        self.median_ = numbers.median().fillna(0).to_numpy()
        self.has_gaps_ = numbers.isna().any().to_numpy()
        offsets = np.nan_to_num(numbers.to_numpy() - self.median_)
        varies = offsets.any(axis=0)
        largest = np.where(varies, np.abs(offsets).max(axis=0), np.inf)  # so that squares stay finite
        self.scale_ = largest * np.where(varies, (offsets / largest).std(axis=0), 1)
        self.mean_ = (offsets / self.scale_).mean(axis=0)
        return self

    def transform(self, X: pd.DataFrame) -> np.ndarray:
        numbers = np.asarray(X, dtype=float)
        scores = np.nan_to_num(numbers - self.median_) / self.scale_ - self.mean_
        scores = np.clip(scores, -FARTHEST_DEVIATIONS, FARTHEST_DEVIATIONS)
        if not self.robust:
            return scores
        clipped = clip_softly(scores)
        return np.hstack([clipped, np.isnan(numbers[:, self.has_gaps_])])


def clip_softly(scores: np.ndarray) -> np.ndarray:
    """The standard scores, bent so that none passes `SOFT_LIMIT`."""
    return scores / np.sqrt(1 + (scores / SOFT_LIMIT) ** 2)


def number_people(people: np.ndarray | None, n_rows: int) -> np.ndarray:
    """Each row's person, numbered from 0, with shape (rows,). A row whose person is unknown is a person of its own."""
    if people is None:
        return np.arange(n_rows)
    return pd.factorize(np.where(people < 0, -1 - np.arange(n_rows), people))[0]


def count_people(codes: np.ndarray, n_codes: int, people: np.ndarray | None) -> np.ndarray:
    """How many people have each code, with shape (n_codes,). Rows with a negative code are not counted."""
    is_known = codes >= 0
    if people is None:
        return np.bincount(codes[is_known], minlength=n_codes)
    pairs = pd.unique(number_people(people, len(codes))[is_known] * n_codes + codes[is_known])
    return np.bincount(pairs % max(n_codes, 1), minlength=n_codes)


def common_levels(column: pd.Series, people: np.ndarray | None = None) -> list:
    """The sorted levels that a model may learn: those of enough people, or without `people`, of enough rows."""
    codes, levels = pd.factorize(column)
    common = levels[count_people(codes, len(levels), people) >= LEAST_ROWS].tolist()
    return sorted(level for level in common if not fullmatch(MAIL_ADDRESS, str(level)))


def level_codes(column: pd.Series | list, levels: list, missing: float, unseen: float) -> np.ndarray:
    """Each cell's index in `levels`, with shape (rows,). Other cells get the code `missing` or `unseen`."""
    code_of = {level: code for code, level in enumerate(levels)}
    if isinstance(column, list):
        return np.array([missing if pd.isna(cell) else code_of.get(cell, unseen) for cell in column])
    cells = column.array if isinstance(column.array, pd.Categorical) else pd.Categorical(column.array)
    codes = [code_of.get(level, unseen) for level in cells.categories.tolist()]
    return np.array([*codes, missing])[cells.codes]  # pandas codes a missing value as -1


class Categories(TransformerMixin, BaseEstimator):
    """One-hot columns or, with `as_codes`, one column of codes. A rare or unseen level is all zeros, or NaN."""

    def __init__(self, as_codes: bool = False) -> None:
        self.as_codes = as_codes

    def fit(self, X: pd.DataFrame, y: object = None, relation: Relation = INDEPENDENT) -> Self:
        self.levels_ = [common_levels(column, relation.people) for _, column in X.items()]
        self.has_gaps_ = X.isna().any().to_numpy()
        return self

    def transform(self, X: pd.DataFrame) -> np.ndarray:
        blocks = []
        for (_, column), levels, has_missing in zip(X.items(), self.levels_, self.has_gaps_, strict=True):
            if self.as_codes:
                blocks.append(level_codes(column, levels, missing=np.nan, unseen=np.nan)[:, None])
            else:
                codes = level_codes(column, levels, missing=len(levels), unseen=np.nan)
                width = max(len(levels) + int(has_missing), 1)
                blocks.append(codes[:, None] == np.arange(width))
        return np.hstack(blocks, dtype=float)


def credible_means(codes: np.ndarray, n_codes: int, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each code's weighted mean of y, with shape (n_codes,), shrunk by Bühlmann and Straub's credibility."""
    totals = np.bincount(codes, weights, n_codes)
    overall = np.average(y, weights=weights)
    sums = np.bincount(codes, weights * (y - overall), n_codes)
    noise = weights @ (y - overall) ** 2 / np.count_nonzero(weights)
    explained = (sums[totals > 0] ** 2 / totals[totals > 0]).sum()
    by_chance = noise * (np.count_nonzero(totals) - 1)
    signal = max(explained - by_chance, LEAST_SIGNAL * by_chance) / totals.sum()
    return overall + sums / (totals + (noise / signal if signal > 0 else np.inf))


class TargetMeans(TransformerMixin, BaseEstimator):
    """Target encoding: each level becomes the shrunken mean of its rows' target. Rare and unseen levels are one.

    In training the means come from other rows, so that a later step cannot trust them too much.
    """

    def __init__(self, classifies: bool) -> None:
        self.classifies = classifies

    def fit(self, X: pd.DataFrame, y: np.ndarray, relation: Relation = INDEPENDENT) -> Self:
        self.fit_transform(X, y, relation)
        return self

    def fit_transform(self, X: pd.DataFrame, y: np.ndarray, relation: Relation = INDEPENDENT) -> np.ndarray:
        self.levels_ = [common_levels(column, relation.people) for _, column in X.items()]
        every_code = [np.arange(len(levels) + 2) for levels in self.levels_]
        parts, others = cross_fitting_folds(y, INNER_PARTS, relation)
        if relation.weights is not None and not self.classifies:
            return self._fit_credible_means(X, y, relation.weights, parts, others)
        folds = [(np.flatnonzero(others[part]), np.flatnonzero(parts == part)) for part in np.unique(parts)]
        encoder = TargetEncoder(every_code, target_type="auto" if self.classifies else "continuous", cv=folds)
        held_out = encoder.fit_transform(np.column_stack(self._codes(X)), y)
        width = held_out.shape[1] // X.shape[1]  # one for each class, if there are more than two
        starts = range(0, held_out.shape[1], width)
        self.means_ = [np.column_stack(encoder.encodings_[start : start + width]) for start in starts]
        return held_out

    def transform(self, X: pd.DataFrame) -> np.ndarray:
        return np.hstack([means[codes] for means, codes in zip(self.means_, self._codes(X), strict=True)])

    def _fit_credible_means(
        self, X: pd.DataFrame, y: np.ndarray, weights: np.ndarray, parts: np.ndarray, others: list[np.ndarray]
    ) -> np.ndarray:
        """Each row's mean from the other parts, with shape (rows, columns). It stores the means of all rows."""
        self.means_ = []
        held_out = np.zeros(X.shape)
        for at, (codes, levels) in enumerate(zip(self._codes(X), self.levels_, strict=True)):
            self.means_.append(credible_means(codes, len(levels) + 2, y, weights)[:, None])
            for part in np.unique(parts):
                of_others = credible_means(codes, len(levels) + 2, y, weights * others[part])
                held_out[parts == part, at] = of_others[codes[parts == part]]
        return held_out

    def _codes(self, X: pd.DataFrame) -> list[np.ndarray]:
        """For each column, its rows' codes. Missing values, and then unseen levels, follow the known levels."""
        columns = zip(X.items(), self.levels_, strict=True)
        return [level_codes(column, levels, len(levels), len(levels) + 1) for (_, column), levels in columns]


class Calendar(TransformerMixin, BaseEstimator):
    """Each date's place in time, and in its day, week, month and year. `waves` adds each cycle as sines and cosines.

    Where new rows come later `in_order`, a cycle that the dates do not span would only stand in for the trend, and is
    left out. So is the place in time, unless it `has_trend`.
    """

    def __init__(self, waves: bool = False, in_order: bool = False, has_trend: bool = True) -> None:
        self.waves = waves
        self.in_order = in_order
        self.has_trend = has_trend

    def fit(self, X: pd.DataFrame, y: object = None) -> Self:
        rows_for_a_wave = ORDERED_ROWS_FOR_A_WAVE if self.in_order else ROWS_FOR_A_WAVE
        self.n_waves_ = [min(most, len(X) // rows_for_a_wave) for most in MOST_WAVES]
        self.varies_ = (pd.DataFrame(self._parts(X)).std() > ROUNDING_NOISE).to_numpy(copy=True)
        if self.in_order:
            span = np.nan_to_num(((X.max() - X.min()) / np.timedelta64(1, "D")).to_numpy(float))
            is_spanned = [span >= days for days in SPANNING_DAYS]
            by_wave = [each for each, count in zip(is_spanned, self.n_waves_, strict=True) for _ in range(count)]
            self.varies_[X.shape[1] :] &= np.array(2 * by_wave if self.waves else is_spanned, dtype=bool).ravel()
        self.varies_[0] = self.has_trend
        return self

    def transform(self, X: pd.DataFrame) -> np.ndarray:
        return self._parts(X)[:, self.varies_]

    def _parts(self, X: pd.DataFrame) -> np.ndarray:
        """All candidate features, with shape (rows, features): days since 1970, and then the cycles or their waves."""
        stamps = X.to_numpy("datetime64[us]")

        def days_since(start: np.ndarray | np.datetime64) -> np.ndarray:
            return (stamps - start) / np.timedelta64(1, "D")

        days = days_since(np.datetime64(0, "us"))
        cycles = [
            days_since(stamps.astype("datetime64[D]")),
            (np.floor(days) + EPOCH_WEEKDAY) % 7 / 7,
            np.floor(days_since(stamps.astype("datetime64[M]"))) / 31,
            np.floor(days_since(stamps.astype("datetime64[Y]"))) / 366,
        ]
        if not self.waves:
            return np.hstack([days, *cycles])
        angles = []
        for cycle, n_waves in zip(cycles, self.n_waves_, strict=True):
            angles += [2 * np.pi * wave * cycle for wave in range(1, n_waves + 1)]
        return np.hstack([days, *np.sin(angles), *np.cos(angles)])
