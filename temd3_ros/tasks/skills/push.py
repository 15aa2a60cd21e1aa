"""`push`: bring a flat part to a position and an angle, with a tip that stays near the table.

Inputs and actions are in the frame of the contact: x from the tip to the nearest point of the part's outline, and y
along that outline. So going round the part and pushing it are the same actions whatever its shape.
"""

from functools import cached_property
from typing import Any

import numpy as np

from temd3_ros.core.errors import Temd3Error
from temd3_ros.core.spaces import Array
from temd3_ros.scene.profile import Profile
from temd3_ros.scene.world import World, into_frame, wrapped
from temd3_ros.tasks.skills.loose_part import FINE, SENSED, LoosePartSkill, at_two_scales
from temd3_ros.tasks.skills.own_part import GOAL
from temd3_ros.tasks.skills.skill import Step

RADIUS = 8  # the column of a state that holds the tip's
_FINE_TURN = 0.3  # rad
_TALLEST = 0.05  # m


class Push(LoosePartSkill):
    defaults, aim, max_decisions = (0.015, 15.0), 0.6, 100
    reach, observation_size, action_size = 0.1, 9, 2

    def own_values(self, world: World) -> list[float]:
        return [self.tooling.tip_radius]

    def contact(self, states: Any, xp: Any = np) -> tuple[Any, Any, Any]:
        """The gap between the tip and the part, and the cosine and sine of the direction across it."""
        part = states[..., SENSED]
        cos, sin = xp.cos(part[..., 3]), xp.sin(part[..., 3])
        x, y = into_frame(states[..., 0] - part[..., 0], states[..., 1] - part[..., 1], cos, sin)
        start_x, start_y, along_x, along_y, lengths = xp.asarray(self._edges, dtype=states.dtype)
        x, y = x[..., None] - start_x, y[..., None] - start_y
        share = xp.clip((x * along_x + y * along_y) / lengths, 0, 1)
        x, y = share * along_x - x, share * along_y - y
        squares = x * x + y * y
        nearest = squares <= xp.amin(squares, -1)[..., None]
        x, y = (x * nearest).sum(-1), (y * nearest).sum(-1)
        length = xp.sqrt(x * x + y * y) + 1e-9
        return xp.sqrt(xp.amin(squares, -1)) - states[..., RADIUS], *into_frame(x / length, y / length, cos, -sin)

    def inputs(self, states: Any, xp: Any = np) -> Any:
        part, goal, (gap, cos, sin) = states[..., SENSED], states[..., GOAL], self.contact(states, xp)
        centre = into_frame(part[..., 0] - states[..., 0], part[..., 1] - states[..., 1], cos, sin)
        to_goal = into_frame(goal[..., 0] - part[..., 0], goal[..., 1] - part[..., 1], cos, sin)
        symmetry, radius = self.part.shape.symmetry, states[..., RADIUS]
        lengths = [*at_two_scales([gap, centre[1], *to_goal], FINE, xp), centre[0] - gap - radius, radius]
        turns = at_two_scales([wrapped(goal[..., 3] - part[..., 3], symmetry)], _FINE_TURN, xp)
        # Which side of the part it is on.
        facing, side = into_frame(xp.cos(part[..., 3]), xp.sin(part[..., 3]), cos, sin)
        heading = symmetry * xp.arctan2(side, facing)
        return xp.stack([*lengths, *turns, xp.cos(heading), xp.sin(heading)], -1)

    def step(self, world: World, state: Array, action: Array) -> Step:
        _, cos, sin = self.contact(state)
        return Step(world.tool + self.stride * np.array([*into_frame(action[0], action[1], cos, -sin), 0]))

    def action_for(self, state: Array, move: Array, turn: float, closes: bool) -> Array:
        return np.clip(into_frame(move[0], move[1], *self.contact(state)[1:]), -1, 1)

    def check_arm(self, profile: Profile) -> None:
        super().check_arm(profile)
        if self.part.largest[2] > min(_TALLEST, 1.01 * min(self.part.shape.size[:2])):
            raise Temd3Error(
                f"the part is too tall to push: {1000 * self.part.largest[2]:.0f} mm. It should be at most "
                f"{1000 * _TALLEST:.0f} mm high, and no higher than it is wide"
            )

    @cached_property
    def _edges(self) -> Array:
        """Rows of where each edge of the outline starts, where it goes, and its length squared."""
        corners = np.array(self.part.shape.outline)
        along = np.roll(corners, -1, axis=0) - corners
        return np.array([*corners.T, *along.T, np.square(along).sum(axis=1)])
