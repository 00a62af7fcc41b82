"""A sheet as lines for a terminal. Rich's own tables take ten times as long as ranking their rows does."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import TYPE_CHECKING

from rich.cells import cell_len, chop_cells

from metal_tui.output.text import visible

if TYPE_CHECKING:
    from metal_tui.output.sheet import Sheet

_NARROWEST_TEXT = 8


def drawn(sheet: Sheet, room: int) -> tuple[list[str], str, list[str]]:
    """The headings, the rule and the rows. Where they are too wide, columns move closer, and then text is folded."""
    fields = sheet.shown_fields
    rows = sheet.shown_rows()
    headings = [visible(field.heading) for field in fields]
    are_numbers = list(map(sheet.is_numeric, fields))
    widths = [max(map(_width, column)) for column in zip(headings, *rows, strict=True)]
    gap = "  " if sum(widths) + 2 * (len(widths) - 1) <= room else " "
    texts = [at for at, is_number in enumerate(are_numbers) if not is_number]
    for _ in range(sum(widths) + len(widths) - 1 - room if texts else 0):
        widest = max(texts, key=widths.__getitem__)
        if widths[widest] > _NARROWEST_TEXT:
            widths[widest] -= 1
    plain = gap.join(f"{{:{'>' if right else '<'}{width}}}" for right, width in zip(are_numbers, widths, strict=True))
    whole = sum(widths) + len(gap) * (len(widths) - 1)

    def lines(cells: Sequence[str]) -> Iterator[str]:
        if len(line := plain.format(*cells)) == whole and line.isascii():
            yield line.rstrip()
            return
        for parts in zip_longest(*map(folded, cells, widths), fillvalue=""):
            spaces = (" " * (width - _width(part)) for part, width in zip(parts, widths, strict=True))
            yield gap.join(
                s + p if right else p + s for p, s, right in zip(parts, spaces, are_numbers, strict=True)
            ).rstrip()

    return list(lines(headings)), "─" * whole, [line for row in rows for line in lines(row)]


def folded(text: str, width: int) -> list[str]:
    if _width(text) <= width:
        return [text]
    return [piece for line in textwrap.wrap(text, width, break_on_hyphens=False) for piece in chop_cells(line, width)]


def _width(text: str) -> int:
    return len(text) if text.isascii() else cell_len(text)
