"""`insert`: find, by touch, a hole whose place is only roughly known, and bring the held peg into it.

The peg taps the surface, since a stiff arm that slid it would wedge. An action is the move to the next tap, along the
tool's own x and y. A state is what the taps have shown, in that frame; then the tool's pose, and the goal's.
"""

import math
from typing import Any

import numpy as np

from temd3_ros.core.errors import Temd3Error
from temd3_ros.core.spaces import Array
from temd3_ros.core.transitions import Outcome
from temd3_ros.scene.profile import Profile, Tooling
from temd3_ros.scene.world import Goal, Pose, World, about_z, from_rpy
from temd3_ros.tasks.skills.definition import Definition, Hole
from temd3_ros.tasks.skills.own_part import ACHIEVED, AHEAD, OwnPartSkill
from temd3_ros.tasks.skills.skill import Step

# Columns of a state, each an x and a y: the way to where the hole is said to be, and then `Touches.summary`.
SAID, LIKELIEST, MEAN, DOUBT, PRESSED = (slice(start, start + 2) for start in range(0, 10, 2))
INSIDE = 10  # 1 once the peg has entered

TAPS = 12  # of one search; an arm then zeroes its sensor, and begins anew
FLOOR = 0.01  # m of a rehearsal's block under its hole
_GRIPPED = 0.015  # m of the peg that fingers hold
_ABOVE = 0.004  # m between the tool's tip and the surface, with the peg right in
_FURTHEST = 1.5  # times `misplaced`, beyond which the peg does not search
_TILT = 0.002  # rad, at most, of a rehearsal's block
_AREA = 0.08  # m each way over which a rehearsal's holes are drawn


class Insert(OwnPartSkill):
    """It has no `part`, since no camera follows the peg. Goals are for the tool point, with the peg right in."""

    defaults, aim, max_decisions = (0.002, 180.0), 1.0, 3 * TAPS
    period, observation_size, action_size = 0.6, 11, 2

    def __init__(self, definition: Definition, tooling: Tooling | None = None) -> None:
        super().__init__(definition, tooling)
        self.peg, self.hole = definition.part, definition.hole or Hole()
        self.is_round, self.half_size = self.peg.shape.kind == "cylinder", np.array(self.peg.shape.size[:2]) / 2
        self.stickout = self.hole.stickout or self.peg.height - _GRIPPED * (self.tooling.gap > 0)
        self.reach = self.tooling.tip_length + self.stickout  # m from the tool point down to the peg's end
        self.max_slip = _GRIPPED * (self.tooling.gap > 0)  # m by which the peg can slide out of the fingers
        self.stride = self.hole.misplaced + self.hole.clearance
        self.height_error = self.hole.misplaced / 2

    def seated(self, mouth: Array) -> Array:
        """The tool point, with the peg at the bottom of a hole that has its mouth here."""
        return mouth + np.array([0, 0, self.reach - self.hole.depth])

    def state(self, world: World, before: World, goal: Goal) -> Array:
        assert world.touches is not None
        state = np.concatenate([[0, 0], world.touches, [world.inside], world.achieved, world.desired(goal)])
        state[SAID] = ((goal.position - world.tool) @ about_z(world.yaw))[:2]
        state[LIKELIEST] += state[SAID]
        state[MEAN] += state[SAID]
        return state

    def inputs(self, states: Any, xp: Any = np) -> Any:
        """Lengths are in strides, and the way to the hole is shown in clearances too."""
        lengths, near = (
            states[..., : PRESSED.start] / self.stride,
            xp.tanh(states[..., LIKELIEST] / self.hole.clearance),
        )
        return xp.concatenate([lengths, near, states[..., PRESSED]], -1)

    def step(self, world: World, state: Array, action: Array) -> Step:
        place, furthest = self.stride * action - state[SAID], _FURTHEST * self.hole.misplaced + self.hole.clearance
        place *= furthest / max(math.hypot(*place), furthest)
        return Step(world.tool + about_z(world.yaw)[:, :2] @ (place + state[SAID]))

    def action_for(self, state: Array, move: Array, turn: float, closes: bool) -> Array:
        return (move @ about_z(state[ACHIEVED][3]))[:2].clip(-1, 1)

    def outcome(self, state: Array) -> Outcome:
        return Outcome(state, state[INSIDE] - 1.0, terminated=bool(state[INSIDE]), success=bool(state[INSIDE]))

    def rewards(self, achieved: Array, desired: Array) -> Array:
        return self.met(achieved, desired) - 1.0

    def misses(self, achieved: Array, desired: Array) -> tuple[Array, Array]:
        """Sideways, the hole's walls place the peg, so only what is beyond their doubt counts."""
        gaps = desired - achieved
        aside = np.maximum(np.hypot(gaps[..., 0], gaps[..., 1]) - self.hole.misplaced - self.hole.clearance, 0)
        return np.hypot(aside, gaps[..., 2]), 0 * aside

    def draw(self, table_centre: Array, rng: np.random.Generator) -> tuple[Goal, Pose]:
        """Where the hole's mouth is said to be, and where it is."""
        mouth = table_centre + np.append(
            rng.uniform([AHEAD - _AREA, -_AREA], [AHEAD + _AREA, _AREA]), self.hole.depth + FLOOR
        )
        yaw = rng.uniform(-np.pi, np.pi)
        play = self.hole.clearance / self.half_size.max()  # rad by which a peg with corners may be turned, and fit
        errors = rng.uniform(-1, 1, 3) * [_TILT, _TILT, play / 4]
        return Goal(mouth - self.misplacement(rng), yaw), Pose(mouth, about_z(yaw) @ from_rpy(errors))

    def misplacement(self, rng: np.random.Generator) -> Array:
        aside = about_z(rng.uniform(-np.pi, np.pi))[0] * self.hole.misplaced * math.sqrt(rng.random())
        return aside + np.array([0, 0, rng.uniform(-1, 1) * self.height_error])

    def check_arm(self, profile: Profile) -> None:
        if profile.wrench is None:
            raise Temd3Error("`insert` finds the hole by touch, but the arm's profile has no `wrench` topic")
        self._check_payload(profile)
        if (needed := self.hole.depth + _ABOVE) > self.stickout + 1e-9:
            raise Temd3Error(
                f"the peg is too short: it sticks out {1000 * self.stickout:.3g} mm from the tool's tip, and a hole "
                f"{1000 * self.hole.depth:.3g} mm deep needs {1000 * needed:.3g}"
            )
        if profile.gripper is not None and (width := self.peg.shape.width) > profile.gripper.gap:
            raise Temd3Error(f"the peg is too wide for the gripper: {1000 * width:.0f} mm")
