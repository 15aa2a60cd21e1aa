"""The process that writes recordings, from what the policy node sends to its standard input."""

import marshal
import os
import shlex
import shutil
import signal
import sys
import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

Entry = tuple[str, float, Any]  # its kind, its time and its value
_HISTORY_DURATION = 30.0  # seconds
MAX_TOTAL_BYTES = 100 << 20  # of all recordings of failures together
_POST_FAILURE_DURATION = 1.0  # seconds after a failure that are saved with it


def get_failures_directory() -> Path:
    log_directory = os.environ.get("ROS_LOG_DIR") or Path(os.environ.get("ROS_HOME") or "~/.ros", "log")
    return Path(log_directory).expanduser() / "temd3_failures"


def _read_entries() -> Iterator[Entry]:
    with suppress(EOFError, ValueError):  # the node may be killed in the middle of an entry
        while True:
            yield marshal.load(sys.stdin.buffer)


def record_failures(header: dict[str, Any], entries: Iterator[Entry]) -> None:
    """Keep a ring buffer of entries. Save it after each failure, and at the end if a request is still active."""
    history: deque[Entry] = deque()
    evicted_request: list[Entry] = []  # the latest one that has left the history, since it may still be active
    save_time = None
    has_active_request = False
    for entry in entries:
        kind, now, value = entry
        history.append(entry)
        while not -_POST_FAILURE_DURATION <= now - history[0][1] <= _HISTORY_DURATION:  # or the clock was set back
            evicted = history.popleft()
            evicted_request = [evicted] if evicted[0] == "request" else evicted_request
        has_active_request = value if kind == "open" else has_active_request
        save_time = save_time or (now + _POST_FAILURE_DURATION if kind == "failure" else None)
        if save_time is not None and not save_time - 2 * _POST_FAILURE_DURATION < now < save_time:
            _save_failure(header, [*evicted_request, *history])
            save_time = None
    if save_time is not None or has_active_request:
        _save_failure(header, [*evicted_request, *history])


def _save_failure(header: dict[str, Any], entries: list[Entry]) -> None:
    from temd3_ros.recording.bag import write_bag

    root = get_failures_directory()
    directory = root / f"{time.strftime('%Y-%m-%d-%H-%M-%S')}-{time.time_ns() // 1000 % 10**6:06}"
    try:
        write_bag(directory, header, entries)
    except OSError as error:  # the next one may succeed
        print(f"Cannot save the last {_HISTORY_DURATION:g} s in {directory}: {error.strerror}", file=sys.stderr)
        return
    if not header["quiet"]:
        command = shlex.join(["temd3", "report", str(directory)])
        print(f"The last {_HISTORY_DURATION:g} s are saved. To see them: {command}", file=sys.stderr, flush=True)
    total_bytes = 0
    for bag in sorted(root.glob("[0-9]*-*"), reverse=True):
        with suppress(OSError):  # another node's writer may be deleting it
            total_bytes += sum(file.stat().st_size for file in bag.iterdir())
        if total_bytes > MAX_TOTAL_BYTES and bag != directory:
            shutil.rmtree(bag, ignore_errors=True)


def main() -> None:
    """Record into the directory in `sys.argv`, or without one only failures. An error goes to standard output."""
    os.nice(10)
    for number in (signal.SIGINT, signal.SIGTERM):  # it ends when the node closes the pipe
        signal.signal(number, signal.SIG_IGN)
    entries = _read_entries()
    try:
        for _, _, header in entries:
            if len(sys.argv) == 1:
                record_failures(header, entries)
            else:
                from temd3_ros.recording.bag import write_bag

                write_bag(Path(sys.argv[1]), header, entries)
    except Exception as error:  # the node reports it in one line
        print(getattr(error, "strerror", None) or repr(error))
        sys.exit(1)


if __name__ == "__main__":
    main()
