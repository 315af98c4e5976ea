"""Tables for people, JSON for scripts; progress and questions go to standard error.

Job text is never markup, and its control characters are shown as escapes, so a job cannot drive
the terminal.
"""

import asyncio
import contextlib
import dataclasses
import io
import json
import os
import shutil
import signal
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

import click

from wurk_async.cli.progress import Bar

if TYPE_CHECKING:
    from wurk_async.admin import BulkResult

_LONGEST_CELL = 80
_UNITS = ((86_400, "d"), (3600, "h"), (60, "min"))


class Output:
    def __init__(self, as_json: bool) -> None:
        self.as_json = as_json
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")

    def json(self, value: object) -> None:
        click.echo(json.dumps(value, default=_jsonable))

    def say(self, value: object, *lines: str) -> None:
        """`value` as JSON, or else the lines."""
        if self.as_json:
            return self.json(value)
        for line in lines:
            click.echo(printable(line))
        return None

    def note(self, line: str) -> None:
        click.echo(printable(line), err=True)

    def table(
        self,
        value: object,
        rows: Sequence[Mapping[str, object]],
        empty: str = "",
        *,
        to_copy: Sequence[str] = ("id",),
        spare: Sequence[str] = (),
    ) -> None:
        """`value` as JSON, or else the rows under their keys.

        In a narrow terminal, numbers and the columns `to_copy` stay whole, and `spare` ones go.
        """
        if self.as_json or not rows:
            return self.say(value, *filter(None, [empty]))
        from wurk_async.cli import table

        columns = []
        for heading, first in rows[0].items():
            cells = [heading, *(_cell(row[heading], whole=heading == "id") for row in rows)]
            number = type(first) is int
            whole = number or heading in to_copy
            columns.append(table.Column(cells, number, whole, spare=heading in spare))
        room = shutil.get_terminal_size().columns if sys.stdout.isatty() else None
        headings, *body = table.rows(columns, room)
        if room and os.environ.get("TERM") != "dumb":
            headings = click.style(headings, bold=True)
        print(headings, *body, sep="\n")
        sys.stdout.flush()
        return None

    def result(self, result: "BulkResult", verb: str) -> None:
        skipped = (f"Skipped {jobs(count)}: {why}." for why, count in result.reasons.items())
        self.say(result, f"{verb} {jobs(result.done)}.", *skipped)

    @contextlib.contextmanager
    def progress(self, label: str) -> Iterator[Callable[[int, int], None]]:
        """Gives `advance(done, total)`."""
        with Bar(label) as bar:
            yield bar.advance

    @contextlib.contextmanager
    def bulk_progress(self, label: str) -> Iterator[Callable[["BulkResult"], None]]:
        done = 0

        def report(result: "BulkResult") -> None:
            nonlocal done
            done = result.done
            advance(result.scanned, result.total)

        try:
            with self.progress(label) as advance:
                yield report
        except asyncio.CancelledError:
            self.note(f"Stopped after at least {jobs(done)}. Run it again for the rest.")
            raise

    def require_terminal(self) -> None:
        if not sys.stdin.isatty():
            raise click.ClickException("there is no terminal to confirm on; pass --yes to delete")

    def confirm(self, question: str) -> None:
        self.require_terminal()
        # asyncio's handler would only cancel the task, leaving the prompt to wait.
        previous = signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            click.confirm(printable(question), abort=True, err=True)
        finally:
            signal.signal(signal.SIGINT, previous)


def printable(text: str) -> str:
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def indented(lines: Iterable[str]) -> list[str]:
    return [f"    {part}" for line in lines for part in line.split("\n")]


def jobs(count: int) -> str:
    return f"{count:,} job{'' if count == 1 else 's'}"


def duration(seconds: float) -> str:
    size, unit = next((each for each in _UNITS if seconds >= each[0]), (1, "s"))
    return f"{seconds / size:,.1f} {unit}".replace(".0 ", " ")


def _cell(value: object, *, whole: bool) -> str:
    if isinstance(value, datetime):
        ahead = (value - datetime.now(UTC)).total_seconds()
        return f"in {duration(ahead)}" if ahead > 0 else f"{duration(-ahead)} ago"
    text = f"{value:,}" if type(value) is int else str(value)
    return printable(text if whole or len(text) <= _LONGEST_CELL else text[:_LONGEST_CELL] + "...")


def _jsonable(value: Any) -> object:
    if isinstance(value, datetime):
        return value.isoformat()
    return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
