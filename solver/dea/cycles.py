"""Periods that come round again, such as months, weeks or weekdays with no year, and which of them came first."""

import re
from dataclasses import dataclass
from itertools import pairwise


def _number_names(*names: str) -> dict[str, int]:
    """Each name, and each abbreviation of three letters or more, with its position from 1."""
    return {name[:end]: position for position, name in enumerate(names, 1) for end in range(3, len(name) + 1)}


MONTHS = _number_names(
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
_WEEKDAYS = _number_names("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_SEASONS = _number_names("spring", "summer", "autumn", "winter") | {"fall": 3}
_WEEKS = 52  # some years have one more
# The length of the cycle that a word in the label, or in its column's name, stands for
_LENGTH_OF_WORD = {
    **dict.fromkeys(("h", "half"), 2),
    **dict.fromkeys(("q", "qtr", "quarter"), 4),
    **dict.fromkeys(("m", "month"), 12),
    **dict.fromkeys(("w", "wk", "cw", "kw", "week"), _WEEKS),
    "weekday": 7,
}
# Quarters, weekdays, months, periods of four weeks, weeks, and years of two digits
_USUAL_LAST_NUMBERS = (4, 7, 12, 13, 52, 53, 99)
_NUMBERED = re.compile(r"(?P<before>[a-z]*)\W*?(?P<number>\d\d?)(st|nd|rd|th)?\W*(?P<after>[a-z]*)")
_LEAST_TELLING_PERIODS = 4  # any order of three runs round the cycle, forwards or backwards


@dataclass(frozen=True)
class Cycle:
    """`positions` has each period's position in a cycle of `length` steps, with the periods in the table's order."""

    positions: dict[str, int]
    length: int
    is_numbered: bool

    def order_in_time(self) -> list[str]:
        """The periods, earliest first.

        A table that runs round the cycle, forwards or backwards, tells where it starts. One that is shuffled or
        sorted by label does not, and the periods then start after the longest break, if one stands out.
        """
        table = list(self.positions)
        calendar = sorted(table, key=self.positions.__getitem__)
        rotations = [calendar[start:] + calendar[:start] for start in range(len(calendar))]
        is_alphabetical = len(table) > 2 and table == sorted(table, key=str.casefold)
        told = [] if is_alphabetical else [order for order in (table, table[::-1]) if order in rotations]
        shortest = min([*told, *rotations], key=lambda order: sum(self._measure_steps(order)))
        steps = self._measure_steps(shortest)
        is_regular = len(set(steps)) <= 1
        has_long_break = 2 * sum(steps) < self.length
        if table == calendar:
            # Sorting by number puts the weeks 1 and 2 before 51 and 52.
            is_sorted_by_label = len(table) > 2 and (self.is_numbered or is_alphabetical)
            return shortest if is_sorted_by_label and is_regular and has_long_break else table
        if is_regular and len(table) < _LEAST_TELLING_PERIODS:
            return shortest
        if told:
            return told[0]
        return shortest if is_regular or has_long_break or not self.is_numbered else calendar

    def _measure_steps(self, order: list[str]) -> list[int]:
        """The distance from each period to the next, going forwards round the cycle."""
        return [(self.positions[later] - self.positions[earlier]) % self.length for earlier, later in pairwise(order)]


def find_cycle(periods: list[str], column: str) -> Cycle | None:
    """The cycle of these distinct labels, which are in the table's order, or None if they are not of one."""
    texts = [period.casefold().rstrip(".") for period in periods]
    for names in (MONTHS, _WEEKDAYS, _SEASONS):
        if all(text in names for text in texts):
            positions = {period: names[text] for period, text in zip(periods, texts, strict=True)}
            return Cycle(positions, max(names.values()), is_numbered=False)
    matches = [match for text in texts if (match := _NUMBERED.fullmatch(text))]
    words = {match["before"] + match["after"] for match in matches}
    if len(matches) < len(periods) or len(words) > 1 or words & MONTHS.keys():
        return None
    numbers = [int(match["number"]) for match in matches]
    length = _find_length(numbers, [*words, *re.findall("[a-z]+", column.casefold())])
    return Cycle(dict(zip(periods, numbers, strict=True)), length, is_numbered=True) if length else None


def _find_length(numbers: list[int], words: list[str]) -> int | None:
    """The length of the cycle that a word names, or else of one in which the numbers count up and start again."""
    for word in words:
        length = _LENGTH_OF_WORD.get(word)
        if length == _WEEKS and max(numbers) == _WEEKS + 1:
            length = _WEEKS + 1
        if length and min(numbers) >= 1 and max(numbers) <= length:
            return length
    length = max(numbers) - min(numbers) + 1
    counts_up = all((later - earlier) % length == 1 for earlier, later in pairwise(numbers))
    starts_again = numbers[0] > numbers[-1] and min(numbers) <= 1 and max(numbers) in _USUAL_LAST_NUMBERS
    # Two small numbers, such as 4 and 1, are as likely to be listed newest first.
    is_telling = len(numbers) > 2 or max(numbers) >= _WEEKS
    return length if counts_up and starts_again and is_telling else None
