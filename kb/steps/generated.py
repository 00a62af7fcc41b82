"""Features that trees find only by many splits: arithmetic on pairs of numbers, and a number against its level's."""

from itertools import combinations
from typing import Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin

from kb.steps.features import LARGEST_FLOAT, LEAST_ROWS, common_levels, level_codes
from kb.steps.splitting import INDEPENDENT, Relation

PAIRED_NUMBERS = 8
COMPARED_NUMBERS = 4
COMPARED_CATEGORIES = 3
JUDGED_ROWS = 5_000  # that choose the columns; they are a random sample


def explain_by_levels(codes: np.ndarray, values: np.ndarray) -> float:
    """The share of the values' variance that the levels explain, less what chance would."""
    counts = np.bincount(codes)
    sums = np.bincount(codes, values - values.mean())
    explained = (sums**2 / np.maximum(counts, 1)).sum() / (len(values) * values.var() or 1)
    return float(explained - np.count_nonzero(counts) / len(values))


def as_ranks(values: np.ndarray | pd.Series) -> np.ndarray:
    return pd.Series(values).rank(pct=True).fillna(0.5).to_numpy()


class Generated(TransformerMixin, BaseEstimator):
    """Products, ratios and differences of the `numbers` that go most with the target.

    The first of those are also taken less their mean at each level of the strongest `categories`.
    """

    def __init__(self, numbers: list[str], categories: list[str], classifies: bool) -> None:
        self.numbers = numbers
        self.categories = categories
        self.classifies = classifies

    def fit(self, X: pd.DataFrame, y: np.ndarray, relation: Relation = INDEPENDENT) -> Self:
        judged = X[:JUDGED_ROWS]
        target = y[:JUDGED_ROWS]
        self.numbers_ = sorted(self.numbers, key=lambda name: -self._judge_number(judged[name], target))[
            :PAIRED_NUMBERS
        ]
        strongest = sorted(self.categories, key=lambda name: -self._judge_category(judged[name], target))
        self.categories_ = strongest[:COMPARED_CATEGORIES]
        self.levels_ = [common_levels(X[name], relation.people) for name in self.categories_]
        compared = X[self.numbers_[:COMPARED_NUMBERS]].astype(float)
        self.means_ = []  # of shape (levels + 1, numbers), with NaN for all other levels
        for name, levels in zip(self.categories_, self.levels_, strict=True):
            by_level = compared.groupby(level_codes(X[name], levels, missing=-1, unseen=-1))
            means = by_level.mean().where(by_level.count() >= LEAST_ROWS)
            self.means_.append(means.reindex(range(len(levels) + 1)).to_numpy())
        return self

    def fit_transform(self, X: pd.DataFrame, y: np.ndarray, relation: Relation = INDEPENDENT) -> np.ndarray:
        return self.fit(X, y, relation).transform(X)

    @property
    def pairs(self) -> np.ndarray:
        """The places of the first and of the second of each pair of `numbers_`, of shape (2, pairs)."""
        return np.array(list(combinations(range(len(self.numbers_)), 2)), dtype=int).reshape(-1, 2).T

    def transform(self, X: pd.DataFrame) -> np.ndarray:
        numbers = X[self.numbers_].to_numpy(float)
        first, second = (numbers[:, places] for places in self.pairs)
        with np.errstate(all="ignore"):
            blocks = [first * second, first / second, first - second]
        for name, levels, means in zip(self.categories_, self.levels_, self.means_, strict=True):
            blocks.append(numbers[:, : means.shape[1]] - means[level_codes(X[name], levels, missing=-1, unseen=-1)])
        features = np.hstack(blocks)
        return np.where(np.abs(features) < LARGEST_FLOAT, features, np.nan)

    def _judge_number(self, column: pd.Series, y: np.ndarray) -> float:
        ranks = as_ranks(column)
        if self.classifies:
            return explain_by_levels(y, ranks)
        return abs(np.cov(ranks, as_ranks(y))[0, 1]) / (ranks.std() or 1)

    def _judge_category(self, column: pd.Series, y: np.ndarray) -> float:
        codes = pd.factorize(column, sort=True)[0] + 1
        targets = [(y == each).astype(float) for each in np.unique(y)] if self.classifies else [as_ranks(y)]
        return sum(explain_by_levels(codes, target) for target in targets)
