"""What is known about the Fetch tasks: symmetries, relative inputs, shaping and an approach."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from temd3_ros.core.settings import Settings
from temd3_ros.core.spaces import Array
from temd3_ros.core.transitions import Outcome, Transitions
from temd3_ros.scene.footprint import Footprint
from temd3_ros.tasks.fetch import guides
from temd3_ros.tasks.fetch import layout as at
from temd3_ros.tasks.fetch.motion import has_fallen, puck_has_escaped, puck_resting_place
from temd3_ros.tasks.fetch.object_frame import ObjectFrame
from temd3_ros.tasks.fetch.skill import BLOCK
from temd3_ros.tasks.knowledge import Guide, Knowledge, Mirror
from temd3_ros.tasks.task import Task, import_robotics

_FAR = 1.5  # m along x
_NEAR = 0.1  # m; the approach term is flat beyond this
_WIDE_MISS = 0.3  # m; `goal_slope` is flat beyond this
_SCATTERED = 0.7  # share of hindsight goals
_FINGER_TRAVEL = 0.025  # m
_FINGER_SIZE = (0.027, 0.015)  # m
_PRESSING_HEIGHTS = (0.022, 0.047)  # m of the gripper above the block's centre
# With `relative_frame`: each task's offsets, and its other inputs.
_OFFSETS = ("object x", "object z", "goal x", "goal y")
_GOAL = ("goal distance", "goal cos", "goal sin")
_FACES = ("face cos", "face sin", "fingers cos", "fingers sin")
_SPEEDS = ("gripper velocity x", "gripper velocity y", "object velocity x", "object velocity y")
_FRAMED = {
    "Push": (_OFFSETS, (*_GOAL, *_FACES, "middle x", "middle y", "stretch", "stretch cos", "stretch sin")),
    "PickAndPlace": ((*_OFFSETS, "goal z"), (*_GOAL, *_FACES, "fingers", "height")),
    "Slide": ((*_OFFSETS, "miss x", "miss y"), (*_GOAL, *_SPEEDS, "heading cos", "heading sin", "place x", "place y")),
}


class FetchKnowledge(Knowledge):
    def __init__(self, task: Task, settings: Settings) -> None:
        super().__init__(task, settings)
        self._env = task.core
        self._skill = str(at.fetch_skill(task.name))
        self._footprint = Footprint(BLOCK)
        self._has_object = self._env.has_object
        framed = self._has_object and settings.relative_inputs and settings.relative_frame
        self._frame = ObjectFrame(task.spaces, settings.frame_gain) if framed else None
        self._index = np.arange(task.spaces.state_size)
        self._points = [at.GRIPPER, at.ACHIEVED, at.GOAL] + [at.OBJECT] * self._has_object
        self._vectors = [at.GRIPPER_VELOCITY] + [at.OBJECT_OFFSET, at.OBJECT_VELOCITY] * self._has_object
        # A rotation's axis is reflected like a vector and then reversed.
        self._axes = [at.OBJECT_ANGLES, at.OBJECT_SPIN] * self._has_object

    def mirrors(self) -> Sequence[Mirror]:
        """Left and right of the robot's own mid-plane."""
        return [self._mirror(np.diag([1.0, -1.0, 1.0]), self._env.data.body("robot0:base_link").xpos)]

    def near_mirrors(self) -> Sequence[Mirror]:
        """The weld drags the gripper almost alike in every direction across the table."""
        centre = self._env.initial_gripper_xpos
        near_and_far = self._mirror(np.diag([-1.0, 1.0, 1.0]), centre)
        diagonal = self._mirror(np.eye(3)[[1, 0, 2]], centre)  # closed fingers are nearly square
        if self._skill == "Slide":  # every goal lies ahead
            return []
        if self._skill == "PickAndPlace":
            return [near_and_far]
        # Pushing takes the gripper to the table's far edge, where the arm is at full stretch.
        return [replace(mirror, holds=lambda states: states[..., 0] < _FAR) for mirror in (near_and_far, diagonal)]

    def _mirror(self, reflection: Array, centre: Array) -> Mirror:
        matrix, offset = np.eye(len(self._index)), np.zeros(len(self._index))
        for part in self._points + self._vectors:
            matrix[part, part] = reflection
        for part in self._points:
            offset[part] = centre - reflection @ centre
        for part in self._axes:
            matrix[part, part] = -reflection
        if reflection[1, 1] < 0:
            for part in (at.FINGERS if self._has_object else at.REACH_FINGERS, at.FINGER_VELOCITY):
                matrix[part, part] = np.eye(2)[::-1]
        action_matrix = np.eye(4)
        action_matrix[:3, :3] = reflection
        return Mirror(_SignedShuffle(matrix, offset), _SignedShuffle(action_matrix, np.zeros(4)))

    def shift(self, batch: Transitions, rng: np.random.Generator) -> None:
        offset = rng.uniform(-self.settings.shift, self.settings.shift, (len(batch), 1, 2)).astype(np.float32)
        for part in self._points:
            batch.states[:, :, part][:, :, :2] += offset

    def scatter(self, goals: Array, rng: np.random.Generator) -> None:
        moved = rng.random((len(goals), 1)) < _SCATTERED
        goals[:, :2] += moved * rng.normal(0, self.settings.goal_scatter, (len(goals), 2))

    def frame(self) -> ObjectFrame | None:
        return self._frame

    def features(self) -> Array:
        """Differences and heights, so that what is learnt in one place holds in all.

        Only a puck keeps moving by itself. Without velocities, the rest work at any arm's pace.
        """
        if self._frame is not None:
            offsets, others = _FRAMED[self._skill]
            return self._frame.pick([*offsets, *others])
        pick = np.eye(len(self._index))
        rows = [pick[at.GOAL] - pick[at.ACHIEVED], pick[at.GRIPPER][2:]]
        if self._has_object:
            rows += [pick[at.OBJECT_OFFSET], pick[at.OBJECT][2:]]
        if self._skill == "PickAndPlace":
            rows += [pick[at.FINGERS].sum(0, keepdims=True)]
        if self._skill in ("Push", "Slide"):  # these work at the table's edge and the end of the arm's reach
            rows += [pick[at.GRIPPER][:2]]
        if self._skill == "Slide":
            rows += [pick[at.GRIPPER_VELOCITY], pick[at.OBJECT_VELOCITY] + pick[at.GRIPPER_VELOCITY]]
        return np.concatenate(rows).T

    def offsets(self) -> Array:
        if self._frame is not None:
            return self._frame.pick(_FRAMED[self._skill][0])
        pick = np.eye(len(self._index))
        return np.concatenate([pick[at.GOAL] - pick[at.ACHIEVED]] + [pick[at.OBJECT_OFFSET]] * self._has_object).T

    def shape_rewards(self, batch: Transitions) -> None:
        if self._env.reward_type != "sparse":
            return
        after = batch.states[:, 1]
        if self.settings.goal_radius is not None or self.settings.foresight:
            batch.reward[:] = -1.0 * (self._miss(after) > (self.settings.goal_radius or at.GOAL_RADIUS))
        if self.settings.goal_slope:
            batch.reward[:] *= 1 - self.settings.goal_slope * np.maximum(1 - self._miss(after) / _WIDE_MISS, 0)
        last = batch.terminated == 1
        for_ever = batch.reward[last] / (1 - self.settings.gamma)  # the goal stays met or missed, wherever the arm goes
        if self._has_object:
            distance = np.linalg.norm(after[:, at.OBJECT_OFFSET], axis=1)
            if self._skill == "PickAndPlace":  # the fingers have some way to go too, until they close on it
                held = (distance < at.BLOCK_SIZE / 2) & (after[:, at.FINGERS].sum(axis=1) < 1.2 * at.BLOCK_SIZE)
                distance += _FINGER_TRAVEL * ~held
            remoteness = np.minimum(distance / _NEAR, 1)
            batch.reward[:] *= 1 - self.settings.approach * (1 - remoteness)
            if self.settings.pressing_cost:
                batch.reward[:] -= self.settings.pressing_cost * self._presses(after)
        if self.settings.foresight:
            batch.reward[last] = for_ever

    def resting_goal(self, states: Array) -> Array:
        return puck_resting_place(states) if self._skill == "Slide" else super().resting_goal(states)

    def foresee(self, outcome: Outcome) -> Outcome:
        state = outcome.state
        if not self._has_object or self._env.reward_type != "sparse":
            return outcome
        if has_fallen(state) or (self._skill == "Slide" and puck_has_escaped(state)):
            return replace(outcome, terminated=True, success=bool(self._miss(state[None])[0] <= at.GOAL_RADIUS))
        return outcome

    def _miss(self, states: Array) -> Array:
        return np.linalg.norm(states[:, at.GOAL] - self.judged_goal(states), axis=1)

    def _presses(self, states: Array) -> Array:
        """The weld can drag the block by its top, or shove its upper edge. A real arm would jam."""
        height = -states[:, at.OBJECT_OFFSET][:, 2]
        presses = (height > _PRESSING_HEIGHTS[0]) & (height < _PRESSING_HEIGHTS[1])
        near = states[presses]
        rotations = import_robotics().utils.rotations.euler2mat(near[:, at.OBJECT_ANGLES])
        presses[presses] = self._footprint.under_fingers(
            near[:, at.OBJECT_OFFSET], rotations, near[:, at.FINGERS].sum(axis=1), _FINGER_SIZE
        )
        return presses

    def moved(self, episode: Transitions) -> bool:
        on_table = bool(episode.states[-1, 1, at.ACHIEVED][2] > at.TABLE_CENTRE[2])
        return super().moved(episode) and (on_table or not self.settings.skip_fallen)

    def guide(self, rng: np.random.Generator) -> Guide | None:
        if not self._has_object:
            return None
        grasps = self._skill == "PickAndPlace"
        if self.settings.guide_to_contact:
            return guides.close_on_object(rng) if grasps else guides.get_behind_object(rng)
        return guides.approach_anywhere(0.01 if grasps else 0.05, rng)


class _SignedShuffle:
    """An affine map whose matrix has one ±1 in each row, applied without a matrix product."""

    def __init__(self, matrix: Array, offset: Array) -> None:
        self._source = np.abs(matrix).argmax(axis=1)
        self._sign = matrix.sum(axis=1).astype(np.float32)
        self._offset = offset.astype(np.float32)

    def __call__(self, values: Array) -> Array:
        return values.take(self._source, axis=-1) * self._sign + self._offset
