import json
import os
import resource
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from runs import assert_same_weights, quick_words, training
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

from temd3_ros import Policy, Temd3Error
from temd3_ros.agent.success_rate import check_success_rate, read_success_rate
from temd3_ros.cli.main import main
from temd3_ros.core.deploy_settings import PolicySettings
from temd3_ros.core.resources import shipped
from temd3_ros.core.storage import write_arrays
from temd3_ros.tasks.task import Task
from temd3_ros.training.evaluation import Evaluator

FORMAT_1 = Path(__file__).parent / "data" / "format-1"
GOOD = FORMAT_1 / "policy.safetensors"


def test_a_new_process_gives_the_same_actions():
    run = training()
    run.run()
    observation = Task("toy_tasks:Point-v0").env.reset(seed=1)[0]
    plain = {key: value.tolist() for key, value in observation.items()}
    code = f"import sys, temd3_ros; print(temd3_ros.Policy.load('run').act({plain}).tolist())"
    code += "; assert 'toy_tasks' not in sys.modules"
    run.learner.averaged_policy.save("run/policy.safetensors")
    assert run.learner.encoder.mean.any()
    assert (
        json.loads(subprocess.check_output([sys.executable, "-c", code]))
        == run.learner.averaged_policy.act(observation).tolist()
    )


def test_act_takes_batches_and_refuses_what_is_not_an_observation():
    policy = Policy.load("fetch_reach")
    observation = Task("FetchReach-v4").env.reset(seed=0)[0]
    batch = {key: np.stack([value] * 3) for key, value in observation.items()}
    np.testing.assert_allclose(policy.act(batch), [policy.act(observation)] * 3, atol=1e-6)
    for change, cause in (({"desired_goal": [1, 2]}, "shape"), ({"desired_goal": [np.nan] * 3}, "NaN")):
        with pytest.raises(Temd3Error, match=cause):
            policy.act(observation | change)
    with pytest.raises(Temd3Error, match="lacks 'achieved_goal'"):
        policy.act(observation["observation"])


@pytest.mark.parametrize(
    "merit, cause", [((0.0, 100), "rate of 0%"), ((0.799, 100), "rate of 79.9%"), ((), "no recorded")]
)
def test_a_low_or_missing_success_rate_is_refused_unless_allowed(merit, cause):
    path = save_with_merit(merit)
    with pytest.raises(Temd3Error, match=f"{cause}.*min_success_rate"):
        check_success_rate(path, PolicySettings(model=[str(path)]).min_success_rate)
    check_success_rate(path, 0)


def test_a_runs_fresh_test_counts_too():
    summary = training(steps=100).run()
    path = Path("run/policy.safetensors")
    policy = Policy.load(path)
    policy.record = policy.record.model_copy(update={"merit": (1.0, 100)})
    policy.save(path)
    assert read_success_rate(path) == summary["success_rate"] < 1
    assert read_success_rate(Path(shutil.copy(path, "copy.safetensors"))) == 1


def test_every_bundled_policy_may_run_on_a_real_arm():
    for path in shipped("models", ".safetensors").values():
        check_success_rate(path, 0.8)


def test_the_node_refuses_a_weak_policy_on_a_real_arm(node):
    Path("mine.yaml").write_text(
        "extends: panda\ntable: {centre: [0.5, 0, 0]}\nworkspace: {low: [0.3, -0.2, 0], high: [0.7, 0.2, 0.4]}"
    )
    policy = node("policy", model=save_with_merit((0.0, 100)), arm="mine.yaml")
    assert policy.finish() == 1 and "success rate of 0%" in policy.output


def save_with_merit(merit):
    policy = Policy.load("fetch_reach")
    policy.record = policy.record.model_copy(update={"merit": merit})
    policy.save("weak.safetensors")
    return Path("weak.safetensors")


def header():
    with safe_open(GOOD, "numpy") as file:
        return file.metadata()


def with_settings(path, **changes):
    info = json.loads(header()["info"])
    info["settings"] |= changes
    write_arrays(path, "policy", load_file(GOOD), info)


def sparse_giant(path):
    path.write_bytes(GOOD.read_bytes())
    os.truncate(path, 2**36)


DAMAGE = {
    "empty": (lambda path: path.touch(), "damaged"),
    "truncated": (lambda path: path.write_bytes(GOOD.read_bytes()[:-40]), "damaged"),
    "one bit": (
        lambda path: path.write_bytes(
            GOOD.read_bytes()[:-2] + bytes([GOOD.read_bytes()[-2] ^ 1]) + GOOD.read_bytes()[-1:]
        ),
        "checksum",
    ),
    "a pickle": (lambda path: path.write_bytes(b"cos\nsystem\n(S'touch owned'\ntR."), "damaged"),
    "foreign": (lambda path: save_file({"weight": np.zeros(3)}, path), "is not a temd3_ros policy"),
    "a checkpoint": (
        lambda path: shutil.copy(FORMAT_1 / "checkpoint/state.safetensors", path),
        "is not a temd3_ros policy",
    ),
    "newer": (lambda path: save_file(load_file(GOOD), path, header() | {"format": "5"}), "upgrade temd3_ros"),
    "absurd layers": (lambda path: with_settings(path, hidden=[10**9]), "hidden"),
    "other layers": (lambda path: with_settings(path, hidden=[9, 9]), "damaged"),
    "a module": (lambda path: with_settings(path, task="antigravity:Task-v0"), "name that as the task"),
    "64 GB": (sparse_giant, "damaged|larger"),
}


