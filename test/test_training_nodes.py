import json
import os
import signal
import time
from pathlib import Path

import numpy as np
import pytest
from diagnostic_msgs.msg import DiagnosticArray
from rcl_interfaces.srv import DescribeParameters, GetParameters
from runs import QUICK, assert_same_weights, assert_whole_point_episodes, quick_words, stored, training
from std_msgs.msg import Float64MultiArray
from std_srvs.srv import SetBool, Trigger

from temd3_ros import Policy
from temd3_ros.core.protocol import Reply, Status
from temd3_ros.core.storage import read_info
from temd3_ros.training.evaluation import Evaluator

SLOW = "toy_tasks:SlowPoint-v0"


def summary(out):
    return json.loads(Path(out, "summary.json").read_text())


def test_the_default_command_learns_reach_through_both_nodes(temd3):
    run = temd3("train").wait_for("Training")
    assert run.child("learner") != run.child("sim_bridge")
    assert run.finish() == 0 and not run.survivors()
    assert "Policy: runs/FetchReach-v4-tuned-1/policy.safetensors" in run.output and "temd3 eval" in run.output
    assert Evaluator.of("FetchReach-v4").run(Policy.load("runs/FetchReach-v4-tuned-1"), range(60)).success_rate >= 0.98


@pytest.mark.parametrize(
    "task", ["FetchPickAndPlace-v4", "FetchSlideDense-v4", "toy_tasks:EndingPoint-v0", "Pendulum-v1"]
)
def test_a_seed_gives_identical_weights_over_ros_and_direct(temd3, task):
    run = temd3(*quick_words("ros", task=task))
    training("direct", task=task).run()
    assert run.finish() == 0
    assert_same_weights("ros", "direct")


@pytest.mark.parametrize("transport", ["ros", "direct"])
def test_a_file_that_a_users_task_leaves_open_loses_nothing(temd3, transport):
    assert temd3(*quick_words("run", task="toy_tasks:Logging-v0", transport=transport)).finish() == 0
    logged = sum(len(log.read_text().splitlines()) for log in Path().glob("steps-*.log"))
    assert logged >= summary("run")["steps"] and logged % 20 == 0  # whole episodes


def test_two_runs_at_once_one_stopped_with_ctrl_c_and_resumed_end_alike(temd3):
    whole, broken = (temd3(*quick_words(out, task=SLOW, steps=1000)) for out in ("whole", "broken"))
    assert broken.wait_for("step       200").signal(signal.SIGINT).finish() == 130
    assert "--resume --out broken" in broken.output and not broken.survivors()
    assert 200 <= summary("broken")["steps"] < 1000
    assert temd3("train", "--resume", "--out", "broken", "--task", SLOW).finish() == whole.finish() == 0
    assert_same_weights("whole", "broken")


def test_steps_stop_while_the_bridge_is_suspended(temd3, probe):
    run = temd3(*quick_words("run", task=SLOW, steps=1500, real_time_factor=1))
    actions = probe.listen(Float64MultiArray, "/temd3/action")
    probe.until(lambda: actions)
    probe.release("/temd3/learner")
    bridge = run.wait_for("step       200").child("sim_bridge")
    bridge.suspend()
    probe.spin(0.7)
    actions.clear()
    rows = Path("run/metrics.csv").read_text()
    probe.until(lambda: len(actions) >= 8)
    assert len({tuple(message.data) for message in actions}) == 1  # one request, over and over
    assert Path("run/metrics.csv").read_text() == rows
    bridge.resume()
    assert run.finish() == 0
    assert_whole_point_episodes(stored("run"))


def test_training_goes_on_after_the_bridge_is_killed_and_started_again(temd3, node):
    run = temd3(*quick_words("run", task=SLOW, steps=1000)).wait_for("step       200")
    run.child("sim_bridge").kill()
    node("sim_bridge", task=SLOW)
    assert run.finish() == 0
    assert len(stored("run")) >= 980
    assert_whole_point_episodes(stored("run"))


