"""An arm profile: one short YAML file that fits the policy node to an arm and its bench."""

from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import AfterValidator, Field, model_validator

from temd3_ros.core.errors import Temd3Error, unknown
from temd3_ros.core.resources import find_file, shipped
from temd3_ros.core.spaces import Array
from temd3_ros.core.validation import Declared, Listed, Real, read_yaml, validate
from temd3_ros.scene.equipment import Teleop, Wrench
from temd3_ros.scene.macros import split_arguments


def _metres(most: float) -> AfterValidator:
    def check(value: Any) -> Any:
        if np.abs(value).max() > most:
            raise ValueError(f"that is beyond {most:g} m. Lengths are in metres, not millimetres or centimetres")
        return value

    return AfterValidator(check)


_FURTHEST = 5.0  # m
Point = Annotated[tuple[Real, Real, Real], _metres(_FURTHEST)]
Positive = Annotated[Real, Field(gt=0)]
Names = Annotated[tuple[str, ...], Listed]
ARMS = "config/arms"
MAX_OBSTACLES = 100
HEIGHT_ERROR = 0.005  # m by which a camera, or the profile's table, may be out
_TABLE_THICKNESS = 0.02
_DEEPEST_TABLE = 1.5  # m below the workspace
FLANGE_RADIUS = 0.032  # m
_REACTION = 0.12  # seconds, beyond `command_latency`, from a touch until the command has stopped
_OVERSHOOT = 20.0  # N that the force may rise by in all that time


class Table(Declared):
    centre: Point
    """The middle of its top, in the base frame."""
    size: Annotated[tuple[Positive, Positive], _metres(2 * _FURTHEST)] = (0.5, 0.7)
    """Along x and y."""

    @property
    def slab(self) -> tuple[Array, Array]:
        """The centre and size of a thin box under its top."""
        return np.subtract(self.centre, [0, 0, _TABLE_THICKNESS / 2]), np.array([*self.size, _TABLE_THICKNESS])


class Workspace(Declared):
    low: Point
    """One corner of the box that the tool point stays in, in the base frame."""
    high: Point
    """The opposite corner."""

    @model_validator(mode="after")
    def _check_order(self) -> "Workspace":
        if not all(low + 0.02 < high for low, high in zip(self.low, self.high, strict=True)):
            raise ValueError("`low` should be at least 0.02 m below `high` on every axis")
        return self


class Obstacle(Declared):
    box: Annotated[tuple[Positive, Positive, Positive], _metres(_FURTHEST)]
    """Its size along the base frame's x, y and z."""
    centre: Point
    """Its middle."""


class JointLimit(Declared):
    lower: Real | None = None
    """By joint, as `{elbow: {lower: -1}}`. Each of these supplies a limit that the URDF gives as 0, or tightens one."""
    upper: Real | None = None
    """In radians or metres."""
    velocity: Annotated[Real, Field(gt=0, le=20)] | None = None
    """The same, each second."""
    effort: Positive | None = None
    """In newton metres or newtons."""


class Tooling(Declared):
    """What a skill needs to know of the end of an arm. A bare tool counts as two fingers that are shut."""

    gap: float
    finger_size: tuple[float, float]
    tip_length: float
    tip_radius: float


class Gripper(Declared):
    joints: Names = Field(min_length=1)
    """The commanded finger joints; the first one's position stands for all."""
    signs: tuple[Literal[1, -1], ...] | None = None
    """For each, -1 if it goes to minus that position. With `none`, all go to the same."""
    open: Real
    """That position when fully open."""
    closed: Real = 0.0
    """And when closed."""
    gap: Annotated[Positive, _metres(0.5)]
    """Metres between the open fingers."""
    finger_size: Annotated[tuple[Positive, Positive], _metres(0.2)] = (0.03, 0.02)
    """A fingertip's width along x and thickness along y, at the home pose."""
    straight_length: Annotated[Positive, _metres(0.5)] = 0.05
    """Metres above the tool point at which the closed fingers begin to widen."""
    tip_retreat: Annotated[Real, _metres(0.1)] = Field(0.0, ge=0)
    """Metres by which the fingertips draw back as they open."""
    fixed_finger: Literal["y", "-y"] | None = None
    """The side of the tool point, at the home pose, of a finger that does not move."""
    force: Positive = 40.0
    """Newtons at each fingertip: asked of a gripper action, and kept to by the simulator."""
    topic: str | None = None
    """A trajectory controller's topic for the fingers."""
    action: str | None = None
    """Or a GripperCommand or ParallelGripperCommand action, whose position is the first joint's."""
    grasp_by_width: bool | None = None
    """Close to the object's width, as Franka's hand needs. With `none`: for sliding fingers on a `gripper_action`."""

    @model_validator(mode="after")
    def _check_together(self) -> "Gripper":
        if self.topic and self.action:
            raise ValueError("give `topic` or `action`, and set the other to none")
        if self.open == self.closed:
            raise ValueError("`open` and `closed` should differ")
        if self.signs is not None and (len(self.signs) != len(self.joints) or self.signs[0] != 1):
            raise ValueError("`signs` should have one entry for each of `joints`, and begin with 1")
        return self

    @property
    def signed(self) -> dict[str, int]:
        return dict(zip(self.joints, self.signs or [1] * len(self.joints), strict=True))

    def compute_opening(self, position: float) -> float:
        """Return the fraction of the stroke at this position of the first joint; 1 is open."""
        return min(max((position - self.closed) / (self.open - self.closed), 0.0), 1.0)

    def held_at(self, width: float) -> float:
        """Where along y from the tool point the fingers bring the middle of something so wide."""
        return {"y": 1, "-y": -1, None: 0}[self.fixed_finger] * (self.gap - width) / 2

    def grasps_by_width(self, slides: bool) -> bool:
        if self.grasp_by_width is not None:
            return self.grasp_by_width
        return slides and (self.action or "").rpartition("/")[2] == "gripper_action"


