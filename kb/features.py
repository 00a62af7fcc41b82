"""Pipeline steps that turn typed columns into features.

Model files name these classes and scripts carry copies of them, so they keep their names and import nothing of METAL's.
"""

from copy import copy
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import Ridge


class ByName(TransformerMixin, BaseEstimator):
    """What scikit-learn's ColumnTransformer gives for (name, step, columns) blocks, but sooner on one row."""

    def __init__(self, blocks: list[tuple[str, Any, list[str]]]) -> None:
        self.blocks = blocks

    def fit(self, X: pd.DataFrame, y: np.ndarray) -> Self:
        self.fit_transform(X, y)
        return self

    def fit_transform(self, X: pd.DataFrame, y: np.ndarray) -> np.ndarray:
        self.steps_ = [clone(step) for _, step, _ in self.blocks]
        return np.hstack([step.fit_transform(part, y) for step, part in zip(self.steps_, self._parts(X), strict=True)])

    def transform(self, X: pd.DataFrame) -> np.ndarray:
        return np.hstack([step.transform(part) for step, part in zip(self.steps_, self._parts(X), strict=True)])

    def _parts(self, X: pd.DataFrame) -> list[pd.DataFrame]:
        place = {name: at for at, name in enumerate(X.columns.tolist())}
        return [X.take([place[name] for name in names], axis=1) for _, _, names in self.blocks]


class Centred(TransformerMixin, BaseEstimator):
    """For trees: numbers in their order, but on a scale where no unit matters and float32 keeps neighbours apart."""

    def __init__(self, fill_gaps: bool = False) -> None:
        self.fill_gaps = fill_gaps

    def fit(self, X: pd.DataFrame, y: object = None) -> Self:
        known = [column[~np.isnan(column)] for column in np.asarray(X, dtype=float).T]
        self.centre_ = np.array([np.median(column) if len(column) else 0 for column in known])
        distances = [
            np.abs(column[column != centre] - centre) for column, centre in zip(known, self.centre_, strict=True)
        ]
        self.spread_ = np.array([np.median(column) if len(column) else 1 for column in distances])
        return self

    def transform(self, X: pd.DataFrame) -> np.ndarray:
        numbers = np.arcsinh(np.clip((np.asarray(X, dtype=float) - self.centre_) / self.spread_, -1e300, 1e300))
        return np.nan_to_num(numbers) if self.fill_gaps else numbers


class Standardised(TransformerMixin, BaseEstimator):
    """Mean 0 and deviation 1, with the median in gaps. `robust` also flags the gaps, and softly clips far values."""

    def __init__(self, robust: bool = False) -> None:
        self.robust = robust

    def fit(self, X: pd.DataFrame, y: object = None) -> Self:
        numbers = pd.DataFrame(np.asarray(X, dtype=float))
        self.median_, self.has_gaps_ = numbers.median().fillna(0).to_numpy(), numbers.isna().any().to_numpy()
        offsets = np.nan_to_num(numbers.to_numpy() - self.median_)
        largest = np.where(offsets.any(axis=0), np.abs(offsets).max(axis=0), np.inf)  # so that squares stay finite
        self.scale_ = largest * np.where(offsets.any(axis=0), (offsets / largest).std(axis=0), 1)
        self.mean_ = (offsets / self.scale_).mean(axis=0)
        return self

    def transform(self, X: pd.DataFrame) -> np.ndarray:
        numbers = np.asarray(X, dtype=float)
        scores = np.clip(np.nan_to_num(numbers - self.median_) / self.scale_ - self.mean_, -1e9, 1e9)
        if not self.robust:
            return scores
        return np.hstack([scores / np.sqrt(1 + (scores / 6) ** 2), np.isnan(numbers[:, self.has_gaps_])])


class Categories(TransformerMixin, BaseEstimator):
    """What scikit-learn's one-hot or ordinal encoder gives, several times sooner. An unseen level is zeros, or NaN."""

    def __init__(self, as_codes: bool = False) -> None:
        self.as_codes = as_codes

    def fit(self, X: pd.DataFrame, y: object = None) -> Self:
        self.levels_ = [sorted(column.dropna().unique().tolist()) for _, column in X.items()]
        self.has_gaps_ = X.isna().any().to_numpy()
        return self

    def transform(self, X: pd.DataFrame) -> np.ndarray:
        blocks = []
        for (_, column), levels, has_gaps in zip(X.items(), self.levels_, self.has_gaps_, strict=True):
            cells, code_of = pd.Categorical(column.array), {level: code for code, level in enumerate(levels)}
            gap = np.nan if self.as_codes else len(levels)
            codes = np.array([*(code_of.get(level, np.nan) for level in cells.categories.tolist()), gap])[
                cells.codes, None
            ]
            blocks.append(codes if self.as_codes else codes == np.arange(len(levels) + has_gaps))
        return np.hstack(blocks, dtype=float)


