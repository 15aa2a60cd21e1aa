"""Acting in NumPy, compared with the torch networks that are trained and exported."""

import subprocess
import sys

import numpy as np
import pytest
import torch
from runs import training

from temd3_ros import Policy

BUNDLED_MODELS = [
    *("fetch_reach", "fetch_push", "fetch_pick_and_place", "fetch_slide"),
    *("insert_peg", "place_box", "push_box"),
]
LARGE_LAYERS = "512,512,1024"  # the largest matrix-vector product, then dot products

# OpenMP starts its threads on first use, and OpenBLAS restarts its own on first use after a fork.
THREAD_COUNT_SCRIPT = """
import os
import numpy as np, psutil, torch
from temd3_ros import Policy

torch.set_num_threads(1)
policies = [Policy.load(model) for model in ("fetch_reach", "fetch_slide", "place_box", "large.safetensors")]
torch.set_num_threads(2)
if os.fork():
    os._exit(os.waitstatus_to_exitcode(os.wait()[1]))
thread_count = psutil.Process().num_threads()
for policy in policies:
    for row_count in (1, 200):
        policy.act({name: np.ones((row_count, size)) for name, size in policy.info.spaces.parts.items()})
assert psutil.Process().num_threads() == thread_count, "acting started a thread pool"
assert torch.get_num_threads() == 2
torch.ones(1_000_000).tanh()
assert psutil.Process().num_threads() > thread_count, "the thread count does not detect torch's pool"
"""


def sample_states(policy, row_count=64):
    return np.random.default_rng(0).normal(0.3, 0.1, (row_count, policy.info.spaces.state_size))


def assert_matches_torch(policy):
    states = sample_states(policy)
    expected = policy(torch.tensor(states, dtype=torch.float32)).numpy()
    action = policy.decide(states).action
    assert action.dtype == np.float32
    np.testing.assert_allclose(action, expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize("model", BUNDLED_MODELS)
def test_bundled_policies_match_the_torch_networks(model):
    assert_matches_torch(Policy.load(model))


def test_large_layers_match_the_torch_networks():
    policy = training(hidden=LARGE_LAYERS, device="cpu").learner.policy
    policy.actors.layers[-1].weight.mul_(10)  # the initial outputs are near zero
    assert_matches_torch(policy)


@pytest.mark.parametrize("preset", ["paper", "td3"])
def test_the_learners_policy_uses_the_updated_weights(preset):
    run = training(preset=preset, steps=100, actor_rate=0.01, normalise=True, device="cpu")
    states = sample_states(run.learner.policy)
    initial_action = run.learner.policy.decide(states).action
    run.run()
    assert np.abs(run.learner.policy.decide(states).action - initial_action).max() > 0.1
    assert_matches_torch(run.learner.policy)


def test_acting_uses_no_thread_pool_and_keeps_the_thread_setting(monkeypatch):
    training(hidden=LARGE_LAYERS, device="cpu").learner.policy.save("large.safetensors")
    for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
        monkeypatch.setenv(variable, "2")
    subprocess.run([sys.executable, "-c", THREAD_COUNT_SCRIPT], check=True, timeout=120)
