"""When periodic jobs are due: at a fixed interval, or as `cron` says."""

import math
from typing import NamedTuple, Protocol


class Ticks(Protocol):
    def after(self, moment: float) -> float:
        """The first tick later than `moment`."""
        ...


class Interval(NamedTuple):
    """Ticks on multiples of `seconds` since the epoch, so every worker agrees on them."""

    seconds: float

    def after(self, moment: float) -> float:
        index = math.floor(moment / self.seconds)
        while (tick := round(index * self.seconds, 3)) <= moment:
            index += 1
        return tick

    def __str__(self) -> str:
        return f"every {self.seconds:g} s"


def latest(ticks: Ticks, since: float, now: float) -> float | None:
    """The last tick after `since` that is due by `now`, without walking a long gap."""
    reach = 1.0
    while (tick := ticks.after(max(since, now - reach))) > now:
        if now - reach <= since:
            return None
        reach *= 4
    while (following := ticks.after(tick)) <= now:
        tick = following
    return tick
