"""What training is told about skill files: symmetries, a reward for nearing the part, and an approach."""

import math
from collections.abc import Sequence

import numpy as np

from temd3_ros.core.settings import Settings
from temd3_ros.core.spaces import Array
from temd3_ros.core.transitions import Transitions
from temd3_ros.tasks.knowledge import Guide, Knowledge, Mirror
from temd3_ros.tasks.skills.insert import DOUBT, LIKELIEST, MEAN, PRESSED, SAID, Insert
from temd3_ros.tasks.skills.loose_part import SENSED, TOOL
from temd3_ros.tasks.skills.own_part import ACHIEVED, GOAL
from temd3_ros.tasks.skills.place import CLOSED, GRASP_Y, HELD, TURN, Place
from temd3_ros.tasks.skills.push import Push
from temd3_ros.tasks.task import Task

_NUDGE, _NUDGE_COST = 0.003, 0.3  # m by which a part is moved without being grasped; a share of `approach`
_NEAR = 0.3  # m; the approach term is flat beyond this
_FINGER_TRAVEL = 0.03  # m that closing counts as
_WRIST = 0.05  # m that a radian counts as


def _left_and_right(size: int, *others: int) -> Array:
    signs = np.ones(size, np.float32)
    for pose in (TOOL, SENSED, ACHIEVED, GOAL):
        signs[pose] = 1, -1, 1, -1
    signs[list(others)] = -1
    return signs


def _scaled(signs: Array, action_signs: Sequence[int]) -> Mirror:
    return Mirror(lambda states: states * signs, lambda actions: actions * np.array(action_signs, np.float32))


class PlaceKnowledge(Knowledge):
    def __init__(self, task: Task, settings: Settings) -> None:
        super().__init__(task, settings)
        assert isinstance(task.skill, Place)
        self._skill = task.skill

    def mirrors(self) -> Sequence[Mirror]:
        """Left and right, and the hand turned half round."""
        size = self.task.spaces.state_size
        half_turn = (math.pi * np.eye(size)[3]).astype(np.float32)
        backwards = np.array([-1, -1, 1, 1, 1], np.float32)
        return [
            _scaled(_left_and_right(size, GRASP_Y), [1, -1, 1, -1, 1]),
            Mirror(lambda states: states + half_turn, lambda actions: actions * backwards),
        ]

    def shape_rewards(self, batch: Transitions) -> None:
        after = batch.states[:, 1]
        x, y, z, turn = self._skill.to_grasp(after)
        remaining = np.sqrt(x * x + y * y + z * z) + _WRIST * np.abs(turn) + _FINGER_TRAVEL
        loose = after[:, HELD] == 0
        # Until the part is held, where it lies earns nothing: not even if hindsight has made that the goal.
        pressing = batch.reward - self._skill.rewards(after[:, ACHIEVED], after[:, GOAL])
        nudged = np.linalg.norm((after - batch.states[:, 0])[:, ACHIEVED][:, :2], axis=1) > _NUDGE
        remoteness = np.sqrt(np.minimum(remaining / _NEAR, 1)) + _NUDGE_COST * nudged
        batch.reward[loose] = (pressing - 1 - self.settings.approach * remoteness)[loose]

    def guide(self, rng: np.random.Generator) -> Guide:
        """Bring the open fingers, from above, to somewhere around the part. There it may close them."""
        skill, steps = self._skill, iter(range(rng.integers(8, 24)))
        aside = rng.normal(0, [0.005, 0.004, 0.004, 0.1])

        def approach(state: Array) -> Array | None:
            if next(steps, None) is None:
                return None
            move = skill.to_grasp(state) + aside
            if state[CLOSED]:
                return None
            if np.abs(move * [1, 1, 1, _WRIST]).max() < 0.008:
                return np.append(move[:3] / skill.stride, [move[3] / TURN, rng.uniform(-1, 0.5)])
            if math.hypot(*move[:2]) > 0.015 or abs(move[3]) > TURN:
                move[2] += skill.part.height / 2 - skill.grasp_height + 0.01
            return np.clip([*(move[:3] / skill.stride), move[3] / TURN, 1], -1, 1)

        return approach


class PushKnowledge(Knowledge):
    def __init__(self, task: Task, settings: Settings) -> None:
        super().__init__(task, settings)
        assert isinstance(task.skill, Push)
        self._skill = task.skill

    def mirrors(self) -> Sequence[Mirror]:
        mirrored = self._skill.part.shape.mirrored
        return [_scaled(_left_and_right(self.task.spaces.state_size), [1, -1])] * mirrored

    def shape_rewards(self, batch: Transitions) -> None:
        gap = self._skill.contact(batch.states[:, 1])[0]
        batch.reward[:] -= self.settings.approach * np.clip((gap - 0.02) / _NEAR, 0, 1)

    def guide(self, rng: np.random.Generator) -> Guide:
        """Go some way round the part, and then into it."""
        around, pushes, side = rng.integers(0, 6), rng.integers(2, 6), rng.choice([-1, 1])
        steps = iter(range(around + pushes))

        def approach(state: Array) -> Array | None:
            if (step := next(steps, None)) is None:
                return None
            closer = np.clip((self._skill.contact(state)[0] - 0.01) / self._skill.stride, -1, 1)
            return np.array([closer, side] if step < around else [1.0, rng.normal(0, 0.2)]).clip(-1, 1)

        return approach


class InsertKnowledge(Knowledge):
    def mirrors(self) -> Sequence[Mirror]:
        """Along each of the peg's axes, and between them if it is as wide as it is long."""
        skill, size = self.task.skill, self.task.spaces.state_size
        xs = np.array([part.start for part in (SAID, LIKELIEST, MEAN, PRESSED, DOUBT)])
        assert isinstance(skill, Insert)
        signs, order = np.ones((2, size), np.float32), np.arange(size)
        signs[0, xs[:-1]], signs[1, xs[:-1] + 1], order[xs], order[xs + 1] = -1, -1, xs + 1, xs
        diagonal = Mirror(lambda states: states[..., order], lambda actions: actions[..., ::-1])
        return [
            _scaled(signs[0], [-1, 1]),
            _scaled(signs[1], [1, -1]),
            *[diagonal] * (np.ptp(skill.half_size) == 0).item(),
        ]


def skill_knowledge(task: Task, settings: Settings) -> Knowledge:
    assert task.skill is not None
    kinds = {"place": PlaceKnowledge, "push": PushKnowledge, "insert": InsertKnowledge}
    return kinds[task.skill.definition.skill](task, settings)
