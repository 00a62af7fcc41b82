"""Why an algorithm cannot keep to a consultation's goal, or to its limit on portability."""

from collections.abc import Sequence

from kb.recipes.algorithm import Algorithm
from kb.recipes.catalogue import TRAINABLE, unportable
from kb.types.advice import Advice
from kb.types.recipes import BLEND

_UNPORTABLE = "does not convert to ONNX"


def obstacle_of(name: str, advice: Advice, blend_members: Sequence[str] = ()) -> str:
    """The reason, to follow its name; empty if there is none. The goal judges one that is not ours when it is run."""
    if algorithm := TRAINABLE[advice.task].get(name):
        return obstacle_to(algorithm, advice)
    members = blend_members if name == BLEND else [name]
    return _UNPORTABLE if advice.preferences.must_be_portable and unportable(members, advice.task) else ""


def obstacle_to(algorithm: Algorithm, advice: Advice) -> str:
    """The same for an algorithm that is at hand."""
    if not algorithm.is_portable and advice.preferences.must_be_portable:
        return _UNPORTABLE
    return algorithm.obstacle(advice.metric, advice.goal)


def is_tried_unasked(algorithm: Algorithm, advice: Advice) -> bool:
    """Whether a race or a default fit may take it. On a panel, a trend earns its place only by known-ahead columns."""
    is_idle_trend = algorithm.for_panels and not (
        algorithm.is_forecaster or advice.characteristics.get("n_known_terms")
    )
    return not (is_idle_trend or obstacle_to(algorithm, advice))
