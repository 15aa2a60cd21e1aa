import itertools
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
import torch
from hypothesis import HealthCheck, settings

from temd3_ros.core.process import collect_at_exit
from temd3_ros.jobs.job import claim

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
torch.set_num_threads(1)
# A shell's background job ignores Ctrl-C, and the programs that the tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
_DOMAINS = itertools.cycle(range(110, 200))


def pytest_unconfigure():
    collect_at_exit()  # a command that ran in this process has turned it off


@pytest.fixture(autouse=True)
def isolated(monkeypatch, tmp_path):
    """Each test has a ROS domain of its own, on this machine only, and a folder of its own."""
    monkeypatch.setenv("ROS_AUTOMATIC_DISCOVERY_RANGE", "LOCALHOST")
    monkeypatch.setenv("ROS_LOG_DIR", str(tmp_path / "ros-log"))
    for name in ("ROS_STATIC_PEERS", "TEMD3_NETWORK", "DISPLAY", "WAYLAND_DISPLAY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parent), prepend=os.pathsep)
    monkeypatch.chdir(tmp_path)
    held = None
    while held is None:  # other test processes hold theirs
        monkeypatch.setenv("ROS_DOMAIN_ID", str(next(_DOMAINS)))
        held = claim("the tests")
    with held:
        yield


class Process:
    def __init__(self, command, log):
        self._log = log
        with log.open("wb") as file:
            self.popen = subprocess.Popen(command, stdout=file, stderr=subprocess.STDOUT, start_new_session=True)
        self._children = set()

    @property
    def output(self):
        return self._log.read_text()

    def children(self):
        with suppress(psutil.NoSuchProcess):
            self._children |= set(psutil.Process(self.popen.pid).children(recursive=True))
        return self._children

    def child(self, word):
        return next(child for child in self.children() if any(part.endswith(word) for part in child.cmdline()))

    def survivors(self):
        return [child for child in self._children if child.is_running() and child.status() != psutil.STATUS_ZOMBIE]

    def wait_for(self, text, timeout=90):
        return self.wait_until(lambda: text in self.output, timeout)

    def wait_until(self, condition, timeout=90, running=True):
        deadline = time.monotonic() + timeout
        while not condition():
            assert time.monotonic() < deadline, self.output
            assert not running or self.popen.poll() is None or condition(), self.output
            time.sleep(0.02)
        self.children()
        return self

    def signal(self, number):
        """To the whole group, as a terminal does."""
        self.children()
        os.killpg(self.popen.pid, number)
        return self

    def finish(self, timeout=120):
        deadline = time.monotonic() + timeout
        while self.popen.poll() is None:
            assert time.monotonic() < deadline, self.output
            self.children()
            time.sleep(0.05)
        assert "Traceback" not in self.output, self.output
        return self.popen.returncode


@pytest.fixture
def start(tmp_path):
    started = []

    def start_process(*command):
        started.append(Process([str(word) for word in command], tmp_path / f"process-{len(started)}.log"))
        return started[-1]

    yield start_process
    for process in started:
        process.children()
        for child in process.survivors():
            with suppress(psutil.NoSuchProcess):
                child.kill()
        process.popen.kill()
        process.popen.wait()
        print(process.popen.args, process.output, sep="\n")  # pytest shows it if the test has failed


@pytest.fixture
def temd3(start):
    return lambda *words: start(sys.executable, "-m", "temd3_ros", *words)


@pytest.fixture
def node(start):
    """Start one node as `ros2 run` would."""

    def start_node(executable, *arguments, **parameters):
        words = [word for key, value in parameters.items() for word in ("-p", f"{key}:={value}")]
        return start(sys.executable, "-m", "temd3_ros.ros.main", executable, "--ros-args", *arguments, *words)

    return start_node


@pytest.fixture
def probe(isolated):
    from probe import Probe

    with Probe() as listener:
        yield listener


@pytest.fixture
def refused(capsys):
    """Run the command here, check that it fails with one message, and return that."""
    from temd3_ros.cli.main import main

    def run(*words):
        assert main([str(word) for word in words]) == 1
        message = capsys.readouterr().err
        assert message.startswith("error: ") and message.count("error: ") == 1
        return message

    return run
