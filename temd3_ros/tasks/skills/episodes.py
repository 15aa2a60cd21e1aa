"""Drawing episodes so that they fit the user's bench."""

from collections.abc import Sequence

import numpy as np

from temd3_ros.core.errors import Temd3Error
from temd3_ros.core.spaces import Array
from temd3_ros.scene.bench import Bench
from temd3_ros.scene.part import Specimen
from temd3_ros.scene.profile import Profile
from temd3_ros.scene.world import Goal, Pose
from temd3_ros.tasks.skills.skill import Skill

Area = Sequence[float] | None  # lowest x and y, then highest
_MAX_DRAWS = 1000
_HAND_ROOM = 0.13  # m from anything taller, unless the user has named the place


def draw_episode(
    skill: Skill,
    profile: Profile,
    seed: int,
    start_area: Area = None,
    goal_area: Area = None,
    tool: Array | None = None,
) -> tuple[Goal, Pose | None, Specimen | None]:
    """As the skill draws them, until they lie in the workspace and clear of the obstacles and the `tool`."""
    rng, bench, (low, high) = (
        np.random.default_rng(seed),
        Bench(profile),
        (profile.workspace.low, profile.workspace.high),
    )
    specimen = None if skill.part is None else skill.part.draw(np.random.default_rng([seed, 1]))
    height = 0.0 if skill.part is None or specimen is None else skill.part.height * specimen.scale[2]

    def settles(position: Array, yaw: float | None, area: Area) -> bool:
        """Move it into its area and onto what is there, and say whether it can stay."""
        if area is not None:
            position[:2] = rng.uniform(area[:2], area[2:])
        support = bench.support(np.append(position[:2], high[2]))
        above = position[2] - bench.table_height
        position[2] = support + (above if skill.part is None else above + (height - skill.part.height) / 2)
        if not ((low <= position).all() and (position <= high).all()):
            return False
        if area is None and bench.highest(position, position, _HAND_ROOM) > (
            support if skill.grasps else bench.table_height
        ):
            return False
        pose, margin = Pose.upright(position, yaw or 0.0), 2 * profile.limits.collision_margin
        return skill.part is None or (bench.bears(position) and not bench.in_the_way(skill.part, pose, margin))

    def under_hand(start: Pose) -> bool:
        if tool is None or skill.part is None or not skill.planned:
            return False
        reaches = start.position[2] + height / 2 > tool[2] - profile.tip_length - 0.01
        return bool(reaches and np.linalg.norm((start.position - tool)[:2]) < skill.part.radius + _HAND_ROOM / 2)

    for _ in range(_MAX_DRAWS):
        goal, start = skill.draw(np.array(profile.table.centre), rng)
        drawn = goal.position.copy()
        if not settles(*goal, goal_area):
            continue
        if start is not None and skill.part is None:  # a hole goes wherever its goal has gone
            return goal, Pose(start.position + goal.position - drawn, start.rotation), None
        if start is None or (settles(start.position, start.yaw, start_area) and not under_hand(start)):
            return goal, start, specimen
    where = "just above the table's middle" if skill.part is None else "on the table, around its middle"
    where = "in `start_area` and `goal_area`" if start_area or goal_area else where
    advice = "; name places that are free as `start_area` and `goal_area`" if profile.obstacles else ""
    raise Temd3Error(
        f"the workspace, {list(low)} to {list(high)}, has no room for {skill.name}'s episodes {where}{advice}"
    )
