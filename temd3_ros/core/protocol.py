"""The lock-step exchange between a learner and a bridge; docs/topics.md describes it for users."""

import secrets
from dataclasses import dataclass
from enum import IntEnum
from zlib import crc32

import numpy as np

from temd3_ros.core.settings import task_id
from temd3_ros.core.spaces import Array
from temd3_ros.core.transitions import Outcome

EASY_START = 2**32  # added to a seed, it asks a skill's scene for one
REQUEST_FIELDS = ("run", "sequence", "reset", "seed")
REPLY_FIELDS = ("run", "sequence", "bridge", "task", "status", "reward", "terminated", "truncated", "success")


class Status(IntEnum):
    OK = 0
    NO_EPISODE = 1  # a step came without its reset, as after a restart, or its episode was abandoned
    REFUSED = 2  # the action was not finite, or had the wrong length


def new_identity() -> int:
    return secrets.randbits(52)  # a float64 holds it exactly


def task_code(task: str) -> int:
    return crc32(task_id(task).encode())


@dataclass(frozen=True)
class Request:
    run: int
    sequence: int
    seed: int | None  # given for a reset
    action: Array

    @property
    def begins_evaluation(self) -> bool:
        """Whether this resets for an episode that judges the policy, to which a bridge must add no noise."""
        return self.seed is not None and 2**31 <= self.seed < EASY_START

    def encode(self) -> Array:
        return np.concatenate([[self.run, self.sequence, self.seed is not None, self.seed or 0], self.action])

    @classmethod
    def decode(cls, values: Array) -> "Request | None":
        head = values[: len(REQUEST_FIELDS)].tolist()
        if len(head) < len(REQUEST_FIELDS) or not all(0 <= value < 2**53 for value in head):
            return None
        run, sequence, reset, seed = map(int, head)
        return cls(run, sequence, seed if reset else None, values[len(head) :])


@dataclass(frozen=True)
class Reply:
    run: int
    sequence: int
    bridge: int
    task: int
    status: int
    outcome: Outcome

    def encode(self) -> Array:
        outcome = self.outcome
        head = [self.run, self.sequence, self.bridge, self.task, self.status]
        success = -1 if outcome.success is None else outcome.success
        flags = [outcome.terminated, outcome.truncated, success]
        taken = () if outcome.action is None else [*outcome.action, outcome.steered]
        return np.concatenate([[*head, outcome.reward, *flags], outcome.state, taken])

    @classmethod
    def decode(cls, values: Array, state_size: int, action_size: int) -> "Reply | None":
        head = values[: len(REPLY_FIELDS)].tolist()
        if len(head) < len(REPLY_FIELDS) or not all(0 <= value < 2**53 for value in head[:5]):
            return None
        run, sequence, bridge, task, status = map(int, head[:5])
        reward, terminated, truncated, success = head[5:]
        state, taken = values[len(head) : len(head) + state_size], values[len(head) + state_size :]
        flags = bool(terminated), bool(truncated), None if success < 0 else bool(success)
        taken, steered = (taken[:-1], bool(taken[-1])) if len(taken) == action_size + 1 else (taken, False)
        outcome = Outcome(state, reward, *flags, taken if len(taken) else None, steered)
        return cls(run, sequence, bridge, task, status, outcome)


class Responder:
    """A bridge's side: it lets each request through once, and answers a repeat from memory."""

    def __init__(self, task: str, state_size: int, action_size: int) -> None:
        self._identity = new_identity()
        self._task = task_code(task)
        self._nothing = Outcome(np.zeros(state_size))
        self._action_size = action_size
        self._request = Request(-1, 0, None, np.zeros(0))
        self._reply: Reply | None = None
        self._episode_open = False

    def screen(self, request: Request) -> Request | Reply | None:
        """The request if it is to be carried out, or else a ready answer, or nothing."""
        last = self._request
        if request.run == last.run and request.sequence <= last.sequence:
            return self._reply if request.sequence == last.sequence else None
        if request.seed is None:
            if not self._episode_open or (request.run, request.sequence) != (last.run, last.sequence + 1):
                return self._refusal(request, Status.NO_EPISODE)
            if len(request.action) != self._action_size or not np.isfinite(request.action).all():
                return self._refusal(request, Status.REFUSED)
        self._request, self._reply = request, None
        return request

    def answer(self, outcome: Outcome) -> Reply:
        """The reply to the request that was last let through."""
        self._episode_open = not outcome.ended
        self._reply = Reply(self._request.run, self._request.sequence, self._identity, self._task, Status.OK, outcome)
        return self._reply

    def abandon(self) -> None:
        """Give up the episode. The learner finds out when it repeats its request, or sends the next."""
        self._episode_open = False
        if self._reply is None:
            self._reply = self._refusal(self._request, Status.NO_EPISODE)

    def _refusal(self, request: Request, status: Status) -> Reply:
        return Reply(request.run, request.sequence, self._identity, self._task, status, self._nothing)
