"""The steps that turn free text into features."""

from copy import copy
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix, hstack
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer, TfidfVectorizer
from sklearn.linear_model import Ridge

from kb.steps.features import LEAST_ROWS, number_people
from kb.steps.splitting import INDEPENDENT, Relation, cross_fitting_folds

# Python's \w lacks the vowel signs and other marks of many scripts, and would cut their words apart.
WORD = r"[\w\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0900-\u0963\u0966-\u0fff\u1000-\u109f\u1780-\u17d3]+"
FIRST_IDEOGRAPH = "\u2e80"
SPACES_IN_PROSE = 12
WORDS_AND_PAIRS = {"ngram_range": (1, 2), "token_pattern": WORD}
PIECES_OF_WORDS = {"analyzer": "char_wb", "ngram_range": (3, 4)}
MOST_TERMS = 10_000
MOST_NGRAMS = 50_000  # of each kind
SHORT_TEXT = 150  # characters; in longer ones, pieces of words take long and add little
ROWS_FOR_A_DIRECTION = 100
TEXTS_FOR_DIRECTIONS = 5_000
MOST_CLASSES = 10
TEXT_PARTS = 4
TEXT_PENALTY = 3.0
FILLER = "no text"  # so that no vocabulary is empty


class TextStep(TransformerMixin, BaseEstimator):
    """A step that weighs the terms of texts by TF-IDF. It knows only those that `least_rows` people use."""

    least_rows: int

    def fit(self, X: pd.DataFrame, y: np.ndarray, relation: Relation = INDEPENDENT) -> Self:
        self.fit_transform(X, y, relation)
        return self

    def __getstate__(self) -> dict[str, Any]:
        """The state with each vocabulary as one string, since 10,000 entries would take seconds to save."""
        packed = [copy(vectoriser) for vectoriser in getattr(self, "vectorisers_", [])]
        for vectoriser in packed:
            vectoriser.vocabulary_ = "\n".join(vectoriser.get_feature_names_out())
        return vars(self) | ({"vectorisers_": packed} if packed else {})

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        for vectoriser in state.get("vectorisers_", []):
            vectoriser.vocabulary_ = {term: at for at, term in enumerate(vectoriser.vocabulary_.split("\n"))}

    def _factorise_texts(self, column: pd.Series) -> tuple[np.ndarray, list[str]]:
        """Each row's index among the distinct texts, with shape (rows,), and those texts. A missing one is empty."""
        text_of_row, texts = pd.factorize(column, use_na_sentinel=False)
        return text_of_row, ["" if pd.isna(text) else str(text).strip() for text in texts]

    def _fit_vectoriser(
        self, texts: list[str], texts_of_person: csr_matrix, ngrams: dict[str, Any], most_terms: int
    ) -> tuple[TfidfVectorizer, csr_matrix]:
        """A vectoriser of the commonest terms that enough people use, and its matrix of shape (texts, terms)."""
        counter = CountVectorizer(**ngrams, dtype=np.float32)
        counts = counter.fit_transform([*texts, FILLER])
        has_term = counts > 0
        is_filler = has_term[-1].toarray().ravel()
        is_common = is_filler | (self._count_people(has_term[:-1], texts_of_person) >= self.least_rows)
        frequencies = np.asarray(counts.sum(axis=0)).ravel() * is_common
        kept = np.sort(np.argsort(-frequencies, kind="stable")[: min(is_common.sum(), most_terms)])
        weighting = TfidfTransformer(sublinear_tf=True)
        terms = weighting.fit_transform(counts[:, kept])[:-1]
        vectoriser = TfidfVectorizer(**ngrams, sublinear_tf=True, dtype=np.float32)
        vectoriser.vocabulary_ = {term: at for at, term in enumerate(counter.get_feature_names_out()[kept])}
        vectoriser.fixed_vocabulary_ = False
        vectoriser.idf_ = weighting.idf_
        return vectoriser, terms

    def _count_people(self, has_term: csr_matrix, texts_of_person: csr_matrix) -> np.ndarray:
        """How many people use each term, with shape (terms,), from matrices of texts by terms and people by texts."""
        has_one_text = texts_of_person.getnnz(axis=1) == 1  # as all have where each row is a person, which is quicker
        of_one_text = texts_of_person[has_one_text].getnnz(axis=0) @ has_term
        return of_one_text + (texts_of_person[~has_one_text] @ has_term).getnnz(axis=0)

    def _choose_ngrams(self, texts: list[str]) -> dict[str, Any]:
        """The vectoriser's settings: words for prose, one or two signs for ideographs, and else pieces of words."""
        if np.mean([text.count(" ") for text in texts]) > SPACES_IN_PROSE:
            return WORDS_AND_PAIRS
        if np.mean([text[len(text) // 2 :] >= FIRST_IDEOGRAPH for text in texts]) > 0.5:
            return {"analyzer": "char_wb", "ngram_range": (1, 2)}
        return PIECES_OF_WORDS


class Words(TextStep):
    """Each text as the leading SVD components of its n-grams, and a ridge regression's prediction from them all.

    In training those predictions come from other rows, so that a later step cannot trust them too much.
    """

    def __init__(self, classifies: bool, n_directions: int = 16, least_rows: int = LEAST_ROWS) -> None:
        self.classifies = classifies
        self.n_directions = n_directions
        self.least_rows = least_rows

    def fit_transform(self, X: pd.DataFrame, y: np.ndarray, relation: Relation = INDEPENDENT) -> np.ndarray:
        targets = self._centre_targets(np.asarray(y))
        parts, others = cross_fitting_folds(y, TEXT_PARTS, relation)
        person_of_row = number_people(relation.people, len(X))
        self.vectorisers_ = []
        self.weights_ = []
        blocks = []
        for _, column in X.items():
            text_of_row, texts = self._factorise_texts(column)
            texts_of_person = csr_matrix((np.ones(len(X), dtype=bool), (person_of_row, text_of_row)))
            vectoriser, terms = self._fit_vectoriser(texts, texts_of_person, self._choose_ngrams(texts), MOST_TERMS)
            n_directions = min(self.n_directions, 1 + len(X) // ROWS_FOR_A_DIRECTION, *terms.shape)
            reduction = TruncatedSVD(n_directions, n_iter=2, random_state=0)
            directions = reduction.fit(terms[:TEXTS_FOR_DIRECTIONS]).components_.T
            slopes = [self._fit_slopes(terms, text_of_row[rows], targets[rows]) for rows in others]
            held_out = np.stack([terms @ each for each in slopes])[parts, text_of_row]
            blocks += [(terms @ directions)[text_of_row], held_out]
            self.vectorisers_.append(vectoriser)
            self.weights_.append(np.hstack([directions, np.mean(slopes, axis=0)]).astype(np.float32))
        return np.hstack(blocks)

    def transform(self, X: pd.DataFrame) -> np.ndarray:
        blocks = []
        for (_, column), vectoriser, weights in zip(X.items(), self.vectorisers_, self.weights_, strict=True):
            text_of_row, texts = self._factorise_texts(column)
            blocks.append((vectoriser.transform(texts) @ weights)[text_of_row])
        return np.hstack(blocks)

    def _centre_targets(self, y: np.ndarray) -> np.ndarray:
        """The centred target, with shape (rows, outputs): one for a number, or one for each commonest class."""
        targets = y[:, None]
        if self.classifies:
            classes = pd.Series(y).value_counts().index.to_numpy()
            targets = targets == classes[: 1 if len(classes) == 2 else MOST_CLASSES]
        return targets - targets.mean(axis=0)

    def _fit_slopes(self, terms: csr_matrix, text_of_row: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """A ridge regression's coefficients, with shape (terms, outputs).

        It is fitted on each distinct text's mean, weighted by its rows, which is the same and quicker.
        """
        by_text = pd.DataFrame(targets).groupby(text_of_row)
        means = by_text.mean()
        ridge = Ridge(alpha=TEXT_PENALTY, fit_intercept=False, solver="lsqr", tol=1e-2)
        ridge.fit(terms[means.index], means.to_numpy(), by_text.size().to_numpy())
        return np.atleast_2d(ridge.coef_).T


class NGrams(TextStep):
    """All the words and pairs of words of each text, and the pieces of words of a short one, as a sparse matrix."""

    def __init__(self, least_rows: int = LEAST_ROWS) -> None:
        self.least_rows = least_rows

    def fit_transform(self, X: pd.DataFrame, y: np.ndarray, relation: Relation = INDEPENDENT) -> csr_matrix:
        person_of_row = number_people(relation.people, len(X))
        self.vectorisers_ = []
        self.places_ = []  # of each vectoriser's column
        blocks = []
        for place, (_, column) in enumerate(X.items()):
            text_of_row, texts = self._factorise_texts(column)
            texts_of_person = csr_matrix((np.ones(len(X), dtype=bool), (person_of_row, text_of_row)))
            for ngrams in self._list_ngrams(texts):
                vectoriser, terms = self._fit_vectoriser(texts, texts_of_person, ngrams, MOST_NGRAMS)
                self.vectorisers_.append(vectoriser)
                self.places_.append(place)
                blocks.append(terms[text_of_row])
        return hstack(blocks, format="csr")

    def transform(self, X: pd.DataFrame) -> csr_matrix:
        blocks = []
        for place, vectoriser in zip(self.places_, self.vectorisers_, strict=True):
            text_of_row, texts = self._factorise_texts(X.iloc[:, place])
            blocks.append(vectoriser.transform(texts)[text_of_row])
        return hstack(blocks, format="csr")

    def _list_ngrams(self, texts: list[str]) -> list[dict[str, Any]]:
        usual = self._choose_ngrams(texts)
        if usual != WORDS_AND_PAIRS:
            return [WORDS_AND_PAIRS, usual]
        return [usual, PIECES_OF_WORDS] if np.mean(list(map(len, texts))) < SHORT_TEXT else [usual]
