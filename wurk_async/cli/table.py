"""Lays out a plain table. rich measures the text; its `Table` takes 35 ms more to import."""

import itertools
import textwrap
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rich.cells import cell_len, chop_cells

_GAP = "  "
# Room for one wide character.
_NARROWEST = 2
_READABLE = 12


class Column(NamedTuple):
    """Its first cell is its heading. One that is `whole` is never folded.

    One that is `spare` is left out if the others would be too narrow to read beside it.
    """

    cells: Sequence[str]
    right: bool = False
    whole: bool = False
    spare: bool = False


def rows(columns: Sequence[Column], room: int | None) -> Iterator[str]:
    """A row is several lines where that makes it fit in `room`."""
    columns = list(columns)
    for index in reversed(range(len(columns))):
        if room and columns[index].spare and _least_room(columns) > room:
            del columns[index]
    widths = _widths(columns, room)
    for cells in zip(*(column.cells for column in columns), strict=True):
        lines = itertools.zip_longest(*map(_folded, cells, widths), fillvalue="")
        yield "\n".join(_GAP.join(map(_padded, line, columns, widths)).rstrip() for line in lines)


def _least_room(columns: Sequence[Column]) -> int:
    widths = zip(columns, _widths(columns, None), strict=True)
    least = (width if column.whole else min(width, _READABLE) for column, width in widths)
    return sum(least) + len(_GAP) * (len(columns) - 1)


def _widths(columns: Sequence[Column], room: int | None) -> list[int]:
    """The widest columns give way first."""
    widths = [max(map(cell_len, column.cells)) for column in columns]
    yielding = [index for index, column in enumerate(columns) if not column.whole]
    excess = sum(widths) + len(_GAP) * (len(widths) - 1) - room if room and yielding else 0
    for _ in range(excess):
        widest = max(yielding, key=widths.__getitem__)
        if widths[widest] > _NARROWEST:
            widths[widest] -= 1
    return widths


def _folded(text: str, width: int) -> list[str]:
    if cell_len(text) <= width:
        return [text]
    lines = textwrap.wrap(text, width, break_long_words=False, break_on_hyphens=False)
    return [part for line in lines for part in chop_cells(line, width)]


def _padded(text: str, column: Column, width: int) -> str:
    space = " " * (width - cell_len(text))
    return space + text if column.right else text + space
