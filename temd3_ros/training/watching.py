"""Evaluation to look at: in a live window, or as a video."""

import time
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import numpy as np

from temd3_ros.agent.policy import Policy
from temd3_ros.core.score import Score
from temd3_ros.sim.film import FRAME, filming, prepare_video
from temd3_ros.sim.window import AIM, Window, require_screen
from temd3_ros.tasks.fetch.layout import TABLE_CENTRE, fetch_skill
from temd3_ros.tasks.skills.definition import skill_source

_LOOK_AT = np.add(TABLE_CENTRE, [0, 0, 0.15])


def record(policy: Policy, name: str, seeds: Sequence[int], path: Path) -> Score:
    prepare_video(path)

    from temd3_ros.tasks.task import Task  # only now: MuJoCo reads MUJOCO_GL as it is imported
    from temd3_ros.training.evaluation import Evaluator

    task = Task(name, render_mode="rgb_array", **(FRAME if fetch_skill(name) or skill_source(name) else {}))
    if fetch_skill(name):
        env = task.core
        env.mujoco_renderer.default_cam_config = AIM | {"lookat": _LOOK_AT}
        env.model.geom_rgba[env.model.geom_bodyid == env.model.body("robot0:mocap").id] = 0  # the weld's cross-hairs
    with closing(task.env), filming(path, task.period, task.env.render) as film:
        return Evaluator.on(task, film).run(policy, seeds)


def show(policy: Policy, name: str, seeds: Sequence[int]) -> Score:
    from temd3_ros.tasks.task import Task
    from temd3_ros.training.evaluation import Evaluator

    require_screen()
    if not (fetch_skill(name) or skill_source(name)):
        task = Task(name, render_mode="human")  # the task's own window
        with closing(task.env):
            return Evaluator.on(task).run(policy, seeds)
    task = Task(name)
    env = task.core

    def draw() -> None:
        if task.skill is None:
            env.model.site("target0").pos = env.goal - env.data.body("floor0").xpos
        if not window.refresh():
            raise KeyboardInterrupt
        time.sleep(task.period)

    with Window(env.model, env.data, _LOOK_AT if task.skill is None else np.zeros(3)) as window:
        return Evaluator.on(task, draw).run(policy, seeds)
