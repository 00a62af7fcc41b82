"""Why an algorithm cannot keep to a consultation's goal."""

from kb.recipes.catalogue import WITH_VARIANTS
from kb.types.advice import Advice


def obstacle_of(name: str, advice: Advice) -> str:
    """The reason, to follow its name; empty if there is none. One that is not ours is judged when it is run."""
    algorithm = WITH_VARIANTS[advice.task].get(name)
    return algorithm.obstacle(advice.metric, advice.goal) if algorithm else ""
