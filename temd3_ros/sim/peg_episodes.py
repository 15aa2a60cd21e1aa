"""Episodes of `insert`, from the peg's first tap until it has entered the hole."""

from dataclasses import replace
from types import SimpleNamespace

import mujoco
import numpy as np

from temd3_ros.core.spaces import Array
from temd3_ros.core.transitions import Outcome
from temd3_ros.scene.hand_urdf import JOINTS, hand_urdf
from temd3_ros.scene.world import Goal, Pose, World, about_z, wrapped
from temd3_ros.sim.fixture import add_block, add_peg, put_block
from temd3_ros.sim.staging import add_light
from temd3_ros.tasks.skills.insert import FLOOR, TAPS, Insert
from temd3_ros.tasks.skills.touches import Touches, around, size

_POINTS = 48  # round the peg's rim
_LANDING = 0.00008  # m of deviation from its aim, at each tap; and as much again that lasts
_SKID = 0.0003  # m, at most, that the peg slides as the arm bends under the load
_MISREADING = (0.0004, 0.002)  # m of deviation in the centre of pressure, from a good sensor to a poor one


class PegEpisodes:
    """A tap is a matter of geometry, so MuJoCo only draws them. The hole's axes are the frame's."""

    def __init__(self, skill: Insert) -> None:
        self.skill, self._touches = skill, Touches(skill.peg.shape, skill.hole)
        self.scene = SimpleNamespace(urdf=hand_urdf(skill.tooling, grasps=False), names=list(JOINTS))
        spec = mujoco.MjSpec.from_string(self.scene.urdf)
        spec.compiler.fusestatic = False
        add_peg(spec.body(JOINTS[3]), skill, Pose.upright(np.zeros(3)))
        add_block(spec.worldbody, skill)
        add_light(spec)
        self.model = spec.compile()
        self.data = mujoco.MjData(self.model)
        self._mouth = np.array([0, 0, skill.hole.depth + FLOOR])
        put_block(self.model, Pose.upright(self._mouth))

    def part_pose(self) -> Pose:
        return Pose.upright(self.data.qpos[:3] + np.array([0, 0, self.skill.peg.height / 2 - self.skill.reach]))

    def reset(self, rng: np.random.Generator, easy: bool) -> Array:
        skill, self._rng, self._steps = self.skill, rng, 0
        said, true = skill.draw(np.zeros(3), rng)
        twist = about_z(wrapped((said.yaw or 0.0) - true.yaw))[:2, :2]
        self._rim = twist @ (skill.half_size[:, None] * around(_POINTS, skill.is_round))
        # No peg is quite square to the surface, and its lower side takes more of the load: here up to all of it.
        self._tilt = rng.normal(0, 10 ** rng.uniform(-0.7, 1.3), 2) / skill.half_size
        self._miss, self._skid = rng.normal(0, _LANDING, 2), rng.uniform(-_SKID, _SKID, 2)
        self._noise = rng.uniform(*_MISREADING)
        self._bias = rng.normal(0, self._noise / 2, 2)
        for _ in range(100):  # on an arm, a peg that goes straight in needs no policy
            self.goal = Goal(self._mouth + np.append(skill.misplacement(rng)[:2], skill.reach), 0.0)
            self._touches.forget()
            self._tap(self.goal.position)
            if not self.world.inside:
                break
        return self._state

    def step(self, action: Array) -> Outcome:
        self._tap(self.skill.step(self.world, self._state, action).end)
        self._steps += 1
        return replace(self.skill.outcome(self._state), truncated=self._steps >= TAPS)

    def _tap(self, tool: Array) -> None:
        skill, rng = self.skill, self._rng
        place = tool[:2] + self._miss + rng.normal(0, _LANDING, 2)
        resting = self._overhanging(place + self._skid)
        if not (inside := not len(resting) or not len(self._overhanging(place))):
            loads = np.exp((heights := resting @ self._tilt) - heights.max())
            pressed = loads @ resting / loads.sum() + self._bias + rng.normal(0, self._noise, 2)
            self._touches.note((tool - self.goal.position)[:2], pressed)
        self.world = World(tool, touches=self._touches.summary, inside=inside)
        self._state = skill.state(self.world, self.world, self.goal)
        self.data.qpos[:3] = tool - [0, 0, inside * skill.hole.depth]
        mujoco.mj_kinematics(self.model, self.data)

    def _overhanging(self, place: Array) -> Array:
        """The points of the peg's rim that are over the surface, as rows."""
        walls = self.skill.half_size + self.skill.hole.clearance
        return self._rim.T[size((self._rim + place[:, None]) / walls[:, None], self.skill.is_round) > 1]
