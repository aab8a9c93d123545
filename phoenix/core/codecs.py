"""Codecs convert dataclasses to and from JSON by explicit keys, so that renaming a field changes no file."""

import functools
import itertools
import marshal
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, Self, TypeVar

T = TypeVar("T")
S = TypeVar("S", bound="Storable")
Record = dict[str, Any]  # a JSON object

_MOST_SHARED = 4096


def _as_list(value: Any) -> Any:
    return list(map(_as_list, value)) if isinstance(value, tuple) else value


def _as_tuple(value: Any) -> Any:
    return tuple(map(_as_tuple, value)) if isinstance(value, list) else value


def shared(decode: Callable[[Any], T]) -> Callable[[Any], T]:
    """Makes a decoder of immutable objects return the same one for equal JSON, as long runs have it often."""
    remembered = functools.lru_cache(_MOST_SHARED)(lambda frozen: decode(marshal.loads(frozen)))
    # This is the quickest way to make JSON hashable. Later versions of it also mark which parts are shared.
    return lambda stored: remembered(marshal.dumps(stored, 2))


@dataclass(frozen=True)
class Key:
    """Names a field's key in JSON, and converts its values other than None. Tuples are stored as lists."""

    name: str
    encode: Callable[[Any], Any] = _as_list
    decode: Callable[[Any], Any] = _as_tuple


class Codec(Generic[T]):
    """Converts one class. `Codec(Point, "x y", depth="z")` stores a point under the keys "x", "y" and "z".

    The string lists the keys that fields are named after. A field that is renamed moves to a keyword, which
    keeps its key. A key that a record lacks takes the field's default, which is how older formats are read. A
    key that the codec lacks raises KeyError.
    """

    def __init__(self, cls: Callable[..., T], plain_keys: str = "", /, **other_keys: str | Key) -> None:
        self._cls, keys = cls, {key: key for key in plain_keys.split()} | other_keys
        self._keys = {field: Key(key) if isinstance(key, str) else key for field, key in keys.items()}
        self._fields = {key.name: (field, key.decode) for field, key in self._keys.items()}

    def encode(self, value: T) -> Record:
        return self.encode_fields({field: getattr(value, field) for field in self._keys})

    def decode(self, record: Record) -> T:
        return self._cls(**dict(itertools.starmap(self.decode_field, record.items())))

    def encode_fields(self, fields: Mapping[str, Any]) -> Record:
        """Encodes some of the class's fields, given by their Python names."""
        keyed = ((self._keys[field], value) for field, value in fields.items())
        return {key.name: None if value is None else key.encode(value) for key, value in keyed}

    def decode_field(self, key: str, stored: Any) -> tuple[str, Any]:
        """Returns the Python name of a key's field, and its value."""
        field, decode = self._fields[key]
        return field, None if stored is None else decode(stored)

    def at(self, name: str) -> Key:
        """Returns a key for a field that holds one object of this class."""
        return Key(name, self.encode, self.decode)

    def each_at(self, name: str) -> Key:
        """Returns a key for a field that holds a tuple of objects of this class."""
        encode, decode = self.encode, self.decode
        return Key(name, lambda values: list(map(encode, values)), lambda stored: tuple(map(decode, stored)))


class Storable:
    """Lets an object be stored as a JSON record, in which the key "kind" names its class."""

    stored_as: ClassVar[str]  # the value of "kind"
    stored_keys: ClassVar[str]  # the other keys, as `Codec` takes them

    @classmethod
    def codec(cls) -> Codec[Self]:
        """Returns the codec of the `stored_keys`. A class overrides this to rename or convert a field."""
        return Codec(cls, cls.stored_keys)

    @classmethod
    def can_decode(cls, record: Record) -> bool:
        return bool(record["kind"] == cls.stored_as)

    @classmethod
    def from_json(cls, record: Record) -> Self:
        return cls.codec().decode({key: value for key, value in record.items() if key != "kind"})

    def to_json(self) -> Record:
        return self.codec().encode(self) | {"kind": self.stored_as}


def decode_any(record: Record, classes: Iterable[type[S]]) -> S:
    """Decodes a record with the class that stored it. An unknown kind raises KeyError."""
    for cls in classes:
        if cls.can_decode(record):
            return cls.from_json(record)
    raise KeyError(record["kind"])
