"""The offset from tool to object that is found in replay, and what is made of it."""

import numpy as np
import pytest
from runs import assert_same_weights, stored, training

from temd3_ros import Policy
from temd3_ros.core.transitions import Transitions
from temd3_ros.tasks.fetch import layout as at
from temd3_ros.training.shaping.contact import Contact

SPACES = at.fetch_spaces("Push")
# The guide only makes contacts common enough for a short run.
PICK = {"task": "FetchPickAndPlace-v4", "learnt_approach": 0.4, "approach": 0, "pressing_cost": 0, "eval_every": 9000}
PICK |= {"relative_frame": False}
PICK |= {"find_offsets": True, "fine_scale": 0}


def made_up_episodes(count, tool=slice(5, 8), is_position=True):
    """Of ten steps each. The sixth moves the object, with the tool 2 cm from it; it then slides on by itself."""
    rng, rows = np.random.default_rng(0), Transitions(np.zeros((10 * count, Transitions.width(31, 4)), np.float32), 31)
    rows.steps_left[:] = np.tile(np.arange(10)[::-1], count)
    rows.states[:] = rng.uniform(-1, 1, (len(rows), 1, 31))
    rows.states[rows.steps_left <= 4, 1, at.ACHIEVED] += 0.1
    if tool is not None:
        rows.states[5::10, 1, tool] = is_position * rows.states[5::10, 1, at.ACHIEVED] + [0, 0.02, 0]
    return rows


@pytest.mark.parametrize("is_position", [True, False])
def test_contact_is_the_offset_that_is_short_at_every_first_move(is_position):
    contact = Contact.find(made_up_episodes(40, is_position=is_position), SPACES)
    assert (contact.column, contact.is_position) == (5, is_position) and contact.reach == pytest.approx(0.02, abs=1e-5)
    states = np.zeros((3, 31))
    states[:, at.ACHIEVED], states[:, 5:8] = 1, is_position
    states[:, 5] += [0, 0.04, 0.5]
    assert contact.nearness(states, SPACES) == pytest.approx([1, 0.5, 0], abs=1e-4)


def test_there_is_no_contact_without_evidence():
    always_moving = made_up_episodes(40)
    always_moving.states[:, 1, at.ACHIEVED] += 0.1
    for rows in (made_up_episodes(3), made_up_episodes(40, tool=None), always_moving):
        assert Contact.find(rows, SPACES) is None


def test_on_fetch_it_finds_the_gripper_shows_its_offset_and_eases_the_cost_only_near_the_block():
    run = training(**PICK, steps=2500, warmup_steps=2500, guided=0.4, relabel=0, mirrors=False, near_mirrors=False)
    run.run()
    plain = stored("run", state_size=31)
    shaped = run.learner.sampler.prepare(np.arange(len(plain)), np.random.default_rng(0)).reward
    offsets, unmet = plain.states[:, 1, at.OBJECT_OFFSET], plain.reward == -1
    distance = np.linalg.norm(offsets, axis=1)
    assert (shaped[~unmet] == 0).all() and (shaped[unmet] <= -0.6).all()
    assert shaped[unmet & (distance < 0.05)].mean() > -0.8 and shaped[unmet & (distance > 0.3)].mean() < -0.97
    inputs = plain.states[:, 1] @ Policy.load("run").encoder.features.numpy()
    np.testing.assert_allclose(np.abs(inputs[:, -9:-6]), np.abs(offsets), atol=1e-5)


def test_a_resumed_run_keeps_its_contact_even_after_replay_has_wrapped():
    changes = PICK | {"guided": 1, "replay_size": 1200, "warmup_steps": 1400}
    training("whole", **changes, steps=1700).run()
    broken = training("broken", **changes, steps=1500)
    broken.run()
    assert broken.learner.sampler.findings.contact is not None
    training("broken", **changes, steps=1700, resume=True).run()
    assert_same_weights("whole", "broken")
