"""The time zone of a column's times, so that a new time means what it would have meant in training."""

import re

import numpy as np
import pyarrow.compute as pc

from kb.reading.cells import DistinctCells
from kb.types.reading import NO_ZONE, SEVERAL_ZONES, UTC

WITH_OFFSET = r"(?i)(?P<time>\d:\d\d(?:[.,]\d+)?(?: ?[ap]m)?) ?(?P<offset>z|utc|gmt|[-+]\d\d(?::?\d\d)?)$"


def zone_of(column: DistinctCells, is_date: np.ndarray) -> str:
    """The offset that the column's dates share. Where only some have one, the others were read as UTC."""
    has_offset = column.matching(WITH_OFFSET)
    if not has_offset[is_date].any():
        return NO_ZONE
    if not has_offset[is_date].all():
        return UTC
    offsets = set()
    for written in pc.extract_regex(column.values.filter(is_date), WITH_OFFSET).field("offset").unique().to_pylist():
        digits = re.sub(r"\D", "", written).ljust(4, "0")
        offsets.add(f"{'-' if '-' in written else '+'}{digits[:2]}:{digits[2:]}" if int(digits) else UTC)
    return offsets.pop() if len(offsets) == 1 else SEVERAL_ZONES


def without_offsets(column: DistinctCells) -> DistinctCells:
    return DistinctCells(pc.replace_substring_regex(column.values, WITH_OFFSET, r"\1"), column.codes)


def in_utc(clock_times: np.ndarray, zone: str) -> np.ndarray:
    """The moments at which the zone's clocks show these times. Of an hour that comes twice, the first."""
    import pandas as pd

    summer = np.ones(len(clock_times), dtype=bool)
    moments = pd.DatetimeIndex(clock_times).tz_localize(zone, ambiguous=summer, nonexistent="shift_forward")
    return moments.tz_convert(None).to_numpy()
