"""Drive a real arm's trajectory controller with a policy. The node starts disabled."""

from temd3_ros.jobs.deploy import deploy_job
from temd3_ros.jobs.launching import describe_launch

ARGUMENTS = {
    "model": "A policy file, a run folder or a shipped name, such as fetch_reach; or several, with commas between.",
    "arm": "Your profile file, with your own table and workspace.",
    "urdf": "A URDF file. If empty: the profile's, or else the robot_description topic.",
    "namespace": "The namespace of the arm's driver. The root if empty.",
    "use_sim_time": "true follows /clock, for an arm in another simulator.",
    "record": "A new folder for a rosbag2 of all that the policy node sees and does.",
    "params_file": "A YAML file with any other parameters of the policy node.",
}


def make_job(choices, rviz, rqt):
    namespace, params_file = choices.pop("namespace", "/"), choices.pop("params_file", None)
    return deploy_job(choices, namespace, params_file, rviz, rqt)


def generate_launch_description():
    return describe_launch(ARGUMENTS, make_job)
