"""How the outside watches and steers a run."""

from enum import Enum

from temd3_ros.agent.policy import Decision
from temd3_ros.core.spaces import Array
from temd3_ros.training.metrics import Row


class Phase(Enum):
    """What a run is doing. It is evaluating only while the training episodes wait for an evaluation."""

    TRAINING = "training"
    EVALUATING = "evaluating"
    TESTING = "testing"
    FINISHED = "finished"


class Monitor:
    """Watches nothing and asks for nothing. The loop reads the flags after each `poll`."""

    stop_requested = False
    paused = False
    real_time_factor = 0.0
    # The loop sets these before each `poll`.
    phase = Phase.TRAINING
    step_count = 0

    def poll(self) -> None:
        """Called at least once a step, in evaluation and while paused too."""

    def say(self, message: str) -> None:
        """Something that the user should read."""

    def decided(self, state: Array, decision: Decision) -> None:
        """The policy has acted on `state`, the decision's first row."""

    def measured(self, row: Row) -> None:
        """An episode or an evaluation has ended."""
