import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from temd3_ros.core.protocol import Reply, Request, Responder, Status
from temd3_ros.core.transitions import Outcome

ACTION = np.zeros(2)


def opened():
    responder = Responder("Task-v0", 3, 2)
    assert isinstance(responder.screen(Request(7, 1, 0, ACTION)), Request)
    responder.answer(Outcome(np.ones(3)))
    return responder


def test_a_repeat_is_answered_from_memory_and_an_older_request_is_ignored():
    responder, step = opened(), Request(7, 2, None, ACTION)
    assert responder.screen(step) is step
    assert responder.screen(step) is None  # still being carried out
    reply = responder.answer(Outcome(np.ones(3), -1.0))
    assert responder.screen(step) is reply
    assert responder.screen(Request(7, 1, 0, ACTION)) is None


@pytest.mark.parametrize(
    "request_, status",
    [
        (Request(8, 2, None, ACTION), Status.NO_EPISODE),
        (Request(7, 3, None, ACTION), Status.NO_EPISODE),
        (Request(7, 2, None, np.array([0, np.nan])), Status.REFUSED),
        (Request(7, 2, None, np.zeros(3)), Status.REFUSED),
    ],
)
def test_a_step_that_cannot_be_taken_leaves_the_episode_as_it_was(request_, status):
    responder = opened()
    assert responder.screen(request_).status == status
    assert isinstance(responder.screen(Request(7, 2, None, ACTION)), Request)


def test_an_abandoned_episode_answers_its_open_request_as_lost():
    responder, step = opened(), Request(7, 2, None, ACTION)
    responder.screen(step)
    responder.abandon()
    assert responder.screen(step).status == Status.NO_EPISODE


@pytest.mark.parametrize("success, taken", [(None, None), (False, [0.5, 1.0]), (True, None)])
def test_a_reply_survives_encoding(success, taken):
    outcome = Outcome(np.array([0.1, 0.2, 0.3]), -0.7, False, True, success, taken, steered=bool(taken))
    back = Reply.decode(Reply(2**52 - 1, 5, 9, 11, Status.OK, outcome).encode(), 3, 2)
    assert (back.run, back.sequence, back.bridge, back.task) == (2**52 - 1, 5, 9, 11)
    np.testing.assert_equal(vars(back.outcome), vars(outcome))


@given(st.lists(st.floats() | st.sampled_from([0.0, 2.0, 7.0]), max_size=8))
def test_no_message_lets_a_bad_action_through(values):
    request = Request.decode(np.array(values))
    verdict = request and opened().screen(request)
    if isinstance(verdict, Request) and verdict.seed is None:
        assert verdict.action.shape == (2,) and np.isfinite(verdict.action).all()
