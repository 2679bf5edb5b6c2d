"""Between JSON and the typed messages: ours, and lsprotocol's."""

import enum
import functools
from collections.abc import Callable
from types import NoneType
from typing import Any, TypeVar

import attrs
import cattrs
from cattrs.gen import make_dict_structure_fn, override
from cattrs.strategies import configure_union_passthrough
from lsprotocol import converters

from bridge.base.errors import BadInput
from bridge.base.naming import camel

T = TypeVar("T")
_PRIMITIVES = {str: "a string", int: "an integer", bool: "true or false"}


def _is_ours(kind: Any) -> bool:
    return isinstance(kind, type) and attrs.has(kind) and kind.__module__.startswith("bridge.")


def _exactly(value: object, kind: type) -> object:
    """The value if it has exactly that type. cattrs would coerce, and so turn null into "None"."""
    if type(value) is not kind:
        raise TypeError(f"expected {_PRIMITIVES[kind]}")
    return value


def _number(value: Any, kind: type) -> object:
    """An integer or an enumeration's member. A value that only a later LSP knows stays an integer."""
    return kind(value) if not isinstance(kind, enum.EnumType) or value in list(kind) else int(value)


def _reader(kind: type) -> Callable[[Any, Any], Any]:
    renames: dict[str, Any] = {field.name: override(rename=camel(field.name)) for field in attrs.fields(kind)}
    read: Callable[[Any, Any], Any] = make_dict_structure_fn(kind, _strict, **renames)
    optional = {camel(field.name) for field in attrs.fields(kind) if field.default is not attrs.NOTHING}

    def read_object(value: Any, _: Any) -> Any:
        if value == []:  # Lua cannot tell an empty object from an empty list.
            value = {}
        if not isinstance(value, dict):
            raise TypeError("expected an object")
        return read({key: item for key, item in value.items() if item is not None or key not in optional}, kind)

    return read_object


def _writer(kind: type) -> Callable[[Any], dict[str, Any]]:
    names = [(field.name, camel(field.name)) for field in attrs.fields(kind)]
    return lambda value: {wire: to_json(item) for name, wire in names if (item := getattr(value, name)) is not None}


@functools.cache
def _writer_for(kind: type) -> Callable[[Any], Any]:
    if _is_ours(kind):
        return _writer(kind)
    if attrs.has(kind):
        return standard.unstructure
    if kind is list:
        return lambda items: [to_json(item) for item in items]
    if kind is dict:
        return lambda items: {key: to_json(item) for key, item in items.items()}
    return lambda value: value


def to_json(value: object) -> Any:
    """A message as plain JSON values, without the fields that are None."""
    return _writer_for(type(value))(value)  # type: ignore[arg-type]


def from_json(value: object, kind: type[T]) -> T:
    try:
        return (_strict if _is_ours(kind) else standard).structure(value, kind)
    except Exception as error:
        raise BadInput(f"Invalid params: {'; '.join(cattrs.transform_error(error, '$', _explain)[:5])}") from error


def _explain(error: BaseException, _: type | None) -> str:
    if isinstance(error, KeyError):
        return "missing"
    return str(error).replace("typing.Literal", "")[:200]


standard = converters.get_converter()
_strict = cattrs.Converter()
configure_union_passthrough(str | int | NoneType, _strict)
_strict.register_structure_hook_factory(_is_ours, _reader)
for _primitive in _PRIMITIVES:
    _strict.register_structure_hook(_primitive, _exactly)
standard.register_structure_hook(str, lambda value, kind: kind(_exactly(value, str)))  # Enums are strings too.
standard.register_structure_hook(int, _number)
standard.register_unstructure_hook_func(_is_ours, to_json)
