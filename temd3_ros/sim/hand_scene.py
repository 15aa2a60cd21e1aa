"""A hand without an arm, a table and a part. The hand completes every move, as a stiff arm does."""

import math

import mujoco
import numpy as np

from temd3_ros.core.spaces import Array
from temd3_ros.scene.hand_urdf import FINGERS, JOINTS, hand_urdf
from temd3_ros.scene.part import Part, Specimen
from temd3_ros.scene.profile import Tooling
from temd3_ros.scene.world import Pose
from temd3_ros.sim.part_model import PartModel, add_part
from temd3_ros.sim.staging import TABLE_COLOUR, add_goal, add_light

_PUSHING_TIMESTEP, _GRASPING_TIMESTEP = 0.01, 0.004  # at the longer one, a small part shoots out of a squeeze
_SPEED, _TURN_SPEED = 0.15, 2.0  # m/s, rad/s
_FINGER_STEPS = (0.0004, 0.003)  # m each timestep, against the part and away from it
_GRIP = 20.0  # N for each kilogram of the part
_IMMOVABLE = 1e7  # kg
_SOLVER_TOLERANCE = 1e-8  # MuJoCo's default
_SETTLING = 3  # timesteps
_RESTING = 0.01  # m/s and rad/s


class HandScene:
    """The table's top is at z = 0."""

    def __init__(self, part: Part, tooling: Tooling, grasps: bool) -> None:
        self.urdf = hand_urdf(tooling, grasps)
        self.names = [*JOINTS, *(FINGERS if grasps else ())]
        spec = mujoco.MjSpec.from_string(self.urdf)
        spec.option.timestep = self._timestep = _GRASPING_TIMESTEP if grasps else _PUSHING_TIMESTEP
        spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
        spec.option.cone = mujoco.mjtCone.mjCONE_ELLIPTIC  # so that friction is the same in every direction
        for body in spec.bodies[1:]:
            body.gravcomp = 1
        for geom in spec.geoms:
            geom.contype, geom.conaffinity, geom.rgba = 1, 0, [0.6, 0.6, 0.6, 1]
        for joint in spec.joints:
            joint.armature = _IMMOVABLE
        table = spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=[0.4, 0.4, 1], name="table")
        table.rgba = TABLE_COLOUR
        table.contype = 0
        table.conaffinity = 2
        add_light(spec)
        add_part(spec, part)
        add_goal(spec, part)
        self.model = model = spec.compile()
        self.data = mujoco.MjData(model)
        self.part = PartModel(model, part, model.geom("table").id)
        self.hand = self.data.qpos[:4]  # the tip's position, and its yaw
        self._fingers = self.data.qpos[4 : len(self.names)]
        self._grasps, self._radius = grasps, part.radius
        self.grasp: Pose | None = None  # while this is set, the part moves with the hand

    @property
    def pose(self) -> Pose:
        return Pose.upright(self.hand[:3].copy(), self.hand[3])

    @property
    def gap(self) -> float:
        return float(self._fingers.sum())

    def reset(self, specimen: Specimen, start: Pose, hand: Array, size: float) -> None:
        """`size` is the open fingers' gap, or the radius of a round tip."""
        model = self.model
        mujoco.mj_resetData(model, self.data)
        self.part.become(specimen)
        # The solver multiplies its tolerance by the mean inertia, which the hand's armature dominates.
        model.opt.tolerance = _SOLVER_TOLERANCE * specimen.mass / _IMMOVABLE
        self.part.put(self.data, start)
        self.hand[:], self._fingers[:], self._open, self.grasp = hand, size / 2, size / 2, None
        self._force = _GRIP * specimen.mass
        self._reach = 1.3 * self._radius + size + 0.02
        if not self._grasps:
            tip = model.body(JOINTS[3]).geomadr[0]
            model.geom_size[tip, 0], model.geom_rbound[tip] = size, math.hypot(size, model.geom_size[tip, 1])

    def move(self, end: Array) -> None:
        if self.grasp is not None:
            self.hand[:] = end
            self.part.put(self.data, self.pose * self.grasp)
            return
        change, part = end - self.hand, self.part.pose(self.data).position
        length, lowest = math.hypot(*change[:3]), min(end[2], self.hand[2])
        clear = math.dist(part[:2], end[:2]) > self._reach + length or lowest > part[2] + self.part.height / 2
        if not (clear and self._at_rest()):
            count = math.ceil(max(length / _SPEED, abs(change[3]) / _TURN_SPEED) / self._timestep) + 1
            self.data.qvel[:4] = change / (count * self._timestep)
            mujoco.mj_step(self.model, self.data, count)
            self.data.qvel[:4] = 0
            self.settle()
        self.hand[:] = end

    def open(self) -> None:
        self._fingers[:], self.grasp = self._open, None
        self.settle()

    def close(self) -> bool:
        """The fingers move as one, and centre the part. True if they squeeze it."""
        model, data, fingers = self.model, self.data, slice(4, 6)
        mujoco.mj_forward(model, data)
        while self.gap > 0.001 and data.qfrc_constraint[fingers].min() < self._force:
            room = min(self.part.distance(data, model.body(name).geomadr[0]) for name in FINGERS)
            data.qvel[fingers] = -min(max(room / 3, _FINGER_STEPS[0]), _FINGER_STEPS[1], self.gap / 2) / self._timestep
            mujoco.mj_step(model, data)
        data.qvel[fingers] = 0
        return self.gap > 0.001

    def settle(self) -> None:
        for _ in range(10):
            mujoco.mj_step(self.model, self.data, _SETTLING)
            if self._at_rest():
                return

    def _at_rest(self) -> bool:
        velocity = self.data.qvel[-6:]
        return max(np.abs(velocity[:3]).max(), self._radius * np.abs(velocity[3:]).max()) < _RESTING
