"""Which words of a text moved its row's prediction most. It only asks the model for predictions.

A word's effect is what the text loses without it, plus what it brings alone, so words that say the same all count.
"""

import re
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from kb.reading.roles import TEXT_DTYPE
from kb.steps.text import FIRST_IDEOGRAPH, WORD

_WORD = re.compile(rf"[{FIRST_IDEOGRAPH}-\u9fff]{{1,2}}|{WORD}(?:['\u2019]\w+)?")  # ideographs have no spaces
_MOST_WORDS = 3
_MOST_GROUPS = 16  # a text with more words is tried in groups, and then word by word in the strongest of those
_LEAST_SHARE = 0.25  # of the strongest word's effect
_SLICE_ROWS = 200


def find_strongest_words(
    predict: Callable[[pd.DataFrame], np.ndarray],
    rows: pd.DataFrame,
    column: str,
    classes: np.ndarray | None,
    effects: np.ndarray,
) -> list[str | None]:
    """For each row, the few words that do most for its text's effect, the strongest first; None if it has no word.

    `classes` says whose prediction is explained in each row. It and the texts' `effects` have the shape (rows,).
    """
    found: list[str | None] = []
    for start in range(0, len(rows), _SLICE_ROWS):
        part = slice(start, start + _SLICE_ROWS)
        probe = _WordProbe(predict, rows.iloc[part], column, None if classes is None else classes[part])
        found += [", ".join(words) or None for words in probe.find_strongest(np.sign(effects[part]))]
    return found


class _WordProbe:
    """Predicts some rows with words taken out of their texts."""

    def __init__(
        self, predict: Callable[[pd.DataFrame], np.ndarray], rows: pd.DataFrame, column: str, classes: np.ndarray | None
    ) -> None:
        self._predict = predict
        self._rows = rows
        self._column = column
        self._classes = classes
        self._texts = rows[column].fillna("").str.lower().tolist()

    def find_strongest(self, signs: np.ndarray) -> list[list[str]]:
        """Each row's words that move it furthest in the direction of its sign."""
        strongest: list[list[str]] = [[] for _ in self._texts]
        left = {row: list(dict.fromkeys(_WORD.findall(text))) for row, text in enumerate(self._texts)}
        while groups := {row: _split(words) for row, words in left.items() if words}:
            left = {}
            for row, effects in self._measure(groups).items():
                strengths = signs[row] * effects
                order = np.argsort(-strengths, kind="stable")[:_MOST_WORDS]
                kept = [order[0], *(at for at in order[1:] if strengths[at] > abs(_LEAST_SHARE * strengths.max()))]
                strongest[row] = [word for at in kept for word in groups[row][at]]
                if len(strongest[row]) > len(kept):
                    left[row] = strongest[row]
        return strongest

    def _measure(self, groups: dict[int, list[list[str]]]) -> dict[int, np.ndarray]:
        """For each of these rows, the effect of each group of its words, of shape (groups,)."""
        places = []
        texts = []
        for row, of_row in groups.items():
            without = [_remove_words(self._texts[row], group) for group in of_row]
            texts += [self._texts[row], "", *without, *map(" ".join, of_row)]
            places += [row] * (2 + 2 * len(of_row))
        asked = self._rows.iloc[places].copy()
        asked[self._column] = pd.array(texts, TEXT_DTYPE)
        predictions = self._predict(asked)
        if self._classes is not None:
            predictions = predictions[np.arange(len(places)), self._classes[places]]
        effects = {}
        for row, found in zip(groups, np.split(predictions, np.flatnonzero(np.diff(places)) + 1), strict=True):
            whole, empty = found[:2]
            lacking, alone = found[2:].reshape(2, -1)
            effects[row] = (whole - lacking) + (alone - empty)
        return effects


def _split(words: Sequence[str]) -> list[list[str]]:
    """The words in groups of neighbours, each of one word where they are few."""
    size = -(-len(words) // _MOST_GROUPS)
    return [list(words[start : start + size]) for start in range(0, len(words), size)]


def _remove_words(text: str, words: Sequence[str]) -> str:
    removed = set(words)
    return _WORD.sub(lambda word: "" if word[0] in removed else word[0], text)
