"""A job on the wire: one JSON object, in Sidekiq's format.

What Sidekiq has no field for sits in one nested object, `wurk`, so that it cannot collide with
a Ruby program's own options, and a job that uses none of it is recognised by one look-up.
"""

import json
import math
import os
from typing import Any, TypeAlias

import orjson

from wurk_async.model.errors import MalformedJobError

Fields: TypeAlias = dict[str, Any]

MAX_BYTES = 16 * 1024 * 1024
MAX_DEPTH = 100

_NUMBER = (int, float)
_BASIC = frozenset({"class", "args", "jid", "queue", "created_at", "enqueued_at"})
_OPTIONAL_TYPES: dict[str, tuple[type, ...]] = {
    "kwargs": (dict,),
    "meta": (dict,),
    "wurk": (dict,),
    "retry": (bool, int),
    "retry_count": (int,),
    "retry_for": _NUMBER,
    "retry_queue": (str,),
}
_OWN_TYPES: dict[str, tuple[type, ...]] = {
    **dict.fromkeys(("id", "unique", "batch", "lost", "executor"), (str,)),
    **dict.fromkeys(("deaths", "strikes"), (int,)),
    **dict.fromkeys(("keep", "first_due_at"), _NUMBER),
    **dict.fromkeys(("timeout", "backoff"), (dict,)),
    "gates": (list,),
}
_EXACT = frozenset({str, int, bool, type(None)})
# Every digit as 0, and all that can come before a number as a comma.
_SHAPE_OF_NUMBERS = bytes.maketrans(b"123456789:[- \t\r\n", b"0" * 9 + b"," * 7)
_LONG_NUMBER = b"," + b"0" * 19
_spare_ids: list[str] = []
os.register_at_fork(after_in_child=_spare_ids.clear)


def new_id() -> str:
    """24 random hex digits, drawn in bulk because each draw is a system call."""
    while True:
        try:
            return _spare_ids.pop()
        except IndexError:
            _spare_ids.extend(os.urandom(12 * 64).hex(" ", 12).split())


def load(raw: bytes) -> Fields:
    try:
        fields = orjson.loads(raw)
    except orjson.JSONDecodeError:
        fields = _load_exactly(raw)
    if not (
        type(fields) is dict
        and type(fields.get("class")) is str
        and type(fields.get("jid")) is str
        and type(args := fields.get("args")) is list
    ):
        raise MalformedJobError("a job is a JSON object with class, jid and a list of args")
    basic = _BASIC.issuperset(fields)
    # orjson reads an integer past 64 bits as a float, and other producers may send one.
    may_be_rounded = not (basic and _EXACT.issuperset(map(type, args)))
    if may_be_rounded and _LONG_NUMBER in raw.translate(_SHAPE_OF_NUMBERS):
        fields = _load_exactly(raw)
    if not basic:
        _check_types(fields, _OPTIONAL_TYPES)
        if abs(fields.get("retry_count") or 0) >= 2**31:
            raise MalformedJobError("the job's retry_count is out of range")
        if own := fields.get("wurk"):
            _check_types(own, _OWN_TYPES)
    return fields  # type: ignore[no-any-return]


def dump(value: object) -> bytes:
    """Encodes what `load` gave, including the large integers and surrogates orjson refuses."""
    try:
        return orjson.dumps(value)
    except orjson.JSONEncodeError:
        pass
    try:
        return json.dumps(value, separators=(",", ":")).encode()
    except RecursionError:
        raise MalformedJobError("the payload is nested too deeply to be rewritten") from None


def timestamp(value: object) -> float | None:
    """Seconds since the epoch. Sidekiq 8 writes integer milliseconds, older ones float seconds."""
    if type(value) is float:
        return value
    return value / 1000 if type(value) is int and abs(value) < 2**63 else None


def due_at(fields: Fields) -> float | None:
    """When the current attempt became due."""
    return timestamp(fields.get("enqueued_at")) or timestamp(fields.get("created_at"))


def first_due_at(fields: Fields) -> float | None:
    return own(fields).get("first_due_at") or due_at(fields)


def own(fields: Fields) -> Fields:
    return fields.get("wurk") or {}


def amend_own(fields: Fields, **changes: object) -> None:
    """Sets fields of the `wurk` object; `None` removes one."""
    section = own(fields) | changes
    for name, value in changes.items():
        if value is None:
            del section[name]
    if section:
        fields["wurk"] = section
    else:
        fields.pop("wurk", None)


def make_due(fields: Fields, at: float) -> None:
    """Starts a new attempt's wait, remembering where the job's deadline counts from."""
    amend_own(fields, first_due_at=first_due_at(fields))
    fields["enqueued_at"] = at


def _load_exactly(raw: bytes) -> Any:
    try:
        fields = json.loads(raw.decode(), parse_float=_finite, parse_constant=_finite)
        if isinstance(fields, dict):
            # Arguments may hold anything, but these fields are passed on to Redis by themselves.
            orjson.dumps([fields.get(name) for name in ("jid", "class", "retry_queue", "wurk")])
    except (ValueError, TypeError, RecursionError) as error:
        raise MalformedJobError(f"the payload cannot be read: {error}") from None
    return fields


def _finite(text: str) -> float:
    if not math.isfinite(value := float(text)):
        raise ValueError(f"{text[:20]} is not a finite number")
    return value


def _check_types(fields: Fields, expected: dict[str, tuple[type, ...]]) -> None:
    for name in fields.keys() & expected.keys():
        if fields[name] is not None and type(fields[name]) not in expected[name]:
            raise MalformedJobError(f"the job's {name} is a {type(fields[name]).__name__}")
