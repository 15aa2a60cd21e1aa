"""The policy node's end of recording. A subprocess writes the files, so that no control cycle blocks on them."""

import marshal
import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from temd3_ros.core.errors import Temd3Error, require

_MAX_BACKLOG = 16 << 20  # bytes
_BATCH_SIZE = 2000  # bytes; about 0.25 s of entries
_CLOSE_TIMEOUT = 15.0  # seconds


def check_recording(directory: Path | None) -> None:
    require("rosbags", "The policy node", "rosbags")
    if directory is None:
        return
    existing = next(path for path in (directory, *directory.parents) if os.path.lexists(path))
    if not (existing.is_dir() and os.access(existing, os.R_OK | os.W_OK)):
        raise Temd3Error(f"cannot record in {directory}: {existing} is not a writable directory")
    if existing == directory and any(directory.iterdir()):
        raise Temd3Error(f"{directory} is not empty, and a recording replaces nothing; name a new directory")


class Recorder:
    """Sends entries to the writer process. `error` says why recording has stopped, and is None while it works."""

    def __init__(self, directory: Path | None, header: dict[str, Any]) -> None:
        """Without a `directory`, only the time before each failure is saved."""
        check_recording(directory)
        command = [sys.executable, "-m", "temd3_ros.recording.writer", *([str(directory)] if directory else [])]
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path)), "OMP_NUM_THREADS": "1"}
        # In a session of its own, it outlives a signal that ends the node, and closes its bag.
        self._writer = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment, start_new_session=True
        )
        assert self._writer.stdin is not None
        self._pipe = self._writer.stdin
        os.set_blocking(self._pipe.fileno(), False)
        self._backlog = bytearray()
        self.error: str | None = None
        self.add("header", 0.0, header)

    def add(self, kind: str, time: float, value: Any) -> None:
        """`value` holds only built-in types."""
        if len(self._backlog) > _MAX_BACKLOG:
            self.error = self.error or f"its writer is more than {_MAX_BACKLOG >> 20} MB behind"
        if self.error is None:
            self._backlog += marshal.dumps((kind, time, value))

    def flush(self, force: bool) -> None:
        """Write what the pipe takes without blocking. Batches are cheaper than waking the writer each cycle."""
        if self._pipe.closed:
            return
        if self._writer.poll() is not None:
            self.close()
        elif force or len(self._backlog) >= _BATCH_SIZE:
            with suppress(BlockingIOError, BrokenPipeError):
                del self._backlog[: os.write(self._pipe.fileno(), self._backlog)]

    def close(self) -> None:
        if self._pipe.closed:
            return
        os.set_blocking(self._pipe.fileno(), True)
        try:
            message, _ = self._writer.communicate(bytes(self._backlog), _CLOSE_TIMEOUT)
        except subprocess.TimeoutExpired:
            self.error = f"its writer did not finish in {_CLOSE_TIMEOUT:g} s"
            return
        if self._writer.returncode:
            cause = message.decode(errors="replace").strip()
            self.error = cause or f"its writer process ended with status {self._writer.returncode}"
