"""A replay buffer on disk, in files that are only ever added."""

from pathlib import Path

from temd3_ros.agent.replay import Replay
from temd3_ros.core.errors import Temd3Error
from temd3_ros.core.storage import check_arrays, read_arrays, write_arrays

_KIND = "replay chunk"
Spans = list[tuple[int, int]]  # each chunk's first transition, and one past its last


class Chunks:
    def __init__(self, replay: Replay, folder: Path, name: str) -> None:
        self._replay, self._folder, self._name = replay, folder, name
        self._kept: Spans = []

    def write(self) -> Spans:
        """Add what is new, and return the chunks that now hold the buffer."""
        replay = self._replay
        chunks = [chunk for chunk in self._kept if chunk[1] > replay.oldest]
        first = chunks[-1][1] if chunks else replay.oldest
        if first < replay.total:
            chunks.append((first, replay.total))
            table, pooled = replay.since(first)
            write_arrays(self._path(*chunks[-1]), _KIND, {"table": table, "pooled": pooled}, {})
        return chunks

    def keep(self, chunks: Spans) -> None:
        """Delete all others, once a checkpoint names these."""
        self._kept = chunks
        for unused in set(self._folder.glob(f"{self._name}-*.safetensors")) - {self._path(*chunk) for chunk in chunks}:
            unused.unlink()

    def load(self, chunks: Spans) -> None:
        replay, self._kept = self._replay, chunks
        for first, end in chunks:
            if not 0 < end - first <= replay.capacity or (replay.total and first != replay.total):
                raise Temd3Error(f"the checkpoint in {self._folder} is damaged: its chunks do not follow one another")
            path = self._path(first, end)
            arrays = read_arrays(path, _KIND, (end - first) * (4 * replay.width + 1))
            check_arrays(path, arrays, {"table": (end - first, replay.width), "pooled": (end - first,)})
            replay.restore(first, arrays["table"], arrays["pooled"])

    def _path(self, first: int, end: int) -> Path:
        return self._folder / f"{self._name}-{first}-{end}.safetensors"
