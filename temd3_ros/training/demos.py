"""The demonstrations that a run's settings name."""

from temd3_ros.core.errors import require
from temd3_ros.core.resources import user_path
from temd3_ros.core.settings import Settings
from temd3_ros.core.transitions import Transitions
from temd3_ros.recording.demonstrations import Subject, read_demonstrations
from temd3_ros.scene.profile import load_profile
from temd3_ros.tasks.deployable import skill_for


def demonstrations_for(settings: Settings) -> list[Transitions]:
    """Raises Temd3Error unless they are whole, and of the run's skill and arm."""
    if settings.demos is None:
        return []
    require("rosbags", "`demos`", "rosbags")
    profile = load_profile(settings.arm, simulated=not settings.real_arm)
    spaces = skill_for(settings.task, profile.in_simulation()).spaces
    return read_demonstrations(user_path(settings.demos), Subject.of(settings.task, settings.arm, profile), spaces)
