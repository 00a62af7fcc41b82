"""What a back end is asked, and what it answers."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import Enum

import numpy as np

NOBODY = -1
INFEASIBLE = -np.inf
UNBOUNDED = np.inf
UNCERTAIN = np.nan
NEGLIGIBLE_SHARE = 1e-12
POINTS_AT_ONCE = 1000

# Called with the number of points that were solved since the last call.
Tick = Callable[[int], None]


class Programme(Enum):
    """The linear programmes that all the models are made of. programmes.py states them."""

    STEP = "the longest step along a direction that stays in the hull"
    SLACK = "the largest sum of slacks up to the hull"
    SHORTFALL = "minus the least sum of shortfalls that brings a point back to the hull"


@dataclass(frozen=True)
class DeaProblem:
    """One programme, to be solved for each of `points`. Inputs are negated, so more is better in every column.

    Point i has the direction `directions[i]`, and may not use the peer `left_out[i]`.
    The weights must meet `restrictions @ weights >= least`.
    The error of an optimum is judged against its own size plus `yardstick`, unless only the mix is wanted.
    In the `unscaled` columns a peer keeps its value z whatever its share: Σ λ·z >= (Σ λ)·z₀, where z₀ is the point's.
    """

    programme: Programme
    convex: bool
    peers: np.ndarray
    points: np.ndarray
    directions: np.ndarray
    left_out: np.ndarray
    restrictions: np.ndarray
    least: np.ndarray
    yardstick: float = 1.0
    only_mix: bool = False
    unscaled: tuple[int, ...] = ()

    def for_points(self, chosen: np.ndarray | list[int]) -> "DeaProblem":
        return replace(
            self, points=self.points[chosen], directions=self.directions[chosen], left_out=self.left_out[chosen]
        )

    def split_by_unscaled_values(self) -> Iterator[tuple[np.ndarray, "DeaProblem"]]:
        """Equivalent problems with no unscaled column, each beside the indices of its points.

        The constraint is also Σ λ·(z - z₀) >= 0, an ordinary row once the column is measured from z₀. So points with
        the same z₀ share a problem.
        """
        if not self.unscaled:
            yield np.arange(len(self.points)), self
            return
        is_unscaled = np.isin(np.arange(self.peers.shape[1]), self.unscaled)
        origins, groups = np.unique(np.where(is_unscaled, self.points, 0.0), axis=0, return_inverse=True)
        for group, origin in enumerate(origins):
            chosen = np.flatnonzero(groups == group)
            part = self.for_points(chosen)
            yield chosen, replace(part, peers=part.peers - origin, points=part.points - origin, unscaled=())


class Solutions:
    """A row for each point. An optimum is a number, or INFEASIBLE or UNBOUNDED, or UNCERTAIN until one is recorded."""

    def __init__(self, problem: DeaProblem) -> None:
        points, self._columns = problem.points.shape
        rows = self._columns + problem.convex
        self.optima = np.full(points, UNCERTAIN)
        # The variables of the move, and then the exchanges. Only the certificate reads them.
        moves = 1 if problem.programme is Programme.STEP else self._columns
        self.moves = np.zeros((points, moves + len(problem.least)))
        # A basis holds no more peers than the programme has rows. Unused places have a share (λ) of 0.
        self.peers = np.zeros((points, rows), dtype=int)
        self.shares = np.zeros((points, rows))
        self.duals = np.zeros((points, rows))
        # Points on one facet have the same duals, up to a positive factor. The first to be solved leads the rest.
        self.leaders = np.arange(points)

    @property
    def weights(self) -> np.ndarray:
        """Raising a point's value lowers the optimum, so the duals of the envelopment rows are negative."""
        return -self.duals[:, : self._columns]

    def record(self, points: list[int], answers: list[list[float]], peers: Sequence[int]) -> None:
        """An answer lists the optimum, the duals, the moves, the exchanges, and the share of each of `peers`."""
        table = np.array(answers)
        at = np.array(points)
        first_move = 1 + self.duals.shape[1]
        first_share = first_move + self.moves.shape[1]
        self.optima[at] = table[:, 0]
        self.duals[at] = table[:, 1:first_move]
        self.moves[at] = table[:, first_move:first_share]
        answer, peer = np.nonzero(table[:, first_share:] > NEGLIGIBLE_SHARE)
        place = np.arange(len(answer)) - answer.searchsorted(answer)  # counts from 0 within each answer
        self.peers[at[answer], place] = np.take(peers, peer)
        self.shares[at[answer], place] = table[answer, first_share + peer]

    def insert(self, points: np.ndarray, other: "Solutions") -> None:
        """Take over all the solutions of a problem that had only `points`."""
        self.optima[points] = other.optima
        self.moves[points] = other.moves
        self.peers[points] = other.peers
        self.shares[points] = other.shares
        self.duals[points] = other.duals

    def adopt(self, points: np.ndarray, other: "Solutions", chosen: np.ndarray) -> None:
        """Take the peers and shares of `points[chosen]` from the solutions of a problem that had only `points`."""
        self.peers[points[chosen]] = other.peers[chosen]
        self.shares[points[chosen]] = other.shares[chosen]

    def shares_of(self, point: int) -> dict[int, float]:
        pairs = zip(self.peers[point].tolist(), self.shares[point].tolist(), strict=True)
        return {peer: share for peer, share in pairs if share}

    def mix(self, peer_rows: np.ndarray) -> np.ndarray:
        """Σ λ[j]·peer_rows[j] for each point."""
        parts = [slice(start, start + POINTS_AT_ONCE) for start in range(0, len(self.optima), POINTS_AT_ONCE)]
        return np.concatenate([self.shares[part, None] @ peer_rows[self.peers[part]] for part in parts])[:, 0]


def no_tick(solved: int) -> None:
    """For callers that show no progress."""
