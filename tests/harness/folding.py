"""A file system that ignores case and Unicode form, and keeps a name as it was first spelled, as that of a Mac does.

It is a FUSE mount that passes everything on to an ordinary folder. As a program, it serves one until it is ended.
"""

import contextlib
import errno
import os
import subprocess
import sys
import time
import unicodedata

from scripts import toolchain

# See utimensat(2).
_NOW, _AS_IT_IS = 2**30 - 1, 2**30 - 2


@contextlib.contextmanager
def mounted(folder):
    """Gives an empty folder of that kind, inside `folder`. On other systems than Linux, that is one already."""
    if sys.platform != "linux":
        yield folder
        return
    toolchain.debian("fusermount3", "fuse3")
    stored, point = folder / "stored", folder / "folding"
    stored.mkdir()
    point.mkdir()
    server = subprocess.Popen([sys.executable, "-m", __name__, stored, point], cwd=toolchain.ROOT)
    try:
        while not point.is_mount():
            assert server.poll() is None, "FUSE could not mount"
            time.sleep(0.01)
        yield point
    finally:
        subprocess.run(["fusermount3", "-uz", point])
        server.kill()
        server.wait()


def _key(name):
    """Written apart from the server's own, so that each checks the other."""
    return unicodedata.normalize("NFC", unicodedata.normalize("NFD", name).casefold())


class _Operations:
    use_ns = True

    def __init__(self, root):
        self._root = root

    def _find(self, path):
        if os.path.lexists(exact := self._root + path):
            return exact
        above, name = os.path.split(path)
        folder, key = self._find(above), _key(name)
        return os.path.join(folder, next((one for one in os.listdir(folder) if _key(one) == key), name))

    def init_with_config(self, connection, config):
        # To the kernel each spelling is a file of its own, so it must remember nothing of any.
        config.use_ino = config.hard_remove = 1
        config.entry_timeout = config.attr_timeout = config.negative_timeout = 0

    def getattr(self, path, fh=None):
        status = os.fstat(fh) if fh else os.lstat(self._find(path))
        fields = {
            name: getattr(status, name) for name in ("st_mode", "st_ino", "st_nlink", "st_uid", "st_gid", "st_size")
        }
        return fields | {name: getattr(status, f"{name}_ns") for name in ("st_atime", "st_mtime", "st_ctime")}

    def readdir(self, path, fh):
        with os.scandir(self._find(path)) as entries:
            return [(entry.name, {"st_ino": entry.inode()}, 0) for entry in entries]

    def statfs(self, path):
        status = os.statvfs(self._root)
        return {name: getattr(status, name) for name in ("f_bsize", "f_frsize", "f_blocks", "f_bavail", "f_namemax")}

    def rename(self, old, new):
        source, target = self._find(old), self._find(new)
        if source == target:
            target = os.path.join(os.path.dirname(target), os.path.basename(new))
        os.rename(source, target)

    def open(self, path, flags):
        return os.open(self._find(path), flags)

    def create(self, path, mode, flags):
        return os.open(self._find(path), flags | os.O_CREAT, mode)

    def read(self, path, size, offset, fh):
        return os.pread(fh, size, offset)

    def write(self, path, data, offset, fh):
        return os.pwrite(fh, data, offset)

    def truncate(self, path, length, fh=None):
        os.truncate(fh or self._find(path), length)

    def release(self, path, fh):
        os.close(fh)

    def mkdir(self, path, mode):
        os.mkdir(self._find(path), mode)

    def mknod(self, path, mode, device):
        os.mknod(self._find(path), mode, device)

    def rmdir(self, path):
        os.rmdir(self._find(path))

    def unlink(self, path):
        os.unlink(self._find(path))

    def chmod(self, path, mode):
        os.chmod(self._find(path), mode)

    def chown(self, path, user, group):
        os.lchown(self._find(path), user, group)

    def utimens(self, path, times=None):
        status, now = os.lstat(self._find(path)), time.time_ns()
        pairs = zip(times or (_NOW, _NOW), (status.st_atime_ns, status.st_mtime_ns), strict=True)
        times = tuple({_NOW: now, _AS_IT_IS: old}.get(new, new) for new, old in pairs)
        os.utime(self._find(path), ns=times, follow_symlinks=False)

    def readlink(self, path):
        return os.readlink(self._find(path))

    def symlink(self, path, target):
        os.symlink(target, self._find(path))

    def link(self, path, target):
        os.link(self._find(target), self._find(path), follow_symlinks=False)

    def listxattr(self, path):
        raise OSError(errno.ENOTSUP, "")


if __name__ == "__main__":
    os.environ["FUSE_LIBRARY_NAME"] = "fuse3"
    import mfusepy

    os.umask(0)
    mfusepy.FUSE(_Operations(sys.argv[1]), sys.argv[2], foreground=True, nothreads=True)
