"""What a run finds out about a goal task from its own episodes. Checkpoints keep it."""

from pydantic import BaseModel

from temd3_ros.core.spaces import Array
from temd3_ros.training.shaping.contact import Contact

_EVIDENCE = 3  # episodes


class Findings(BaseModel):
    contact: Contact | None = None
    best_going_on: float | None = None  # the highest goal reward after which an episode went on
    best_endings: list[float] = []  # the highest few with which one terminated

    def note_endings(self, goal_rewards: Array, terminated: Array) -> None:
        going_on = goal_rewards[terminated == 0].tolist() + [self.best_going_on] * (self.best_going_on is not None)
        self.best_going_on = max(going_on, default=None)
        self.best_endings = sorted(self.best_endings + goal_rewards[terminated == 1].tolist())[-_EVIDENCE:]

    @property
    def ending_reward(self) -> float | None:
        """The goal reward above which the task ends an episode; None unless it has been seen to."""
        if self.best_going_on is None or len(self.best_endings) < _EVIDENCE:
            return None
        return self.best_going_on if self.best_endings[0] > self.best_going_on else None