class Calendar(TransformerMixin, BaseEstimator):
    """Each date's place in time, and in its day, week, month and year. `waves` adds each cycle as sines and cosines."""

    def __init__(self, waves: bool = False) -> None:
        self.waves = waves

    def fit(self, X: pd.DataFrame, y: object = None) -> Self:
        self.n_waves_ = [min(most, len(X) // 200) for most in (4, 3, 1, 2)]  # a few rows cannot pin down many
        self.varies_ = (pd.DataFrame(self._parts(X)).nunique(dropna=False) > 1).to_numpy(copy=True)
        self.varies_[0] = True
        return self

    def transform(self, X: pd.DataFrame) -> np.ndarray:
        return self._parts(X)[:, self.varies_]

    def _parts(self, X: pd.DataFrame) -> np.ndarray:
        stamps = X.to_numpy("datetime64[us]")
        days, of_day, of_month, of_year = (
            (stamps - start) / np.timedelta64(1, "D")
            for start in (np.datetime64(0, "us"), *(stamps.astype(f"datetime64[{unit}]") for unit in "DMY"))
        )
        cycles = [of_day, (np.floor(days) + 3) % 7 / 7, np.floor(of_month) / 31, np.floor(of_year) / 366]
        if not self.waves:
            return np.hstack([days, *cycles])
        turns = [
            2 * np.pi * k * cycle for cycle, most in zip(cycles, self.n_waves_, strict=True) for k in range(1, most + 1)
        ]
        return np.hstack([days, *np.sin(turns), *np.cos(turns)])


class Words(TransformerMixin, BaseEstimator):
    """Each text as the main directions of its n-grams, and as what a linear model on all of them says of the target.

    In training that model's answers come from other rows, so that a later step cannot trust them too much.
    """

    def __init__(self, classifies: bool, n_directions: int = 16) -> None:
        self.classifies, self.n_directions = classifies, n_directions

    def fit(self, X: pd.DataFrame, y: np.ndarray) -> Self:
        self.fit_transform(X, y)
        return self

    def fit_transform(self, X: pd.DataFrame, y: np.ndarray) -> np.ndarray:
        commonest = pd.Series(y).value_counts().index[: 1 if len(set(y)) == 2 else 10].to_numpy()
        targets = (np.asarray(y)[:, None] == commonest if self.classifies else np.asarray(y)[:, None]).astype(float)
        parts, blocks = np.random.RandomState(0).permutation(len(X)) % 4, []
        self.vectorisers_, self.weights_, self.means_ = [], [], targets.mean(axis=0)
        for _, column in X.items():
            rows, texts = self._distinct(column)
            is_prose = np.mean([text.count(" ") for text in texts]) > 12
            ngrams = (
                {"ngram_range": (1, 2), "token_pattern": r"\w+"}
                if is_prose
                else {"analyzer": "char_wb", "ngram_range": (3, 4)}
            )
            vectoriser = TfidfVectorizer(**ngrams, sublinear_tf=True, max_features=10_000, dtype=np.float32)
            counts = vectoriser.fit_transform([*texts, "no text"])[:-1]
            reduction = TruncatedSVD(min(self.n_directions, 1 + len(X) // 100, *counts.shape), n_iter=2, random_state=0)
            directions = reduction.fit(counts[:5_000]).components_.T
            slopes = [self._slopes(counts, rows[parts != part], targets[parts != part]) for part in range(4)]
            held_out = np.stack([counts @ each for each in slopes])[parts, rows]
            blocks += [(counts @ directions)[rows], held_out]
            self.vectorisers_.append(vectoriser)
            self.weights_.append(np.hstack([directions, np.mean(slopes, axis=0)]).astype(np.float32))
        return np.hstack(blocks)

    def transform(self, X: pd.DataFrame) -> np.ndarray:
        blocks = []
        for (_, column), vectoriser, weights in zip(X.items(), self.vectorisers_, self.weights_, strict=True):
            rows, texts = self._distinct(column)
            blocks.append((vectoriser.transform(texts) @ weights)[rows])
        return np.hstack(blocks)

    def __getstate__(self) -> dict[str, Any]:
        """Each vocabulary is one text, since 10,000 entries would take seconds to write to a model file."""
        packed = [copy(vectoriser) for vectoriser in getattr(self, "vectorisers_", [])]
        for vectoriser in packed:
            vectoriser.vocabulary_ = "\n".join(vectoriser.get_feature_names_out())
        return vars(self) | ({"vectorisers_": packed} if packed else {})

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        for vectoriser in state.get("vectorisers_", []):
            if isinstance(vectoriser.vocabulary_, str):  # the first model files hold it whole
                vectoriser.vocabulary_ = {term: at for at, term in enumerate(vectoriser.vocabulary_.split("\n"))}

    def _distinct(self, column: pd.Series) -> tuple[np.ndarray, list[str]]:
        rows, texts = pd.factorize(column, use_na_sentinel=False)
        return rows, ["" if pd.isna(text) else str(text).strip() for text in texts]

    def _slopes(self, counts: csr_matrix, rows: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Fitted on each distinct text's mean, weighted by its rows, which is the same and quicker."""
        groups = pd.DataFrame(targets - self.means_).groupby(rows)
        means, ridge = groups.mean(), Ridge(alpha=3.0, fit_intercept=False, solver="lsqr", tol=1e-2)
        return np.atleast_2d(ridge.fit(counts[means.index], means.to_numpy(), groups.size().to_numpy()).coef_).T
