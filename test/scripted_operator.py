"""A script that stands for a person with a gamepad, at `place`. It is noisy, and acts on what it saw 0.3 s ago."""

import math
from collections import deque

import numpy as np

from temd3_ros.core.mode import CYCLE
from temd3_ros.core.noise import OUNoise
from temd3_ros.scene.equipment import Teleop
from temd3_ros.scene.world import wrapped

DELAY = 0.3  # seconds
SIGHT = np.array([0.002, 0.002, 0.002, 0.03])  # m and rad by which it misjudges, drifting over a second
TREMOR, CLUMSINESS = 0.05, 0.3  # deviations: of the stick's travel, and of how far it means to move it
GAIN = 0.22  # of the way that it asks for at once; at more, its delay makes it swing
PATIENCE, CORRECTION = 1.5, 2.0  # seconds without progress before it takes over, and for which it then steers


def joy(wish=(0, 0, 0, 0), held=True, grip=False):
    """The axes and buttons of a gamepad with the profile's default layout."""
    layout, axes, buttons = Teleop(), [0.0] * 6, [0] * 8
    for index, value in zip(layout.axes, wish, strict=True):
        axes[index] = float(value)
    buttons[layout.button], buttons[layout.grip_button] = int(held), int(grip)
    return axes, buttons


class ScriptedOperator:
    def __init__(self, rig, seed, demonstrates):
        """One that `demonstrates` steers all the time. Another lets the policy go on while that gets nearer."""
        self.rig, self.demonstrates, rng = rig, demonstrates, np.random.default_rng(seed)
        self.sight, self.tremor = OUNoise(SIGHT, 1.0, rng), OUNoise(np.ones(4), 0.3, rng)
        self.seen = deque([None] * round(DELAY / CYCLE), round(DELAY / CYCLE) + 1)
        self.best, self.progressed, self.until, self.gripped = math.inf, 0.0, 0.0, 0.0

    def __call__(self):
        self.seen.append(self.look())
        now, tremor = self.rig.now, self.tremor.step(CYCLE)
        if self.seen[0] is None or self.seen[-1] is None:
            self.best, self.progressed, self.until = math.inf, now, 0.0
            return joy(held=False)
        way, remaining, changes_grip = self.seen[0]
        if remaining < self.best - 0.003 or now < self.until or self.rig.executor.hand.fingers.moving:
            self.best, self.progressed = remaining, now
        if now > self.progressed + PATIENCE:
            self.until = now + CORRECTION
        if not (self.demonstrates or now < self.until):
            return joy(held=False)
        if grip := changes_grip and now > self.gripped + 1.5:
            self.gripped = now
        skill = self.rig.skill
        meant = (GAIN * way / [*[skill.stride] * 3, skill.turn]).clip(-1, 1)
        return joy((meant + tremor * (TREMOR + CLUMSINESS * np.abs(meant))).clip(-1, 1), grip=grip)

    def look(self):
        """The way to go, how much of the task remains, and whether the fingers should change. None between episodes."""
        rig, error = self.rig, self.sight.step(CYCLE)
        attempt, world = rig.executor.attempt, rig.executor.world
        if attempt is None or world is None or attempt.planning or rig.decider.evaluated:
            return None
        skill, part, tool = rig.skill, rig.sim.part_pose(), rig.sim.tool()
        if world.held:
            turn = wrapped(attempt.goal.yaw - part.yaw, skill.part.shape.symmetry)
            way = np.append(attempt.goal.position + np.array([0, 0, 0.003]) - part.position, turn) + error
            return way, math.hypot(*way[:3], 0.1 * way[3]), False
        grasp = part.position + np.array([0, 0, skill.grasp_height + skill.tooling.tip_length])
        way = np.append(grasp - tool, wrapped(part.yaw - world.yaw, skill.part.grasp_symmetry)) + error
        remaining, aligned = 1 + math.hypot(*way[:3], 0.1 * way[3]), math.hypot(*way[:2]) < 0.008 and abs(way[3]) < 0.15
        changes_grip = not world.closed if aligned and abs(way[2]) < 0.008 else world.closed
        if not aligned or world.closed:
            way[2] += skill.part.height / 2 - skill.grasp_height + 0.01
        return way, remaining, changes_grip and not rig.executor.hand.fingers.moving
