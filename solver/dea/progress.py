"""Count a study's work for whoever shows its progress."""

from collections.abc import Callable

# Called with the work that is done and its total. It may raise to stop the work.
Progress = Callable[[int, int], None]
PROGRESS_REPORTS = 200


class Meter:
    """One unit's score is one piece of work, and so is its score in one draw of the bootstrap."""

    def __init__(self, total: int, progress: Progress | None) -> None:
        self._total = total
        self._progress = progress
        self._interval = max(1, total // PROGRESS_REPORTS)
        self._done = 0.0
        self._reported = 0
        self._report(0)

    def advance(self, work: float) -> None:
        """Work of 0 is reported at once, which gives the caller a chance to stop."""
        self._done += work
        done = min(int(self._done), self._total - 1)
        if work == 0 or done >= self._reported + self._interval:
            self._report(done)

    def pass_on_stops(self, solved: int) -> None:
        """The tick of work that is not counted, but should give the caller the same chances to stop."""
        if solved == 0:
            self.advance(0)

    def finish(self) -> None:
        self._report(self._total)

    def _report(self, done: int) -> None:
        self._reported = done
        if self._progress:
            self._progress(done, self._total)
