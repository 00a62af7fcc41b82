"""Chronos, for pretrained forecasters: where their weights lie, and how they are fetched and loaded.

Only `download_weights` uses the network. A model file holds forecasts alone, so this is none of `LIBRARIES`.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from kb.types.pretrained import PRETRAINED_MODELS

PACKAGE = "chronos"
DISTRIBUTION = "chronos-forecasting"

_FILES = ("config.json", "model.safetensors")  # neither is code or a pickle


def locate_weights(name: str) -> Path:
    """The folder in which the files of this pretrained model belong."""
    from platformdirs import user_data_path  # here, so that the script of another forecaster does not need it

    parent = Path(os.environ.get("METAL_WEIGHTS") or user_data_path("metal") / "weights")
    return parent.expanduser().absolute() / PRETRAINED_MODELS[name].repository.partition("/")[2]


def has_weights(name: str) -> bool:
    return all(os.path.isfile(locate_weights(name) / file) for file in _FILES)


def describe_remedy(name: str) -> str:
    """How to get this model's weights, as a sentence with no full stop."""
    return (
        f"To fetch them ({PRETRAINED_MODELS[name].megabytes} MB), run: metal download {name}. "
        f"Or put {' and '.join(_FILES)} into {locate_weights(name)}"
    )


def download_weights(name: str) -> None:
    """Fetch the model's files from the Hugging Face Hub, with no token and no telemetry."""
    from huggingface_hub import hf_hub_download

    with _switch_on("HF_HUB_DISABLE_TELEMETRY"):
        for file in _FILES:
            hf_hub_download(PRETRAINED_MODELS[name].repository, file, local_dir=locate_weights(name), token=False)


def load_pipeline(name: str) -> Any:
    """The model's `BaseChronosPipeline`, from its folder alone."""
    from chronos import BaseChronosPipeline

    with _switch_on("HF_HUB_OFFLINE"):
        return BaseChronosPipeline.from_pretrained(
            locate_weights(name),
            trust_remote_code=False,
            use_safetensors=True,
            attn_implementation="sdpa",  # or config.json could name a kernel on the Hub, which is code
        )


@contextmanager
def _switch_on(setting: str) -> Iterator[None]:
    """Switch on a setting of the Hub's client. Its environment variable is read only once, and would outlast us."""
    from huggingface_hub import constants

    before = getattr(constants, setting)
    setattr(constants, setting, True)
    try:
        yield
    finally:
        setattr(constants, setting, before)
