import json
import shutil
import signal
import subprocess
import sys
from importlib.util import find_spec
from math import inf
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml
from runs import QUICK, assert_same_weights

from temd3_ros.core.resources import shipped
from temd3_ros.report.page import steps_text
from temd3_ros.study.plan import plan_study

CELLS = [f"{name}/seed-{seed}" for seed in (0, 1) for name in ("gamma=0.5", "gamma=0.9")]


def write_study(**changes):
    study = {"seeds": [0, 1], "settings": QUICK, "grid": {"gamma": [0.5, 0.9]}} | changes
    Path("my study.yaml").write_text(yaml.safe_dump(study))
    return "my study.yaml"


def test_an_interrupted_study_keeps_its_finished_runs_and_goes_on(temd3, refused):
    words = ["study", write_study(), "--out", "out", "--workers", 1]
    first = temd3(*words).wait_for("[1/4]")
    assert first.signal(signal.SIGINT).finish() == 130 and not first.survivors()
    finished = Path("out", CELLS[0], "summary.json").read_bytes()
    # The next run is so short that it may have ended before the signal came.
    ended = [json.loads(file.read_text())["status"] for file in Path("out").rglob("summary.json")].count("finished")
    second = temd3(*words[:-1], 2)
    assert ended < len(CELLS) and second.finish() == 0 and f"{ended} are finished already" in second.output
    assert Path("out", CELLS[0], "summary.json").read_bytes() == finished
    assert {json.loads(Path("out", cell, "summary.json").read_text())["status"] for cell in CELLS} == {"finished"}
    assert "95% interval" in Path("out/report.html").read_text()
    assert all(f"gamma={gamma}" in Path("out/report.html").read_text() for gamma in (0.5, 0.9))
    assert "tau is 0.5 but was" in refused(*words, "--set", "tau=0.5")


@pytest.mark.parametrize(
    "steps, text",
    [
        ([1000] * 7 + [inf], "1,000 (95% interval 1,000 to 1,000; range 1,000 to not reached)"),
        ([1000, 2000, 6000], "2,000 (95% interval 1,000 to 6,000; range 1,000 to 6,000)"),
        ([inf, inf], "not reached (95% interval not reached to not reached; range not reached to not reached)"),
    ],
)
def test_steps_to_the_threshold_come_with_an_interval_and_count_runs_that_never_got_there(steps, text):
    assert steps_text([SimpleNamespace(steps_to=lambda _, count=count: count) for count in steps], 0.95) == text


def test_a_killed_study_s_runs_save_and_end(temd3):
    study = temd3("study", write_study(seeds=[0], settings=QUICK | {"steps": 10**6}), "--out", "out")
    study.wait_until(lambda: Path("out", CELLS[0], "policy.safetensors").exists())
    study.popen.kill()
    study.wait_until(lambda: not study.survivors(), running=False)
    assert json.loads(Path("out", CELLS[0], "summary.json").read_text())["status"] == "interrupted"


def test_a_failed_run_is_reported_without_sinking_the_rest(temd3):
    variants = {"broken": {"task": "toy_tasks:Exploding-v0", "steps": 2000, "relabel": 0}, "sound": None}
    variants["crashing"] = {"task": "toy_tasks:Crashing-v0"}
    run = temd3("study", write_study(seeds=[0], grid={}, variants=variants), "--out", "out")
    assert run.finish() == 1 and "2 of 3 runs failed" in run.output and "ended with exit code 3" in run.output
    assert Path("out/sound/seed-0/summary.json").exists() and "diverged" in Path("out/report.html").read_text()


@pytest.mark.parametrize(
    "changes, cause",
    [
        ({"grid": {"gama": [0.5]}}, "Did you mean 'gamma'"),
        ({"grid": {"gamma": [0.5, 2]}}, "in 'gamma=2'"),
        ({"seed": [1]}, "Did you mean 'seeds'"),
        ({"grid": {"seed": [1, 2]}}, "list `seeds`"),
        ({"variants": {"a/b": {}, "a b": {}}}, "a name of its own"),
        ({"grid": {key: list(range(100)) for key in "abcdefgh"}}, "the limit is 10,000"),
    ],
)
def test_a_faulty_study_is_refused_before_any_run(refused, changes, cause):
    assert cause in refused("study", write_study(**changes), "--out", "out")
    assert not Path("out").exists()


def test_the_shipped_studies_are_sound():
    files = [*shipped("config/studies", ".yaml").values(), *Path(__file__).parents[1].glob("benchmarks/studies/*.yaml")]
    assert all(plan_study(file, {}) for file in files)
    assert len({cell.choices["seed"] for cell in plan_study(shipped("config/studies", ".yaml")["paper"], {})}) >= 8


@pytest.mark.parametrize("address", ["local", "auto"])
def test_a_study_never_starts_a_ray_head_node(refused, monkeypatch, address):
    monkeypatch.setenv("RAY_ADDRESS", "local")
    monkeypatch.setitem(sys.modules, "ray", None)  # so that a regression cannot start Ray outside a namespace
    assert "would start one" in refused("study", write_study(), "--out", "out", "--ray", address)


# A Ray head node queries cloud metadata addresses, so it runs in a network namespace that has only loopback.
LOOPBACK_ONLY = ("unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh")
RUN_ON_RAY_CLUSTER = """
import subprocess
import sys

import psutil

assert [name for name, status in psutil.net_if_stats().items() if status.isup] == ["lo"]
from ray.cluster_utils import Cluster

node = {"num_cpus": 1, "node_ip_address": "127.0.0.1", "object_store_memory": 100 << 20}
cluster = Cluster(initialize_head=True, head_node_args=node | {"include_dashboard": False})
cluster.add_node(**node)
exit_code = subprocess.call([sys.executable, "-m", "temd3_ros", *sys.argv[1:], "--ray", cluster.address])
cluster.shutdown()
sys.exit(exit_code)
"""


@pytest.mark.skipif(not find_spec("ray"), reason="Ray is not installed")
def test_a_study_gives_the_same_results_on_a_two_node_ray_cluster(temd3, start, monkeypatch):
    if not shutil.which("unshare") or subprocess.run([*LOOPBACK_ONLY, "true"], capture_output=True).returncode:
        pytest.skip("cannot create a loopback-only network namespace; that needs unshare, iproute2 and user namespaces")
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # which makes Ray take the loopback address
    arguments = ["study", write_study(seeds=[0]), "--out"]
    assert start(*LOOPBACK_ONLY, sys.executable, "-c", RUN_ON_RAY_CLUSTER, *arguments, "ray").finish(240) == 0
    assert temd3(*arguments, "local").finish() == 0
    for cell in CELLS[:2]:
        assert_same_weights(f"local/{cell}", f"ray/{cell}")
