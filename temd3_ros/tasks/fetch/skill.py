"""Fetch's Reach, Push and PickAndPlace as skills: the task's own state, rebuilt from what is measured on an arm."""

import numpy as np

from temd3_ros.core.errors import Temd3Error
from temd3_ros.core.spaces import Array
from temd3_ros.scene.part import Part
from temd3_ros.scene.profile import Profile
from temd3_ros.scene.shape import box_shape
from temd3_ros.scene.world import Goal, Pose, World
from temd3_ros.tasks.fetch import layout as at
from temd3_ros.tasks.skills.skill import Skill, Step

BLOCK = Part.model_validate({"shape": box_shape(np.full(3, at.BLOCK_SIZE)), "mass": 2.0, "friction": 0.5})
_FETCH_TIP = 0.0185  # m below its tool point
_MAX_STEP = 0.03  # m on each axis
_FIRST_CLOSING = 0.8  # the task's opening after one step of closing
_HOLD_WITHIN = 0.8  # of the radius that the policy was trained to
_RANGE = 0.15  # m each way, for goals and blocks


class FetchSkill(Skill):
    distance, max_decisions = at.GOAL_RADIUS, at.EPISODE_STEPS
    stride, period, closing_steps = at.STRIDE, at.PERIOD, 2

    def __init__(self, task: str, profile: Profile, trained_radius: float | None = None) -> None:
        name = at.fetch_skill(task)
        if name is None:
            raise Temd3Error(
                f"a {task} policy cannot drive an arm; a skill file's can, and Fetch's Reach, Push and PickAndPlace"
            )
        if name == "Slide":
            raise Temd3Error("Slide cannot be deployed: it strikes the puck far faster than an arm's limits allow")
        self.name, self.spaces, self._profile, self._dense = name, at.fetch_spaces(name), profile, "Dense" in task
        self._pushes = name == "Push"
        self.part, self.grasps = None if name == "Reach" else BLOCK, name == "PickAndPlace"
        self.content = (trained_radius or at.GOAL_RADIUS) / at.GOAL_RADIUS
        self.aim = _HOLD_WITHIN * self.content
        # Heights of this arm's tool point, and those of Fetch's that mean the same to a Push policy. They are: far
        # below, at the lowest, on the block's top, and far above.
        table = profile.table.centre[2]
        lowest = table + profile.pushing_height(at.BLOCK_SIZE)
        own = lowest, max(table + at.BLOCK_SIZE + profile.tip_length, lowest + 0.001)
        fetch = table + _FETCH_TIP, table + at.BLOCK_SIZE + _FETCH_TIP
        heights = [own[0] - 9, *own, own[1] + 9], [fetch[0] - 9, *fetch, fetch[1] + 9]
        self._heights = heights if name == "Push" else ([-9.0, 9.0], [-9.0, 9.0])

    def state(self, world: World, before: World, goal: Goal) -> Array:
        """The task's velocities are displacements per step."""
        to_task, gripper = np.subtract(at.TABLE_CENTRE, self._profile.table.centre), self._profile.gripper
        tool, achieved = np.append(world.tool[:2], np.interp(world.tool[2], *self._heights)), world.achieved[:3]
        state = np.zeros(self.spaces.state_size)
        state[at.GRIPPER] = tool + to_task
        state[at.GRIPPER_VELOCITY] = world.tool - before.tool
        state[at.ACHIEVED] = achieved + to_task
        state[at.GOAL] = goal.position + to_task
        if world.part is not None and gripper is not None:
            opening = min(world.opening, _FIRST_CLOSING) if world.closed else world.opening
            # The gap itself where the fingers touch the block, but fully open however wide they go.
            gap = np.interp(opening * gripper.gap, [0, at.BLOCK_SIZE, gripper.gap], [0, at.BLOCK_SIZE, at.FINGER_GAP])
            turn = world.part.rotation
            state[at.FINGERS] = gap / 2
            state[at.OBJECT] = state[at.ACHIEVED]
            state[at.OBJECT_OFFSET] = achieved - tool
            state[at.OBJECT_VELOCITY] = achieved - before.achieved[:3] - state[at.GRIPPER_VELOCITY]
            state[at.OBJECT_ANGLES] = [
                np.arctan2(-turn[1, 2], turn[2, 2]),
                np.arcsin(np.clip(turn[0, 2], -1, 1)),
                np.arctan2(-turn[0, 1], turn[0, 0]),
            ]
        return state

    def step(self, world: World, state: Array, action: Array) -> Step:
        move = (at.STRIDE * action[:3]).clip(-_MAX_STEP, _MAX_STEP)
        height = np.interp(np.interp(world.tool[2], *self._heights) + move[2], *self._heights[::-1])
        return Step(np.append(world.tool[:2] + move[:2], height), closes=action[3] <= 0)

    def rewards(self, achieved: Array, desired: Array) -> Array:
        return -self.misses(achieved, desired)[0] if self._dense else self.met(achieved, desired) - 1.0

    def draw(self, table_centre: Array, rng: np.random.Generator) -> tuple[Goal, Pose | None]:
        """As Gymnasium-Robotics draws them."""
        start = table_centre + ([0.063, -0.001, 0.016] if self._pushes else [0.042, -0.001, 0.135])
        if self.part is None:
            return Goal(start + rng.uniform(-_RANGE, _RANGE, 3)), None
        aside = np.zeros(2)
        while np.linalg.norm(aside) < 0.1:
            aside = rng.uniform(-_RANGE, _RANGE, 2)
        resting = table_centre[2] + at.BLOCK_SIZE / 2
        goal = np.append(start[:2] + rng.uniform(-_RANGE, _RANGE, 3)[:2], resting)
        if self.grasps and rng.uniform() < 0.5:
            goal[2] += rng.uniform(0, 0.45)
        return Goal(goal), Pose.upright(np.append(start[:2] + aside, resting))

    def check_arm(self, profile: Profile) -> None:
        gripper = profile.gripper
        if self.part is not None and gripper is None:
            raise Temd3Error(f"{self.name} needs a gripper, but the arm's profile has no `gripper`")
        if self.grasps and gripper is not None and gripper.gap <= at.BLOCK_SIZE:
            raise Temd3Error(f"the gripper opens {gripper.gap} m, too little for the task's {at.BLOCK_SIZE} m block")
