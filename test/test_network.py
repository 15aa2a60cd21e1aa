"""A learner and its bridge on two hosts: network namespaces of this machine, joined by a veth pair."""

import os
import shutil
import subprocess
import sys

import pytest
from runs import QUICK, assert_same_weights, assert_whole_point_episodes, stored, training


def ip(*words):
    subprocess.run(["ip", *words], check=True, capture_output=True)


@pytest.fixture
def hosts():
    names = [f"temd3-{os.getpid()}-{role}" for role in ("learner", "bridge")]
    if shutil.which("ip") is None or subprocess.run(["ip", "netns", "add", names[0]], capture_output=True).returncode:
        pytest.skip("making network namespaces needs iproute2 and root")
    try:
        ip("netns", "add", names[1])
        ip("-n", names[0], "link", "add", "wire", "type", "veth", "peer", "name", "wire", "netns", names[1])
        for number, name in enumerate(names, 1):
            ip("-n", name, "address", "add", f"192.0.2.{number}/30", "dev", "wire")
            for link in ("lo", "wire"):
                ip("-n", name, "link", "set", link, "up")
            ip("-n", name, "route", "add", "224.0.0.0/4", "dev", "wire")
        yield names
    finally:
        for name in names:
            subprocess.run(["ip", "netns", "delete", name], capture_output=True)


def test_a_bridge_on_another_host_loses_and_doubles_nothing_even_when_the_link_drops(hosts, start):
    def node(host, executable, **parameters):
        # UDP only: the namespaces share /dev/shm, which real hosts would not.
        environment = ["TEMD3_NETWORK=1", "ROS_AUTOMATIC_DISCOVERY_RANGE=SUBNET", "FASTDDS_BUILTIN_TRANSPORTS=UDPv4"]
        words = [word for key, value in parameters.items() for word in ("-p", f"{key}:='{value}'")]
        return start(
            "ip",
            "netns",
            "exec",
            host,
            "env",
            *environment,
            sys.executable,
            "-m",
            "temd3_ros.ros.main",
            executable,
            "--ros-args",
            *words,
        )

    choices = {"task": "toy_tasks:SlowPoint-v0", "steps": 800}
    node(hosts[1], "sim_bridge", task=choices["task"])
    learner = node(hosts[0], "learner", **QUICK | choices, out="remote").wait_for("step       200")
    ip("-n", hosts[1], "link", "set", "wire", "down")
    learner.wait_for("Waiting for sim_bridge")
    ip("-n", hosts[1], "link", "set", "wire", "up")
    assert learner.finish() == 0
    assert_whole_point_episodes(stored("remote"))
    training("direct", **choices).run()
    assert_same_weights("remote", "direct")
