"""The one base class of expected failures."""


class MetalError(Exception):
    """A refusal. Its message names the cause and the remedy, and is shown to the user as it is."""
