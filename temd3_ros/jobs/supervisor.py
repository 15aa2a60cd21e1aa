"""Running a job's nodes as child processes, where `ros2 launch` is not at hand."""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from threading import Event

from temd3_ros.core.errors import Temd3Error, require
from temd3_ros.core.signals import end_with_parent, stop_on_signals
from temd3_ros.jobs.job import Job, NodeSpec, Role

# A node writes its one-line error to the file that this variable names, instead of printing it.
ERROR_FILE = "TEMD3_ERROR_FILE"
_STOP_SECONDS = 20.0


def require_ros() -> None:
    messages = " ".join(
        f"ros-{name}-msgs==5.3.6" for name in ("std", "sensor", "trajectory", "geometry", "visualization", "diagnostic")
    )
    require(
        "rclpy",
        "Running the nodes (anything but `--transport direct`)",
        f"'ros-rclpy[fastrtps]==7.1.6' ros-std-srvs==5.3.6 {messages}\n"
        "Do that only in a virtual environment on x86-64 Linux. With ROS 2 installed, source its setup.bash",
    )


def run_job(job: Job) -> bool:
    """Run until the main node ends; False if a signal stopped it. No process outlives this one."""
    children: list[tuple[NodeSpec, subprocess.Popen[bytes]]] = []
    with job, stop_on_signals() as stop:
        try:
            for index, node in enumerate(job.nodes):
                children.append((node, _start(job, index)))
            has_finished = _wait_for_end(job, children, stop)
        finally:
            _stop(children)
        for index, (node, child) in enumerate(children):
            if node.role in (Role.MAIN, Role.NEEDED) and child.returncode > 0:  # it could not save, for instance
                raise _failure(job, index, child.returncode)
    return has_finished


def _wait_for_end(job: Job, children: list[tuple[NodeSpec, subprocess.Popen[bytes]]], stop: Event) -> bool:
    """Return True once a node has ended the job without failing it, or False once `stop` is set."""
    while not stop.is_set():
        for index, (node, child) in enumerate(children):
            code = child.poll()
            if code is None or not node.ends_job(code) or stop.is_set():
                continue
            if node.fails_job(code):
                raise _failure(job, index, code)
            return True
        time.sleep(0.01)
    return False


def _start(job: Job, index: int) -> subprocess.Popen[bytes]:
    node = job.nodes[index]
    command = [sys.executable, "-m", "temd3_ros.ros.main", node.executable, "--ros-args"]
    for source, target in [("__ns", node.namespace), *node.remappings]:
        command += ["-r", f"{source}:={target}"]
    if node.parameter_file is not None:
        command += ["--params-file", str(node.parameter_file)]
    environment = {
        ERROR_FILE: str(job.folder / f"{index}.error"),
        "PYTHONPATH": os.pathsep.join(filter(None, sys.path)),  # the user's modules, where this process finds them
    }
    return subprocess.Popen(command, env=os.environ | job.environment | environment, preexec_fn=end_with_parent)


def describe_exit(code: int) -> str:
    return f"was killed by signal {-code}" if code < 0 else f"ended with exit code {code}"


def _failure(job: Job, index: int, code: int) -> Temd3Error:
    with suppress(OSError):
        if message := (job.folder / f"{index}.error").read_text("utf-8"):
            return Temd3Error(message)
    return Temd3Error(f"the {job.nodes[index].executable} node {describe_exit(code)}")


def _stop(children: list[tuple[NodeSpec, subprocess.Popen[bytes]]]) -> None:
    # Last started, first stopped: a policy node brings its arm to rest before the simulator goes.
    for _, child in reversed(children):
        child.terminate()
        child.send_signal(signal.SIGCONT)
        try:
            child.wait(_STOP_SECONDS)
        except subprocess.TimeoutExpired:
            child.kill()
            child.wait()
