"""A run's directory: its lock, and the paths of its files."""

import fcntl
import json
import re
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from itertools import count
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel

from temd3_ros.core.errors import Temd3Error
from temd3_ros.core.resources import POLICY_FILE, SUMMARY_FILE, user_path
from temd3_ros.core.settings import Settings, task_id
from temd3_ros.core.storage import read_info, write_atomically, writing
from temd3_ros.core.validation import read_bytes, read_yaml, validate
from temd3_ros.tasks.skills.definition import load_definition, skill_source, task_name

CHECKPOINT_KIND = "checkpoint"
_PROCESS_RESOURCES = ExitStack()  # never closed


class _SavedProgress(BaseModel):
    """The part of a checkpoint's progress that is needed before training starts."""

    steps: int


class _CheckpointInfo(BaseModel):
    """A checkpoint's metadata, with all other keys ignored."""

    progress: _SavedProgress


class RunFolder:
    """The files of one run. Constructing it creates nothing."""

    def __init__(self, path: str | Path) -> None:
        self.path = user_path(path)
        self.settings_file = self.path / "settings.yaml"
        self.skill_file = self.path / "skill.json"
        self.summary_file = self.path / SUMMARY_FILE
        self.metrics_file = self.path / "metrics.csv"
        self.policy_file = self.path / POLICY_FILE
        self.checkpoint_folder = self.path / "checkpoint"
        self.state_file = self.checkpoint_folder / "state.safetensors"
        self.tensorboard_folder = self.path / "tensorboard"

    def contains_run(self) -> bool:
        files = (self.settings_file, self.summary_file, self.metrics_file, self.policy_file, self.checkpoint_folder)
        return any(file.exists() for file in files)

    def read_settings(self) -> Settings:
        if not self.settings_file.exists():
            raise Temd3Error(f"{self.path} holds no run: it has no {self.settings_file.name}")
        values = read_yaml(self.settings_file)
        if values.pop("skill", False):
            values["task"] = str(self.skill_file)
        return validate(Settings, values, self.settings_file)

    def write_settings(self, settings: Settings) -> None:
        values = settings.model_dump(mode="json", exclude={"out", "resume"})
        values |= {"task": task_name(settings.task), "skill": True} if skill_source(settings.task) else {}
        write_atomically(self.settings_file, yaml.safe_dump(values, sort_keys=False, allow_unicode=True).encode())

    def saved_steps(self) -> int:
        """Return the checkpoint's step count; 0 without a checkpoint."""
        if not self.state_file.exists():
            return 0
        return validate(_CheckpointInfo, read_info(self.state_file, CHECKPOINT_KIND), self.state_file).progress.steps

    def read_summary(self) -> dict[str, Any]:
        try:
            return dict(json.loads(read_bytes(self.summary_file)))
        except (ValueError, TypeError) as error:
            raise Temd3Error(f"{self.summary_file} is damaged: {error}") from None

    def write_summary(self, summary: Mapping[str, Any]) -> None:
        write_atomically(self.summary_file, json.dumps(summary, indent=2).encode() + b"\n")

    @contextmanager
    def claimed(self, resume: bool) -> Iterator[None]:
        """Lock the directory against other runs. The kernel releases the lock when the process ends."""
        if resume:
            self.check_state_exists()
        with self._lock_file(".lock"):
            if not resume:
                self.check_unused()
            yield

    @contextmanager
    def store_skill(self, source: Path) -> Iterator[None]:
        """Write `skill_file` for a new run, and lock it. The learner claims the directory only seconds later."""
        with self._lock_file(".skill.lock"):
            self.check_unused()
            write_atomically(self.skill_file, load_definition(source).model_dump_json().encode())
            yield

    @contextmanager
    def _lock_file(self, file_name: str) -> Iterator[None]:
        with writing(self.path):
            self.path.mkdir(parents=True, exist_ok=True)
            lock = (self.path / file_name).open("w")
        with lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise Temd3Error(f"another training is running in {self.path}") from None
            yield

    def check_state_exists(self) -> None:
        """A run saves its state before any other output, so outputs without a state file indicate damage."""
        outputs = (self.summary_file, self.metrics_file, self.policy_file, *self.checkpoint_folder.glob("replay-*"))
        if not self.state_file.exists() and any(file.exists() for file in outputs):
            advice = ", with this one as `init` to go on from its policy" if self.policy_file.exists() else ""
            raise Temd3Error(
                f"cannot resume {self.path}: {self.state_file} is missing. Nothing was changed. "
                f"Restore that file, or start a run in another directory{advice}"
            )

    def check_unused(self) -> None:
        if self.contains_run():
            raise Temd3Error(f"{self.path} already holds a run. Resume it, or choose another directory")


def with_folder(settings: Settings, resources: ExitStack = _PROCESS_RESOURCES) -> Settings:
    """Create a directory under `runs/` for a run that names none.

    A skill is copied into the run's directory and read from there on. It stays locked until `resources` closes.
    """
    directory = RunFolder(settings.out or _create_run_directory(settings))
    source = skill_source(settings.task)
    if source is not None and source != directory.skill_file:
        resources.enter_context(directory.store_skill(source))
    return settings.model_copy(
        update={"out": str(directory.path), "task": str(directory.skill_file) if source else settings.task}
    )


def _create_run_directory(settings: Settings) -> Path:
    stem = re.sub(r"[^\w-]", "_", f"{task_id(task_name(settings.task))}-{settings.preset}")
    for number in count(1):
        path = user_path("runs") / f"{stem}-{number}"
        with writing(path):
            path.parent.mkdir(exist_ok=True)
            try:
                path.mkdir()
                break
            except FileExistsError:
                continue
    return path
