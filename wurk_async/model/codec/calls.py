"""A task's signature as a codec: it checks a call, and converts its arguments and result."""

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import orjson

from wurk_async.model.codec import plain
from wurk_async.model.codec.annotations import Names
from wurk_async.model.codec.plain import Unfit
from wurk_async.model.errors import SerializationError
from wurk_async.model.payload import MAX_BYTES

if TYPE_CHECKING:
    from wurk_async.model.codec.typed import TypedCodec

_MAX_SHAPES = 256


class Slot:
    """One value of a call: what to call it in an error, and how it travels."""

    def __init__(self, label: str, codec: "TypedCodec | None" = None, hint: str = "") -> None:
        self.label = label
        self.codec = codec
        self.hint = hint

    def encode(self, value: Any) -> Any:
        try:
            if self.codec:
                return self.codec.encode(value)
            plain.check(value)
        except Unfit as unfit:
            raise SerializationError(f"{self.label} {unfit}{self.hint}") from None
        return value

    def decode(self, value: Any) -> Any:
        try:
            return self.codec.decode(value) if self.codec else value
        except Unfit as unfit:
            raise SerializationError(f"{self.label} {unfit}") from unfit.__cause__

    def dump(self, value: Any) -> bytes:
        encoded = orjson.dumps(self.encode(value))
        if len(encoded) > MAX_BYTES:
            raise SerializationError(f"{self.label} {plain.TOO_LARGE}")
        return encoded


def _any_call(*args: Any, **kwargs: Any) -> Any:
    """The signature of a task that lives elsewhere."""


_NO_NAMES = Names(_any_call)


class CallCodec:
    """Annotations are read at first use, when the names they refer to exist."""

    def __init__(self, name: str, function: Callable[..., Any] | None = None) -> None:
        self._name = name
        self._signature = inspect.signature(function or _any_call)
        self._names = Names(function) if function else _NO_NAMES
        self._shapes: dict[object, list[Slot]] = {}

    @functools.cached_property
    def result(self) -> Slot:
        codec = self._names.codec_of(self._signature.return_annotation)
        return Slot(f"the result of {self._name}", *codec)

    @functools.cached_property
    def restores_arguments(self) -> bool:
        return any(codec for codec, _ in self._codecs.values())

    def encode(
        self,
        args: Sequence[Any],
        kwargs: Mapping[str, Any],
        step: Callable[[Slot, Any], Any] = Slot.encode,
    ) -> tuple[list[Any], dict[str, Any]]:
        """With `Slot.decode` as its step, it goes the other way."""
        # Binding is slow and depends only on a call's shape, so it is done once for each.
        shape = (len(args), *kwargs) if kwargs else len(args)
        slots = self._shapes.get(shape)
        if slots is None:
            slots = self._learn(shape, len(args), [*kwargs])
        placed: list[Any] = []
        named: dict[str, Any] = {}
        for value in args:
            placed.append(step(slots[len(placed)], value))
        if kwargs:
            for name, value in kwargs.items():
                named[name] = step(slots[len(placed) + len(named)], value)
        return placed, named

    def decode(
        self, args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> tuple[list[Any], dict[str, Any]]:
        return self.encode(args, kwargs, Slot.decode)

    def bind(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> inspect.BoundArguments:
        try:
            return self._signature.bind(*args, **kwargs)
        except TypeError as error:
            raise TypeError(f"{self._name}(): {error}") from None

    @functools.cached_property
    def _codecs(self) -> "dict[str, tuple[TypedCodec | None, str]]":
        parameters = self._signature.parameters.values()
        return {each.name: self._names.codec_of(each.annotation) for each in parameters}

    def _learn(self, shape: object, count: int, names: list[str]) -> list[Slot]:
        found: dict[int | str, Slot] = {}
        bound = self.bind(range(count), {name: name for name in names})
        for parameter, places in bound.arguments.items():
            spread = isinstance(places, tuple | dict)
            for place in places if spread else [places]:
                label = place if spread else parameter
                found[place] = Slot(f"argument {label!r} of {self._name}", *self._codecs[parameter])
        slots = [found[place] for place in (*range(count), *names)]
        if len(self._shapes) < _MAX_SHAPES:
            self._shapes[shape] = slots
        return slots
