"""Which jobs a search or a bulk action is about."""

import functools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, TypedDict

from wurk_async.model import payload, stored
from wurk_async.model.errors import MalformedJobError, OptionTypeError
from wurk_async.model.payload import Fields
from wurk_async.store.walks import Cut, Entry

# What a job may be called without its payload saying so.
_OF_GARBAGE = (stored.MALFORMED, MalformedJobError.__name__)
_IMPLIED = (*_OF_GARBAGE, stored.queue_of({}), str(True))
# What JSON writes as it is, unless as \u and a number.
_PLAIN_NAME = re.compile(r"[A-Za-z_][\w:.-]*", re.ASCII)
_PLAIN_ID = re.compile(r"[\w:.-]+", re.ASCII)
_PLAIN_TEXT = re.compile(r'[^"\\/\x00-\x1f]+')


class Criteria(TypedDict, total=False):
    """A job must meet all that are given. Only `text` matches a part, and ignores case."""

    text: str | None
    task: str | None
    error: str | None
    queue: str | None
    id: str | None
    before: datetime | None


@dataclass(frozen=True)
class Filter:
    text: str | None = None
    task: str | None = None
    error: str | None = None
    queue: str | None = None
    id: str | None = None
    before: datetime | None = None

    def __post_init__(self) -> None:
        for name in ("text", "task", "error", "queue", "id"):
            if not isinstance(value := getattr(self, name), str | None):
                raise OptionTypeError(f"{name} must be text, not {value!r}")
        if self.before is not None and not getattr(self.before, "tzinfo", None):
            raise OptionTypeError(f"before must be a datetime with a zone, not {self.before!r}")

    @property
    def ceiling(self) -> Cut | None:
        return Cut(self.before.timestamp()) if self.before else None

    def candidates(self, entries: Sequence[Entry]) -> Sequence[Entry]:
        """Those that may match. Most others can be told by their bytes, without decoding them."""
        for word in self._words:
            entries = [each for each in entries if word in each.raw or b"\\u" in each.raw]
        if needle := self._needle:
            entries = [
                each
                for each in entries
                if needle in (text := each.raw.decode(errors="backslashreplace").casefold())
                or "\\u" in text
            ]
        return entries

    @functools.cached_property
    def _words(self) -> list[bytes]:
        names = [name for name in (self.task, self.error, self.queue) if name not in _IMPLIED]
        words = [name for name in names if name and _PLAIN_NAME.fullmatch(name)]
        if self.id and _PLAIN_ID.fullmatch(self.id) and not self.id.startswith(stored.MALFORMED_ID):
            words.append(self.id)
        return [word.encode() for word in words]

    @functools.cached_property
    def _needle(self) -> str:
        """The longest piece of `text` that a matching payload must hold."""
        text = (self.text or "").casefold()
        if text.startswith(stored.MALFORMED_ID) or any(text in n.casefold() for n in _OF_GARBAGE):
            return ""
        return max(_PLAIN_TEXT.findall(text), key=len, default="")

    def match(self, raw: bytes) -> Fields | None:
        """The job's fields, if it is one of those wanted. `before` is the walk's to apply."""
        fields = stored.read(raw)
        wanted = (
            (self.task is None or self.task == stored.task_of(fields))
            and (self.error is None or self.error == stored.error_of(fields))
            and (self.queue is None or self.queue == stored.queue_of(fields))
            and (self.id is None or self.id == stored.id_of(fields))
            and (not self.text or _mentions(fields, self.text))
        )
        return fields if wanted else None


def _mentions(fields: Fields, text: str) -> bool:
    """Ids match only whole, or a search for 42 would find one job in ten by chance."""
    if text in (fields["jid"], payload.own(fields).get("id")):
        return True
    needle = text.casefold()
    names = ("class", "wrapped", "queue", "error_class", "error_message", "args", "kwargs", "meta")
    if fields["class"] == stored.MALFORMED:
        # Why it is not a job is not among its bytes, so `candidates` could not find that.
        fields = fields | {"error_message": ""}
    values = [fields[name] for name in names if fields.get(name)]
    return any(needle in leaf.casefold() for leaf in _leaves(values))


def _leaves(values: list[Any]) -> Iterator[str]:
    while values:
        value = values.pop()
        if isinstance(value, dict):
            values += [*value, *value.values()]
        elif isinstance(value, list):
            values += value
        else:
            yield value if isinstance(value, str) else payload.dump(value).decode()
