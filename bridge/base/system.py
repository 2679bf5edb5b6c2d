"""All that differs between Linux, macOS and Windows. What differs between file systems is in `spelling.py`."""

import errno
import functools
import os
import re
import shlex
import stat
import struct
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import ctypes
    from socket import socket

_IS_WINDOWS = os.name == "nt"

HAS_SANDBOX = sys.platform == "linux"
# It takes fork, and sockets that can pass pipes on.
CAN_OUTLIVE_EDITOR = not _IS_WINDOWS
# Whether a command's processes can be told by their session, even after its shell has exited.
HAS_SESSIONS = not _IS_WINDOWS
COUNTS_SUSPENSIONS = _IS_WINDOWS
# Whether `os.path.realpath` spells a path as the disk has it.
RESOLVING_GIVES_SPELLING = _IS_WINDOWS
# Programs that print the image on the clipboard, as a PNG.
_FROM_WINDOWS_CLIPBOARD = (
    "Add-Type -AssemblyName System.Windows.Forms; $stream = New-Object IO.MemoryStream; "
    "[Windows.Forms.Clipboard]::GetImage().Save($stream, [Drawing.Imaging.ImageFormat]::Png); "
    "[BitConverter]::ToString($stream.ToArray()).Replace('-', '')"
)
CLIPBOARD_IMAGE_COMMANDS = {
    "darwin": [["osascript", "-e", "the clipboard as «class PNGf»"]],
    "win32": [["powershell", "-NoProfile", "-STA", "-Command", _FROM_WINDOWS_CLIPBOARD]],
}.get(
    sys.platform, [["wl-paste", "--type", "image/png"], ["xclip", "-selection", "clipboard", "-t", "image/png", "-o"]]
)
PROGRAM_SUFFIXES = (".exe", ".cmd") if _IS_WINDOWS else ("",)
# For `creationflags`: a child would otherwise open a console window.
NO_WINDOW: int = getattr(subprocess, "CREATE_NO_WINDOW", 0)


def split_command(command: str) -> list[str]:
    """Split a command line into words, or raise ValueError. On Windows, a backslash is part of a path."""
    return [word.strip('"') for word in shlex.split(command, posix=not _IS_WINDOWS)]


def native_path(uri_path: str) -> str:
    """The path of a `file:` URI as this system spells it: on Windows, without the slash before the drive."""
    return re.sub(r"^/(?=[A-Za-z]:)", "", uri_path) if _IS_WINDOWS else uri_path


def from_shell_path(word: str) -> str:
    """A path in a bash command as this system spells it. On Windows, Git Bash has `/c/Users` for `C:/Users`."""
    if not _IS_WINDOWS:
        return word
    if word == "/tmp" or word.startswith("/tmp/"):
        return os.environ.get("TEMP", "/tmp") + word.removeprefix("/tmp")
    return re.sub(r"^(?:/cygdrive|/mnt|/proc/cygdrive)?/([A-Za-z])(?:/|$)", r"\1:/", word)


def ask_to_exit(child: subprocess.Popen[bytes]) -> None:
    """Signal a child to exit. Windows has no such signal, only a kill, so there closing its stdin has to do."""
    if not _IS_WINDOWS:
        child.terminate()


def session_of(pid: int) -> int | None:
    """The process session that a process is in, which it has from the shell that started it. Windows has none."""
    if sys.platform == "win32":
        return None
    try:
        return os.getsid(pid)
    except OSError:
        return None


def has_started_us(pid: int, parent: int) -> bool:
    """Whether a process has started the server, given its `parent`. On Windows, launchers stay in between."""
    if pid == parent or not _IS_WINDOWS:
        return pid == parent
    import psutil

    return any(process.pid == pid for process in psutil.Process().parents())


def has_console(program: str) -> bool:
    """Whether a program of Windows belongs to a terminal, and not to a window of its own. Its header says so."""
    start_field, subsystem_field, console = 0x3C, 92, b"\3\0"
    try:
        with open(program, "rb") as file:
            file.seek(start_field)
            file.seek(int.from_bytes(file.read(4), "little") + subsystem_field)
            return file.read(2) == console
    except OSError:
        return False


def is_running(pid: int) -> bool:
    """One that has exited and waits for its parent to notice is not."""
    import psutil

    try:
        return bool(psutil.Process(pid).status() != psutil.STATUS_ZOMBIE)
    except psutil.Error:
        return psutil.pid_exists(pid)