@pytest.mark.parametrize("kind", DAMAGE)
def test_a_bad_policy_file_is_refused(refused, kind):
    damage, cause = DAMAGE[kind]
    damage(Path("bad.safetensors"))
    assert any(words in refused("eval", "bad.safetensors") for words in cause.split("|"))
    assert not Path("owned").exists() and "antigravity" not in sys.modules


@pytest.mark.parametrize("record", [{"settings": {"new": 3}, "more": 4}, {"merit": {"of another": "type"}}])
def test_a_policy_opens_whatever_a_later_version_records_of_its_training(record):
    policy, info = Policy.load(GOOD), json.loads(header()["info"])
    info |= {"settings": info["settings"] | {"invented": 1, "preset": "unheard of"}, "invented": 2, "rank": [np.nan]}
    write_arrays(Path("later.safetensors"), "policy", load_file(GOOD), info, record=record)
    states = np.ones((1, policy.info.spaces.state_size))
    np.testing.assert_array_equal(Policy.load("later.safetensors").decide(states).action, policy.decide(states).action)


def test_a_policy_has_the_current_format_and_keeps_its_training_settings_apart():
    training(task="FetchReach-v4", steps=50, fine_scale=0.03).run()
    with safe_open("run/policy.safetensors", "numpy") as file:
        written = file.metadata()
    assert written["format"] == "4" and "tau" not in json.loads(written["info"])["settings"]
    assert json.loads(written["record"])["settings"]["fine_scale"] == 0.03


@pytest.mark.parametrize("transport", ["direct", "ros"])
def test_a_run_without_its_state_file_is_refused_and_left_as_it_is(refused, transport):
    shutil.copytree(FORMAT_1, "run")
    Path("run/checkpoint/state.safetensors").unlink()
    before = {path: path.read_bytes() for path in Path("run").rglob("*.*")}
    assert "state.safetensors is missing" in refused("train", "--out", "run", "--resume", "--transport", transport)
    assert before == {path: path.read_bytes() for path in Path("run").rglob("*.*")}


def test_a_finished_run_that_lost_its_policy_saves_another():
    training().run()
    Path("run/policy.safetensors").unlink()
    assert training(resume=True).run()["policy_steps"] == 400


def test_a_format_1_policy_acts_as_it_did():
    expected = json.loads((FORMAT_1.parent / "format-1-actions.json").read_text())
    np.testing.assert_allclose(Policy.load(FORMAT_1).act(expected["observations"]), expected["actions"], atol=1e-5)


def test_a_format_1_run_resumes_and_reports():
    shutil.copytree(FORMAT_1, "run")
    assert main(["train", "--out", "run", "--resume", "--steps", "600", "--transport", "direct"]) == 0
    assert (
        load_file("run/checkpoint/state.safetensors")["critic_steps"]
        == load_file(FORMAT_1 / "checkpoint/state.safetensors")["critic_steps"] + 200
    )
    assert main(["report", "run"]) == 0


@pytest.mark.parametrize("pattern", ["state.*", "replay-*"])
@pytest.mark.parametrize("keep", [0, 0.9])
def test_a_damaged_checkpoint_is_refused_and_left_as_it_is(refused, pattern, keep):
    shutil.copytree(FORMAT_1, "run")
    path = next(Path("run/checkpoint").glob(pattern))
    os.truncate(path, size := int(keep * path.stat().st_size))
    assert "damaged" in refused("train", "--out", "run", "--resume", "--transport", "direct")
    assert path.stat().st_size == size and Path("run/summary.json").exists()


def test_a_full_disk_leaves_the_last_checkpoint_whole():
    training("whole", steps=800).run()
    training("run").run()

    def limit_file_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    command = [sys.executable, "-m", "temd3_ros", *quick_words("run", steps=800, transport="direct"), "--resume"]
    result = subprocess.run(command, preexec_fn=limit_file_size, capture_output=True, text=True)
    assert (
        result.returncode == 1 and result.stderr.startswith("error: cannot write") and "Traceback" not in result.stderr
    )
    training("run", steps=800, resume=True).run()
    assert_same_weights("whole", "run")


def test_a_run_killed_at_any_moment_resumes_to_the_same_weights(temd3):
    choices = {"steps": 4000, "transport": "direct", "checkpoint_seconds": 1e-3, "eval_every": 100}
    for attempt in range(3):  # it saves after every episode, so a kill often falls inside a save
        run = temd3(*quick_words("run", **choices), *["--resume"] * bool(attempt))
        assert run.wait_for("success").signal(signal.SIGKILL).finish() == -signal.SIGKILL
    training("run", resume=True, **choices | {"checkpoint_seconds": 30}).run()
    training("whole", **choices | {"checkpoint_seconds": 30}).run()
    assert_same_weights("whole", "run")


@pytest.mark.parametrize(
    "name, least", [("fetch_reach", 1.0), ("fetch_push", 0.9), ("fetch_pick_and_place", 0.95), ("fetch_slide", 0.6)]
)
def test_each_shipped_policy_does_its_task(name, least):
    """The floors allow for the chance in 40 episodes around the rates in models/README.md."""
    policy = Policy.load(name)
    assert Evaluator.of(policy.info.settings.task).run(policy, range(40)).success_rate >= least


def test_eval_prints_one_json_object(capsys, refused):
    assert main(["eval", "fetch_reach", "--episodes", "3", "--seed", "7", "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert (
        result.keys() == {"episodes", "mean_return", "success_rate", "success_interval", "failed_seeds"}
        and result["episodes"] == 3
    )
    assert "other observations" in refused("eval", "fetch_reach", "--task", "FetchPush-v4")
    assert "Did you mean 'fetch_reach'" in refused("eval", "fetch_raech")
    assert "needs a screen" in refused("eval", "fetch_reach", "--render")
