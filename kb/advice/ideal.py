"""Ideal rankings: the DEA scores of the algorithms on each canonical dataset."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

from kb.advice.cache import cached, stored
from kb.advice.knowledge import Knowledge
from kb.types.criteria import QUALITIES, SKILLS
from kb.types.datasets import Characteristics
from solver.dea.ranker import Ranker
from solver.errors import MetalError, Remedy
from solver.focusing import combine

if TYPE_CHECKING:
    from solver import Ranking

_LEAST_OUTPUT = 0.001


class IdealScores:
    """Scores one dataset at a time as they are needed, so a change of preference waits only for its neighbours."""

    def __init__(self, knowledge: Knowledge, ranker: Ranker) -> None:
        self.knowledge = knowledge
        self.ranker = ranker
        self._scores = np.full(knowledge.status.shape, np.nan)
        self._scored = np.zeros(len(knowledge), dtype=bool)

    def of(self, positions: Iterable[int]) -> np.ndarray:
        """Scores at these positions, NaN for an algorithm with no complete result."""
        positions = list(positions)
        if wanted := [position for position in positions if not self._scored[position]]:
            if found := stored(self._key):  # which spares the import of Pyomo
                self._scores = found["scores"]
                self._scored[:] = True
            else:
                self._score(wanted)
        return self._scores[positions]

    def of_all(self) -> np.ndarray:
        if not self._scored.all():
            self._scores = cached(self._key, lambda: {"scores": self.of(range(len(self.knowledge)))})["scores"]
            self._scored[:] = True
        return self._scores

    def subset(self, positions: np.ndarray) -> IdealScores:
        within = IdealScores(self.knowledge.subset(positions), self.ranker)
        within._scores = self._scores[positions]
        within._scored = self._scored[positions]
        return within

    def truth(self) -> np.ndarray:
        """All ideal rankings, with a run that did not finish in last place."""
        return np.where(np.isin(self.knowledge.status, ("", "ok")), self.of_all(), -np.inf)

    def evidence(self, weights: np.ndarray, target: Characteristics) -> tuple[np.ndarray, np.ndarray]:
        """The weights that are above 0, and their datasets' scores as they count for this target."""
        positions = np.flatnonzero(weights)
        return weights[positions], np.where(self.knowledge.failures(target)[positions], 0.0, self.of(positions))

    def recommend(
        self, weights: np.ndarray, target: Characteristics, among: np.ndarray | bool = True
    ) -> tuple[np.ndarray, np.ndarray]:
        """Eq. 5, and its support. An algorithm that no neighbour knows takes its mean over those `among` that do.

        On panels, where a few results owe much to noise, the neighbours that lack an algorithm count it as middling.
        """
        scores, support = combine(*self.evidence(weights, target))
        if (unknown := support == 0).any():
            witnesses = among & (self.knowledge.status[:, unknown] != "").any(axis=1)
            if witnesses.any():
                scores[unknown] = combine(*self.evidence(witnesses.astype(float), target))[0][unknown]
        if self.knowledge.is_of_panels and not np.isnan(scores).all():
            scores = support * scores + (1 - support) * np.fmin(np.nanmedian(scores), scores)
        return scores, support

    def analysis(self, position: int) -> Ranking:
        """One dataset's ideal ranking in full, with peers, weights and targets."""
        from solver.dea.scoring import rank_array

        complete, table = self._table(position)
        return rank_array(self.ranker, [self.knowledge.algorithms[column] for column in complete], table)

    @property
    def _key(self) -> tuple:
        return "ideal", self.knowledge.digest, self.ranker

    def _score(self, positions: list[int]) -> None:
        from solver.dea.scoring import score_tables

        tables = {position: self._table(position) for position in positions}
        tables = {position: found for position, found in tables.items() if len(found[0])}
        solved = score_tables(self.ranker, [table for _, table in tables.values()])
        for (position, (complete, _)), scores in zip(tables.items(), solved, strict=True):
            if np.isnan(scores).any():
                algorithm = self.knowledge.algorithms[complete[np.isnan(scores)][0]]
                raise MetalError(
                    f"This ranker gives {algorithm} no score on {self.knowledge.records[position].name}.",
                    Remedy("Loosen the bounds, or use a universal model, which scores every algorithm", "model"),
                )
            self._scores[position, complete] = 1 / scores if self.ranker.lower_is_better else scores
        self._scored[positions] = True

    def _table(self, position: int) -> tuple[np.ndarray, np.ndarray]:
        knowledge = self.knowledge
        criteria = self.ranker.criteria
        table = np.column_stack([knowledge.values[name][position] for name in criteria])
        # A cost or level that this dataset mostly lacks is made constant, so that the other criteria decide there.
        is_rare = 2 * (~np.isnan(table)).sum(axis=0) < (finished := knowledge.status[position] == "ok").sum()
        table[:, is_rare & [name not in QUALITIES for name in criteria]] = np.where(finished, 1.0, np.nan)[:, None]
        complete = np.flatnonzero(~np.isnan(table).any(axis=1))
        is_r2 = knowledge.task == "regression" and not knowledge.is_relative[position]
        return complete, _above_zero(self.ranker, is_r2, table[complete])


def dea_scores(ranker: Ranker, is_r2: bool, table: np.ndarray) -> np.ndarray:
    """Of one table's rows, where more is better."""
    from solver.dea.scoring import score_tables

    scores = score_tables(ranker, [_above_zero(ranker, is_r2, table.copy())])[0]
    return 1 / scores if ranker.lower_is_better else scores


def analyse_table(ranker: Ranker, is_r2: bool, names: list[str], table: np.ndarray) -> Ranking:
    """The ranking of one table's rows in full, with peers, weights and targets."""
    from solver.dea.scoring import rank_array

    return rank_array(ranker, names, _above_zero(ranker, is_r2, table.copy()))


def _above_zero(ranker: Ranker, is_r2: bool, table: np.ndarray) -> np.ndarray:
    """Some models need outputs above 0, which R² and skills need not be."""
    if not ranker.is_translation_invariant:
        fits = np.isin(ranker.criteria, ("accuracy", "train_accuracy"))
        skills = np.isin(ranker.criteria, SKILLS)
        table[:, skills | (fits & is_r2)] = (1 + table[:, skills | (fits & is_r2)]) / 2
        table[:, skills | fits] = np.maximum(table[:, skills | fits], _LEAST_OUTPUT)
    return table


def check_ranker(ranker: Ranker) -> None:
    """Refuse restrictions that clash, by scoring a table in which every criterion varies."""
    from solver.dea.scoring import score_tables

    score_tables(ranker, [1 + np.eye(len(ranker.criteria) + 1)[:, 1:]])
