"""Choose a target's neighbours among the canonical and the recommended datasets."""

from dataclasses import dataclass

import numpy as np
from sqlite_utils import Database

from kb.advice.engine import Engine
from kb.advice.features import is_characterised
from kb.advice.knowledge import Characteristics
from kb.advice.model import Focusing, Neighbour
from kb.advice.profiles import Profile
from kb.store import consultations, datasets
from kb.store.datasets import Record
from solver.errors import MetalError
from solver.focusing import focus_on
from solver.names import find_name

_SHORTLIST = 5  # times k: how many of the nearest recommended datasets have their reliability worked out
_MOST_PASSED_OVER = 10


@dataclass(frozen=True)
class Neighbourhood:
    neighbours: tuple[Neighbour, ...]
    passed_over: tuple[Neighbour, ...]
    basis: dict[str, float]


def choose_neighbours(
    db: Database, engine: Engine, target: Characteristics, own_id: int, focusing: Focusing, profile: Profile
) -> Neighbourhood:
    """Eqs. 2 to 4. `own_id` is the target's record, or 0 if it has none."""
    knowledge, k = engine.knowledge, focusing.n_neighbours
    for name, _, _ in focusing.terms:
        find_name(name, target, "known characteristic of this dataset called")
    geometry = engine.geometry(focusing, target)
    recommended = datasets.select(db, *consultations.recommended_condition(knowledge.task))
    records = [*knowledge.records, *recommended]
    space = geometry.space()
    place = space.place([target])[0]
    others = space.place([record.comparable for record in recommended])
    distances = np.concatenate([space.to_canonical(place), space.between(place, others)])
    distances[[record.id == own_id for record in records]] = np.inf

    needs_data = is_characterised(dict.fromkeys(geometry.names, 0))
    reasons = _bars(db, records, own_id, focusing, needs_data)
    barred = {record.name for record, reason in zip(records, reasons, strict=True) if reason}
    quality = np.array([record.quality for record in records])
    allowed = np.array([not reason for reason in reasons])
    reliability = np.array([float(record.canonical) for record in records])
    bases = {position: {record.name: 1.0} for position, record in enumerate(knowledge.records)}

    # Reliability only ever moves a dataset away, so only those that are near enough without it are looked at.
    hopeful = focus_on(distances, (_SHORTLIST + 1) * k, allowed.astype(float), quality).indices
    canonical_so_far = np.cumsum(hopeful < len(knowledge))
    for position in hopeful[(hopeful >= len(knowledge)) & (canonical_so_far < k)]:
        record = records[position]
        footing = consultations.footing(db, record.id)
        basis = {name: weight for name, weight in footing.basis.items() if name not in barred}
        stated = record.reliability
        if footing.preferences != profile:
            stated = engine.reliability(basis, footing.focused_distances, record.comparable, footing.focusing, profile)
        if not basis:
            reasons[position] = "rests on datasets that are no longer in use"
        elif not stated or stated < focusing.threshold:
            reasons[position] = f"reliability under the threshold of {focusing.threshold:g}"
        bases[position] = {name: weight / sum(basis.values()) for name, weight in basis.items()}
        reliability[position] = stated or 0.0

    usable = np.where([not reason for reason in reasons], distances, np.inf)
    focus = focus_on(usable, k, reliability, quality, focusing.threshold)
    if not len(focus.indices):
        raise MetalError("No dataset is left to lean on. Exclude fewer, or rate some above 0.")

    def listed(position: int, weight: float = 0.0, reason: str = "") -> Neighbour:
        record, distance = records[position], float(distances[position])
        stated = float(reliability[position]) if position in bases else record.reliability
        focused = distance / float(reliability[position] * quality[position]) if not reason else None
        return Neighbour(record.name, record.canonical, distance, focused, stated, record.quality, weight, reason)

    flat: dict[str, float] = {}
    for position, weight in zip(focus.indices, focus.weights, strict=True):
        for name, share in bases[position].items():
            flat[name] = flat.get(name, 0.0) + float(weight * share)
    nearer = np.setdiff1d(np.flatnonzero(distances <= distances[focus.indices].max()), focus.indices)
    nearer = nearer[np.argsort(distances[nearer], kind="stable")][:_MOST_PASSED_OVER]
    return Neighbourhood(
        tuple(listed(position, float(weight)) for position, weight in zip(focus.indices, focus.weights, strict=True)),
        tuple(listed(position, reason=reasons[position] or _outweighed(records[position])) for position in nearer),
        {name: weight for name, weight in sorted(flat.items(), key=lambda item: (-item[1], item[0])) if weight},
    )


def _bars(db: Database, records: list[Record], own_id: int, focusing: Focusing, needs_data: bool) -> list[str]:
    """Why each dataset may not serve, if it may not."""
    derived = consultations.derived_from(db, own_id)

    def bar(record: Record) -> str:
        if record.id == own_id:
            return "the dataset itself"
        if record.name in focusing.exclude:
            return "excluded"
        if record.quality == 0:
            return "rated 0"
        if not record.canonical and record.id in derived:
            return "its advice was derived from this dataset"
        if not record.canonical and needs_data and not is_characterised(record.comparable):
            return "known by its counts alone"
        return ""

    return [bar(record) for record in records]


def _outweighed(record: Record) -> str:
    if record.quality < 1:
        return f"moved away by its rating of {record.quality:g}"
    return "tied with the last neighbour" if record.canonical else "moved away by its reliability"
