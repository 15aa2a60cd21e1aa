"""The nodes' entry points: signals first, then the slow imports, and errors as one message."""

import os
import sys
from importlib import import_module
from itertools import pairwise
from pathlib import Path

from temd3_ros.core.errors import Temd3Error
from temd3_ros.core.process import collect_less_often, let_blas_sleep, skip_teardown
from temd3_ros.core.signals import PARENT, stop_on_signals, stop_when_orphaned
from temd3_ros.jobs.job import SIMULATION_NAMESPACE, SIMULATION_REMAPPINGS, simulation_environment
from temd3_ros.jobs.parameter_file import read_parameters
from temd3_ros.jobs.supervisor import ERROR_FILE, require_ros


def run(executable: str) -> int:
    let_blas_sleep()
    with stop_on_signals(restore=False) as stop:
        if executable == "policy" or PARENT in os.environ:  # an arm is never left to a node that nobody watches
            stop_when_orphaned(stop, int(os.environ.pop(PARENT, os.getppid())))
        try:
            require_ros()
            if executable == "policy" and (simulated := _is_simulated()):  # the user's own rules come first, and win
                rules = [("__ns", SIMULATION_NAMESPACE), *SIMULATION_REMAPPINGS]
                sys.argv += ["--ros-args", *(word for rule in rules for word in ("-r", ":=".join(rule)))]
                sys.argv += ["-p", "use_sim_time:=true"]
            if executable != "policy" or simulated:
                os.environ.update(simulation_environment())
            if executable != "policy":  # the one node that may face a real robot, and that must never pause for long
                collect_less_often()
            from temd3_ros.ros.nodes.base import ros_context

            with ros_context():
                node = import_module(f"temd3_ros.ros.nodes.{executable}").NODE(stop)
                try:
                    node.run()
                finally:
                    node.close()
            if not node.needs_teardown:
                skip_teardown()
        except KeyboardInterrupt:  # asked to stop while it was still starting
            pass
        except Temd3Error as error:
            if ERROR_FILE in os.environ:
                Path(os.environ[ERROR_FILE]).write_text(str(error), "utf-8")
            else:
                print(f"error: {error}", file=sys.stderr)
            return 1
    return 0


def _is_simulated() -> bool:
    """This must be known before ROS starts, and so before it has read the parameters."""
    value = "false"
    for flag, word in pairwise(sys.argv):
        if flag == "--params-file":
            sections = read_parameters(word, ["policy", "arm_sim"])
            value = str((sections["*"] | sections["policy"]).get("simulated", value))
        elif flag in ("-p", "--param") and word.startswith("simulated:="):
            value = word.partition(":=")[2]
    return value.lower() == "true"


def learner() -> int:
    return run("learner")


def sim_bridge() -> int:
    return run("sim_bridge")


def policy() -> int:
    return run("policy")


def arm_sim() -> int:
    return run("arm_sim")


if __name__ == "__main__":
    sys.exit(run(sys.argv[1]))
