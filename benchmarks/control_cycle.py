"""The policy node's cycle time and processor use, moving an arm in real time under 500 Hz joint states."""

import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import rclpy
from rclpy.signals import SignalHandlerOptions

from temd3_ros.core.mode import Mode
from temd3_ros.ros.nodes.policy import PolicyNode

SECONDS = 20
# arm_sim, with 500 joint states a second.
FAST_ARM = """
import sys
from temd3_ros.ros import main
from temd3_ros.ros.nodes import arm_sim
arm_sim._STATE_PERIOD = 0.004
def publish(self):
    original(self)
    self._publish_joints(arm_sim.to_time(self._arm.time + 0.0001))
original, arm_sim.ArmSim._publish = arm_sim.ArmSim._publish, publish
sys.exit(main.arm_sim())
"""
CASES = [
    ("fetch_pick_and_place", "FetchPickAndPlace-v4", "fetch"),
    ("place_box", "place_box", "panda"),
    ("place_box", "place_box", str(Path(__file__).parent / "parts" / "bin.yaml")),
]


class TimedNode(PolicyNode):
    def __init__(self, stop):
        self.cycles, self.recordings, self.states = [], [], 0
        super().__init__(stop)
        self.latencies, self._send, self._controllers.send = [], self._controllers.send, self._timed_send
        self._sample, self.recording.sample = self.recording.sample, self._timed_sample

    def _timed_send(self, *arguments):
        self._send(*arguments)
        if self.control.mode is Mode.RUNNING:
            self.latencies.append(time.perf_counter() - self._start)

    def _timed_sample(self):
        start = time.perf_counter()
        self._sample()
        if self.control.mode is Mode.RUNNING:
            self.recordings.append(time.perf_counter() - start)

    def tick(self, now):
        self._start = start = time.perf_counter()
        super().tick(now)
        if self.control.mode is Mode.RUNNING:
            self.cycles.append(time.perf_counter() - start)

    def _on_joint_state(self, message):
        self.states += 1
        super()._on_joint_state(message)


def parameters(**values):
    return [
        "--ros-args",
        "-r",
        "__ns:=/temd3",
        *(word for pair in values.items() for word in ("-p", "{}:={}".format(*pair))),
    ]


def measure(model, task, profile):
    words = parameters(task=task, arm=profile, episodes=100, quiet="true")
    with subprocess.Popen([sys.executable, "-c", FAST_ARM, *words]) as arm:
        arguments = parameters(model=model, arm=profile, simulated="true", use_sim_time="true", quiet="true")
        rclpy.init(args=[*arguments, "-r", "/clock:=/temd3/clock"], signal_handler_options=SignalHandlerOptions.NO)
        node = TimedNode(threading.Event())
        threading.Timer(SECONDS, node.stop.set).start()
        wall, processor = time.perf_counter(), time.process_time()
        node.run()
        wall, processor = time.perf_counter() - wall, time.process_time() - processor
        node.close()
        rclpy.shutdown()
        arm.terminate()
    median, slow = 1000 * np.percentile(node.cycles, [50, 99])
    print(
        f"{model} on {Path(profile).stem}: {len(node.cycles)} cycles in motion: "
        f"median {median:.2f} ms, 99th percentile {slow:.2f} ms; "
        f"the command is out after {(1000 * np.percentile(node.latencies, [50, 99])).round(2)} ms; "
        f"recording takes {1000 * np.median(node.recordings):.3f} ms of that; "
        f"{processor / wall:.0%} of a core under {node.states / wall:.0f} joint states a second"
    )


if __name__ == "__main__":
    if len(sys.argv) > 1:
        measure(*sys.argv[1:])
    for case in CASES * (len(sys.argv) == 1):  # a process has one node in its life
        subprocess.run([sys.executable, "-m", "benchmarks.control_cycle", *case], check=True)
