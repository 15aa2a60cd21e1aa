"""A simulated arm behind its trajectory controllers. Positions are in the profile's base frame."""

import math
from collections import deque
from dataclasses import dataclass

import mujoco
import numpy as np

from temd3_ros.core.spaces import Array
from temd3_ros.core.trajectory import ControllerState, Trajectory
from temd3_ros.scene.joint_limits import position_range, required_limit
from temd3_ros.scene.part import Specimen
from temd3_ros.scene.profile import Profile
from temd3_ros.scene.urdf import Urdf
from temd3_ros.scene.world import Pose
from temd3_ros.sim.controller import TrajectoryController
from temd3_ros.sim.fixture import block_force, put_block
from temd3_ros.sim.force_sensor import ForceSensor
from temd3_ros.sim.model import BENCH, TIMESTEP, build_scene, stiffen
from temd3_ros.sim.part_model import PartModel
from temd3_ros.sim.peg_grip import PegGrip
from temd3_ros.sim.staging import show_goal
from temd3_ros.tasks.skills.insert import Insert
from temd3_ros.tasks.skills.skill import Skill

_SUBSTEPS = 2
CONTROLLER_PERIOD = _SUBSTEPS * TIMESTEP
_PATH_TOLERANCE = 0.2  # rad, as the UR driver sets it
_FALLING = 0.4  # m/s, which a fall of 8 mm reaches


@dataclass
class Extremes:
    """The worst seen so far, at every controller cycle."""

    rejected_messages: int = 0
    past_position_limit: float = 0.0  # rad
    speed_ratio: float = 0.0  # to the joint's limit
    tracking_error: float = 0.0  # rad
    command_acceleration: float = 0.0  # rad/s²
    table_force: float = 0.0  # N, on the table and the obstacles, beyond the part's own weight
    peg_force: float = 0.0  # N, between a peg and the block that has its hole
    drops: int = 0
    obstacle_touches: int = 0  # by the arm, or by the part other than on a top


