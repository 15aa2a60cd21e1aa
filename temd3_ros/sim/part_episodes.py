"""Episodes of `place` or `push` in the hand-only scene. They keep the rules that the guards keep on an arm."""

from dataclasses import replace
from typing import Any

import mujoco
import numpy as np

from temd3_ros.core.spaces import Array
from temd3_ros.core.transitions import Outcome
from temd3_ros.scene.footprint import Footprint
from temd3_ros.scene.shape import GRASP_DEPTH, TIP_HEIGHT, get_support_vertices
from temd3_ros.scene.world import Goal, Pose, World, about_z, wrapped
from temd3_ros.sim.camera import misread
from temd3_ros.sim.hand_scene import HandScene
from temd3_ros.sim.staging import show_goal
from temd3_ros.tasks.skills.definition import FINGER_ROOM
from temd3_ros.tasks.skills.loose_part import LoosePartSkill
from temd3_ros.tasks.skills.own_part import ACHIEVED, GOAL
from temd3_ros.tasks.skills.place import CARRY, Place
from temd3_ros.tasks.skills.skill import Arrival

_SIZE_SPREAD, _OTHER_SPREAD = 0.05, 0.3
_MASS_OFFSET_FRACTION = 0.7
_TIP_RADII = (0.008, 0.04)  # m, from closed fingers to a bare flange
_FLANGE_RADII = (0.03, 0.04)  # m; the hardest, since it cannot enter a part's corners
_IN_THE_AIR = 0.3  # share of the goals, for a skill that grasps
_HIGHEST = 0.15  # m of such a goal
_BOUNDS = np.array([0.35, 0.35, 0.35, np.inf])
_PRESSING_COST = 0.3
_FIRM = (0.008, 0.005, 0.15)  # m beside and above the grasp point, and rad of twist, within which a grasp holds
_PATH = np.linspace(0.25, 1, 4)[:, None]
_GIVE = 0.005  # m; the fingers may graze the part
_UPRIGHT = 0.95  # cosine of the part's tilt


