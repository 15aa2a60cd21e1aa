"""Callers and recordings, through the real nodes."""

import json
import re
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path
from threading import Event

import imageio.v3 as imageio
import pytest
from geometry_msgs.msg import PoseStamped
from rosbags.rosbag2 import Reader
from std_msgs.msg import String

import temd3_ros
from temd3_ros.cli.main import main
from temd3_ros.recording import writer

ROOT = Path(__file__).parents[1]
FAR_GOAL = (0.6, -0.2, 0.0)


def extract_example(page, name):
    Path(name).write_text(re.search(rf"# {name}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.S)[1])


def start_simulation(temd3, *arguments, real_time_factor=0):
    return temd3(
        "deploy", "place_box", *arguments, "--sim", "--episodes", 0, "--set", f"real_time_factor={real_time_factor}"
    )


def test_the_documented_example_moves_a_part_fifty_times(temd3, start):
    extract_example("own-part.md", "bin.yaml")
    extract_example("calling.md", "shuttle.py")
    run = start_simulation(temd3, "push_box", "--arm", "bin.yaml", "--set", "start_area=0.55,-0.15,0.55,-0.15")
    program = start(sys.executable, "-X", "importtime", "shuttle.py")
    assert program.finish(500) == 0 and program.output.count(" mm off") == 50 and "torch" not in program.output
    assert run.popen.poll() is None and "held:" not in run.output


@pytest.mark.parametrize("number, reason", [(signal.SIGINT, "cancelled it"), (signal.SIGKILL, "has gone silent")])
def test_a_request_ends_with_its_caller(temd3, start, number, reason):
    run = start_simulation(temd3, real_time_factor=0.5)
    calls = (
        f"arm.enable(); arm.run(position={FAR_GOAL}, feedback=lambda now: now.distance and print('going', flush=True))"
    )
    program = start(sys.executable, "-c", f"import temd3_ros; arm = temd3_ros.Client('/temd3'); {calls}")
    program.wait_for("going").signal(number)
    assert "at goal" not in run.wait_for(f"ready: the caller {reason}", 20).output


def test_a_slow_callback_or_an_overlapping_call_does_not_change_a_result(temd3):
    start_simulation(temd3, real_time_factor=1)
    with temd3_ros.Client("/temd3") as arm:
        arm.enable()
        assert arm.run(position=FAR_GOAL, timeout=2, feedback=lambda _: time.sleep(1.5)).code == "timed_out"
        assert arm.run(position=FAR_GOAL, feedback=lambda _: arm.disable()).code == "cancelled"
        arm.enable()
        is_running = Event()
        with ThreadPoolExecutor() as pool:
            result = pool.submit(arm.run, position=FAR_GOAL, feedback=lambda _: is_running.set())
            assert is_running.wait(30) and arm.disable().success and result.result().code == "cancelled"


def test_a_client_says_when_there_is_no_node():
    with pytest.raises(temd3_ros.Temd3Error, match="no policy node answered in /nowhere"):
        temd3_ros.Client("/nowhere", wait=0.3)


def test_the_two_nodes_work_when_started_by_hand_and_answer_bad_requests(node, probe):
    node("arm_sim", task="FetchReach-v4", real_time_factor=0)
    node("policy", model="fetch_reach", simulated="true")
    results = probe.listen(String, "/temd3/result")
    foreign_publishers = [
        probe.publisher(String, "/temd3/result"),
        probe.node.create_publisher(String, "/temd3/feedback", 1),
    ]

    def publish_foreign_messages(_):
        for publisher in foreign_publishers:
            publisher.publish(String(data="hello"))

    with temd3_ros.Client("/temd3") as arm:
        probe.until(lambda: foreign_publishers[0].get_subscription_count() > 2)
        assert arm.run(position=(0.6, 0.1, 0.6)).code == "refused"
        arm.enable()
        assert arm.run(position=(0.6, 0.1, 0.6), feedback=publish_foreign_messages).distance < 0.01
        publish_foreign_messages(None)
        assert arm.home().success
    goals = probe.publisher(PoseStamped, "/temd3/target_pose")
    probe.until(
        lambda: any("no frame_id" in result.data for result in results), meanwhile=lambda: goals.publish(PoseStamped())
    )
    results.clear()
    requests = probe.publisher(String, "/temd3/request")
    for text, cause in [
        ("[", "JSON object"),
        ('{"id": "a"}', "needs a `position`"),
        ('{"id": "b", "skil": 1}', "Did you mean"),
        (r'{"id": "\ud800", "command": "home"}', "valid string"),
        (r'{"id": "c", "command": "home", "frame": "\u0000"}', "frame is"),
        ('{"id": "a", "command": "home"}', "belongs to a different request"),
        ('{"command": "disable", "id": null}', '"reason":"call enable"'),
    ]:
        probe.until(
            lambda cause=cause: any(cause in result.data for result in results),
            meanwhile=lambda text=text: requests.publish(String(data=text)),
        )


def test_failures_are_saved_unasked_and_the_report_names_them(temd3, probe):
    run = start_simulation(temd3, real_time_factor=3)
    with temd3_ros.Client("/temd3") as arm:
        arm.enable()
        assert arm.run(position=(3, 0, 0)).code == "unreachable"
        assert arm.run(position=FAR_GOAL, timeout=1).code == "timed_out"
        run.wait_for("are saved")
        result = arm.run(
            position=FAR_GOAL, feedback=lambda _: probe.set_parameter("/temd3/arm_sim", "speed_scaling", 0.5)
        )
    assert result.code == "guard_speed_scaling" and result.held
    run.wait_until(lambda: run.output.count("are saved") == 2)
    assert main(["report", str(writer.get_failures_directory()), "--out", "page.html"]) == 0
    page = Path("page.html").read_text()
    assert all(f'"code">{code}<' in page for code in ("unreachable", "timed_out", "guard_speed_scaling"))
    assert "scales its speed to 50%" in page and page.count("<img") == 3


def test_a_rehearsal_is_recorded_and_filmed(temd3, refused):
    run = temd3("deploy", "place_box", "--sim", "--episodes", 1, "--record", "my bag", "--video", "film.gif")
    assert run.finish() == 0 and not run.survivors() and "held" not in run.output
    with Reader(Path("my bag")) as bag:
        counts = {topic.removeprefix("/recorded/"): info.msgcount for topic, info in bag.topics.items()}
    assert min(counts[name] for name in ("joint_states", "object_pose", "joint_trajectory", "table_force")) > 30
    assert counts["request"] == counts["result"] and counts["action"] > 1
    frames = imageio.imread("film.gif").astype(int)
    assert len(frames) > 30 and (frames[0, ..., 2] - frames[0, ..., 0] > 80).sum() > 100  # the blue part
    assert "not empty" in refused("deploy", "place_box", "--sim", "--record", "my bag")
    Path("my bag/my bag.mcap").write_bytes(Path("my bag/my bag.mcap").read_bytes()[100:])
    assert "damaged" in refused("report", "my bag")


def test_saved_failures_keep_to_their_budget_and_to_the_last_moments(monkeypatch):
    monkeypatch.setattr(writer, "MAX_TOTAL_BYTES", 200_000)
    entries = [
        entry
        for tick in range(10_000)
        for entry in [("table_force", tick / 25, 1.0), *[("failure", tick / 25, None)] * (tick % 1000 == 900)]
    ]
    writer.record_failures({"quiet": True}, iter(entries))
    bags = sorted(writer.get_failures_directory().iterdir())
    assert 1 < len(bags) < 10 and sum(file.stat().st_size for bag in bags for file in bag.iterdir()) <= 200_000
    with Reader(bags[-1]) as bag:
        assert (bag.start_time / 1e9, bag.end_time / 1e9) == pytest.approx((367, 397), abs=0.1)


def test_eval_lists_the_seeds_that_failed(capsys):
    assert main(["eval", "fetch_slide", "--episodes", "20", "--seed", "100", "--json"]) == 0
    seed = json.loads(capsys.readouterr().out)["failed_seeds"][0]
    assert main(["eval", "fetch_slide", "--episodes", "1", "--seed", str(seed)]) == 0
    assert f"Failed seeds: {seed}." in capsys.readouterr().out


ACTION_CALLER = """
import os
import time

import rclpy
from rclpy.action import ActionClient
from temd3_interfaces.action import RunSkill

rclpy.init()
node = rclpy.create_node("caller")
client, heard = ActionClient(node, RunSkill, "/temd3/run_skill"), []

def wait(future, seconds=60):
    rclpy.spin_until_future_complete(node, future, timeout_sec=seconds)
    return future.result()

def send(**fields):
    goal = RunSkill.Goal(**fields)
    goal.position.x, goal.position.y = 0.6, -0.1
    return wait(client.send_goal_async(goal, heard.append))

def show(handle):
    answer = wait(handle.get_result_async())
    print(answer.status, answer.result.code, flush=True)

client.wait_for_server()
wait(rclpy.Future(), 3)
show(send(command="enable"))
"""
SEND_AND_SLEEP = """
handle = send()
while not heard:
    wait(rclpy.Future(), 0.05)
print("goal status", handle.status, flush=True)
time.sleep(600)
"""
REPLACE_AND_CANCEL = """
first, second = send(), send()
show(first)
wait(second.cancel_goal_async())
show(second)
show(send(skill="other"))
show(send(use_degrees=True, degrees=30.0))
print(heard[-1].feedback.distance < heard[0].feedback.distance or heard[-1].feedback.distance < 0.02)
"""


@pytest.mark.skipif(not (find_spec("ament_package") and shutil.which("cmake")), reason="ament_cmake is not installed")
def test_the_action_gives_feedback_and_ends_when_replaced_cancelled_or_its_client_is_killed(
    temd3, start, monkeypatch, probe
):
    installed = Path("install").absolute()
    monkeypatch.setenv("AMENT_PREFIX_PATH", sys.prefix, prepend=":")
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=":")
    options = [
        f"-DCMAKE_INSTALL_PREFIX={installed}",
        f"-DCMAKE_PROJECT_INCLUDE={ROOT}/test/wheels.cmake",
        f"-DCMAKE_PREFIX_PATH={sys.prefix}",
        f"-DPython3_EXECUTABLE={sys.executable}",
    ]
    for arguments in (
        ["-S", ROOT / "interfaces", "-B", "build", *options],
        ["--build", "build", "--target", "install"],
    ):
        subprocess.run(["cmake", *arguments], check=True, stdout=subprocess.DEVNULL)
    monkeypatch.setenv("LD_LIBRARY_PATH", str(installed / "lib"), prepend=":")
    monkeypatch.setenv(
        "PYTHONPATH", str(next(installed.rglob("temd3_interfaces/action/__init__.py")).parents[2]), prepend=":"
    )
    run = start_simulation(temd3, real_time_factor=0.2)
    caller = start(sys.executable, "-c", ACTION_CALLER + SEND_AND_SLEEP).wait_for("goal status 2")  # EXECUTING
    probe.spin(2.5)
    assert "not responded" not in run.output  # a client that does not spin is still alive
    caller.signal(signal.SIGKILL)
    assert "at goal" not in run.wait_for("ready: an action client has not responded", 10).output
    # While DDS still lists that one, a second is noticed too.
    caller = start(sys.executable, "-c", ACTION_CALLER + "send(); wait(rclpy.Future(), 2); os.kill(os.getpid(), 9)")
    caller.finish()
    run.wait_until(lambda: run.output.count("ready: an action client has not responded") == 2, 6)
    # The killed clients must not cancel the next one's goals.
    probe.set_parameter("/temd3/arm_sim", "real_time_factor", 2.0)
    caller = start(sys.executable, "-c", ACTION_CALLER + REPLACE_AND_CANCEL)
    assert caller.finish() == 0
    assert caller.output.splitlines()[-5:] == ["6 replaced", "5 cancelled", "6 refused", "4 success", "True"]
