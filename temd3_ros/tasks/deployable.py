"""The skill that a policy or a task stands for on an arm."""

from temd3_ros.core.errors import Temd3Error
from temd3_ros.scene.profile import Profile
from temd3_ros.tasks.fetch.skill import FetchSkill
from temd3_ros.tasks.skills.catalogue import skill_of
from temd3_ros.tasks.skills.definition import load_definition, skill_source
from temd3_ros.tasks.skills.skill import Skill


def skill_for(task: str, profile: Profile, trained_radius: float | None = None, steered: bool = False) -> Skill:
    """Raises Temd3Error unless this arm can do it, or if it is `steered`, a person can with this arm."""
    if steered and profile.teleop is None:
        raise Temd3Error("to demonstrate a skill, the arm's profile needs a `teleop` section; see docs/teaching.md")
    source, gripper = skill_source(task), profile.gripper
    skill = skill_of(load_definition(source), profile.tooling) if source else FetchSkill(task, profile, trained_radius)
    skill.check_arm(profile)
    if skill.part is not None and gripper is not None and not (gripper.topic or gripper.action):
        raise Temd3Error(f"{skill.name} uses the gripper, but the arm's profile gives it no `topic` or `action`")
    if skill.part is not None and not skill.grasps and gripper is not None and gripper.fixed_finger:
        raise Temd3Error(f"{skill.name} pushes with fingers that shut at the tool point, but one of these is fixed")
    return skill
