"""The ways in which the ranker refuses."""

from solver.errors import MetalError


class RankerError(MetalError):
    """The settings of a ranker do not fit together."""


class PreferenceError(RankerError):
    """The text of a preference is wrong at `column` (counted from 1). The message draws a caret under the spot."""

    def __init__(self, reason: str, text: str, column: int) -> None:
        one_line = "".join(" " if character.isspace() else character for character in text)
        super().__init__(f"{reason}\n  {one_line}\n  {' ' * (column - 1)}^ column {column}")
        self.reason, self.text, self.column = reason, text, column

    def __reduce__(self) -> tuple:
        return type(self), (self.reason, self.text, self.column)


class ClashError(RankerError):
    """No weights meet all of `preferences`, though some meet all but any one of them."""

    def __init__(self, message: str, preferences: tuple[str, ...] = ()) -> None:
        super().__init__(message)
        self.preferences = preferences


class TableError(MetalError):
    """The table cannot be ranked as it is."""


class BackEndError(MetalError):
    """The linear programming solver is missing, or gave no answer."""
