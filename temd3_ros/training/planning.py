"""Deciding a run's settings, from the user's choices and the preset, a policy to fine-tune or the run to resume."""

from collections.abc import Mapping
from contextlib import closing
from typing import Any

from temd3_ros.agent.policy_file import read_policy_info, read_training_record, task_of
from temd3_ros.core.errors import Temd3Error
from temd3_ros.core.resources import find_model, user_path
from temd3_ros.core.settings import FREE_ON_RESUME, GOAL_KINDS, Settings, resolve_settings
from temd3_ros.core.validation import validate
from temd3_ros.tasks.fetch.layout import fetch_skill, fetch_spaces
from temd3_ros.tasks.opening import OpenTasks
from temd3_ros.tasks.skills.definition import load_definition, skill_source
from temd3_ros.training.demos import demonstrations_for
from temd3_ros.training.run_folder import RunFolder
from temd3_ros.training.skill_runs import add_skill_defaults

# A fine-tuned policy must keep its networks and their inputs, and by default keeps the scale of its values too.
_FIXED_BY_INIT = (
    *("actors", "hidden", "layer_norm"),
    *("normalise", "goal_offset", "find_offsets", "relative_inputs", "relative_frame", "frame_gain", "fine_scale"),
)
_KEPT_FROM_INIT = (*_FIXED_BY_INIT, "preset", "critics", "target", "gamma", "goal_radius")
_SHORT_EPISODE = 100  # steps


def plan_run(choices: Mapping[str, Any], tasks: OpenTasks | None = None) -> Settings:
    """Validate `choices` and complete them. A task that is created for that stays open in `tasks`."""
    if tasks is None:
        with closing(OpenTasks()) as own:
            return plan_run(choices, own)
    settings = resolve_settings(choices)
    if settings.resume:
        return _plan_resume(settings, choices)
    if settings.out is not None:
        directory = RunFolder(settings.out)
        directory.check_unused()
        choices = {**choices, "out": str(directory.path)}
    choices = {**choices, **_resolve_paths(settings)}
    if settings.init is not None:
        settings = _plan_fine_tuning(settings.init, choices, tasks)
    else:
        settings = resolve_settings(add_skill_defaults(settings, choices), _get_preset_sections(settings, tasks))
    demonstrations_for(settings)
    return settings


def resolve_task_name(stored: str, choices: Mapping[str, Any]) -> str:
    """Return the task for a stored run or policy. A stored name alone never causes an import."""
    if choices.get("task") is None and ":" in stored and not skill_source(stored):
        raise Temd3Error(f"this was trained on {stored!r}; name that as the task to let its module be imported")
    return str(choices.get("task") or stored)


def _get_preset_sections(settings: Settings, tasks: OpenTasks) -> list[str]:
    """Return the preset's sections that apply by the kind of run, rather than by task name."""
    on_arm = ["arm"] * (settings.transport == "arm")
    if source := skill_source(settings.task):
        return ["skills", load_definition(source).skill, *on_arm]
    if on_arm or fetch_skill(settings.task):
        return on_arm
    from temd3_ros.tasks.knowledge import registered_knowledge  # slow to import, like the task itself

    task = tasks[settings.task]
    if not (task.spaces.has_goal and settings.relabel) or registered_knowledge(settings.task):
        return []
    return list(GOAL_KINDS if task.time_limit <= _SHORT_EPISODE else GOAL_KINDS[:1])


def _plan_fine_tuning(init: str, choices: Mapping[str, Any], tasks: OpenTasks) -> Settings:
    path = find_model(init)
    info, trained = read_policy_info(path), read_training_record(path).settings
    kept = {key: trained.get(key, Settings.model_fields[key].default) for key in _KEPT_FROM_INIT}
    kept |= dict(info.settings) | {"task": resolve_task_name(task_of(path, info), choices)}
    choices = kept | dict(choices) | {"init": str(path)}
    choices = add_skill_defaults(resolve_settings(choices), choices)
    settings = resolve_settings(choices, _get_preset_sections(resolve_settings(choices), tasks))
    if differences := _describe_differences(settings, {key: kept[key] for key in _FIXED_BY_INIT}):
        raise Temd3Error(f"the policy given as init has other inputs or networks: {differences}")
    skill = fetch_skill(settings.task)
    if differences := (fetch_spaces(skill) if skill else tasks[settings.task].spaces).differences(info.spaces):
        raise Temd3Error(f"{settings.task} has other spaces than the policy given as init: {differences}")
    return settings


def _resolve_paths(settings: Settings) -> dict[str, str]:
    """Return absolute paths, so that a run can be resumed from any working directory."""
    return {key: str(user_path(file)) for key in ("demos", "policy_params") if (file := getattr(settings, key))}


def _plan_resume(requested: Settings, choices: Mapping[str, Any]) -> Settings:
    if requested.out is None:
        raise Temd3Error("resume needs `out`, the directory of the run to continue")
    directory = RunFolder(requested.out)
    stored = directory.read_settings()
    if stored.real_arm and "real_arm" not in choices:
        raise Temd3Error("this run trained on a real arm; set real_arm=true to go on there, or false for arm_sim")
    changes = dict(choices) | {"out": str(directory.path), "task": resolve_task_name(stored.task, choices)}
    if (stored_source := skill_source(stored.task)) and (named_source := skill_source(changes["task"])):
        if differing := load_definition(named_source).differences(load_definition(stored_source)):
            raise Temd3Error(
                f"cannot resume {directory.path}: {named_source.name} has another {' and '.join(differing)} now"
            )
        changes["task"] = stored.task
    if requested.init is not None:
        changes["init"] = str(find_model(requested.init))
    settings = validate(Settings, stored.model_dump() | changes | _resolve_paths(requested))
    if differences := _describe_differences(
        settings, {key: value for key, value in stored if key not in FREE_ON_RESUME}
    ):
        raise Temd3Error(f"cannot resume {directory.path} with other settings: {differences}")
    return settings


def _describe_differences(settings: Settings, previous: Mapping[str, Any]) -> str:
    current = dict(settings)
    return "; ".join(
        f"{key} is {current[key]!r} but was {value!r}" for key, value in previous.items() if current[key] != value
    )