class Limits(Declared):
    speed_share: Real = Field(0.8, gt=0, le=1)
    """Share of the URDF's joint speeds that is used at full override."""
    acceleration: Real = Field(2.5, gt=0, le=50)
    """Of every joint, in rad/s². A URDF's `acceleration`, `deceleration` and `jerk` limits can lower it."""
    joint_margin: Real = Field(0.05, ge=0, le=0.5)
    """Radians kept clear of each joint limit."""
    table_clearance: Real = Field(0.003, ge=0.001, le=0.2)
    """Metres kept between the tool's tip and the table."""
    collision_margin: Real = Field(0.01, ge=0, le=0.1)
    """Metres kept between links."""
    singularity_slow: Real = Field(17.0, ge=1)
    """The Jacobian's condition number above which the arm slows."""
    singularity_stop: Real = Field(30.0, ge=1)
    """And that it does not go past."""
    tracking_error: Real = Field(0.1, gt=0, le=1)
    """Radians that a joint may stray from its recent commands."""
    blocked_distance: Real = Field(0.008, gt=0, le=0.025)
    """Metres that the tool may rest short of its command."""
    force: Real = Field(30.0, ge=5, le=500)
    """With a `wrench`: newtons on the tool at which it holds, beyond 1.5 times the weight of a skill's part."""
    touch_force: Real = Field(8.0, ge=1, le=100)
    """And newtons by which a slow descent finds that it has met something."""
    touch_zone: Real = Field(0.05, ge=0, le=1)
    """And metres above the table within which the tool comes down slowly, at a low `speed`."""
    insertion_speed: Real | None = Field(None, gt=0, le=0.02)
    """Of a peg that is not expected to touch, in m/s. With `none`: slow enough for a slipped peg or a shallow hole."""
    command_latency: Real = Field(0.08, ge=0.02, le=1)
    """Seconds that a message may take to reach the controller. Every change of motion waits this long."""
    max_latency: Real = Field(0.25, gt=0, le=2)
    """Seconds that the arm may take to follow a command."""
    state_timeout: Real = Field(0.2, gt=0, le=2)
    """Seconds after which a joint state is stale."""
    object_timeout: Real = Field(0.5, gt=0, le=10)
    """Seconds after which the object's pose is stale."""

    @model_validator(mode="after")
    def _check_order(self) -> "Limits":
        if self.singularity_slow >= self.singularity_stop:
            raise ValueError("`singularity_slow` should be below `singularity_stop`")
        return self


