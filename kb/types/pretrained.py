"""The pretrained forecasters that METAL can use, once a user has their weights."""

from dataclasses import dataclass


@dataclass(frozen=True)
class PretrainedModel:
    """`repository` is its name on the Hugging Face Hub, and `megabytes` the size of its weights.

    It forecasts `n_steps` in one pass, and takes `patch_seconds` of one core for each 16 values that it reads.
    """

    title: str
    repository: str
    megabytes: int
    n_steps: int
    patch_seconds: float


# By the id of the algorithm, the most accurate first.
PRETRAINED_MODELS = {
    "chronos_2": PretrainedModel("Chronos-2", "amazon/chronos-2", 478, 1024, 0.004),
    "chronos_bolt_small": PretrainedModel("Chronos-Bolt small", "amazon/chronos-bolt-small", 191, 64, 0.0008),
    "chronos_bolt_tiny": PretrainedModel("Chronos-Bolt tiny", "amazon/chronos-bolt-tiny", 35, 64, 0.0002),
}
