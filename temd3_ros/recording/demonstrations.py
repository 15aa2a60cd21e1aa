"""Demonstrations in a recording: their skill and arm, and one row for each teleoperated step."""

from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel

from temd3_ros.core.errors import Temd3Error
from temd3_ros.core.spaces import Spaces
from temd3_ros.core.transitions import Outcome, Transitions
from temd3_ros.core.validation import validate
from temd3_ros.scene.profile import Profile, Tooling
from temd3_ros.tasks.skills.definition import Definition, load_definition, skill_source

SUBJECT, STEPS = "demonstration", "demonstrated_steps"  # the topics
_FLAG_COUNT = 3  # values before a row's state and action: is not an episode's start, reward, terminated


class Subject(BaseModel):
    """The skill and the arm that a demonstration was recorded with."""

    task: str
    definition: Definition | None
    arm: str
    joints: tuple[str, ...]
    tooling: Tooling

    @classmethod
    def of(cls, task: str, arm: str, profile: Profile) -> "Subject":
        definition = (source := skill_source(task)) and load_definition(source).portable()
        name = definition.name if definition else task
        return cls(task=name, definition=definition, arm=Path(arm).name, joints=profile.joints, tooling=profile.tooling)

    def describe_mismatch(self, expected: "Subject") -> str | None:
        if self.definition is not None and expected.definition is not None:
            if keys := [
                key for key in self.definition.differences(expected.definition) if key not in ("camera", "tooling")
            ]:
                return f"it is of {self.task}, which has another {' and '.join(keys)} than {expected.task}"
        elif (self.task, self.definition) != (expected.task, expected.definition):
            return f"it is of {self.task}, and not of {expected.task}"
        if (self.joints, self.tooling) != (expected.joints, expected.tooling):
            return f"it is of the arm {self.arm}, whose joints or tool are not {expected.arm}'s; give that as `arm`"
        return None


def as_row(outcome: Outcome) -> list[float]:
    """Return the recorded row. `steered` is false only for an episode's first outcome."""
    assert outcome.action is not None
    return np.concatenate(
        [[outcome.steered, outcome.reward, outcome.terminated], outcome.state, outcome.action]
    ).tolist()


def read_demonstrations(directory: Path, expected: Subject, spaces: Spaces) -> list[Transitions]:
    """Return the episodes of a recording, or of a directory of them. An incomplete episode keeps its steps."""
    if not directory.is_dir():
        raise Temd3Error(f"demos={directory} is not a directory; name the one that `temd3 deploy --record` wrote")
    patterns = ("*.mcap", "metadata.yaml", "*/*.mcap", "*/metadata.yaml")
    bags = sorted({file.parent for pattern in patterns for file in directory.glob(pattern)})
    if not bags:
        raise Temd3Error(f"{directory} holds no recording")
    episodes = [episode for bag in bags for episode in _read_episodes(bag, expected, spaces)]
    if not episodes:
        raise Temd3Error(f"{directory} holds no step: the recording ends before the first one is complete")
    return episodes


def _read_episodes(bag: Path, expected: Subject, spaces: Spaces) -> list[Transitions]:
    from temd3_ros.recording.bag import is_finished, read_topics

    topics: dict[str, list[tuple[float, Any]]] = read_topics(bag, (SUBJECT, STEPS))
    if not is_finished(bag) and not any(row[:1].any() for _, row in topics[STEPS]):
        return []
    if not topics[SUBJECT]:
        raise Temd3Error(f"{bag} holds no demonstration; record one with `temd3 deploy SKILL_FILE --record DIR`")
    if mismatch := validate(Subject, topics[SUBJECT][0][1], bag).describe_mismatch(expected):
        raise Temd3Error(f"cannot learn from {bag}: {mismatch}")
    rows = [row for _, row in topics[STEPS]]
    width = _FLAG_COUNT + spaces.state_size + spaces.action_size
    if any(len(row) != width or not np.isfinite(row).all() for row in rows) or (rows and rows[0][0]):
        raise Temd3Error(f"the recording {bag} is damaged: its steps are not {width} finite numbers each")
    table = np.reshape(rows, (-1, width))
    episodes = [part for part in np.split(table, np.flatnonzero(table[:, 0] == 0)) if len(part) > 1]
    if not episodes:
        raise Temd3Error(f"{bag} holds no step: nobody steered while it was recorded")
    end = _FLAG_COUNT + spaces.state_size
    return [Transitions.of(part[:, _FLAG_COUNT:end], part[1:, end:], part[1:, 1], part[1:, 2]) for part in episodes]
