"""A real program in a pseudo-terminal, and the screen that a user would see."""

import contextlib
import fcntl
import os
import re
import struct
import subprocess
import termios
import threading
import time

import pyte

# Questions that a program waits for a terminal to answer, and modern sequences that pyte would misread.
_REPLIES = {b"\x1b[c": b"\x1b[?62c", b"\x1b[5n": b"\x1b[0n"}
_UNKNOWN = re.compile(
    rb"\x1b\[[<=>][\d;]*[a-zA-Z]|\x1b\[\?[\d;]*(?:\$p|u)|\x1b\[[\d;]*:[\d:;]*m|\x1b\[\d* q|\x1b[P_].*?\x1b\\"
)
_UNFINISHED = re.compile(rb"\x1b(?:\[[\d;:<=>?$ ]*|[P_][^\x1b]*\x1b?)?\Z")


def wait_for(condition, describe=lambda: "", seconds=30, longest_pause=0.01):
    """The condition's first truthy value."""

    def check():
        with contextlib.suppress(FileNotFoundError):  # While an editor saves a file, the old one is moved aside.
            return condition()
        return None

    deadline, pause = time.monotonic() + seconds, 0.005
    while not (value := check()):
        assert time.monotonic() < deadline, f"never true: {getattr(condition, '__code__', condition)}\n{describe()}"
        time.sleep(pause)
        pause = min(pause * 1.2, longest_pause)
    return value


class Terminal:
    def __init__(self, command, env, cwd, columns=160, lines=45):
        self.screen = pyte.Screen(columns, lines)
        self._lock, self._lines = threading.Lock(), {}
        self._fd, theirs = os.openpty()
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("HHHH", lines, columns, 0, 0))
        self.process = subprocess.Popen(
            command,
            # Not xterm: pyte lacks its scrolling commands.
            env={**env, "TERM": "linux", "COLORTERM": "truecolor"},
            cwd=cwd,
            stdin=theirs,
            stdout=theirs,
            stderr=theirs,
            start_new_session=True,
        )
        os.close(theirs)
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    @property
    def lines(self):
        with self._lock:
            for row in self.screen.dirty:
                cells = self.screen.buffer[row]
                self._lines[row] = "".join(cells[column].data for column in range(self.screen.columns)).rstrip()
            self.screen.dirty.clear()
            return [self._lines[row] for row in range(self.screen.lines)]

    @property
    def text(self):
        return "\n".join(self.lines)

    def cell(self, text):
        """The first character of a text on the screen, with its colours."""
        row, line = next((row, line) for row, line in enumerate(self.lines) if text in line)
        return self.screen.buffer[row][line.index(text)]

    def write(self, keys):
        os.write(self._fd, keys.encode())

    def until(self, condition, **patience):
        return wait_for(condition, lambda: self.text, **patience)

    def see(self, *texts):
        self.until(lambda: all(text in self.text for text in texts))

    def see_no(self, text):
        self.until(lambda: text not in self.text)

    def close(self):
        self.process.kill()
        self.process.wait()
        self._reader.join(5)
        os.close(self._fd)

    def _read(self):
        stream, held = pyte.ByteStream(self.screen), b""
        with contextlib.suppress(OSError):
            while data := os.read(self._fd, 65536):
                data = held + data
                held = found[0] if (found := _UNFINISHED.search(data)) else b""
                data = data.removesuffix(held)
                os.write(self._fd, b"".join(reply for query, reply in _REPLIES.items() if query in data))
                with self._lock:
                    stream.feed(_UNKNOWN.sub(b"", data))
