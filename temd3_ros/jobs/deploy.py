"""The nodes that put a policy, or a learner, on an arm."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from temd3_ros.agent.policy_file import read_policy_info, task_of
from temd3_ros.control.arm import Arm
from temd3_ros.control.guards.envelope import Envelope
from temd3_ros.core.deploy_settings import ArmSimSettings, PolicySettings, model_names
from temd3_ros.core.errors import Temd3Error, unknown
from temd3_ros.core.resources import shipped, skill_names, user_path
from temd3_ros.core.settings import Settings
from temd3_ros.core.validation import validate
from temd3_ros.jobs.job import Job, Role
from temd3_ros.jobs.parameter_file import read_parameters
from temd3_ros.jobs.viewers import add_rqt, add_rviz
from temd3_ros.jobs.viewpoint import compute_arm_viewpoint
from temd3_ros.recording.recorder import check_recording
from temd3_ros.scene.profile import ARMS, load_profile
from temd3_ros.scene.urdf import Urdf, load_urdf
from temd3_ros.sim.film import prepare_video
from temd3_ros.tasks.deployable import skill_for
from temd3_ros.tasks.fetch.layout import fetch_skill
from temd3_ros.tasks.skills.definition import load_definition, skill_source
from temd3_ros.training.seeds import Use, generator

# The job decides these.
_FIXED = {"simulated", "learner_task", "demonstrate"}
_SIMULATOR_KEYS = ArmSimSettings.model_fields.keys() - PolicySettings.model_fields.keys()


def deploy_job(
    choices: Mapping[str, Any],
    namespace: str | None,
    params_file: str | Path | None = None,
    rviz: bool = False,
    rqt: bool = False,
    defaults: Mapping[str, Any] | None = None,
) -> Job:
    """With no `namespace` the arm is simulated. Each choice goes to the nodes that declare it."""
    simulated = namespace is None
    nodes = {"policy": PolicySettings} | ({"arm_sim": ArmSimSettings} if simulated else {})
    keys = {name: declared.model_fields.keys() - _FIXED for name, declared in nodes.items()}
    sections = read_parameters(params_file, ["policy", "arm_sim"]) if params_file else {}
    known = set().union(*keys.values())
    for key in (*sections.get("*", {}), *choices):
        if key not in known:
            raise unknown("setting" if simulated else "setting for a real arm", key, known)

    def share(values: Mapping[str, Any], node: str) -> dict[str, Any]:
        return {key: value for key, value in values.items() if key in keys[node]}

    given = {
        node: share({**(defaults or {}), **sections.get("*", {})}, node) | sections.get(node, {}) | share(choices, node)
        for node in nodes
    }
    if "model" not in given["policy"] or not (simulated or "arm" in given["policy"]):
        raise Temd3Error(
            "name the policy to run as `model`" + ("" if simulated else ", and your arm's profile as `arm`")
        )
    models = model_names(given["policy"].pop("model"))
    if len(models) == 1 and (models[0].lower().endswith((".yaml", ".yml")) or fetch_skill(models[0])):
        source = skill_source(models[0])  # a task, and no policy: a person steers
        own, task = load_definition(source) if source else None, str(source or models[0])
        tasks, given["policy"]["demonstrate"] = {"": task}, task
        if simulated and "real_time_factor" not in choices:
            given["arm_sim"]["real_time_factor"] = 1
    else:
        paths = skill_names(models)
        infos = {name: read_policy_info(path) for name, path in paths.items()}
        tasks = {name: task_of(paths[name], info) for name, info in infos.items()}
        given["policy"]["model"] = json.dumps(list(map(str, paths.values())))
        own = next((info.skill for info in infos.values() if info.skill is not None), None)
    if own is not None and "arm" not in given["policy"]:
        if own.arm not in shipped(ARMS, ".yaml") and not Path(own.arm).exists():
            raise Temd3Error(f"this skill was trained for the profile {own.arm}; say where that is, as `arm`")
        given["policy"]["arm"] = own.arm
    # The scene is that of the skill that is named, or else of the first that has a part.
    simulator = given.get("arm_sim", {})
    shown = simulator.setdefault("skill", min(tasks, key=lambda name: fetch_skill(tasks[name]) == "Reach"))
    if shown not in tasks:
        raise unknown("skill", shown, tasks)
    job = _arm_job([tasks.pop(shown), *tasks.values()], given["policy"], simulator, namespace, rviz, training=False)
    if rqt:
        add_rqt(job, "deploy.perspective")
    return job


def arm_training_job(settings: Settings, rviz: bool, steps_done: int) -> Job:
    # A resumed run goes on with scenes and noise that it has not had.
    first_seed = int(generator(settings.seed, Use.TRAINING, steps_done).integers(2**30, 2**31))
    policy = {"arm": settings.arm, "learner_task": settings.task, "explore": True, "noise_seed": first_seed}
    # One request lasts for as long as the arm sets up its own episodes.
    simulator = {
        "episodes": 10**9,
        "episode_timeout": "none",
        "seed": first_seed,
        "quiet": True,
        "real_time_factor": settings.real_time_factor,
    }
    if settings.policy_params is not None:
        sections = read_parameters(settings.policy_params, ["policy"] if settings.real_arm else ["policy", "arm_sim"])
        # As in a deployment, a parameter for all nodes goes to the simulator if only that declares it.
        shared, simulator_keys = sections["*"], set() if settings.real_arm else _SIMULATOR_KEYS
        faults = {key: shared[key] for key in shared.keys() & simulator_keys} | sections.get("arm_sim", {})
        given = {key: value for key, value in shared.items() if key not in simulator_keys} | sections["policy"]
        if taken := given.keys() & {*policy, *_FIXED, "model"} or faults.keys() & {*simulator, "arm", "urdf"}:
            raise Temd3Error(f"{settings.policy_params}: training decides `{min(taken)}`; leave it out")
        policy |= given
        simulator |= faults
    return _arm_job(
        [settings.task], policy, simulator, settings.arm_namespace if settings.real_arm else None, rviz, True
    )


def _arm_job(
    tasks: list[str],
    policy: dict[str, Any],
    simulator: dict[str, Any],
    namespace: str | None,
    rviz: bool,
    training: bool,
) -> Job:
    simulated = namespace is None
    if namespace is not None and not re.fullmatch(r"/?|(/?[A-Za-z_]\w*)(/[A-Za-z_]\w*)*/?", namespace, re.ASCII):
        raise Temd3Error(f"{namespace!r} is not a ROS namespace; use letters, digits, _ and /")
    settings = validate(PolicySettings, policy)
    sim_time = simulated or settings.use_sim_time
    urdf = _check_arm(tasks, settings, simulated)
    check_recording(None if settings.record is None else user_path(settings.record))
    job = Job(None if namespace is None else "/" + namespace.strip("/"))
    simulator_ends_it = False
    if simulated:
        task = _select_simulated_task(simulator.get("task"), tasks[0], settings.arm)
        simulator |= {"arm": settings.arm, "urdf": settings.urdf, "task": task}
        scene = validate(ArmSimSettings, simulator)
        if scene.video is not None:
            if not scene.episodes:
                raise Temd3Error("a video needs `episodes` to film")
            prepare_video(user_path(scene.video))
        policy["quiet"] = settings.quiet or scene.episodes > 0
        simulator_ends_it = (scene.episodes > 0 or scene.render) and not training
        job.add("arm_sim", Role.MAIN if simulator_ends_it else Role.NEEDED, simulator)
    role = Role.NEEDED if simulator_ends_it or training else Role.MAIN
    job.add("policy", role, policy | {"simulated": simulated, "use_sim_time": sim_time})
    if rviz:
        description = urdf.text_for_viewers() if simulated and urdf is not None else None
        profile = load_profile(settings.arm, simulated)
        skills = [skill_for(task, profile.in_simulation() if simulated else profile) for task in tasks]
        add_rviz(job, description, compute_arm_viewpoint(profile, skills), profile.base_frame, sim_time)
    return job


def _select_simulated_task(requested: object, policy_task: str, arm: str) -> str:
    """Return the simulator's task. A `requested` one has another part than the policy's, as a real workcell may."""
    if requested is None:
        return policy_task
    task = str(skill_source(str(requested)) or requested)
    profile = load_profile(arm, simulated=True).in_simulation()
    if type(skill_for(task, profile)) is not type(skill_for(policy_task, profile)):
        raise Temd3Error(f"`task` may change the simulated part, but {requested} has another `skill` than the policy")
    return task


def _check_arm(tasks: list[str], settings: PolicySettings, simulated: bool) -> Urdf | None:
    """Find now what the nodes would refuse, so that it is said once and nothing starts."""
    profile = load_profile(settings.arm, simulated)
    for task in tasks:
        skill_for(task, profile.in_simulation() if simulated else profile, steered=settings.demonstrate is not None)
    source = settings.urdf or profile.urdf
    if source is None:
        if simulated:
            raise Temd3Error("simulating an arm needs its URDF: set `urdf` in the profile, or give one")
        return None
    urdf = load_urdf(source)
    Envelope(Arm(profile, urdf))
    return urdf
