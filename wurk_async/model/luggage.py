"""What middleware sends along when its job runs in a child process, where no context follows.

Middleware adds a packer, which is called only if the job does go to a child. What that returns is
pickled, and called in the child for a context manager that the task runs in.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager
from contextvars import ContextVar
from typing import TypeAlias

Piece: TypeAlias = Callable[[], AbstractContextManager[object]]

_packers: ContextVar[tuple[Callable[[], Piece], ...]] = ContextVar("wurk_async.luggage", default=())


def add(packer: Callable[[], Piece]) -> None:
    """For the present attempt, which has a context of its own."""
    if packer not in (packers := _packers.get()):
        _packers.set((*packers, packer))


def pack() -> list[Piece]:
    return [packer() for packer in _packers.get()]
