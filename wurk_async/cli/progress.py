"""A progress bar on standard error, which appears only once the work has lasted a moment.

Most work ends sooner, and then nothing flickers and nobody waits for `rich` to be imported.
"""

import asyncio
import contextlib
import sys
from collections.abc import Callable
from typing import Self

_DELAY = 0.3


class Bar(contextlib.ExitStack):
    """Only a terminal gets one."""

    def __init__(self, label: str) -> None:
        super().__init__()
        self._label = label
        self._done = 0
        self._total: int | None = None
        self._draw: Callable[[], None] = lambda: None

    def __enter__(self) -> Self:
        if sys.stderr.isatty():
            self.callback(asyncio.get_running_loop().call_later(_DELAY, self._appear).cancel)
        return self

    def advance(self, done: int, total: int) -> None:
        self._done, self._total = done, total
        self._draw()

    def _appear(self) -> None:
        from rich.console import Console
        from rich.progress import MofNCompleteColumn, Progress

        columns = *Progress.get_default_columns(), MofNCompleteColumn()
        bars = Progress(*columns, console=Console(stderr=True), transient=True)
        bar = bars.add_task(self._label, completed=self._done, total=self._total)
        self._draw = lambda: bars.update(bar, completed=self._done, total=self._total)
        self.enter_context(bars)
