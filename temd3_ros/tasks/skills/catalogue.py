"""The skill that a definition stands for."""

from temd3_ros.scene.profile import Tooling
from temd3_ros.tasks.skills.definition import Definition
from temd3_ros.tasks.skills.insert import Insert
from temd3_ros.tasks.skills.own_part import OwnPartSkill
from temd3_ros.tasks.skills.place import Place
from temd3_ros.tasks.skills.push import Push

_SKILLS: dict[str, type[Place | Push | Insert]] = {"place": Place, "push": Push, "insert": Insert}


def skill_of(definition: Definition, tooling: Tooling | None = None) -> OwnPartSkill:
    return _SKILLS[definition.skill](definition, tooling)
