"""The nodes of a training run."""

from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from temd3_ros.core.settings import Settings
from temd3_ros.jobs.job import Job, Role, bridge_subspace
from temd3_ros.jobs.parameter_file import read_parameters
from temd3_ros.jobs.training_viewers import add_task_rviz, get_viewing_parameters
from temd3_ros.jobs.viewers import add_rqt
from temd3_ros.tasks.opening import OpenTasks
from temd3_ros.tasks.skills.definition import skill_source
from temd3_ros.training.planning import plan_run
from temd3_ros.training.run_folder import RunFolder, with_folder

_OPERATOR_TIMEOUT = 3600  # seconds that the learner waits for a person to set up a real episode


def plan_training(
    choices: Mapping[str, Any], params_file: str | Path | None, tasks: OpenTasks | None = None
) -> tuple[Settings, dict[str, Any]]:
    """Return the settings, and the choices behind them. Bad input is refused before anything is written."""
    if params_file:
        sections = read_parameters(params_file, ["learner", "sim_bridge"])
        choices = sections["*"] | sections["sim_bridge"] | sections["learner"] | dict(choices)
    settings = plan_run(choices, tasks)
    if settings.resume:
        RunFolder(str(settings.out)).check_state_exists()
    return settings, dict(choices)


def train_job(settings: Settings, choices: Mapping[str, Any], rviz: bool = False, rqt: bool = False) -> tuple[Job, str]:
    """Return the job, and the path of its run directory."""
    with ExitStack() as resources:
        if skill_source(settings.task):  # the nodes read it from the run's directory, with its mesh already decomposed
            settings = with_folder(settings, resources)
        job, out = _create_job(settings, choices, rviz, rqt)
        job.enter_context(resources.pop_all())
    return job, out


def _create_job(settings: Settings, choices: Mapping[str, Any], rviz: bool, rqt: bool) -> tuple[Job, str]:
    extra: dict[str, Any] = {}
    if settings.transport == "arm":
        from temd3_ros.jobs.deploy import arm_training_job  # checking an arm loads Pinocchio

        job = arm_training_job(settings, rviz, RunFolder(settings.out).saved_steps() if settings.out else 0)
        if settings.real_arm and "bridge_timeout" not in choices:
            extra["bridge_timeout"] = _OPERATOR_TIMEOUT
    else:
        job = Job()
        for number in range(settings.bridges if settings.transport == "ros" else 0):
            job.add("sim_bridge", Role.REPLACEABLE, {"task": settings.task}, subspace=bridge_subspace(number))
        if rviz:
            add_task_rviz(job, settings)
    if rqt:
        add_rqt(job, "train.perspective")
    if rviz or rqt:
        extra |= get_viewing_parameters(settings, choices)
    sized = {key: getattr(settings, key) for key in ("arm", "noise_std", "noise_time") if skill_source(settings.task)}
    out = str(with_folder(settings).out)
    job.add("learner", Role.MAIN, {**choices, **extra, **sized, "task": settings.task, "out": out})
    return job, out
