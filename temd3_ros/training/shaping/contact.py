"""Which observed position has to be near the achieved goal to move it, as learnt from replay."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from pydantic import BaseModel, NonNegativeInt, PositiveFloat

from temd3_ros.core.spaces import Array, Spaces
from temd3_ros.core.transitions import Transitions
from temd3_ros.training.shaping.goal_motion import moves

_MIN_CONTACTS = 6
_MIN_CONTRAST = 2.0  # of an offset's usual length to its length in contact
_FAR = 4.0  # reaches; the nearness is 0 beyond this


def position_size(spaces: Spaces) -> int:
    """How many of a goal's first values are taken to be a position."""
    return min(spaces.parts["achieved_goal"], 3)


class Contact(BaseModel):
    """An offset that is short whenever the achieved goal starts to move, and long otherwise."""

    column: NonNegativeInt  # of a state: where the offset, or the tool's position, starts
    is_position: bool
    reach: PositiveFloat  # the offset's usual length in contact

    @classmethod
    def find(cls, rows: Transitions, spaces: Spaces) -> "Contact | None":
        """`rows` are in the order in which they happened. None if they show no such offset."""
        moving, ends = moves(rows, spaces), rows.steps_left == 0
        # An episode's first move from rest. Others may be the object's own, as it settles, slides or falls.
        starts = np.flatnonzero(moving[1:] & ~moving[:-1] & ~ends[:-1]) + 1
        firsts = starts[np.unique((np.cumsum(ends) - ends)[starts], return_index=True)[1]]
        if len(firsts) < _MIN_CONTACTS or moving.mean() > 0.5:  # then the achieved goal is the agent's own place
            return None
        still = np.flatnonzero(~moving)
        touching, apart = (_lengths(rows.states[part, 1], spaces) for part in (firsts, still[:: 1 + len(still) // 500]))
        # The longer offsets in contact, so that values which are short only by chance lose.
        contrast = np.median(apart, axis=0) / np.maximum(np.quantile(touching, 0.75, axis=0), 1e-9)
        is_position, column = np.unravel_index(contrast.argmax(), contrast.shape)
        reach = float(np.median(touching[:, is_position, column]))
        if contrast.max() < _MIN_CONTRAST or reach == 0:
            return None
        return cls(column=int(column), is_position=bool(is_position), reach=reach)

    def offset(self, spaces: Spaces) -> Array:
        """The (state size, position size) matrix that takes the offset from a state."""
        pick, size = np.eye(spaces.state_size, dtype=np.float32), position_size(spaces)
        achieved = pick[:, spaces.columns["achieved_goal"]][:, :size]
        return pick[:, self.column : self.column + size] - self.is_position * achieved

    def nearness(self, states: Array, spaces: Spaces) -> Array:
        """1 with no offset, falling to 0."""
        return np.maximum(1 - np.linalg.norm(states @ self.offset(spaces), axis=1) / (_FAR * self.reach), 0)


def _lengths(states: Array, spaces: Spaces) -> Array:
    """(rows, 2, columns): of the vector that starts at each column, as it is and less the achieved goal."""
    size, goal = position_size(spaces), spaces.columns["desired_goal"]
    vectors = sliding_window_view(states, size, axis=1)
    achieved = vectors[:, spaces.columns["achieved_goal"].start, None]
    lengths = np.linalg.norm(np.stack([vectors, vectors - achieved], axis=1), axis=3)
    lengths[:, :, max(goal.start - size + 1, 0) : goal.stop] = 0  # the desired goal touches nothing
    return lengths
