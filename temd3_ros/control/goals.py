"""From a goal as it was given to the one that is meant, or the reason why it cannot be met."""

import numpy as np

from temd3_ros.control.guards.envelope import Envelope
from temd3_ros.core.errors import Temd3Error
from temd3_ros.core.requests import Code, CodedError
from temd3_ros.core.spaces import Array
from temd3_ros.scene.world import Goal, Pose
from temd3_ros.tasks.skills.insert import Insert
from temd3_ros.tasks.skills.own_part import OwnPartSkill
from temd3_ros.tasks.skills.skill import Skill


def attainable(envelope: Envelope, skill: Skill, position: Array, yaw: float | None) -> Goal:
    """Neither the tool nor a part can enter the table, so a goal on it means just above it.

    With a `yaw`, the goal is a pose of the part's model, as a camera would report it. Without, it is for its centre.
    """
    if yaw is not None and not skill.planned:
        raise Temd3Error(f"{skill.name} cannot meet an angle; give it a position alone")
    if yaw is not None and isinstance(skill, OwnPartSkill) and np.isfinite([*position, yaw]).all():
        pose = Pose.upright(position, yaw) * skill.definition.part.levelled_origin
        position, yaw = pose.position, pose.yaw
    if not np.isfinite([*position, yaw or 0.0]).all():
        raise Temd3Error(f"the goal {position.tolist()}, or its angle, is not finite")
    try:
        return _settled(envelope, skill, position, yaw)
    except Temd3Error as error:
        raise CodedError(str(error), Code.UNREACHABLE) from None


def _settled(envelope: Envelope, skill: Skill, position: Array, yaw: float | None) -> Goal:
    part, bench = skill.part, envelope.bench
    if isinstance(skill, Insert):
        envelope.check_goal(seated := skill.seated(position))
        if seated[2] < envelope.floor:
            raise Temd3Error("the hole is below the table. A goal is the middle of its mouth, and not of its bottom")
        return Goal(seated, yaw)
    envelope.check_goal(position)
    if number := bench.around(position):
        raise Temd3Error(f"the goal {position.round(3).tolist()} is inside obstacle {number} of the profile")
    if part is None:
        return Goal(envelope.clamp(position))
    resting = bench.support(position) + part.height / 2
    rests = position[2] <= resting + (skill.distance if skill.planned or not skill.grasps else 0.0)
    if not (rests or skill.grasps):
        raise Temd3Error("the goal is in the air, and pushing cannot lift the part")
    position = np.append(position[:2], resting) if rests else position
    if skill.planned and rests and not bench.bears(position):
        raise Temd3Error(
            f"the part would fall from {position.round(3).tolist()}: it is at an edge, or beyond the table"
        )
    poses = [Pose.upright(position, turn) for turn in ((0.0, np.pi / 2) if yaw is None else (yaw,))]
    if all(numbers := [bench.in_the_way(part, pose, envelope.arm.profile.limits.collision_margin) for pose in poses]):
        raise Temd3Error(f"at {position.round(3).tolist()} the part would touch obstacle {numbers[0]} of the profile")
    return Goal(position, yaw)
