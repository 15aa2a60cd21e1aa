"""Training defaults that depend on a skill file's arm: the arm itself, and the exploration noise."""

from collections.abc import Mapping
from typing import Any

from temd3_ros.core.settings import Settings
from temd3_ros.scene.profile import load_profile
from temd3_ros.scene.urdf import load_urdf
from temd3_ros.tasks.skills.catalogue import skill_of
from temd3_ros.tasks.skills.definition import load_definition, skill_source


def add_skill_defaults(settings: Settings, choices: Mapping[str, Any]) -> dict[str, Any]:
    """Return `choices` with those defaults added. Raise Temd3Error if the arm cannot do the skill."""
    if (source := skill_source(settings.task)) is None:
        return dict(choices)
    definition = load_definition(source)
    arm = str(choices.get("arm", definition.arm))
    profile = load_profile(arm, simulated=not settings.real_arm)
    skill = skill_of(definition, profile.tooling)
    skill.check_arm(profile)
    noise = {}
    if profile.urdf is not None and not choices.keys() >= {"noise_std", "noise_time"}:
        from temd3_ros.control.arm import Arm  # loads Pinocchio
        from temd3_ros.control.exploration import size_noise

        size = size_noise(Arm(profile, load_urdf(profile.urdf)), skill)
        noise = {"noise_std": round(size.deviation.min(), 3), "noise_time": round(size.correlation_time.max(), 3)}
    return {"arm": arm} | noise | dict(choices)
