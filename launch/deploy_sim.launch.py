"""Rehearse a policy on a simulated arm."""

from temd3_ros.jobs.deploy import deploy_job
from temd3_ros.jobs.launching import describe_launch

ARGUMENTS = {
    "model": "Policy files, run folders or bundled names, with commas between. fetch_pick_and_place if empty.",
    "arm": "fetch (if empty), panda, ur5, or a profile file.",
    "urdf": "A URDF file. The profile's if empty.",
    "episodes": "Play this many and end. If empty, you enable the policy node and send the goals.",
    "seed": "Of the first episode.",
    "latency": "Seconds that a trajectory takes to reach the controller.",
    "record": "A new folder for a rosbag2 of all that the policy node sees and does.",
    "params_file": "A YAML file with any other parameters of the two nodes.",
}


def make_job(choices, rviz, rqt):
    params_file = choices.pop("params_file", None)
    return deploy_job(choices, None, params_file, rviz, rqt, defaults={"model": "fetch_pick_and_place"})


def generate_launch_description():
    return describe_launch(ARGUMENTS, make_job)