class ServoArm:
    def __init__(
        self,
        profile: Profile,
        urdf: Urdf,
        skill: Skill,
        latency: float = 0.0,
        from_desired: bool = False,
        sag: float = 0.0,
    ) -> None:
        """At home, the joint with the most weight on it hangs `sag` radians below its command."""
        self.profile = profile
        self.model = model = build_scene(profile, urdf, skill)
        self.data = mujoco.MjData(model)
        self.names = [model.actuator(index).name for index in range(model.nu)]
        # The robot's joints come first and have one coordinate each, so all share one index.
        self._driven = np.array([self.names.index(name) for name in profile.joints])
        self._fingers = np.array(
            [self.names.index(name) for name in profile.gripper.joints] if profile.gripper else [], int
        )
        self._mimics = [
            (self.names.index(name), self.names.index(source), gain, offset)
            for name, (source, gain, offset) in urdf.mimics().items()
            if name in self.names and source in self.names
        ]
        given = profile.joint_limits
        self._top_speed = np.array([required_limit(urdf, name, "velocity", given) for name in profile.joints])
        continuous = np.array([urdf.joints[name].get("type") == "continuous" for name in profile.joints])
        self._range = np.transpose([position_range(urdf, name, given) for name in profile.joints])
        self.arm = TrajectoryController(
            profile.joints, continuous, np.array(profile.home), CONTROLLER_PERIOD, from_desired, _PATH_TOLERANCE
        )
        self.gripper = None
        if profile.gripper is not None:
            zeros = np.zeros(len(self._fingers))
            self.gripper = TrajectoryController(profile.gripper.joints, zeros, zeros, CONTROLLER_PERIOD, from_desired)
        self._latency = latency
        self._in_flight: deque[tuple[float, TrajectoryController, Trajectory]] = deque()
        self._bench = model.body(BENCH).id
        supports = np.flatnonzero(model.geom_bodyid == self._bench)
        self._is_obstacle = np.isin(np.arange(model.ngeom), supports[2:]) if profile.obstacles else None
        self.part = None if skill.part is None else PartModel(model, skill.part, supports)
        mujoco.mj_kinematics(model, self.data)
        base = self.data.body(profile.base_frame)
        self.base = Pose(base.xpos.copy(), base.xmat.reshape(3, 3).copy())  # in the model's world
        self.sensor = None if profile.wrench is None else ForceSensor(model, self.data, profile)
        self._peg = skill.peg if isinstance(skill, Insert) else None
        self.peg_grip = None
        if isinstance(skill, Insert) and profile.gripper is not None:
            self.peg_grip = PegGrip(model, skill, profile.gripper)
        self.extremes = Extremes()
        self.rejections: list[str] = []
        self.data.time = 1.0  # ROS reads a time of 0 as "no time"
        self._compliance = 0.0  # rad for each newton metre of weight
        self.reset()
        self._compliance = sag / max(np.abs(self.data.qfrc_gravcomp[self._driven]).max(), 1e-9)
        self.reset()

    @property
    def time(self) -> float:
        return float(self.data.time)

    @property
    def positions(self) -> Array:
        return self.data.qpos[: len(self.names)]

    @property
    def velocities(self) -> Array:
        return self.data.qvel[: len(self.names)]

    def reset(self, start: Pose | None = None, joints: Array | None = None, specimen: Specimen | None = None) -> None:
        """Put the arm at home, or at `joints`, with its fingers closed. `start` is the part's pose, or a hole's."""
        data, profile = self.data, self.profile
        data.ctrl[:] = [profile.other_joints.get(name, 0.0) for name in self.names]
        data.ctrl[self._driven] = profile.home if joints is None else joints
        self.arm.hold(data.ctrl[self._driven])
        if self.gripper is not None and profile.gripper is not None:
            opening = 0.0 if self._peg is None else self._peg.shape.width / profile.gripper.gap
            position = profile.gripper.closed + opening * (profile.gripper.open - profile.gripper.closed)
            data.ctrl[self._fingers] = position * np.array([*profile.gripper.signed.values()])
            self.gripper.hold(data.ctrl[self._fingers])
        self._drive_mimics()
        self.positions[:], data.qvel[:], data.qacc_warmstart[:] = data.ctrl, 0, 0
        self._in_flight.clear()
        self._commands: deque[Array] = deque([self.arm.command] * 2, 2)
        self._falling = self._touching = False
        mujoco.mj_forward(self.model, data)
        data.qpos[self._driven] -= self._droop()
        if self.part is not None:
            self.part.become(specimen or self.part.specimen)
            stiffen(self.model, self.part)
            start = start or Pose.upright(np.add(profile.table.centre, [0, 0.15, self.part.height / 2]))
            self.part.put(data, self.base * start)
        if self.peg_grip is not None:
            self.peg_grip.reset()
        if self._peg is not None and start is not None:
            put_block(self.model, start)
        mujoco.mj_forward(self.model, data)

    def send(self, controller: TrajectoryController, trajectory: Trajectory) -> None:
        self._in_flight.append((self.time + self._latency, controller, trajectory))

    def advance(self, seconds: float) -> None:
        data = self.data
        for _ in range(round(seconds / CONTROLLER_PERIOD)):
            now = data.time
            while self._in_flight and self._in_flight[0][0] <= now + 1e-9:
                _, controller, trajectory = self._in_flight.popleft()
                if (reason := controller.receive(trajectory, now)) is not None:
                    self.extremes.rejected_messages += 1
                    self.rejections.append(reason)
            positions, velocities = data.qpos[self._driven], data.qvel[self._driven]
            data.ctrl[self._driven] = self.arm.update(now, positions, velocities) - self._droop()
            if self.gripper is not None:
                data.ctrl[self._fingers] = self.gripper.update(now, data.qpos[self._fingers], data.qvel[self._fingers])
            self._drive_mimics()
            mujoco.mj_step(self.model, data, _SUBSTEPS)
            self._note_extremes(positions, velocities)
            if self.sensor is not None:
                self.sensor.update()
            if self.peg_grip is not None:
                self.peg_grip.update(data, data.qpos[self._fingers[0]])

    def controller_state(self) -> ControllerState | None:
        return self.arm.state(self.data.qpos[self._driven])

    def holds_part(self) -> bool:
        """It is between fingers that are apart, and touches both."""
        gripper = self.profile.gripper
        if (
            gripper is None
            or self.part is None
            or abs(self.positions[self._fingers[0]] - gripper.closed) < abs(gripper.open - gripper.closed) / 10
        ):
            return False
        bodies = self.model.geom_bodyid[self.data.contact.geom]
        return len(set(bodies[(bodies == self.part.body).any(axis=1)].flat) - {self.part.body, self._bench}) > 1

    def tool(self) -> Array:
        link = self.data.body(self.profile.tool_frame)
        point = link.xpos + link.xmat.reshape(3, 3) @ self.profile.tool_point
        return (self.base.inverse() * Pose.upright(point)).position

    def part_pose(self) -> Pose:
        assert self.part is not None
        return self.base.inverse() * self.part.pose(self.data)

    def achieved(self) -> Array:
        return self.tool() if self.part is None else self.part_pose().position

    def show_goal(self, goal: Pose) -> None:
        show_goal(self.data, self.base * goal)

    def _droop(self) -> Array | float:
        return self._compliance and self._compliance * self.data.qfrc_gravcomp[self._driven]

    def _drive_mimics(self) -> None:
        for follower, source, gain, offset in self._mimics:
            self.data.ctrl[follower] = gain * self.data.ctrl[source] + offset

    def _note_extremes(self, positions: Array, velocities: Array) -> None:
        worst = self.extremes
        past = np.maximum(self._range[0] - positions, positions - self._range[1]).max()
        worst.past_position_limit = max(worst.past_position_limit, float(past))
        worst.speed_ratio = max(worst.speed_ratio, float((np.abs(velocities) / self._top_speed).max()))
        worst.tracking_error = max(worst.tracking_error, float(np.abs(self.arm.command - positions).max()))
        change = np.abs(self.arm.command - 2 * self._commands[1] + self._commands[0]).max()
        worst.command_acceleration = max(worst.command_acceleration, float(change) / CONTROLLER_PERIOD**2)
        self._commands.append(self.arm.command)
        if self.part is not None:
            speed = -self.data.qvel[len(self.names) + 2]  # downwards
            worst.drops += bool(speed > _FALLING and not self._falling)
            self._falling = speed > (0.0 if self._falling else _FALLING)
        if self.data.ncon:
            mujoco.mj_rnePostConstraint(self.model, self.data)
            weight = 0.0 if self.part is None else -self.model.opt.gravity[2] * self.part.specimen.mass
            worst.table_force = max(worst.table_force, float(-self.data.cfrc_ext[self._bench, 5] - weight))
            if self._peg is not None:
                worst.peg_force = max(worst.peg_force, math.hypot(*block_force(self.model, self.data)))
        if self._is_obstacle is not None:
            touching = self._touches_obstacle(self._is_obstacle)
            worst.obstacle_touches += touching and not self._touching
            self._touching = touching

    def _touches_obstacle(self, is_obstacle: Array) -> bool:
        contacts = self.data.contact
        if not (on_obstacle := is_obstacle[contacts.geom]).any():
            return False
        of_part = (self.model.geom_bodyid[contacts.geom] == (self.part and self.part.body)).any(axis=1)
        rests = of_part & (np.abs(contacts.frame[:, 2]) > 0.9)
        return bool((on_obstacle.any(axis=1) & ~rests).any())
