"""A capture of a running driver's topics, as plain data. Times are in seconds, and topic names are absolute."""

from dataclasses import dataclass, field
from typing import NamedTuple


class JointSample(NamedTuple):
    """One JointState; positions are in rad or m, by joint name."""

    arrival: float
    stamp: float
    positions: dict[str, float]


class ControllerSample(NamedTuple):
    """One `controller_state`; `scaling` is the speed scaling factor, from 0 to 1."""

    arrival: float
    stamp: float
    joints: list[str]
    scaling: float


class WrenchSample(NamedTuple):
    """One WrenchStamped: force (N), then torque (N m), in `frame`."""

    values: list[float]
    frame: str
    arrival: float
    stamp: float


@dataclass
class DriverSnapshot:
    """What arrived between `start_time` and `end_time`."""

    namespace: str
    start_time: float = 0.0  # on this computer's clock, unless `simulated_clock`
    end_time: float = 0.0
    description: str | None = None
    joint_states: dict[str, list[JointSample]] = field(default_factory=dict)
    command_topics: list[str] = field(default_factory=list)  # JointTrajectory topics that have a subscriber
    # By command topic, for each controller that has a `controller_state`. None if those cannot be read here.
    controllers: dict[str, list[ControllerSample]] | None = None
    active: dict[str, bool] = field(default_factory=dict)  # by controller, where its manager tells
    sliders: list[float] = field(default_factory=list)  # as fractions
    gripper_actions: list[str] = field(default_factory=list)
    wrenches: dict[str, list[WrenchSample]] = field(default_factory=dict)
    simulated_clock: bool = False  # the driver follows /clock, and all times here are on that clock
    has_tf: bool = False  # tf2 is installed here
    frames: list[str] = field(default_factory=list)
    camera: str = ""  # the object pose source's name
    camera_ages: list[float] = field(default_factory=list)  # seconds, of each accepted pose
    camera_faults: list[str] = field(default_factory=list)

    def get_joints_by_topic(self) -> dict[str, set[str]]:
        return {topic: {name for row in rows for name in row.positions} for topic, rows in self.joint_states.items()}

    def absolute(self, topic: str) -> str:
        return topic if topic.startswith("/") else f"{self.namespace.rstrip('/')}/{topic}"

    def relative(self, topic: str) -> str:
        return topic.removeprefix(f"{self.namespace.rstrip('/')}/")
