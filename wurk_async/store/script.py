"""Ops, and the script that applies a request of them.

An op named `limit.acquire` is a function in `lua/limit.lua`. A request's script is assembled
from only the files that its ops need, so a feature that a request does not use is not even
defined while it runs.
"""

import functools
import hashlib
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, cast

if TYPE_CHECKING:
    from importlib.abc import ResourceLoader

_NEEDS = re.compile(r"\A-- needs: (.*)")

# Lua's `unpack` fails at 8,000 values; this also keeps a script to a few milliseconds.
MAX_BLOBS = 1000


@dataclass(slots=True)
class Op:
    """`params` reach Lua as JSON, where null is not nil, so they leave out what is unset."""

    name: str
    params: dict[str, Any]
    blobs: Sequence[bytes] = ()


class Script:
    """Keeps its parts, which scripts share, since Redis seldom needs the whole."""

    def __init__(self, *parts: str) -> None:
        self._parts = parts
        self.sha = hashlib.sha1(self.source, usedforsecurity=False).hexdigest().encode()

    @property
    def source(self) -> bytes:
        return "\n".join(self._parts).encode()


def params(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


@functools.lru_cache(maxsize=256)
def script_for(op_names: frozenset[str], when_full: bool) -> Script:
    """With `when_full` the script runs even when Redis is out of memory; else it is refused."""
    files: dict[str, str] = {}
    for file in ("keys", *sorted({name.partition(".")[0] for name in op_names}), "run"):
        _include(file, files)
    shebang = "#!lua flags=allow-oom" if when_full else "#!lua"
    return Script(shebang, *files.values())


def _include(file: str, files: dict[str, str]) -> None:
    if file not in files:
        source = _source(file)
        if needs := _NEEDS.match(source):
            for needed in needs[1].split():
                _include(needed, files)
        files[file] = source


@functools.cache
def _source(file: str) -> str:
    path = os.path.join(os.path.dirname(__file__), "lua", f"{file}.lua")
    # The loader also reads from a zip, and unlike `importlib.resources` it is in memory already.
    return cast("ResourceLoader", __spec__.loader).get_data(path).decode()
