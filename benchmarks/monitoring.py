"""What watching costs."""

import subprocess
import time

import numpy as np
import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from rcl_interfaces.srv import GetParameters
from rclpy.experimental import EventsExecutor
from scipy.stats import sem
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64, Float64MultiArray
from std_srvs.srv import SetBool, Trigger
from visualization_msgs.msg import MarkerArray

from benchmarks.common import no_evaluation, run_folder, train_command
from temd3_ros.training.metrics import MEASURES

_WINDOW_SECONDS = 1.5
_DISCOVERY_SECONDS = 0.4
_PAIR_COUNT = 40
_TOPICS = {
    "joint_states": JointState,
    "markers": MarkerArray,
    "learning_curves": Float64MultiArray,
    "/diagnostics": DiagnosticArray,
} | {f"metrics/{name}": Float64 for name in MEASURES}


def read_progress(out):
    """Return the steps and seconds of the run's last episode."""
    return np.array((out / "metrics.csv").read_text().splitlines()[-1].split(",")[:2], float)


def spin_for(executor, seconds):
    end = time.monotonic() + seconds
    while (remaining := end - time.monotonic()) > 0:
        executor.spin_once(timeout_sec=remaining)


def measure_cost():
    """Subscribe and unsubscribe in turn during one run, since the machine's speed varies more between runs.

    Reach has the quickest steps, so monitoring weighs most there.
    """
    rclpy.init()
    node, executor = rclpy.create_node("watcher", namespace="/temd3"), EventsExecutor()
    executor.add_node(node)
    rates, received = [], []
    with (
        run_folder() as out,
        subprocess.Popen(train_command(out, **no_evaluation(steps=10**6)), stdout=subprocess.PIPE) as job,
    ):
        job.stdout.readline()
        spin_for(executor, 5)
        for topics in [{}, _TOPICS] * _PAIR_COUNT:
            subscriptions = [node.create_subscription(kind, name, received.append, 10) for name, kind in topics.items()]
            spin_for(executor, _DISCOVERY_SECONDS)
            start = read_progress(out)
            spin_for(executor, _WINDOW_SECONDS)
            steps, seconds = read_progress(out) - start
            rates.append(steps / seconds)
            for subscription in subscriptions:
                node.destroy_subscription(subscription)
        job.terminate()
        job.communicate()
    rclpy.shutdown()
    unsubscribed, subscribed = np.reshape(rates, (-1, 2)).T
    losses = (unsubscribed - subscribed) / unsubscribed.mean()
    print(
        f"{unsubscribed.mean():.0f} steps/s with nobody subscribed, and {subscribed.mean():.0f} with every topic, "
        f"in {len(received)} messages: a loss of {losses.mean():.1%}, with a standard error of {sem(losses):.1%}"
    )


def measure_response_times():
    """The slowest answer to each call while the paper's large networks train, save and are evaluated."""
    rclpy.init()
    node = rclpy.create_node("caller", namespace="/temd3")
    calls = {
        "learner/get_parameters": (GetParameters, GetParameters.Request(names=["gamma"])),
        "save": (Trigger, Trigger.Request()),
        "pause": (SetBool, SetBool.Request(data=False)),
    }
    clients = {name: node.create_client(kind, name) for name, (kind, _) in calls.items()}
    slowest = dict.fromkeys(calls, 0.0)
    with (
        run_folder() as out,
        subprocess.Popen(
            train_command(out, preset="paper", warmup_steps=50, eval_every=300), stdout=subprocess.PIPE
        ) as job,
    ):
        job.stdout.readline()
        for client in clients.values():
            client.wait_for_service()
        time.sleep(1)
        end = time.monotonic() + 10
        while time.monotonic() < end:
            for name, (_, request) in calls.items():
                start = time.perf_counter()
                rclpy.spin_until_future_complete(node, clients[name].call_async(request), timeout_sec=5)
                slowest[name] = max(slowest[name], time.perf_counter() - start)
        job.terminate()
        job.communicate()
    rclpy.shutdown()
    print("slowest answers: " + ", ".join(f"{name} {seconds:.2f} s" for name, seconds in slowest.items()))


if __name__ == "__main__":
    measure_cost()
    measure_response_times()
