"""Why a guard refuses a pose or a motion. Callers branch on the code, and never on the message."""

from dataclasses import dataclass
from enum import Enum, auto


class ViolationCode(Enum):
    """The kind of constraint."""

    COLLISION = auto()
    JOINT_LIMIT = auto()
    ORIENTATION = auto()
    REACH = auto()
    SINGULARITY = auto()
    TRACKING_LAG = auto()
    WORKSPACE = auto()


@dataclass(frozen=True)
class Violation:
    """A violated constraint. `message` is a phrase that completes the reason of a result."""

    code: ViolationCode
    message: str

    def __str__(self) -> str:
        return self.message

    @property
    def is_obstruction(self) -> bool:
        """Something is in the way, as opposed to the target being out of the arm's range."""
        return self.code in (ViolationCode.COLLISION, ViolationCode.TRACKING_LAG)
