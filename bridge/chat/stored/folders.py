"""Each stored chat is a folder, which the server that has the chat keeps locked. All of this blocks."""

import contextlib
import hashlib
import json
import logging
import os
import shutil
from pathlib import Path
from typing import Any

import msgspec

from bridge.base.errors import Refusal
from bridge.base.state_dir import open_chats_path, state_dir
from bridge.base.system import try_lock
from bridge.chat.stored.record import VERSION, ChatRecord

log = logging.getLogger(__name__)

_RECORD, _LOCK = "chat.json", "lock"
# It is there while the chat is pending, which tells a plugin that it is worth starting a server unasked.
_PENDING = "pending"


def _of_workspace(workspace: Path) -> Path:
    return open_chats_path() / f"v{VERSION}" / hashlib.sha256(os.fsencode(workspace)).hexdigest()


class ChatFolder:
    def __init__(self, path: Path) -> None:
        self.chat_id = path.name
        self._path = path
        self._lock: int | None = None
        # Each image is a file, written once, so that saving the text beside it costs no more. By its data.
        self._image_names: dict[str, str] = {}

    @classmethod
    def new(cls, workspace: Path) -> "ChatFolder":
        return cls(_of_workspace(workspace) / os.urandom(4).hex())

    @classmethod
    def everywhere(cls) -> list["ChatFolder"]:
        return [cls(file.parent) for file in open_chats_path().glob(f"v{VERSION}/*/*/{_RECORD}")]

    @classmethod
    def all_of(cls, workspace: Path) -> list["ChatFolder"]:
        return [cls(file.parent) for file in _of_workspace(workspace).glob(f"*/{_RECORD}")]

    def claim(self) -> bool:
        """False if another server has the chat."""
        with contextlib.suppress(OSError):
            self._lock = try_lock(self._path / _LOCK) if self._lock is None else self._lock
        return self._lock is not None

    def release(self) -> None:
        if self._lock is not None:
            os.close(self._lock)
            self._lock = None

    def read(self) -> ChatRecord | None:
        """None if it is gone or cannot be read, and then it is left as it is. Images need the folder to be claimed."""
        try:
            fields = json.loads((self._path / _RECORD).read_bytes())
            for draft in (fields["draft"], *fields["returned"]):
                draft["images"] = [] if self._lock is None else list(filter(None, map(self._image, draft["images"])))
            return msgspec.convert(fields, ChatRecord)
        except FileNotFoundError:
            return None
        except (OSError, ValueError, LookupError, TypeError) as error:
            log.warning("Cannot read the stored chat in %s: %s", self._path, type(error).__name__)
            return None

    def write(self, record: ChatRecord) -> None:
        """Raises Refusal. It is safe from a kill, but does not wait for the disk, as each typed key leads here."""
        try:
            if self._lock is None or not self._path.exists():
                self._make()
            fields, earlier, self._image_names = msgspec.to_builtins(record), self._image_names, {}
            for image in (image for draft in (fields["draft"], *fields["returned"]) for image in draft["images"]):
                data = image.pop("data")
                known = self._image_names.get(data) or earlier.get(data)
                image["file"] = self._image_names[data] = known or self._write_image(data)
            (self._path / "new").write_text(json.dumps(fields))
            os.replace(self._path / "new", self._path / _RECORD)
            for name in {*earlier.values()} - {*self._image_names.values()}:
                (self._path / name).unlink(missing_ok=True)
            if record.is_pending:
                (self._path / _PENDING).touch()
            else:
                (self._path / _PENDING).unlink(missing_ok=True)
        except OSError as error:
            raise Refusal(f"Cannot store this chat in {self._path}: {error.strerror}.") from error

    def delete(self) -> None:
        if self._lock is not None:
            with contextlib.suppress(OSError):
                (self._path / _RECORD).unlink()
            self.release()
            self._image_names = {}
            shutil.rmtree(self._path, ignore_errors=True)

    def _make(self) -> None:
        state_dir()
        self.release()
        open_chats_path().mkdir(mode=0o700, exist_ok=True)
        self._path.mkdir(parents=True, exist_ok=True)
        self._image_names = {}
        self.claim()

    def _write_image(self, data: str) -> str:
        name = f"{os.urandom(8).hex()}.base64"
        (self._path / name).write_bytes(data.encode(errors="replace"))
        return name

    def _image(self, stored: dict[str, Any]) -> dict[str, Any] | None:
        with contextlib.suppress(OSError):
            data = (self._path / stored["file"]).read_text("utf-8")
            self._image_names[data] = stored["file"]
            return stored | {"data": data}
        return None
