"""Images. Their bytes tell their type: a provider refuses a whole session once it has one under the wrong type."""

import base64
import binascii
import contextlib
import re
import subprocess
from pathlib import Path

from attrs import evolve

from bridge.base.errors import Refusal
from bridge.base.limits import MIB
from bridge.base.programs import find_program, path_folders
from bridge.base.system import CLIPBOARD_IMAGE_COMMANDS, NO_WINDOW
from bridge.pi.commands import Image
from bridge.workspace import uris

_STARTS = {
    "image/png": rb"\x89PNG\r\n\x1a\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"(?s)RIFF....WEBP",
}
_SECONDS = 10
_LARGEST_PREVIEW = 8 * MIB


def is_named_like_one(path: Path) -> bool:
    return path.suffix.lower() in (".png", ".jpg", ".jpeg", ".gif", ".webp")


def type_of(data: bytes) -> str | None:
    return next((name for name, start in _STARTS.items() if re.match(start, data)), None)


def with_true_type(image: Image) -> Image:
    try:
        return evolve(image, mime_type=type_of(base64.b64decode(image.data[:24])) or image.mime_type)
    except binascii.Error:
        return image


def as_data_url(name: str, cwd: Path) -> str | None:
    """The picture that an answer names, for a preview. It blocks."""
    if re.match(r"[/\\]{2}|[a-z][a-z0-9+.-]+://", name, re.IGNORECASE):  # On Windows, //host is the network too.
        return None
    path = uris.resolve(name, cwd)
    with contextlib.suppress(OSError):
        if path.is_file() and path.stat().st_size <= _LARGEST_PREVIEW:
            data = path.read_bytes()
            if kind := type_of(data) or (path.suffix.lower() == ".svg" and "image/svg+xml"):
                return f"data:{kind};base64,{base64.b64encode(data).decode()}"
    return None


def from_clipboard() -> Image:
    """It blocks. Raises Refusal if there is none."""
    found = [
        (program, rest) for name, *rest in CLIPBOARD_IMAGE_COMMANDS if (program := find_program(name, path_folders()))
    ]
    for program, arguments in found:
        try:
            done = subprocess.run(
                [program, *arguments],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=_SECONDS,
                creationflags=NO_WINDOW,
            )
        except (OSError, subprocess.TimeoutExpired):
            continue
        # The scripting languages of macOS and Windows print it in hexadecimal.
        spelled = None if type_of(done.stdout) else re.search(rb"89504E47(?:[0-9A-F]{2})+", done.stdout)
        data = bytes.fromhex(spelled[0].decode()) if spelled else done.stdout
        if image_type := type_of(data):
            return Image(base64.b64encode(data).decode(), image_type)
    names = " or ".join(name for name, *_ in CLIPBOARD_IMAGE_COMMANDS)
    raise Refusal("There is no image on the clipboard." if found else f"To paste an image, install {names}.")
