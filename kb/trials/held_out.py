"""What a model answered on rows that it had not seen."""

import io
import json
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Of one fold. `answers` and what they are, `gives`, come from the pipeline. Only the first folds have `costs`."""

    answers: np.ndarray
    gives: str
    costs: Mapping[str, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.answers.ndim == 2:  # half the room, and a stored fold scores exactly as a fresh one
            object.__setattr__(self, "answers", self.answers.astype(np.float32))

    def packed(self) -> bytes:
        file = io.BytesIO()
        np.savez(file, answers=self.answers, gives=self.gives, costs=json.dumps(self.costs))
        return file.getvalue()

    @staticmethod
    def unpacked(packed: bytes) -> "HeldOut":
        with np.load(io.BytesIO(packed), allow_pickle=False) as archive:
            return HeldOut(archive["answers"], archive["gives"].item(), json.loads(archive["costs"].item()))