class Profile(Declared):
    urdf: str | None = None
    """A URDF or xacro file beside the profile, or a `package://` address, then any NAME:=VALUE; or `fetch`."""
    base_frame: str = "base_link"
    """The frame of the table, the workspace and goals; its z points up."""
    joints: Names = Field(min_length=5, max_length=12)
    """Exactly the joints of the arm's trajectory controller."""
    home: tuple[Real, ...]
    """Their positions with the tool above the table, pointing down, fingers side by side along y."""
    tool_frame: str
    """The link that carries the tool point."""
    tool_axis: Literal["x", "y", "z", "-x", "-y", "-z"] = "z"
    """Its axis that points out of the tool."""
    tool_offset: Annotated[Real, _metres(1)] = 0.0
    """Metres along that axis to the tool point, which is where an object is held."""
    tool_shift: Annotated[tuple[Real, Real, Real], _metres(0.5)] = (0.0, 0.0, 0.0)
    """And from there along the link's x, y and z, for a tool point that is off the axis."""
    tip_length: Annotated[Real, _metres(0.5)] = Field(0.0, ge=0)
    """Metres from the tool point on to the tool's tip."""
    tip_radius: Annotated[Positive, _metres(0.06)] | None = None
    """Of what pushes a part: the shut fingers, or a bare tool. With `none`: from `finger_size`, or else 0.032."""
    payload: Positive = 3.0
    """The most kilograms that a part may weigh."""
    other_joints: dict[str, Real] = Field(default_factory=dict)
    """Where joints that are not commanded stand, until a joint state tells. The simulator holds the rest at 0."""
    joint_limits: dict[str, JointLimit] = Field(default_factory=dict)
    trajectory_topic: str = "joint_trajectory"
    """The arm controller's command topic."""
    joint_state_topics: Names = Field(("joint_states",), min_length=1)
    """Every topic that carries some of the joints."""
    allow_unchecked_collisions: bool = False
    """Enable even if the URDF's collision shapes are missing, so that no collision can be foreseen."""
    gripper: Gripper | None = None
    wrench: Wrench | None = None
    teleop: Teleop | None = None
    table: Table
    workspace: Workspace
    obstacles: tuple[Obstacle, ...] = Field((), max_length=MAX_OBSTACLES)
    limits: Limits = Field(default_factory=Limits)

    @model_validator(mode="after")
    def _check_joints(self) -> "Profile":
        if len(self.home) != len(self.joints):
            raise ValueError(f"`home` has {len(self.home)} positions for {len(self.joints)} joints")
        if len(set(self.joints)) != len(self.joints):
            raise ValueError("`joints` names a joint twice")
        return self

    @model_validator(mode="after")
    def _check_table(self) -> "Profile":
        if (depth := self.workspace.low[2] - self.table.centre[2]) > _DEEPEST_TABLE:
            raise ValueError(f"the `table` is {depth:g} m below the `workspace`, and guards nothing. Is it in metres?")
        return self

    def in_simulation(self) -> "Profile":
        """On the simulator's topics, and never on these, which may be a real robot's."""
        route = {"topic": "gripper_trajectory", "action": None, "grasp_by_width": False}
        teleop = self.teleop or Teleop()
        changes = {
            "trajectory_topic": "joint_trajectory",
            "joint_state_topics": ("joint_states",),
            "gripper": self.gripper and self.gripper.model_copy(update=route),
            "allow_unchecked_collisions": True,
            "wrench": self.wrench and self.wrench.model_copy(update={"topic": "wrench"}),
            "teleop": teleop.model_copy(update={"joy": "joy", "twist": teleop.twist and "twist"}),
        }
        return self.model_copy(update=changes)

    @property
    def tooling(self) -> Tooling:
        gripper = self.gripper
        radius = self.tip_radius or (FLANGE_RADIUS if gripper is None else min(gripper.finger_size))
        gap, size = (0.0, (2 * radius, radius)) if gripper is None else (gripper.gap, gripper.finger_size)
        return Tooling(gap=gap, finger_size=size, tip_length=self.tip_length, tip_radius=radius)

    @property
    def touch_speed(self) -> float:
        """In m/s, at which an arm with a `wrench` can meet something hard and stop in time."""
        assert self.wrench is not None
        return _OVERSHOOT / (1000 * self.wrench.stiffness * (self.limits.command_latency + _REACTION))

    @property
    def lowest_tool(self) -> float:
        """The tool point's height above a surface, below which it need not go to grasp or push."""
        return self.tip_length + self.limits.table_clearance + HEIGHT_ERROR

    def pushing_height(self, part_height: float) -> float:
        """And at which it pushes. Any lower, a finger's sloping back would wedge the part's top edge down."""
        straight = np.inf if self.gripper is None else self.gripper.straight_length
        return max(self.lowest_tool, part_height - straight + HEIGHT_ERROR)

    @property
    def tool_direction(self) -> Array:
        return np.eye(3)["xyz".index(self.tool_axis[-1])] * (-1 if self.tool_axis[0] == "-" else 1)

    @property
    def tool_point(self) -> Array:
        """In the tool frame."""
        return self.tool_direction * self.tool_offset + self.tool_shift


def load_profile(arm: str | Path, simulated: bool) -> Profile:
    path = find_file("arm", arm, ARMS, ".yaml")
    built_in = shipped(ARMS, ".yaml")
    if not simulated and path.resolve() in [file.resolve() for file in built_in.values()]:
        raise Temd3Error(
            f"the shipped {path.stem} profile describes a simulated table. For a real arm, write a profile with "
            f"`extends: {path.stem}` and your own `table` and `workspace`; see docs/real-arm.md"
        )
    values = read_yaml(path)
    urdf = values.get("urdf")
    if isinstance(urdf, str) and "://" not in urdf.split(":=")[0] and urdf.lower() not in ("fetch", "none"):
        address, arguments = split_arguments(urdf)
        values["urdf"] = " ".join([str(path.absolute().parent / Path(address).expanduser()), *arguments])
    if (parent := values.pop("extends", None)) is not None:
        if str(parent) not in built_in:
            raise Temd3Error(f"{path}: {unknown('arm to extend', str(parent), built_in)}")
        # The bench is never inherited, and a real arm is described by its own calibrated URDF and sensor.
        own = ("table", "workspace", "obstacles", *(() if simulated else ("urdf", "wrench")))
        values = _merged({key: value for key, value in read_yaml(built_in[parent]).items() if key not in own}, values)
    return validate(Profile, values, path)


def _merged(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    nested = {
        key: base[key] | value
        for key, value in changes.items()
        if isinstance(value, dict) and isinstance(base.get(key), dict)
    }
    return base | changes | nested
