"""What a policy file says about itself. Reading this needs no torch.

What acting needs stands apart from the record of how the policy was trained, and unknown keys are passed over in
both. Only the file's format decides whether a version can act on it.
"""

from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from temd3_ros import __version__
from temd3_ros.core.errors import Temd3Error
from temd3_ros.core.settings import Settings, Width
from temd3_ros.core.spaces import MAX_VALUES, Spaces
from temd3_ros.core.storage import read_info, read_record
from temd3_ros.core.validation import validate
from temd3_ros.tasks.skills.definition import Definition

KIND = "policy"
_DECLARED: Any = Settings.model_fields


def library_versions() -> dict[str, str]:
    versions = {"temd3_ros": __version__}
    for name in ("torch", "numpy", "mujoco", "gymnasium", "gymnasium-robotics"):
        try:
            versions[name] = version(name)
        except PackageNotFoundError:
            continue  # a robot's computer has no simulator
    return versions


class _Tolerant(BaseModel):
    model_config = ConfigDict(frozen=True, extra="ignore", defer_build=True)


class ActingSettings(_Tolerant):
    task: str
    actors: int = _DECLARED["actors"]
    hidden: tuple[Width, ...] = _DECLARED["hidden"]
    layer_norm: bool
    normalise: bool
    frame_gain: float = _DECLARED["frame_gain"]
    goal_radius: float | None = Field(None, gt=0, le=1)


class PolicyInfo(_Tolerant):
    settings: ActingSettings
    spaces: Spaces
    input_size: int = Field(ge=1, le=2 * MAX_VALUES)
    fine_inputs: int = Field(0, ge=0)  # this many of the last go through tanh
    relative_frame: bool = False  # of the networks' inputs and actions
    skill: Definition | None = None
    versions: dict[str, str]
    steps: int = 0


class TrainingRecord(_Tolerant):
    settings: dict[str, Any] = {}
    merit: tuple[float, ...] = ()  # of the evaluation that picked the policy; a higher one replaces it
    judged_on: str = ""  # where that evaluation took place


def task_of(path: Path, info: PolicyInfo) -> str:
    """What opens the policy's task. One that was trained from a skill file holds that itself."""
    return str(path) if info.skill is not None else info.settings.task


def read_policy_info(path: Path) -> PolicyInfo:
    return validate(PolicyInfo, read_info(path, KIND), path)


def read_training_record(path: Path) -> TrainingRecord:
    """Empty if this version cannot make sense of it, which is no reason to refuse the policy."""
    try:
        # The first files had no record apart, and held every setting beside what acting needs.
        return validate(TrainingRecord, read_record(path, KIND) or read_info(path, KIND), path)
    except Temd3Error:
        return TrainingRecord()
