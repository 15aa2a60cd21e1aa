"""Checkpoints: one state file, replaced atomically, and replay in chunks that are only added."""

from dataclasses import dataclass

import torch
from pydantic import BaseModel, ConfigDict, NonNegativeFloat, NonNegativeInt

from temd3_ros.agent.encoder import Inputs
from temd3_ros.core.errors import Temd3Error
from temd3_ros.core.spaces import Array
from temd3_ros.core.storage import check_arrays, read_arrays, read_info, write_arrays, writing
from temd3_ros.core.validation import validate
from temd3_ros.training.chunks import Chunks
from temd3_ros.training.learner import Learner
from temd3_ros.training.run_folder import CHECKPOINT_KIND, RunFolder
from temd3_ros.training.shaping.findings import Findings

_Chunk = tuple[NonNegativeInt, NonNegativeInt]  # its first transition, and one past its last


class Progress(BaseModel):
    """How far a run has come."""

    model_config = ConfigDict(extra="ignore", allow_inf_nan=False)

    steps: NonNegativeInt = 0
    episodes: NonNegativeInt = 0
    episodes_begun: NonNegativeInt = 0
    evaluated_at: NonNegativeInt = 0  # steps
    selection_episodes: NonNegativeInt = 0
    attempts: NonNegativeInt = 0  # to show `stop_at`
    shown_rate: float | None = None  # the `stop_at` that was shown at `evaluated_at`, if it was
    reports_success: bool = False  # whether the task has ever done so
    seconds: NonNegativeFloat = 0.0
    evaluation_seconds: NonNegativeFloat = 0.0
    mean_return: float = 0.0  # a running mean over training episodes
    metrics_bytes: NonNegativeInt = 0


class _Info(BaseModel):
    progress: Progress
    updates: NonNegativeInt
    reward_range: tuple[float, float]
    fine_inputs: NonNegativeInt = 0
    findings: Findings = Findings()
    chunks: list[_Chunk] = []
    demonstration_chunks: list[_Chunk] = []


@dataclass(frozen=True)
class Snapshot:
    """The learner between two episodes. Stopping mid-episode saves this, and loses only that one."""

    info: _Info
    arrays: dict[str, Array]

    @classmethod
    def take(cls, learner: Learner, progress: Progress) -> "Snapshot":
        info = _Info(
            progress=progress.model_copy(),
            updates=learner.agent.updates,
            reward_range=learner.agent.reward_range,
            fine_inputs=learner.encoder.fine,
            findings=learner.sampler.findings.model_copy(),
        )
        return cls(info, {name: tensor.cpu().numpy().copy() for name, tensor in learner.tensors().items()})


def saved_inputs(folder: RunFolder) -> Inputs:
    """Those that a run's networks have, whatever a new run would choose now."""
    state = folder.state_file
    info = validate(_Info, read_info(state, CHECKPOINT_KIND), state)
    features = read_arrays(state, CHECKPOINT_KIND, state.stat().st_size).get("features")
    if features is None or features.ndim != 2:
        raise Temd3Error(f"{state} is damaged: it lacks the networks' inputs")
    return Inputs(features, info.fine_inputs)


class Checkpoint:
    def __init__(self, folder: RunFolder, learner: Learner) -> None:
        self._folder = folder.checkpoint_folder
        self._state = folder.state_file
        self._learner = learner
        self._stores = {
            "chunks": Chunks(learner.replay, self._folder, "replay"),
            "demonstration_chunks": Chunks(learner.demonstrations, self._folder, "demonstrations"),
        }

    def save(self, snapshot: Snapshot) -> None:
        replay = self._learner.replay
        with writing(self._folder):
            self._folder.mkdir(exist_ok=True)
        chunks = {key: store.write() for key, store in self._stores.items()}
        # Until this file is replaced, the previous checkpoint and all its chunks stand.
        arrays = snapshot.arrays | {"priorities": replay.priorities[: len(replay)]}
        write_arrays(self._state, CHECKPOINT_KIND, arrays, snapshot.info.model_dump() | chunks)
        for key, store in self._stores.items():
            store.keep(chunks[key])

    def amend(self, progress: Progress) -> None:
        """Replace the saved progress alone, whatever the learner has done since."""
        info = read_info(self._state, CHECKPOINT_KIND) | {"progress": progress.model_dump()}
        arrays = read_arrays(self._state, CHECKPOINT_KIND, self._state.stat().st_size)
        write_arrays(self._state, CHECKPOINT_KIND, arrays, info)

    def load(self) -> Progress:
        """Restore the learner."""
        learner, replay = self._learner, self._learner.replay
        info = validate(_Info, read_info(self._state, CHECKPOINT_KIND), self._state)
        for key, store in self._stores.items():
            store.load(getattr(info, key))
        restored = learner.tensors()
        restored["priorities"] = torch.from_numpy(replay.priorities[: len(replay)])
        arrays = read_arrays(self._state, CHECKPOINT_KIND, sum(tensor.nbytes for tensor in restored.values()))
        check_arrays(self._state, arrays, {name: tuple(tensor.shape) for name, tensor in restored.items()})
        for name, tensor in restored.items():
            tensor.copy_(torch.from_numpy(arrays[name]))
        learner.agent.updates, learner.agent.reward_range = info.updates, info.reward_range
        learner.sampler.findings = info.findings
        learner.agent.refresh()
        learner.reseed()
        return info.progress
