"""Finds payloads in a live worker's own lists that nothing holds, and puts them back.

One gets there when the reply to a claim is lost. But a claim or a settle that is merely on the
wire looks the same, so:

- the list is read first and the holders second, and a claim between the reads counts as held;
- copies are counted, since a running job does not vouch for its byte-identical twin;
- one sighting proves nothing. A payload moves only if it is still stranded `confirm` seconds
  after it was first seen, and in no more copies than every sighting since has shown.
"""

import logging
import time
from collections import Counter

from wurk_async.store import presence
from wurk_async.store.pipeline import Pipeline
from wurk_async.worker.duty import Duty
from wurk_async.worker.fetcher import Fetcher
from wurk_async.worker.put_back import put_back

logger = logging.getLogger("wurk_async")

_USUAL_INTERVAL = 5.0


class Reconciler(Duty):
    def __init__(self, pipeline: Pipeline, fetcher: Fetcher, confirm: float) -> None:
        self.interval = max(min(_USUAL_INTERVAL, confirm / 3), 0.02)
        self._pipeline = pipeline
        self._fetcher = fetcher
        self._confirm = confirm
        # For each list and payload, when each stranded copy was first seen, oldest first.
        self._sightings: dict[tuple[str, bytes], list[float]] = {}

    async def sweep(self) -> int:
        """Returns how many payloads it put back."""
        stranded = await self._stranded()
        now = time.monotonic()
        earlier, self._sightings = self._sightings, {}
        confirmed: dict[str, list[bytes]] = {}
        for (name, raw), copies in stranded.items():
            seen = earlier.get((name, raw), [])[:copies]
            old_enough = sum(now - at >= self._confirm for at in seen)
            confirmed.setdefault(name, []).extend([raw] * old_enough)
            self._sightings[name, raw] = seen[old_enough:] + [now] * (copies - len(seen))

        moved = await put_back(self._pipeline, confirmed, blamed=True, started=False)
        if moved:
            logger.warning("put back %d claimed job(s) that had never reached this worker", moved)
        return moved

    async def _stranded(self) -> Counter[tuple[str, bytes]]:
        before = Counter(self._fetcher.held_counts())
        lengths = await presence.list_lengths(self._pipeline, self._fetcher.worker)
        await self._fetcher.caught_up()
        too_long = Counter(lengths) - (before | Counter(self._fetcher.held_counts()))
        # A busy list's length can hide a stray, so one that has shown a stray is always read.
        doubtful = too_long.keys() | {name for name, _ in self._sightings}
        if not doubtful:
            return Counter()

        lists = await presence.read_lists(self._pipeline, doubtful)
        await self._fetcher.caught_up()
        held = self._fetcher.held()
        return Counter(
            {
                (name, raw): copies
                for name, raws in lists.items()
                for raw, copies in (Counter(raws) - held.get(name, Counter())).items()
            }
        )