def try_lock(file: Path) -> int | None:
    """Lock a file, unless someone else has. Closing the descriptor that is returned, or exiting, frees it."""
    descriptor = os.open(file, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        os.close(descriptor)
        return None
    return descriptor


def is_peer_the_same_user(connection: "socket") -> bool:
    """Of a Unix socket. Where the system is not asked, the permissions of the socket's folder have seen to it."""
    if sys.platform != "linux":
        return True
    from socket import SO_PEERCRED, SOL_SOCKET

    _, user, _ = struct.unpack("iII", connection.getsockopt(SOL_SOCKET, SO_PEERCRED, 12))
    return bool(user == os.getuid())


def copy_metadata(source: Path, target: Path) -> bool:
    """Give a file another's owner, mode and extended attributes, which include its access control list.

    False if that cannot be done. Only on Linux does Python reach the attributes.
    """
    if not hasattr(os, "listxattr"):
        return False
    try:
        status, present = source.stat(), target.stat()
        if (status.st_uid, status.st_gid) != (present.st_uid, present.st_gid):
            os.chown(target, status.st_uid, status.st_gid)
            target.chmod(stat.S_IMODE(status.st_mode))  # A change of owner clears the set-id bits.
        wanted, inherited = _attributes(source), _attributes(target)
        for name in inherited.keys() - wanted.keys():
            os.removexattr(target, name)
        for name, value in wanted.items() - inherited.items():
            os.setxattr(target, name, value)
    except OSError:
        return False
    return True


def _attributes(path: Path) -> dict[str, bytes]:
    try:
        return {name: os.getxattr(path, name) for name in os.listxattr(path)}
    except OSError as error:
        if error.errno == errno.ENOTSUP:
            return {}
        raise


if sys.platform == "win32":

    def lstat(path: str | os.PathLike[str]) -> os.stat_result:
        """With the time of the last change as `st_ctime`. Python has that of creation there, which never moves."""
        status = os.lstat(path)
        changed = _windows_change_time(os.fspath(path)) or status.st_mtime_ns
        # A junction passes for a folder, but leads elsewhere. Without a type, it counts as a special file.
        is_junction = status.st_reparse_tag == stat.IO_REPARSE_TAG_MOUNT_POINT
        mode = stat.S_IMODE(status.st_mode) if is_junction else status.st_mode
        times = {"st_mtime_ns": status.st_mtime_ns, "st_ctime_ns": changed}
        return os.stat_result((mode, *status[1:]), times)

    def _windows_change_time(path: str) -> int | None:
        """None if the file system does not record it, as FAT does not."""
        import ctypes

        read_attributes, share_all, open_existing, folders_and_links, basic_info = 0x80, 0x7, 3, 0x02200000, 0
        ticks_before_1970 = 116_444_736_000_000_000
        kernel, times = _kernel32(), (ctypes.c_int64 * 5)()  # Created, read, written, changed, and the attributes.
        opened = kernel.CreateFileW(path, read_attributes, share_all, None, open_existing, folders_and_links, None)
        if opened == -1:
            return None
        kernel.GetFileInformationByHandleEx(ctypes.c_void_p(opened), basic_info, times, ctypes.sizeof(times))
        kernel.CloseHandle(ctypes.c_void_p(opened))
        changed: int = times[3]
        return (changed - ticks_before_1970) * 100 if changed else None

    @functools.cache
    def _kernel32() -> "ctypes.WinDLL":
        import ctypes

        kernel = ctypes.WinDLL("kernel32")
        kernel.CreateFileW.restype = ctypes.c_ssize_t
        return kernel

else:
    lstat = os.lstat


def link_status(entry: os.DirEntry[str]) -> os.stat_result:
    """`lstat` for an entry of a folder. What Windows lists with the name lacks the inode, and can be out of date."""
    if sys.platform == "win32":
        return lstat(entry)
    return entry.stat(follow_symlinks=False)


def open_in_place(path: str, flags: int) -> int:
    """An opener for `open` that follows no link, and does not wait for the other end of a named pipe."""
    return os.open(path, flags | getattr(os, "O_NOFOLLOW", 0) | getattr(os, "O_NONBLOCK", 0))


def birth_time(path: str) -> int | None:
    """When a file was created, in nanoseconds. None if its file system does not record that."""
    if sys.platform == "linux":
        return _statx_birth_time(path)
    try:
        status = os.lstat(path)
    except OSError:
        return None
    seconds = getattr(status, "st_birthtime", status.st_ctime if _IS_WINDOWS else 0)
    return int(seconds * 1e9) if seconds > 0 else None


def _statx_birth_time(path: str) -> int | None:
    """Python does not offer statx(2), which is the only call that tells it on Linux."""
    import ctypes

    at_fdcwd, at_symlink_nofollow, statx_btime, btime_offset = -100, 0x100, 0x800, 80
    result = ctypes.create_string_buffer(256)
    statx = _c_function("statx")
    if not statx or statx(at_fdcwd, os.fsencode(path), at_symlink_nofollow, statx_btime, result):
        return None
    (mask,) = struct.unpack_from("I", result)
    seconds, nanoseconds = struct.unpack_from("qI", result, btime_offset)
    return seconds * 10**9 + nanoseconds if mask & statx_btime and seconds else None


@functools.cache
def _c_function(name: str) -> Callable[..., int] | None:
    import ctypes

    return getattr(ctypes.CDLL(None), name, None)
