"""Between a file's encoding and UTF-8, in which texts are compared and merged.

No encoding is guessed. A BOM names it, or else the editor that has the file open. Bytes whose encoding nobody names
are passed through as they are, whether or not they are UTF-8.
"""

import codecs
import contextlib
import encodings
import encodings.aliases
import functools
import re

from bridge.base.errors import Refusal

# UTF-32 comes first, as its little-endian BOM begins with that of UTF-16.
_BOMS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}


def codec_named(name: str) -> str | None:
    """Python's codec for an editor's name of an encoding. None for UTF-8, and for a name that means nothing here."""
    with contextlib.suppress(LookupError, UnicodeError):
        codec = codecs.lookup(_codecs_by_letters()[_letters(name)]).name
        "a".encode(codec)  # Some codecs, such as base64, are not for text.
        return None if codec.startswith("utf-8") else codec
    return None


def decoded(data: bytes, named: str | None = None) -> bytes:
    """A file's bytes as UTF-8, with a BOM if they had one. `named` is the codec that the editor has named."""
    codec = codec_of(data, named)
    return data.decode(codec).encode() if codec else data


def encoded(text: bytes, like: bytes, named: str | None = None) -> bytes:
    """UTF-8 text in the encoding of the file `like`. Raises Refusal if that encoding cannot hold it."""
    codec = codec_of(like, named)
    if codec is None:
        return text
    try:
        return text.decode().encode(codec)
    except UnicodeEncodeError as error:
        cause = f"The file's encoding, {codec}, has no {error.object[error.start]!r}, so nothing was written"
    except UnicodeDecodeError:
        cause = f"The file's encoding is {codec}, and this text is in another, so nothing was written"
    raise Refusal(f"{cause}. Do without that character, or convert the file to UTF-8 first.")


def codec_of(data: bytes, named: str | None) -> str | None:
    """The codec that a BOM or the editor names, provided that it gives back these very bytes."""
    if data.startswith(codecs.BOM_UTF8):
        return None
    codec = next((codec for bom, codec in _BOMS.items() if data.startswith(bom)), named)
    with contextlib.suppress(UnicodeError):
        if codec and data.decode(codec).encode(codec) == data:
            return codec
    return None


def _letters(name: str) -> str:
    return re.sub(r"[^a-z0-9]", "", name.lower())


@functools.cache
def _codecs_by_letters() -> dict[str, str]:
    """Editors differ in where they put hyphens: `iso88591`, `iso-8859-1`."""
    import pkgutil

    names = [*encodings.aliases.aliases, *(module.name for module in pkgutil.iter_modules(encodings.__path__))]
    return {_letters(name): name for name in names}
