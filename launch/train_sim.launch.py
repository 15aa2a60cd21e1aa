"""Train TEMD3: a learner node against a MuJoCo bridge node."""

from temd3_ros.jobs.launching import describe_launch
from temd3_ros.jobs.train import plan_training, train_job

ARGUMENTS = {
    "task": "A skill file, a Gymnasium id, or module:Id. FetchReach-v4 if empty.",
    "preset": "tuned (if empty), paper, td3, ddpg, temd2 or md2.",
    "seed": "The run's seed. 0 if empty.",
    "steps": "The most steps to train for. The preset's if empty.",
    "out": "The run folder. A new one under runs/ if empty.",
    "resume": "true continues the run in `out`.",
    "init": "A policy to fine-tune.",
    "bridges": "How many bridges collect episodes at once. 1 if empty.",
    "real_time_factor": "Slow training to this multiple of real time, for watching. 0 is full speed.",
    "params_file": "A YAML file with any other settings.",
}


def make_job(choices, rviz, rqt):
    params_file = choices.pop("params_file", None)
    return train_job(*plan_training(choices, params_file), rviz, rqt)[0]


def generate_launch_description():
    return describe_launch(ARGUMENTS, make_job)
