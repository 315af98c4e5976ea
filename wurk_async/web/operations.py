"""Retries and deletions, which go on after their request has been answered.

They share the loop and Redis with the pages, and would slow each of a page's round trips. So
between its steps an operation waits for the pages that are being answered.
"""

import asyncio
import contextlib
import logging
import secrets
from collections import deque
from collections.abc import Awaitable, Callable, Iterator
from typing import TypeAlias

from wurk_async.admin import BulkResult
from wurk_async.admin.moves import OnProgress
from wurk_async.model.errors import WurkError

logger = logging.getLogger("wurk_async")

Work: TypeAlias = Callable[[OnProgress], Awaitable[BulkResult]]

_REMEMBERED = 100
# Most end this soon, and then the next page already shows their outcome.
_WORTH_WAITING = 0.1
_LONGEST_PAUSE = 0.15


class Operation:
    def __init__(
        self, verb: str, subject: str, work: Work, pages: set[asyncio.Future[None]]
    ) -> None:
        self._pages = pages
        self.id = secrets.token_hex(8)
        self.verb = verb
        self.subject = subject
        self.result = BulkResult()
        self.error = ""
        self.task = asyncio.create_task(self._run(work))

    @property
    def running(self) -> bool:
        return not self.task.done()

    async def _run(self, work: Work) -> None:
        try:
            self.result = await work(self._note)
        except WurkError as error:
            self.error = str(error)
        except Exception as error:
            self.error = type(error).__name__
            logger.exception("the dashboard could not %s %r", self.verb, self.subject)
        logger.info("dashboard: %s %r: %d job(s)", self.verb, self.subject, self.result.done)

    async def _note(self, result: BulkResult) -> None:
        self.result = result
        if self._pages:
            await asyncio.wait(self._pages, timeout=_LONGEST_PAUSE)


class Operations:
    def __init__(self) -> None:
        self._running: dict[str, Operation] = {}
        self._recent: deque[Operation] = deque(maxlen=_REMEMBERED)
        self._pages: set[asyncio.Future[None]] = set()

    @contextlib.contextmanager
    def giving_way(self) -> Iterator[None]:
        """Goes around the making of a page."""
        self._pages.add(answered := asyncio.Future[None]())
        try:
            yield
        finally:
            self._pages.remove(answered)
            answered.set_result(None)

    @property
    def busy(self) -> bool:
        return bool(self._running)

    async def start(self, key: str, verb: str, subject: str, work: Work) -> Operation:
        """While one of the same `key` runs, as after a double click, that one is returned."""
        operation = self._running.get(key)
        if operation is None:
            operation = self._running[key] = Operation(verb, subject, work, self._pages)
            operation.task.add_done_callback(lambda _: self._recent.append(self._running.pop(key)))
        await asyncio.wait([operation.task], timeout=_WORTH_WAITING)
        return operation

    def to_show(self, asked_for: str | None) -> list[Operation]:
        return [*self._running.values(), *(each for each in self._recent if each.id == asked_for)]
