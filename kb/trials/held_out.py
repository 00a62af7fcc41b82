"""What a model predicted for the rows that it had not seen."""

import io
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from kb.steps.splitting import Fold, Relation
from kb.trials.scoring import ScoredRows
from kb.types.criteria import ONNX_LATENCY, READING_LATENCY

_FOR_EACH_MODEL = ("train_time", "test_time", "model_size", "latency", ONNX_LATENCY)


@dataclass(frozen=True, eq=False)
class HeldOut:
    """A pipeline's `predictions` for the test rows of one fold, and their `kind`. Only the first folds have `costs`."""

    predictions: np.ndarray
    kind: str
    costs: Mapping[str, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.predictions.ndim == 2:  # half the room, and a stored fold scores exactly as a fresh one
            object.__setattr__(self, "predictions", self.predictions.astype(np.float32))


def multiply_costs(costs: Mapping[str, float], factor: float) -> dict[str, float]:
    """The costs of so many times as many fold models. They are trained in turn, and a row is read only once."""
    multiplied = {name: factor * value if name in _FOR_EACH_MODEL else value for name, value in costs.items()}
    if "latency" in costs:
        multiplied["latency"] -= (factor - 1) * min(costs.get(READING_LATENCY, 0), costs["latency"])
    return multiplied


def pack_fold(fold: HeldOut) -> bytes:
    """The fold as a knowledge base stores it. The names in the archive are part of that format."""
    file = io.BytesIO()
    np.savez(file, answers=fold.predictions, gives=fold.kind, costs=json.dumps(fold.costs))
    return file.getvalue()


def unpack_fold(packed: bytes) -> HeldOut:
    """The fold that `pack_fold` has packed."""
    with np.load(io.BytesIO(packed), allow_pickle=False) as archive:
        return HeldOut(archive["answers"], archive["gives"].item(), json.loads(archive["costs"].item()))


def join_folds(
    held_out: Sequence[HeldOut], folds: Sequence[Fold], labels: np.ndarray, relation: Relation, positive: int | None
) -> ScoredRows:
    """The test rows of these folds, one fold after the other, with their predictions. Each fold is one block."""
    places = np.concatenate([fold.test for fold in folds])
    numbers = np.repeat(np.arange(len(folds)), [len(fold.test) for fold in folds])
    return ScoredRows(
        truth=labels[places],
        predictions=np.concatenate([fold.predictions for fold in held_out], dtype=float),
        kind=held_out[0].kind,
        weights=np.ones(len(places)) if relation.weights is None else relation.weights[places],
        periods=numbers,
        blocks=numbers,
        positive=positive,
        in_time=relation.times is not None,
    )
