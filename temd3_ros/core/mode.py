"""The policy node's pace, and its modes as its diagnostics name them."""

from enum import Enum

CYCLE = 0.04  # seconds between control cycles


class Mode(Enum):
    DISABLED = "disabled"
    HELD = "held"  # by a guard, until it is enabled again
    READY = "ready"
    HOMING = "homing"
    RUNNING = "running"
    AT_GOAL = "at goal"
    GAVE_UP = "gave up"
    EPISODE_OVER = "episode over"  # while training

    @property
    def enabled(self) -> bool:
        return self not in (Mode.DISABLED, Mode.HELD)
