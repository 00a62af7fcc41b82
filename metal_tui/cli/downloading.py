"""The one command that downloads anything."""

import click

from kb import service
from kb.types.pretrained import PRETRAINED_MODELS
from metal_tui.cli.options import choice
from metal_tui.cli.printing import say

_MODELS = "\n".join(
    f"{name:<20}{model.megabytes:>4} MB  {model.repository}" for name, model in PRETRAINED_MODELS.items()
)


@click.command(epilog=f"\b\nModels, the most accurate first:\n{_MODELS}")
@click.argument("model", type=choice(PRETRAINED_MODELS), metavar="MODEL")
def download(model: str) -> None:
    """Fetch a pretrained forecaster from the Hugging Face Hub.

    Forecasts then try it where the time allows. It runs on this machine, so none of your data is sent. It is kept in
    your user data folder, or in METAL_WEIGHTS.
    """
    wanted = PRETRAINED_MODELS[model]
    say(f"{model} is {wanted.repository} on the Hugging Face Hub, and takes {wanted.megabytes} MB.")
    say(f"It is in {service.download(model)}. Forecasts now try it where the time allows.")


COMMANDS = (download,)
