"""The guard against pressing on the part or the table, which a stiff arm does with great force.

It shapes each step of the tool point so that the fingers come down beside the part, not on it, and names the
height at which they might touch something all the same.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from temd3_ros.core.spaces import Array
from temd3_ros.scene.bench import Bench
from temd3_ros.scene.footprint import Footprint
from temd3_ros.scene.profile import HEIGHT_ERROR, Profile
from temd3_ros.scene.shape import GRASP_DEPTH
from temd3_ros.scene.world import World, about_z
from temd3_ros.tasks.skills.skill import Skill

_PATH = np.linspace(0, 1, 6)[:, None]
_AROUND = np.array([[math.cos(angle), math.sin(angle), 0] for angle in np.arange(8) * np.pi / 4])
_SIDESTEPS = np.concatenate([[np.zeros(3)], *(distance * _AROUND for distance in np.arange(1, 7) * 0.003)])  # m
_SHUT = 0.04  # share of the stroke
_ON_TOP = 0.002  # m; a fingertip this little below the part's top may still be resting on it
_MARGIN = 0.002  # m that fingers keep from the part's sides as they come down
_TURNING = 0.08  # rad in a step, beyond which the fingers sweep this much more:
_SWEEP = 0.004  # m
_PUSHING_SPEED = 0.09  # m/s; the force of meeting a heavy part grows with it
_NEAR = 0.03  # m from the part, within which fingers must have arrived before the tool moves


class Band(NamedTuple):
    """Heights of the tool point between which it may touch down."""

    top: float
    bottom: float


class Pressing:
    def __init__(self, profile: Profile, skill: Skill) -> None:
        self._profile, self._tooling, self._bench = profile, profile.tooling, Bench(profile)
        self._skill, self._footprint = skill, None if skill.part is None else Footprint(skill.part)
        self._clearance = profile.limits.table_clearance
        tooling = self._tooling
        fingers = math.hypot(tooling.gap / 2 + tooling.finger_size[1], tooling.finger_size[0], tooling.tip_length)
        # From either end of a step, beyond which the fingers are nowhere near the part.
        self._reach = fingers + 2 * skill.stride + (0.0 if skill.part is None else math.hypot(*skill.part.largest) / 2)
        self._floor = -math.inf  # where it has felt the table
        self._margin = _MARGIN

    def shape(self, world: World, end: Array, yaw: float, lowest_held: float) -> list[Array]:
        """The ends of the straight legs that a step from `world.tool` becomes. It turns to `yaw` on the first."""
        end = _no_lower(end, self._floor)
        if world.part is None:
            return [end]
        if world.held:  # it is carried clear of the table, never dragged over it
            clear = lowest_held + self._clearance
            end = _no_lower(end, clear)
            grazes = world.tool[2] < clear - _ON_TOP and end[2] - world.tool[2] < math.dist(end[:2], world.tool[:2])
            return [_no_lower(world.tool, clear), end] if grazes else [end]
        if self._skill.planned and not self._skill.grasps:  # it pushes at one height
            return [np.append(end[:2], max(self.lowest(world), self._floor))]
        turning, world = abs(yaw - world.yaw) > _TURNING, replace(world, yaw=yaw)
        end, on_top = _no_lower(end, self.lowest(world)), self.on_top(world).top
        if world.tool[2] >= on_top - _ON_TOP:
            return self._from_above(world, end, on_top + self._clearance, turning)
        return self._from_beside(world, end, on_top)

    def lowest(self, world: World) -> float:
        """The height below which the tool point need not go to grasp or push."""
        profile, ground, part = self._profile, self._ground(world), self._skill.part
        if part is None:
            return ground + profile.lowest_tool
        if world.opening <= _SHUT and not (self._skill.planned and self._skill.grasps):
            return ground + profile.pushing_height(part.largest[2])
        deepest = part.height - GRASP_DEPTH - HEIGHT_ERROR + profile.tip_length  # which keeps the palm above it
        return ground + max(profile.lowest_tool, deepest if self._skill.planned else 0.0)

    def touchdown(self, world: World, end: Array) -> Band | None:
        """Where a step that `shape` has allowed must feel its way, if anywhere."""
        if world.held or end[2] >= world.tool[2]:
            return None
        if world.part is not None:
            top, bottom = self.on_top(world)
            retreat = self._profile.gripper.tip_retreat if self._profile.gripper else 0.0
            band = Band(top + self._clearance, bottom - _ON_TOP - retreat * world.opening)
            crosses = world.tool[2] > band.bottom and end[2] < band.top
            if crosses and self._overlap(world, world.tool + _PATH * (end - world.tool), HEIGHT_ERROR).any():
                return band
        band = Band(self._ground(world) + self._profile.lowest_tool, -math.inf)
        return band if end[2] < band.top - 1e-4 else None

    def top_speed(self, world: World, end: Array) -> float:
        """Of the tool point on a step, in m/s."""
        return _PUSHING_SPEED if self.meets(world, end) else math.inf

    def meets(self, world: World, end: Array) -> bool:
        """On a step, the fingers may come against the part."""
        return not world.held and self._within(world, world.tool + _PATH * (end - world.tool), HEIGHT_ERROR, 0.0)

    def felt(self, band: Band, height: float) -> None:
        """The tool point was stopped at this height."""
        if band.bottom == -math.inf:
            self._floor = height + self._clearance
        else:
            self._margin += _MARGIN

    def touches(self, world: World) -> bool:
        """The fingers may be against the part."""
        return self._within(world, world.tool[None], HEIGHT_ERROR, 0.0)

    def nears(self, world: World, end: Array) -> bool:
        """On a step, the fingers come near the part, however far they are open."""
        path = world.tool + _PATH * (end - world.tool)
        half_open = replace(world, opening=0.5)
        return world.held or self._within(half_open, path, _NEAR, self._clearance + HEIGHT_ERROR)

    def _from_above(self, world: World, end: Array, above: float, turning: bool) -> list[Array]:
        start = world.tool
        if min(start[2] + _ON_TOP, end[2]) >= above:
            return [end]
        overlaps = self._overlap(world, start + _PATH * (end - start), self._margin + turning * _SWEEP)
        if not overlaps.any():
            return [end]
        legs = [np.append(start[:2], above)] if start[2] < above - _ON_TOP else []  # clear its top, then go across
        parted = self._overlap(world, end + _SIDESTEPS, self._margin + _ON_TOP / 2)
        if end[2] > above - HEIGHT_ERROR or parted.all():
            return [*legs, _no_lower(end, above)]
        end = end + _SIDESTEPS[parted.argmin()]
        return [*legs, _no_lower(end, above), end]

    def _from_beside(self, world: World, end: Array, on_top: float) -> list[Array]:
        """To push while going down would drag the part into the table, and to push its top edge would wedge it."""
        start = world.tool
        path = start + _PATH * (end - start)
        if not self._overlap(world, path[1:], self._margin).any():
            return [end]
        if self._skill.planned:  # it has no reason to shove the part, so it goes above it
            above, shoves = max(end[2], on_top + self._clearance), self._overlap(world, path[1:], -_MARGIN).any()
            return [np.append(start[:2], above), np.append(end[:2], above)] if shoves else [end]
        rise, across = end[2] - start[2], math.dist(end[:2], start[:2])
        if end[2] > on_top and rise > across / 2:
            height = max(end[2], on_top + self._clearance)
            return [np.append(start[:2], height), np.append(end[:2], height)]
        highest, overlaps = max(on_top - 2 * HEIGHT_ERROR, self.lowest(world)), self._overlap(world, path)
        height = min(end[2] if abs(rise) > across / 2 or not overlaps[0] else start[2], highest)
        legs = [np.append(start[:2], height)] if abs(height - start[2]) > _ON_TOP / 2 else []
        if overlaps.any() and not overlaps[0]:  # meet the part gently, and push only from the next step
            end = path[overlaps.argmax()]
        return [*legs, np.append(end[:2], height)]

    def on_top(self, world: World) -> Band:
        """The part rests on something, so the camera and the profile each give a height for its top."""
        assert world.part is not None and self._skill.part is not None
        tilt, part = np.abs(world.part.rotation[2]), self._skill.part
        half, doubt = tilt @ part.shape.size / 2, part.largest[2] - part.height
        heights = np.array([world.part.position[2] + half, self._ground(world) + 2 * half]) + self._profile.tip_length
        return Band(heights.max() + doubt, heights.min() - doubt)

    def _ground(self, world: World) -> float:
        return self._bench.support(world.tool if world.part is None else world.part.position)

    def _within(self, world: World, tools: Array, aside: float, above: float) -> bool:
        if world.part is None or self._skill.part is None:
            return False
        if min(math.dist(tool, world.part.position) for tool in tools[[0, -1]].tolist()) > self._reach + aside + above:
            return False
        low = tools[tools[:, 2] < self.on_top(world).top + above]
        return len(low) > 0 and bool(self._overlap(world, low, aside).any())

    def _overlap(self, world: World, tools: Array, margin: float = 0.0) -> Array:
        assert world.part is not None and self._footprint is not None
        width, thickness = (size + 2 * margin for size in self._tooling.finger_size)
        gap, turn = np.array([world.opening * self._tooling.gap - 2 * margin]), about_z(world.yaw)
        offsets, rotations = (world.part.position - tools) @ turn, (turn.T @ world.part.rotation)[None]
        return self._footprint.under_fingers(offsets, rotations, gap, (width, thickness))


def _no_lower(point: Array, height: float) -> Array:
    return point if point[2] >= height else np.append(point[:2], height)