def test_kills_at_random_moments_lose_no_checkpoint_and_corrupt_no_transition(node):
    """TEMD3_KILLS=50 makes a soak test of it. A save follows every episode, so kills often fall inside one."""
    choices = QUICK | {"out": "run", "steps": 10**6, "checkpoint_seconds": 0.001}
    starts = {
        "sim_bridge": lambda: node("sim_bridge", task=QUICK["task"]),
        "learner": lambda: node("learner", **choices, resume=Path("run").exists()),
    }
    nodes = {name: start() for name, start in starts.items()}

    def saved_steps():
        state = Path("run/checkpoint/state.safetensors")
        return read_info(state, "checkpoint")["progress"]["steps"] if state.exists() else 0

    def await_a_save():
        deadline, before = time.monotonic() + 60, saved_steps()
        while (steps := saved_steps()) == before:
            assert time.monotonic() < deadline and nodes["learner"].popen.poll() is None, nodes["learner"].output
            time.sleep(0.02)
        assert steps > before

    rng = np.random.default_rng(0)
    for victim in rng.permutation([*starts] * (int(os.environ.get("TEMD3_KILLS", 4)) // 2)):
        await_a_save()
        time.sleep(rng.uniform(0, 0.5))
        before = saved_steps()
        assert nodes[victim].signal(signal.SIGKILL).finish() == -signal.SIGKILL
        assert saved_steps() >= before
        nodes[victim] = starts[victim]()
    await_a_save()
    assert nodes["learner"].signal(signal.SIGINT).finish() == 0
    assert_whole_point_episodes(stored("run"))


def test_simulation_nodes_listen_on_no_shared_memory_port_that_a_kill_could_leave_behind(temd3):
    run = temd3(*quick_words("run", steps=1e6)).wait_for("step       200")
    for name in ("learner", "sim_bridge"):
        assert "/dev/shm/fastrtps_port" not in Path(f"/proc/{run.child(name).pid}/maps").read_text()


def test_several_bridges_feed_one_learner_and_one_may_die(temd3, probe):
    third = probe.listen(Float64MultiArray, "/temd3/bridge_3/observation")
    run = temd3(*quick_words("run", task=SLOW, steps=2500, bridges=3, real_time_factor=1))
    probe.until(lambda: third)
    probe.release("/temd3/learner")
    probe.until(lambda: len(third) > 50)
    run.child("/temd3/bridge_3").kill()
    assert run.finish() == 0 and not run.survivors()
    assert summary("run")["steps"] - len(stored("run")) <= 2 * 20  # its open episode, and one other's at the end
    assert_whole_point_episodes(stored("run"))


@pytest.mark.parametrize("victim, cause", [("sim_bridge", "did not answer"), ("learner", "learner node was killed")])
def test_a_dead_node_fails_the_job_and_leaves_no_process(temd3, victim, cause):
    run = temd3(*quick_words("run", steps=1e6, bridge_timeout=4)).wait_for("step       200")
    run.child(victim).kill()
    assert run.finish() == 1 and cause in run.output and not run.survivors()


def test_a_crashing_bridge_fails_the_job(temd3):
    run = temd3(*quick_words("run", task="toy_tasks:Crashing-v0"))
    assert run.finish() == 1 and "sim_bridge node ended with exit code 3" in run.output and not run.survivors()


def test_the_nodes_end_when_the_command_is_killed(temd3, probe):
    run = temd3(*quick_words("run", steps=1e6)).wait_for("step       200")
    run.popen.kill()
    probe.until(lambda: not run.survivors())
    assert summary("run")["status"] == "interrupted"


def test_a_learner_with_no_bridge_says_what_it_waits_for_and_gives_up(node):
    learner = node("learner", task=QUICK["task"], bridge_timeout=1)
    assert learner.finish() == 1
    assert "Waiting for sim_bridge to answer on /temd3/observation; giving up after 1 s" in learner.output


def test_a_bridge_on_another_task_is_refused(node):
    node("sim_bridge", task="toy_tasks:EndingPoint-v0")
    learner = node("learner", task=QUICK["task"])
    assert learner.finish() == 1 and "runs another task" in learner.output


def test_the_bridge_steps_once_for_each_request_and_never_on_a_bad_action(node, probe):
    node("sim_bridge", task=QUICK["task"])
    heard = probe.listen(Float64MultiArray, "/temd3/observation")
    actions = probe.publisher(Float64MultiArray, "/temd3/action")

    def ask(*values):
        probe.spin(0.1)
        heard.clear()
        probe.until(lambda: heard, meanwhile=lambda: actions.publish(Float64MultiArray(data=np.array(values, float))))
        return Reply.decode(np.array(heard[0].data), 8, 2)

    assert ask(1, 1, 1, 42, 0, 0).outcome.state[3] == 0
    assert [dimension.label for dimension in heard[0].layout.dim][-3:] == [
        "observation",
        "achieved_goal",
        "desired_goal",
    ]
    assert ask(1, 2, 0, 0, np.nan, 0).status == ask(1, 2, 0, 0, 1).status == Status.REFUSED
    assert [ask(1, sequence, 0, 0, 1, 1).outcome.state[3] for sequence in (2, 2, 3)] == [1, 1, 2]


def test_pause_save_and_live_parameters_answer_while_training(temd3, probe):
    run = temd3(*quick_words("run", steps=1e6)).wait_for("step       200")
    reports = probe.listen(DiagnosticArray, "/diagnostics")
    assert probe.call(SetBool, "/temd3/pause", data=True).success
    probe.until(lambda: reports and reports[-1].status[0].message == "paused")
    saved = probe.call(Trigger, "/temd3/save")
    time.sleep(0.3)
    assert saved.success and saved.message == probe.call(Trigger, "/temd3/save").message
    assert saved.message.endswith(f" {len(stored('run'))}")
    described = probe.call(
        DescribeParameters, "/temd3/learner/describe_parameters", names=["gamma", "real_time_factor"]
    )
    gamma, factor = described.descriptors
    assert gamma.read_only and "Discount" in gamma.description and factor.floating_point_range[0].to_value == 100
    assert not probe.set_parameter("/temd3/learner", "real_time_factor", float("nan")).successful
    assert not probe.set_parameter("/temd3/learner", "real_time_factor", "1").successful
    assert probe.set_parameter("/temd3/learner", "real_time_factor", 1).successful
    (value,) = probe.call(GetParameters, "/temd3/learner/get_parameters", names=["real_time_factor"]).values
    assert value.double_value == 1  # an integer in a double parameter aborts rqt_reconfigure
    probe.call(SetBool, "/temd3/pause", data=False)
    began = time.monotonic()
    probe.spin(1)
    probe.call(Trigger, "/temd3/save")
    assert len(stored("run")) - int(saved.message.split()[-1]) <= 25 * (time.monotonic() - began) + 21
    assert run.signal(signal.SIGTERM).finish() == 130


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_every_node_ends_cleanly_on_a_signal(node, probe, number):
    nodes = {
        "sim_bridge": node("sim_bridge", task=QUICK["task"]),
        "learner": node("learner", task=QUICK["task"], stop_at="none"),
        "arm_sim": node("arm_sim"),
        "policy": node("policy", "-r", "__ns:=/temd3", model="fetch_reach", simulated="true"),
    }
    probe.until(lambda: nodes.keys() <= set(probe.node.get_node_names()))
    assert [process.signal(number).finish() for process in nodes.values()] == [0] * 4


def test_a_second_node_of_one_name_is_refused(node, probe):
    node("sim_bridge", task=QUICK["task"])
    probe.publisher(Float64MultiArray, "/temd3/action")
    second = node("sim_bridge", task=QUICK["task"])
    assert second.finish() == 1 and "already running" in second.output


@pytest.mark.parametrize(
    "text, cause",
    [
        ("sim_bridge: {ros__parameters: {task: Pendulum-v1}}", "Did you mean '/**/sim_bridge'"),
        ("/**/sim_bridge: {ros__parameters: {tsak: Pendulum-v1}}", "Did you mean 'task'"),
        ("/**: {ros__parameters: {gamma: 0.9}}\n/**/sim_brige: {ros__parameters: {task: X}}", "does not match"),
    ],
)
def test_a_parameter_file_that_ros_would_ignore_is_an_error(node, text, cause):
    Path("p.yaml").write_text(text)
    bridge = node("sim_bridge", "--params-file", "p.yaml")
    assert bridge.finish() == 1 and cause in bridge.output
