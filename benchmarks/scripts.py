"""Scripted controllers for `place` and `push`, to stand beside the learnt ones.

Each takes a policy's place: it sees the same state, and has the same guards and planned moves around it.
"""

import numpy as np

from temd3_ros.scene.world import about_z, wrapped
from temd3_ros.tasks.skills.loose_part import SENSED
from temd3_ros.tasks.skills.own_part import GOAL
from temd3_ros.tasks.skills.place import CLOSED, HELD, TURN
from temd3_ros.tasks.skills.push import RADIUS


def script_for(skill):
    return placing(skill) if skill.grasps else Pushing(skill)


def placing(skill):
    """Align above the part, come down, close, and go straight to the goal."""

    def decide(state):
        move = np.array(skill.to_goal(state) if state[HELD] else skill.to_grasp(state))
        aligned = np.hypot(*move[:2]) < 0.008 and abs(move[3]) < 0.15
        closes = state[HELD] or (aligned and abs(move[2]) <= skill.stride and not state[CLOSED])
        if not (state[HELD] or aligned):
            move[2] += skill.part.height / 2 - skill.grasp_height + 0.008
        return np.clip([*(move[:3] / skill.stride), move[3] / TURN, -1 if closes else 1], -1, 1)

    return decide


class Pushing:
    """Push wherever an ellipsoidal limit surface says that most is gained, less the cost of going round to there."""

    SPACING, CLEARANCE = 0.004, 0.01  # m

    def __init__(self, skill, travel_cost=3.0, turn_weight=1.0, gain=0.9):
        self.skill, self.travel_cost, self.gain = skill, travel_cost, gain
        corners, points, normals = np.array(skill.part.shape.outline), [], []
        for start, end in zip(corners, np.roll(corners, -1, axis=0), strict=True):
            length = np.linalg.norm(end - start)
            shares = (np.arange(count := max(round(length / self.SPACING), 1)) + 0.5) / count
            points += [start + share * (end - start) for share in shares]
            normals += [np.array([start[1] - end[1], end[0] - start[0]]) / length] * count  # inwards
        self.points, self.normals = np.array(points), np.array(normals)
        gyration = 0.7 * np.sqrt(np.square(self.points).sum(axis=1).mean())
        torques = self.points[:, 0] * self.normals[:, 1] - self.points[:, 1] * self.normals[:, 0]
        self.lever = turn_weight * skill.distance / skill.angle
        # The part's x, y and lever times yaw, for each metre that a contact advances.
        self.motions = np.column_stack([self.normals, self.lever * torques / gyration**2])
        self.motions /= (1 + (torques / gyration) ** 2)[:, None]

    def decide(self, state):
        skill, part, radius = self.skill, state[SENSED], state[RADIUS]
        turn = about_z(part[3])[:2, :2]
        tip, twist = (state[:2] - part[:2]) @ turn, wrapped(state[GOAL][3] - part[3], skill.part.shape.symmetry)
        error = np.append((state[GOAL][:2] - part[:2]) @ turn, self.lever * twist)
        spots = self.points - radius * self.normals
        distances = np.linalg.norm(spots[:, None] - self.points, axis=2)
        free = (distances.min(axis=1) > radius - 0.001) & (self.normals == np.roll(self.normals, 1, 0)).all(axis=1)
        free = free & (self.normals == np.roll(self.normals, -1, 0)).all(axis=1) if skill.part.shape.symmetry else True
        gains = np.where(free, self.motions @ error / np.linalg.norm(self.motions, axis=1) / np.linalg.norm(error), -1)
        here, count = np.linalg.norm(self.points - tip, axis=1).argmin(), len(self.points)
        ways = ((np.arange(count) - here + count / 2) % count - count / 2) * self.SPACING
        best = (gains - self.travel_cost * np.abs(ways) - 0.1 * (np.abs(ways) > 0.01)).argmax()
        gap, cos, sin = skill.contact(state)
        offset, normal = spots[best] - tip, self.normals[best]
        aside = offset - (offset @ normal) * normal
        if np.linalg.norm(aside) < 0.006 and abs(offset @ normal) < 0.02:
            advance = self.gain * self.motions[best] @ error / (self.motions[best] @ self.motions[best])
            move = offset + normal * min(max(advance, 0.003), skill.stride)
        elif np.linalg.norm(offset) < 0.035 and offset @ normal > -0.003:
            move = offset - normal * self.CLEARANCE / 2
        else:  # anticlockwise is to the right of the contact's x
            return np.array([np.clip((gap - self.CLEARANCE) / skill.stride, -1, 1), -np.sign(ways[best] or 1)])
        move = (turn @ move) @ np.array([[cos, -sin], [sin, cos]]) / skill.stride
        return move / max(np.abs(move).max(), 1)

    __call__ = decide
