"""The parameters of the policy node and of the simulated arm, each declared once."""

import json
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, model_validator

from temd3_ros.core.trajectory import ControllerVersion
from temd3_ros.core.validation import Count, Declared, Listed, Real

REAL_SPEED = 0.1
Area = Annotated[tuple[Real, Real, Real, Real], Listed]


def model_names(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    if Path(value).expanduser().exists():
        return [value]
    return json.loads(value) if value.startswith('["') else [name.strip() for name in value.strip("[]").split(",")]


class _BothNodes(Declared):
    arm: str = "fetch"
    """A shipped profile's name, or a profile file."""
    urdf: str | None = None
    """A file, or the XML itself. With `none`: the profile's, or else the `robot_description` topic."""
    quiet: bool = False
    """Report only trouble, and not each episode or change of mode."""


class PoseSource(Declared):
    object_topic: str | None = None
    """Where the object's pose comes. With `none`: `object_pose`, or `detections` with an `object_class`."""
    object_class: str | None = None
    """Take it from a Detection3DArray, as the one detection of this class."""
    object_frame: str | None = None
    """Or from this TF frame, such as an AprilTag's."""
    object_offset: Annotated[tuple[Real, ...], Listed] | None = None
    """The part's model in the frame that is reported: x, y, z, and perhaps roll, pitch, yaw."""

    @model_validator(mode="after")
    def _check_pose_source(self) -> "PoseSource":
        if self.object_frame is not None and (self.object_class or self.object_topic):
            raise ValueError("`object_frame` comes by TF, so it takes no `object_class` or `object_topic`")
        offset = self.object_offset or (0.0,) * 3
        if len(offset) not in (3, 6) or max(map(abs, offset[:3])) > 0.5 or max(map(abs, offset)) > 6.3:
            raise ValueError(
                "`object_offset` is x, y, z in metres, within 0.5, and perhaps roll, pitch, yaw in radians"
            )
        return self


class PolicySettings(PoseSource, _BothNodes):
    model: Annotated[tuple[str, ...], BeforeValidator(model_names)] | None = Field(None, min_length=1, max_length=100)
    """A policy file, a run folder or a shipped name; or several, with commas between."""
    min_success_rate: Real = Field(0.8, ge=0, le=1)
    """On a real arm, refuse a `model` whose recorded success rate is lower or missing. 0 allows any."""
    learner_task: str | None = None
    """Instead of `model`: take decisions from a learner that trains on this task."""
    demonstrate: str | None = None
    """Or: record a person who steers through this task. It needs `record`."""
    auto_reset: bool = True
    """For a learner on a skill file: after the first goal, set up each next episode without one, where it can."""
    speed: Real = Field(REAL_SPEED, ge=0.01, le=1)
    """The override, as a share of the profile's joint speeds. It starts at 1 in simulation."""
    explore: bool = False
    """Add OU noise, sized for the arm, to every decision."""
    max_decisions: Count | None = Field(None, ge=1, le=10_000)
    """Give a goal up after this many. With `none`: 100 for `push`, 36 for `insert`, and otherwise 50."""
    learner_timeout: Real = Field(5.0, gt=0, le=600)
    """Seconds without an action, during an episode, before it holds."""
    noise_seed: Count = Field(0, ge=0, lt=2**32)
    """Of the exploration noise."""
    record: str | None = None
    """Write a rosbag2 to this new folder. With `none`, only the 30 s before each failure are saved."""
    use_sim_time: bool = False
    """Follow `/clock`, for an arm in another simulator."""
    simulated: bool = False
    """Drive `arm_sim` under /temd3, and ignore the profile's topics."""

    @property
    def pose_source(self) -> PoseSource:
        """A simulated camera is never the real one."""
        return PoseSource() if self.simulated else self

    @model_validator(mode="after")
    def _check_source(self) -> "PolicySettings":
        if sum(source is not None for source in (self.model, self.learner_task, self.demonstrate)) != 1:
            raise ValueError("give one of `model`, the policy to run, `learner_task` and `demonstrate`")
        if self.demonstrate is not None and self.record is None:
            raise ValueError("a skill file has no policy: train it first, or to demonstrate it, add --record DIR")
        return self


class ArmSimSettings(_BothNodes):
    task: str = "FetchReach-v4"
    """A Fetch task, a skill file or its policy. It decides the true part and the goals; by default the model's."""
    skill: str = ""
    """The name by which the policy node knows it, if it has several."""
    episodes: Count = Field(0, ge=0, le=10**9)
    """Play this many, enabling the policy node and giving it goals, then end. With 0 you do that."""
    seed: Count = Field(0, ge=0, lt=2**32)
    """Of the first episode."""
    episode_timeout: Real | None = Field(600.0, gt=0)
    """Seconds after which it gives up an episode's request."""
    start_area: Area | None = None
    """Where parts start: the lowest x and y, then the highest. With `none`, around the table's middle."""
    goal_area: Area | None = None
    """And where goals lie, on whatever is there: in a bin, say, or on a box."""
    latency: Real = Field(0.0, ge=0, le=1)
    """Seconds that a trajectory takes to reach the controller."""
    controller: ControllerVersion = "jazzy"
    """The controller's behaviour: `jazzy` (also Humble and Kilted), `lyrical`, or `ur_humble` (older scaled UR)."""
    start_state: Literal["desired", "measured"] = "measured"
    """Where the controller starts a message that begins in its future; see `interpolate_from_desired_state`."""
    speed_scaling: Real = Field(1.0, ge=0, le=1)
    """How fast the controller plays trajectories, as a robot's speed slider sets it."""
    sag: Real = Field(0.0, ge=0, le=0.1)
    """Radians that the most loaded joint hangs below its command, at home."""
    camera: Literal["ordinary", "ideal"] = "ordinary"
    """`ordinary` has 2 mm of noise, 15 Hz and 0.15 s of delay, and cannot see a held object. `ideal` has no fault."""
    camera_noise: Real | None = Field(None, ge=0, le=0.1)
    """Metres of deviation on each axis of each frame. This and the next five replace the `camera`'s own."""
    camera_bias: Annotated[tuple[Real, Real, Real], Listed] | None = None
    """Metres added to every frame, along x, y and z."""
    camera_delay: Real | None = Field(None, ge=0, le=10)
    """Seconds from a frame's stamp to its arrival."""
    camera_rate: Real | None = Field(None, gt=0, le=1000)
    """Frames a second."""
    camera_outliers: Real | None = Field(None, ge=0, le=1)
    """Share of frames that are off by several centimetres."""
    camera_occlusion: bool | None = None
    """It cannot see an object that the fingers hold."""
    real_time_factor: Real = Field(1.0, ge=0, le=100)
    """Simulated seconds for each real one; 0 goes as fast as the policy node keeps up."""
    render: bool = False
    """Show a MuJoCo window."""
    video: str | None = None
    """Film the episodes, as a .gif or .mp4."""
    result_file: str | None = None
    """Write the episodes' summary here, as JSON."""

    @property
    def camera_faults(self) -> dict[str, Any]:
        """Those that were given, by their names without `camera_`."""
        return {key[7:]: value for key, value in self if key.startswith("camera_") and value is not None}
