"""What an algorithm gave on the rows that it had not seen, fold by fold, and the measurement that follows from it."""

import io
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from kb.types.criteria import QUALITIES
from kb.types.runs import Measurement

_ARRAYS = ("predicted", "scores", "balanced", "medians")


@dataclass(frozen=True, eq=False)
class Answers:
    """For the rows of a test. `scores` has a column for every class, and holds probabilities if `are_probabilities`."""

    predicted: np.ndarray
    scores: np.ndarray | None = None
    are_probabilities: bool = False
    balanced: np.ndarray | None = None  # the classes that it gives when all count alike
    medians: np.ndarray | None = None  # the numbers that it gives when it is trained for absolute errors

    @staticmethod
    def joined(parts: Sequence["Answers"]) -> "Answers":
        def whole(field: str) -> Any:
            pieces = [getattr(part, field) for part in parts]
            return None if any(piece is None for piece in pieces) else np.concatenate(pieces)

        return Answers(are_probabilities=parts[0].are_probabilities, **{field: whole(field) for field in _ARRAYS})


@dataclass(frozen=True, eq=False)
class FoldResult:
    """`scores` are this fold's, and `so_far` those of it and all folds before it. Only the first few have `costs`."""

    answers: Answers
    scores: Mapping[str, float]
    so_far: Mapping[str, float]
    costs: Mapping[str, float]

    @property
    def size(self) -> int:
        """About as many bytes as it takes when packed."""
        return self.answers.predicted.nbytes + (0 if self.answers.scores is None else 4 * self.answers.scores.size)

    def packed(self) -> bytes:
        arrays = {name: array for name in _ARRAYS if (array := getattr(self.answers, name)) is not None}
        facts = json.dumps([self.answers.are_probabilities, self.scores, self.so_far, self.costs])
        if "scores" in arrays:
            arrays["scores"] = arrays["scores"].astype(np.float32)
        np.savez(file := io.BytesIO(), facts=facts, **arrays)
        return file.getvalue()

    @staticmethod
    def unpacked(packed: bytes) -> "FoldResult":
        with np.load(io.BytesIO(packed), allow_pickle=False) as archive:
            arrays = dict(archive)
        are_probabilities, *figures = json.loads(arrays.pop("facts").item())
        if "scores" in arrays:
            arrays["scores"] = arrays["scores"].astype(float)
        return FoldResult(Answers(are_probabilities=are_probabilities, **arrays), *figures)


def measurement_of(algorithm: str, rows: int, results: Sequence[FoldResult]) -> Measurement:
    """A cost is the least that was seen, because a first call and a busy machine only ever add to it."""
    costs, scores = by_name([result.costs for result in results]), by_name([result.scores for result in results])
    values = dict(results[-1].so_far)
    values |= {name: float(np.mean(seen) if name == "train_accuracy" else min(seen)) for name, seen in costs.items()}
    spread = {name: float(np.std(seen, ddof=1)) for name, seen in (scores | costs).items() if len(seen) > 1}
    by_fold = {
        name: np.diff(np.arange(1, len(results) + 1) * so_far, prepend=0).tolist()
        for name, so_far in by_name([result.so_far for result in results]).items()
        if name in QUALITIES and len(so_far) == len(results)
    }
    return Measurement(algorithm, "ok", values, spread, rows, len(results), by_fold=by_fold)


def by_name(figures: Sequence[Mapping[str, float]]) -> dict[str, list[float]]:
    return {name: [each[name] for each in figures if name in each] for name in sorted(set().union(*figures))}
