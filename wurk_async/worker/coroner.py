"""Keeps the count of a large dead set's failures fresh, so that it is ready when someone looks.

One worker at a time does this, for about a fiftieth of its time while there is more to count.
"""

import time

from wurk_async.store import history, overview
from wurk_async.store.pipeline import Pipeline
from wurk_async.worker.duty import Duty

# A smaller set is counted within one look.
_LARGE = 10_000
_SHIFT = 0.1


class Coroner(Duty):
    interval = 5.0

    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline

    async def sweep(self) -> None:
        if (await overview.totals([self._pipeline])).dead < _LARGE:
            return
        if not await self._pipeline.submit(history.turn("tally", self.interval)):
            return
        from wurk_async.store.tally import Tally
        from wurk_async.store.walks import DEAD

        tally, stop_at = Tally(self._pipeline, DEAD), time.monotonic() + _SHIFT
        await tally.load()
        async for _ in tally.steps():
            if time.monotonic() > stop_at:
                break
        await tally.save()
