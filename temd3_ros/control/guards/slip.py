"""The guard against a part that slips in the fingers, for a camera that can see it there."""

import math
from collections import deque

import numpy as np

from temd3_ros.core.spaces import Array
from temd3_ros.scene.world import Pose

_VIEW_COUNT = 7  # of which the median is taken
_HISTORY_LENGTH = 50  # control cycles of tool poses
_STAMP_ERROR = (-0.3, 0.04)  # seconds; many estimators stamp a pose when they publish it
_VIEW_TIMEOUT = 0.5  # seconds without a view, after which the part counts as hidden
_VERTICAL_ALLOWANCE = np.array([0, 0, 0.003])  # m by which a camera's height error varies over the table
_REST_DISTANCE = 0.008  # m from where the part lay, within which a view may come from a frozen camera
_SLIP_AXES = np.array([1.0, 0.0, 1.0])  # the fingers constrain y


class SlipMonitor:
    """Estimates `slip`, the part's displacement since one grasp: shape (3,), metres, in the upright tool's frame.

    Views that put the part outside the fingers contradict the gripper, and count as no slip.
    """

    def __init__(self, expected: Array, origin: Array, bounds: tuple[Array, Array], threshold: float) -> None:
        """`expected` is the part's position in the tool's frame as the camera would report it, and `origin` the base
        frame position at which it was grasped. `bounds` are the lowest and highest slip that keep it in the fingers.
        """
        self._expected = expected
        self._origin = origin
        self._bounds = bounds
        self._threshold = threshold
        self._times: deque[float] = deque(maxlen=_HISTORY_LENGTH)
        self._tools: deque[Pose] = deque(maxlen=_HISTORY_LENGTH)
        self._offsets: deque[Array] = deque(maxlen=_VIEW_COUNT)  # each of shape (2, 3); see _compute_offsets
        self._view_time = -math.inf
        self._is_consistent = True
        self.slip = np.zeros(3)

    def is_confirmed(self, now: float) -> bool:
        """Return False while recent views disagree with `slip`, but their stamps' error could explain that."""
        return self._is_consistent or now - self._view_time > _VIEW_TIMEOUT

    def update(self, now: float, tool: Pose, views: list[tuple[Array, float]]) -> bool:
        """Take the tool's pose and new (position, stamp) views, in the base frame. Return whether `slip` changed."""
        self._times.append(now)
        self._tools.append(tool)
        views = [view for view in views if view[1] >= self._times[0]]
        if not views:
            return False
        self._view_time = now
        self._offsets.extend(self._compute_offsets(*view) for view in views)
        if len(self._offsets) < _VIEW_COUNT:
            return False
        offsets = np.array(self._offsets)
        medians = np.median(offsets, axis=0)
        # The median absolute deviation of seven views is about 1.4 standard errors of their median.
        limits = self._threshold + _VERTICAL_ALLOWANCE + 1.5 * np.median(np.abs(offsets[:, 1] - medians[1]), axis=0)
        differs_at_stamp, differs_throughout = np.abs(medians - self.slip) > limits
        self._is_consistent = not differs_at_stamp.any()
        if differs_throughout.any():
            self.slip = np.where(differs_throughout, medians[1], self.slip)
        return bool(differs_throughout.any())

    def _compute_offsets(self, position: Array, stamp: float) -> Array:
        """Return the slip that one view shows at its stamp, and at the time near it that best explains the view."""
        delays = np.array(self._times) - stamp
        at_stamp = int(np.abs(delays).argmin())
        indices = [at_stamp, *np.flatnonzero((delays >= _STAMP_ERROR[0]) & (delays <= _STAMP_ERROR[1])).tolist()]
        tools = [self._tools[index] for index in indices]
        offsets = np.array([(position - tool.position) @ tool.rotation for tool in tools]) - self._expected
        best = offsets[np.square(offsets - self.slip).sum(axis=1).argmin()]
        is_in_fingers = ((self._bounds[0] < best) & (best < self._bounds[1])).all()
        if not is_in_fingers or math.dist(position, self._origin) < _REST_DISTANCE:
            return np.zeros((2, 3))
        return np.array([offsets[0], best]) * _SLIP_AXES
