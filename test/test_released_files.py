"""Run directories, policies and recordings that releases stored. Never regenerate test/data."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file

from temd3_ros import Policy
from temd3_ros.cli.main import main
from temd3_ros.recording.bag import read_bag

DATA = Path(__file__).parent / "data"
RUNS = ["format-2", "format-3"]  # `place` with a concave mesh, and FetchPush; test_files.py has format 1


@pytest.mark.parametrize("name", RUNS)
def test_a_released_policy_acts_as_it_did(name):
    expected = json.loads((DATA / f"{name}-actions.json").read_text())
    np.testing.assert_allclose(Policy.load(DATA / name).act(expected["observations"]), expected["actions"], atol=1e-5)


@pytest.mark.parametrize("name", RUNS)
def test_a_released_run_resumes_and_reports(name):
    shutil.copytree(DATA / name, "run")
    assert main(["train", "--out", "run", "--resume", "--steps", "200", "--transport", "direct"]) == 0
    before, after = (
        load_file(run / "checkpoint/state.safetensors")["critic_steps"] for run in (DATA / name, Path("run"))
    )
    assert 0 < before < after
    assert Path("run/metrics.csv").read_text().startswith((DATA / name / "metrics.csv").read_text())
    assert main(["report", "run"]) == 0


def test_a_released_recording_is_read_whole():
    shutil.copytree(DATA / "recording-0.5.0", "recording")
    series = read_bag(Path("recording"))
    assert len(series["tool_pose"]) == 142 and [result["code"] for _, result in series["result"]] == ["success"] * 4
    assert main(["report", "recording"]) == 0