class PartEpisodes:
    def __init__(self, skill: LoosePartSkill) -> None:
        self.skill, self.scene = skill, HandScene(skill.part, skill.tooling, skill.grasps)
        self.model, self.data = self.scene.model, self.scene.data
        self._footprint = Footprint(skill.part)

    def part_pose(self) -> Pose:
        return self.scene.part.pose(self.data)

    def reset(self, rng: np.random.Generator, easy: bool) -> Array:
        self._rng, skill = rng, self.skill
        specimen = skill.part.draw(rng, _SIZE_SPREAD, _OTHER_SPREAD)
        self.goal, start = skill.draw(np.zeros(3), rng)
        start.position[2] = self.goal.position[2] = skill.part.height * specimen.scale[2] / 2
        self._bias = rng.uniform(-1, 1, 3) * skill.definition.camera.bias
        self._grasp: Pose | None = None  # the held part in the tool's frame, as an arm would believe it
        self._arrival, self._steps, self._lowest, self._closed = Arrival(skill), 0, TIP_HEIGHT, False
        if skill.grasps:
            self._set_up_grasp(specimen, start, easy)
        else:
            self._set_up_push(specimen, start, easy)
        show_goal(self.data, Pose.upright(self.goal.position, self.goal.yaw or 0.0))
        return self._observe()

    def step(self, action: Array) -> Outcome:
        scene, skill = self.scene, self.skill
        step = skill.step(self.world, self._state, action)
        if not step.closes:
            self._grip(False)
        end = np.append(step.end, self.world.yaw + step.turn).clip(-_BOUNDS, _BOUNDS)
        end[2] = max(end[2], self._lowest)
        presses = skill.grasps and self._grasp is None and self._keeps_off_part(end)
        scene.move(end)
        if step.closes:
            self._grip(True)
        self._steps += 1
        state = self._observe()
        reward = float(skill.rewards(state[ACHIEVED], state[GOAL]))
        toppled = self.part_pose().rotation[2, 2] < _UPRIGHT and self._grasp is None
        arrived = self._arrival.reached(self.world, self.goal, self._steps)
        over = arrived or toppled or self._steps >= skill.max_decisions
        return Outcome(state, reward - _PRESSING_COST * presses, False, over, over and self._verdict())

    def _set_up_grasp(self, specimen: Any, start: Pose, held: bool) -> None:
        rng, part = self._rng, self.skill.part
        top = 2 * start.position[2]
        self._rests = rng.random() > _IN_THE_AIR
        self.goal.position[2] += CARRY if self._rests else rng.uniform(0, _HIGHEST)
        hand = np.array([*rng.uniform(-0.1, 0.1, 2), top + rng.uniform(0.02, 0.1), rng.uniform(-np.pi, np.pi)])
        if held:
            grasp = start * Pose.upright(np.append(rng.normal(part.shape.grasp, [0.003, 0]), 0))
            hand[:] = *grasp.position[:2], max(top - GRASP_DEPTH, TIP_HEIGHT), start.yaw
        # Other grippers open less far.
        narrowest = part.shape.width * specimen.scale[1] + FINGER_ROOM
        self.scene.reset(
            specimen, start, hand, rng.uniform(min(narrowest, 0.1), max(self.skill.tooling.gap, narrowest))
        )
        self._grip(held)

    def _set_up_push(self, specimen: Any, start: Pose, near_goal: bool) -> None:
        rng, skill = self._rng, self.skill
        specimen = specimen._replace(mass_offset=self._sample_mass_offset())
        if near_goal:
            nearby = start.position + np.append(rng.normal(0, 0.025, 2), 0)
            self.goal = Goal(nearby, start.yaw + rng.normal(0, 0.4))
        radius = rng.choice(
            [skill.definition.tooling.tip_radius, rng.uniform(*_TIP_RADII), rng.uniform(*_FLANGE_RADII)]
        )
        # A tip is not quite round, so its profile gives its radius only roughly.
        skill.tooling = skill.tooling.model_copy(update={"tip_radius": radius + rng.uniform(-0.002, 0.002)})
        away = about_z(rng.uniform(-np.pi, np.pi))[0] * (1.05 * skill.part.radius + radius + rng.uniform(0.002, 0.02))
        self.scene.reset(specimen, start, np.array([*(start.position + away)[:2], TIP_HEIGHT, 0]), radius)

    def _sample_mass_offset(self) -> tuple[float, float]:
        """Sample a shift of the centre of mass, up to _MASS_OFFSET_FRACTION of the way to the edge of the base."""
        part = self.skill.part
        vertices = get_support_vertices(part.shape)
        first, second = vertices[self._rng.integers(len(vertices), size=2)]
        target = first + self._rng.random() * (second - first)
        x, y = _MASS_OFFSET_FRACTION * self._rng.random() ** 0.5 * (target - part.centre_of_mass[:2])
        return x, y

    def _grip(self, closed: bool) -> None:
        scene, skill = self.scene, self.skill
        if closed == self._closed or not isinstance(skill, Place):
            return None
        seen = scene.pose.inverse() * self._look()
        self._closed, self._grasp, self._lowest = closed, None, TIP_HEIGHT
        if not (closed and self._is_firm(skill, _FIRM[:2]) and scene.close() and self._is_firm(skill, _FIRM)):
            return scene.open()  # whatever they touch slips out
        grasp = scene.pose.inverse() * self.part_pose()
        scene.grasp = Pose.upright(np.append(grasp.position[:2], scene.part.height / 2 - scene.hand[2]), grasp.yaw)
        self._grasp, self._lowest = skill.part.gripped(seen), scene.hand[2] + CARRY
        self._grasp.position[2] = scene.grasp.position[2]
        return scene.move(np.add(scene.hand, [0, 0, CARRY, 0]))

    def _is_firm(self, skill: Place, limits: tuple[float, ...]) -> bool:
        """A grasp here would hold."""
        part = self.scene.pose.inverse() * self.part_pose()
        along, across, above = (part * Pose.upright(np.array([*skill.part.shape.grasp, skill.grasp_height]))).position
        errors = np.abs([along, min(above, 0), wrapped(part.yaw, skill.part.grasp_symmetry)])[: len(limits)]
        return bool((errors < limits).all() and abs(across) < self.scene.gap / 2 and part.rotation[2, 2] > _UPRIGHT)

    def _keeps_off_part(self, end: Array) -> bool:
        """Fingers that would come down on the part, or shove it, go above it instead; then this is True."""
        scene = self.scene
        part, top = self.part_pose(), scene.part.height + 0.001
        end[2] = max(end[2], top - GRASP_DEPTH - 0.008)  # and the palm stays above it
        path = scene.hand + _PATH * (end - scene.hand)
        if not len(low := path[path[:, 2] < top]):
            return False
        local = [Pose.upright(place[:3], place[3]).inverse() * part for place in low]
        offsets, rotations = np.array([pose.position for pose in local]), np.array([pose.rotation for pose in local])
        gap, size = np.array([scene.gap + _GIVE]), np.subtract(self.skill.tooling.finger_size, _GIVE)
        if meets := self._footprint.under_fingers(offsets, rotations, gap, (size[0], size[1])).any():
            scene.hand[2], end[2] = max(scene.hand[2], top), max(end[2], top)
        return bool(meets)

    def _look(self) -> Pose:
        """As the median of a few frames has it. The part rests on the table, which gives its height."""
        true = self.part_pose()
        seen = misread(true, self.skill.definition.camera.noise / 2**0.5, self._bias, self._rng)
        return Pose.upright(np.append(seen.position[:2], true.position[2]), seen.yaw)

    def _observe(self) -> Array:
        scene, true = self.scene, self.part_pose()
        mujoco.mj_kinematics(self.model, self.data)  # for whatever draws it
        world = World(scene.hand[:3].copy(), scene.hand[3], closed=self._closed)
        part = self._look() if self._grasp is None else world.tool_pose * self._grasp
        self.world = replace(world, part=part, held=self._grasp is not None)
        self._state = self.skill.state(self.world, self.world, self.goal)
        self._state[ACHIEVED] = *true.position, true.yaw
        return self._state

    def _verdict(self) -> bool:
        """Once the hand has let go, unless the goal is in the air."""
        if self._grasp is not None and self._rests:
            self.scene.move(np.subtract(self.scene.hand, [0, 0, CARRY, 0]))
            self.scene.open()
            self.goal.position[2] -= CARRY
        true = self.part_pose()
        achieved = np.array([*true.position, true.yaw])
        return bool(true.rotation[2, 2] > _UPRIGHT and self.skill.met(achieved, self.world.desired(self.goal)))
