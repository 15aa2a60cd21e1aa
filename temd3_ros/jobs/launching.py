"""Running a job's nodes under `ros2 launch`."""

import atexit
import os
import sys
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from launch.actions import DeclareLaunchArgument, OpaqueFunction, Shutdown
from launch.launch_context import LaunchContext
from launch.launch_description import LaunchDescription
from launch_ros.actions import Node

from temd3_ros.core.errors import Temd3Error, unknown
from temd3_ros.core.signals import PARENT
from temd3_ros.jobs.job import Job, NodeSpec

_VIEWERS = {"rviz": "Open rviz2 with the shipped layout.", "rqt": "Open rqt with the shipped perspective."}


def describe_launch(arguments: Mapping[str, str], make_job: Callable[..., Job]) -> LaunchDescription:
    """`make_job` gets the arguments that were given, then `rviz` and `rqt` as keywords."""

    def start(context: LaunchContext) -> list[Any]:
        # Launch accepts any name on its command line, so a misspelt one would change nothing.
        for name in (word.partition(":=")[0] for word in context.argv if ":=" in word):
            if name not in (*arguments, *_VIEWERS) and _launched_directly():
                raise unknown("launch argument", name, (*arguments, *_VIEWERS))
        given = context.launch_configurations
        viewers = {name: given[name].lower() == "true" for name in _VIEWERS}
        job = make_job({name: given[name] for name in arguments if given[name]}, **viewers)
        atexit.register(job.close)
        return [_action(node, job) for node in job.nodes]

    switches = ["true", "false", "True", "False"]
    return LaunchDescription(
        [
            *(DeclareLaunchArgument(name, default_value="", description=text) for name, text in arguments.items()),
            *(
                DeclareLaunchArgument(name, default_value="false", description=text, choices=switches)
                for name, text in _VIEWERS.items()
            ),
            OpaqueFunction(function=start),
        ]
    )


def _launched_directly() -> bool:
    """False when another launch file includes this one, and may have arguments of its own."""
    return any(word.endswith(("train_sim.launch.py", "deploy_sim.launch.py", "deploy.launch.py")) for word in sys.argv)


def _action(node: NodeSpec, job: Job) -> Any:
    return Node(
        package=node.package,
        executable=node.executable,
        namespace=node.namespace,
        parameters=[str(node.parameter_file)] if node.parameter_file else None,
        remappings=list(node.remappings),
        arguments=list(node.arguments),
        additional_env=job.environment | {PARENT: str(os.getpid())},
        output="screen",
        on_exit=partial(_on_exit, node),
    )


def _on_exit(node: NodeSpec, event: Any, context: LaunchContext) -> Any:
    if context.is_shutdown or not node.ends_job(event.returncode):
        return None
    if node.fails_job(event.returncode):
        # An exception is the one way to make `ros2 launch` exit with a failure.
        raise Temd3Error(f"the {node.executable} node failed")
    return Shutdown(reason=f"{node.executable} has finished")
