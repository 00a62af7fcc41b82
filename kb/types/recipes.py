"""What exactly was trained, as a run records it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

BLEND = "blend"
REWEIGHTED = "/reweighted"  # ends the name of an algorithm whose rows are weighted for fairness


@dataclass(frozen=True)
class Recipe:
    """`version` is the catalogue's, or an own algorithm's import path. A blend has `members` with weights instead.

    `loss` names what it was trained for, where that is not the usual. `code` is a digest of its settings, its source
    and its libraries' versions. An import may know none of these.
    """

    version: str = ""
    loss: str = ""
    code: str = ""
    members: Mapping[str, float] = field(default_factory=dict)

    def __str__(self) -> str:
        """For people to read. Nothing parses it."""
        members = ", ".join(f"{name} {weight:g}" for name, weight in self.members.items())
        return (members or self.version) + (f", for {self.loss} errors" if self.loss else "")
