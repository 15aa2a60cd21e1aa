"""What a caller asks of the policy node, and the one result in which each request ends."""

import secrets
from collections.abc import Mapping
from enum import Enum
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, model_validator

from temd3_ros.core.errors import Temd3Error
from temd3_ros.core.validation import Declared, Real, validate

FEEDBACK_PERIOD = 0.2  # seconds
RESPONSE_TIMEOUT = 10.0  # seconds without feedback or a result, after which a caller stops retransmitting


class Code(str, Enum):
    """The outcome of a request."""

    SUCCESS = "success"
    MISSED_GRASP = "missed_grasp"
    OBJECT_LOST = "object_lost"
    UNREACHABLE = "unreachable"
    BLOCKED = "blocked"
    MISCALIBRATED = "miscalibrated"
    CANCELLED = "cancelled"
    REPLACED = "replaced"
    TIMED_OUT = "timed_out"
    REFUSED = "refused"
    EPISODE_OVER = "episode_over"  # while training
    GUARD_JOINT_STATES = "guard_joint_states"
    GUARD_CONTROLLER = "guard_controller"
    GUARD_OTHER_SOFTWARE = "guard_other_software"
    GUARD_SPEED_SCALING = "guard_speed_scaling"
    GUARD_GRIPPER = "guard_gripper"
    GUARD_FORCE = "guard_force"
    GUARD_TELEOP = "guard_teleop"
    GUARD_CLOCK = "guard_clock"
    GUARD_POLICY = "guard_policy"

    def __str__(self) -> str:
        return self.value


class CodedError(Temd3Error):
    """An error that carries the `Code` of the request's result."""

    code = Code.REFUSED

    def __init__(self, message: str, code: Code | None = None) -> None:
        super().__init__(message)
        self.code = code or self.code


def create_request_id() -> str:
    return secrets.token_hex(8)


class Request(Declared):
    """A command for the policy node. `position` is in metres, in `frame`."""

    id: str = Field(default_factory=create_request_id, min_length=1, max_length=64)
    command: Literal["run", "home", "release", "enable", "disable", "cancel"] = (
        "run"  # `cancel` ends the one of this id
    )
    # pydantic refuses a lone surrogate, which no result could encode, only in a field that has a constraint.
    skill: str = Field("", max_length=255)  # may be left out if the node has one
    position: tuple[Real, Real, Real] | None = None
    degrees: Real | None = None  # about the frame's z; None if any angle will do
    frame: str = Field("", pattern=r"^[^\x00]*$")  # the arm's base frame if empty
    timeout: Real | None = Field(None, gt=0)  # seconds

    @model_validator(mode="after")
    def _check_goal(self) -> "Request":
        if self.command == "run" and self.position is None:
            raise ValueError("a skill needs a `position` to go to")
        return self


def parse_request(values: Mapping[str, Any]) -> Request:
    """Validate a request that was received. `disable` is accepted whatever its other fields hold."""
    if values.get("command") != "disable":
        return validate(Request, values)
    try:
        return validate(Request, {"id": values.get("id"), "command": "disable"})
    except Temd3Error:
        return Request(command="disable")


class Feedback(BaseModel):
    """A request's progress. `distance` and `degrees` are the estimated goal error; None without a goal."""

    model_config = ConfigDict(frozen=True)

    id: str
    reason: str = ""
    distance: float | None = None  # m
    degrees: float | None = None
    seconds: float = 0.0
    decisions: int = 0


class Result(Feedback):
    """A request's final state."""

    success: bool
    code: Code
    held: bool = False  # a guard holds the arm, until it is enabled again
