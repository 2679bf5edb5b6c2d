"""JSON from JavaScript programs, whose strings may hold half of a surrogate pair."""

import json
from typing import TypeVar

import msgspec

T = TypeVar("T")


def decode(data: bytes, decoder: msgspec.json.Decoder[T]) -> T:
    """Decode, with U+FFFD for lone surrogates and for bytes that are not UTF-8. Raises ValueError."""
    try:
        try:
            return decoder.decode(data)
        except msgspec.ValidationError:
            raise
        except ValueError:
            return decoder.decode(whole(json.dumps(json.loads(data.decode(errors="replace")), ensure_ascii=False)))
    except RecursionError:
        raise ValueError("JSON nested too deeply") from None


def whole(text: str) -> str:
    """Join the surrogates that pair up, and replace the others."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def encode(value: object) -> bytes:
    """Encode a value. Lone surrogates, as Python has in a file name that is not UTF-8, become U+FFFD."""
    try:
        return msgspec.json.encode(value)
    except UnicodeEncodeError:
        return whole(json.dumps(value, ensure_ascii=False, default=msgspec.to_builtins)).encode()
