"""The log. It holds no prompts, file contents or credentials, unless tracing is on."""

import logging
import sys
from pathlib import Path

from bridge.base.pipes import PipeWriter

trace = logging.getLogger("bridge.trace")


class _Handler(logging.Handler):
    def __init__(self, writer: PipeWriter) -> None:
        super().__init__()
        self._writer = writer

    def emit(self, record: logging.LogRecord) -> None:
        # An editor that has stopped reading our stderr must not stop us, nor fill our memory.
        if not self._writer.is_congested():
            self._writer.write(self.format(record).encode(errors="replace") + b"\n")

    def close(self) -> None:
        self._writer.close()
        self._writer.join(0.5)
        super().close()


def start(file: Path | None) -> None:
    pipe = open(file or sys.stderr.fileno(), "ab", buffering=0, closefd=bool(file))  # noqa: SIM115
    layout = "%(asctime)s %(levelname)s %(message)s"
    logging.basicConfig(handlers=[_Handler(PipeWriter(pipe))], format=layout, level=logging.WARNING)
    logging.getLogger("bridge").setLevel(logging.INFO)
    set_tracing(False)


def set_tracing(on: bool) -> None:
    trace.setLevel(logging.DEBUG if on else logging.INFO)
    # pygls quotes the params of a request that fails.
    logging.getLogger("pygls").setLevel(logging.WARNING if on else logging.CRITICAL)
