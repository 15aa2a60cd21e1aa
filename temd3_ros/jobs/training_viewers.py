"""What a training job adds for rviz and rqt."""

from collections.abc import Mapping
from typing import Any

from temd3_ros.core.errors import Temd3Error
from temd3_ros.core.settings import Settings
from temd3_ros.jobs.job import Job
from temd3_ros.jobs.viewers import add_rviz
from temd3_ros.jobs.viewpoint import get_task_viewpoint
from temd3_ros.scene.hand_urdf import hand_urdf
from temd3_ros.tasks.fetch.layout import fetch_skill
from temd3_ros.tasks.skills.definition import load_definition, skill_source

WAIT_FOR_VIEWERS = "wait_for_viewers"  # a parameter of the learner node


def add_task_rviz(job: Job, settings: Settings) -> None:
    """Show the scene that `sim_bridge` simulates."""
    if settings.transport == "direct":
        raise Temd3Error("rviz shows the scene of sim_bridge, which transport=direct does not start")
    if source := skill_source(settings.task):
        definition = load_definition(source)
        urdf = hand_urdf(definition.tooling, definition.skill == "place")
        add_rviz(job, urdf, get_task_viewpoint(definition.skill))
    elif fetch_skill(settings.task):
        from temd3_ros.scene.fetch_urdf import fetch_urdf  # it loads MuJoCo

        add_rviz(job, fetch_urdf(), get_task_viewpoint(None))
    else:
        raise Temd3Error(f"rviz can show only skill files and the Fetch tasks, not {settings.task}")


def get_viewing_parameters(settings: Settings, choices: Mapping[str, Any]) -> dict[str, Any]:
    """The learner's extra parameters while a viewer is open. `choices` are the settings that the user gave."""
    parameters: dict[str, Any] = {WAIT_FOR_VIEWERS: True}
    if fetch_skill(settings.task) == "Reach" and settings.transport == "ros" and "real_time_factor" not in choices:
        parameters["real_time_factor"] = 1  # at full speed, Reach is learnt before the windows have opened
    return parameters
