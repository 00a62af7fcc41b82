"""Choose a target's neighbours among the canonical and the recommended datasets, and say why others were not."""

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from kb.advice.engine import Engine
from kb.advice.ranking import Candidates, rank
from kb.types.advice import Advice, Neighbour
from kb.types.characteristics import is_characterised
from kb.types.datasets import DatasetRecord
from solver.errors import MetalError
from solver.focusing import Focus
from solver.names import find_name

_SHORTLIST = 5  # times k: how many of the nearest recommended datasets have their reliability worked out
_MOST_PASSED_OVER = 10


@dataclass(frozen=True)
class EarlierAdvice:
    """The recommended datasets, the ids of those whose advice leaned on the target, and a way to fetch an advice."""

    records: Sequence[DatasetRecord]
    heirs: Collection[int]
    fetch: Callable[[DatasetRecord], Advice | None]


@dataclass
class _Candidate:
    """`bar` says why it may not serve, if it may not. A recommended one is usable once it has been appraised."""

    record: DatasetRecord
    distance: float
    bar: str
    reliability: float | None
    basis: np.ndarray | None = None

    @property
    def is_usable(self) -> bool:
        return not self.bar and (self.record.canonical or self.basis is not None)


def with_neighbours(advice: Advice, own_id: int, engine: Engine, earlier: EarlierAdvice) -> Advice:
    """Eqs. 2 to 4. `own_id` is that of the target's record, or 0 if it has none."""
    candidates = _candidates(advice, own_id, engine, earlier)
    barred = {candidate.record.name for candidate in candidates if candidate.bar}
    for candidate in _shortlist(candidates, advice.focusing.n_neighbours):
        if given := earlier.fetch(candidate.record):
            _appraise(candidate, given, barred, advice, engine)

    ranking = rank(engine.ideal(advice.preferences), advice.characteristics, _as_arrays(candidates), advice.focusing)
    if not len(ranking.focus.indices):
        raise MetalError("No dataset is left to lean on.", "Exclude fewer, or rate some above 0")
    basis = sorted(zip(-ranking.basis, engine.knowledge.index, strict=True))
    return replace(
        advice,
        neighbours=_chosen(candidates, ranking.focus),
        passed_over=_passed_over(candidates, ranking.focus),
        basis={name: -float(weight) for weight, name in basis if weight},
    )


def _candidates(advice: Advice, own_id: int, engine: Engine, earlier: EarlierAdvice) -> list[_Candidate]:
    for name, _, _ in advice.focusing.terms:
        find_name(name, advice.characteristics, "known characteristic of this dataset called")
    geometry = engine.geometry(advice.focusing, advice.characteristics)
    space = geometry.space()
    needs_data = is_characterised(geometry.names)
    place = space.place([advice.characteristics])[0]
    to_recommended = space.between(place, space.place([record.comparable for record in earlier.records]))
    # A user's own table, once measured, stays as near to its next version as it was as a consultation.
    to_canonical = space.to_canonical(place)
    own = [at for at, each in enumerate(engine.knowledge.records) if each.origin == "own"]
    as_twins = space.between(place, space.place([engine.knowledge.characteristics[at] for at in own]))
    to_canonical[own] = np.minimum(to_canonical[own], as_twins)

    def bar(record: DatasetRecord) -> str:
        if record.name in advice.focusing.exclude:
            return "excluded"
        if record.rating == 0:
            return "rated 0"
        if not record.canonical and record.id in earlier.heirs:
            return "its advice was derived from this dataset"
        if not record.canonical and needs_data and not is_characterised(record.comparable):
            return "known by its counts alone"
        return ""

    records = [*engine.knowledge.records, *earlier.records]
    distances = [*to_canonical, *to_recommended]
    return [
        _Candidate(record, math.inf, "the dataset itself", None)
        if record.id == own_id
        else _Candidate(record, float(distance), bar(record), record.reliability)
        for record, distance in zip(records, distances, strict=True)
    ]


def _shortlist(candidates: list[_Candidate], k: int) -> Iterator[_Candidate]:
    """The recommended datasets that could be chosen. Reliability only moves one away, so the far ones are spared."""
    allowed = (candidate for candidate in candidates if not candidate.bar)
    nearest = sorted(allowed, key=lambda candidate: candidate.distance / candidate.record.rating)
    n_canonical = 0
    for candidate in nearest[: (_SHORTLIST + 1) * k]:
        n_canonical += candidate.record.canonical
        if n_canonical < k and not candidate.record.canonical:
            yield candidate


def _appraise(candidate: _Candidate, given: Advice, barred: Collection[str], advice: Advice, engine: Engine) -> None:
    """Work out a recommended dataset's basis and reliability for the advice at hand."""
    usable = engine.knowledge.index.keys() - set(barred)
    basis = {name: weight for name, weight in given.basis.items() if name in usable}
    if given.preferences != advice.preferences:
        candidate.reliability = engine.reliability(replace(given, basis=basis, preferences=advice.preferences))
    candidate.basis = engine.knowledge.weights(basis)
    candidate.reliability = candidate.reliability or 0.0
    if not basis:
        candidate.bar = "rests on datasets that are no longer in use"
    elif not candidate.reliability or candidate.reliability < advice.focusing.threshold:
        candidate.bar = f"reliability under the threshold of {advice.focusing.threshold:g}"


def _as_arrays(candidates: list[_Candidate]) -> Candidates:
    return Candidates(
        distances=np.array([candidate.distance if candidate.is_usable else np.inf for candidate in candidates]),
        reliability=np.array([candidate.reliability or 0.0 for candidate in candidates]),
        ratings=np.array([candidate.record.rating for candidate in candidates]),
        bases={at: candidate.basis for at, candidate in enumerate(candidates) if candidate.basis is not None},
    )


def _chosen(candidates: list[_Candidate], focus: Focus) -> tuple[Neighbour, ...]:
    chosen = zip(focus.indices, focus.focused_distances.tolist(), focus.weights.tolist(), strict=True)
    return tuple(_as_neighbour(candidates[position], focused, weight) for position, focused, weight in chosen)


def _passed_over(candidates: list[_Candidate], focus: Focus) -> tuple[Neighbour, ...]:
    """Those that are no farther than a chosen one, nearest first."""
    chosen = set(focus.indices.tolist())
    reach = max(candidates[position].distance for position in chosen)
    nearer = [each for position, each in enumerate(candidates) if each.distance <= reach and position not in chosen]
    nearer.sort(key=lambda candidate: candidate.distance)
    return tuple(_as_neighbour(each, None, 0.0, _why_not(each)) for each in nearer[:_MOST_PASSED_OVER])


def _why_not(candidate: _Candidate) -> str:
    if candidate.bar:
        return candidate.bar
    if candidate.record.rating < 1:
        return f"moved away by its rating of {candidate.record.rating:g}"
    return "tied with the last neighbour" if candidate.record.canonical else "moved away by its reliability"


def _as_neighbour(candidate: _Candidate, focused: float | None, weight: float, reason: str = "") -> Neighbour:
    record = candidate.record
    distance = candidate.distance
    return Neighbour(
        record.name, record.canonical, distance, focused, candidate.reliability, record.rating, weight, reason
    )
