"""The run's measurements: a row per episode or evaluation, in a CSV file and for TensorBoard."""

import time
from collections.abc import Mapping, Sequence
from typing import Any

from tensorboardX.proto.event_pb2 import Event, SessionLog
from tensorboardX.proto.summary_pb2 import Summary
from tensorboardX.record_writer import RecordWriter

from temd3_ros.core.storage import writing
from temd3_ros.training.run_folder import RunFolder

POSITION = ("steps", "seconds")
MEASURES = (
    *("return", "success", "critic_loss", "actor_loss", "q1", "q2", "q3", "actor1_share", "actor2_share"),
    *("eval_return", "eval_success", "value_bias"),
)
Row = Mapping[str, float]


class MetricsLog:
    def __init__(self, folder: RunFolder, keep_bytes: int, steps: int) -> None:
        """Rows past the checkpoint, which stands at `keep_bytes` and `steps`, are dropped."""
        self._path = folder.metrics_file
        self._events = folder.tensorboard_folder / f"events.out.tfevents.{time.time_ns()}"
        with writing(self._events):
            self._events.parent.mkdir(exist_ok=True)
            # Not SummaryWriter: a full disk kills its thread, and the next write then waits for ever.
            self._board = RecordWriter(str(self._events))
        self._log_event(file_version="brain.Event:2")
        self._log_event(step=steps + 1, session_log=SessionLog(status=SessionLog.START))  # hides redone steps
        with writing(self._path), self._path.open("ab") as file:
            self.size = file.truncate(min(keep_bytes, file.tell()))
        if self.size == 0:
            self._append(POSITION + MEASURES)

    def write(self, row: Row) -> None:
        self._append([f"{row[key]:.9g}" if key in row else "" for key in POSITION + MEASURES])
        values = [Summary.Value(tag=key, simple_value=row[key]) for key in MEASURES if key in row]
        self._log_event(step=int(row["steps"]), summary=Summary(value=values))

    def close(self) -> None:
        with writing(self._events):
            self._board.close()

    def _append(self, cells: Sequence[str]) -> None:
        with writing(self._path), self._path.open("a", encoding="ascii") as file:
            written = file.write(",".join(cells) + "\n")
        self.size += written

    def _log_event(self, **fields: Any) -> None:
        with writing(self._events):
            self._board.write(Event(wall_time=time.time(), **fields).SerializeToString())
            self._board.flush()
