"""The latest joint states, and the guards against stale or broken ones."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from temd3_ros.core.requests import Code, CodedError
from temd3_ros.core.spaces import Array
from temd3_ros.scene.profile import Limits

_MISSED_PERIODS = 2.5  # after which a slow publisher of uncommanded joints is stale
_MAX_UNCOMMANDED_AGE = 2.0  # seconds


class GuardError(CodedError):
    """A guard has tripped; the message says which, and why."""

    code = Code.GUARD_JOINT_STATES


class LostTrackError(GuardError):
    """Where the controller is, or the arm, is no longer known. No message may build on the last one."""


class Heard(NamedTuple):
    position: float
    time: float  # of arrival, on this node's clock
    stamp: float  # on the sender's clock; 0 if it gave none


class JointStates:
    """Joints are kept by name, each with its own age: publishers may split them, in any order.

    Velocities are never read, since drivers leave them empty or NaN.
    """

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._joints: dict[str, tuple[float, float, float]] = {}  # as Heard, which is slower to make
        self._previous: dict[str, tuple[float, float, float]] = {}  # the report before each joint's latest

    def hear(self, names: Sequence[str], positions: Sequence[float], now: float, stamp: float = 0.0) -> None:
        if len(names) != len(positions):
            return  # a message of efforts or velocities alone
        joints = self._joints
        for name, position in zip(names, positions, strict=True):
            # A driver that repeats one stamp is repeating one measurement.
            if (last := joints.get(name)) is None:
                joints[name] = (position, now, stamp)
            elif not stamp or last[2] != stamp:
                joints[name] = (position, now, stamp)
                self._previous[name] = last

    def forget(self) -> None:
        """After the clock has jumped, no age can be trusted."""
        self._joints.clear()
        self._previous.clear()

    def get_report(self, name: str) -> Heard | None:
        return Heard(*self._joints[name]) if name in self._joints else None

    def check_uncommanded(self, names: Iterable[str], now: float) -> None:
        """Raise if one of these joints has been reported and is now stale, allowing for a slow publisher."""
        for name in names:
            if name not in self._joints or (age := now - self._joints[name][1]) <= self._limits.state_timeout:
                continue
            period = self._joints[name][1] - self._previous[name][1] if name in self._previous else math.inf
            if age > min(_MISSED_PERIODS * period, _MAX_UNCOMMANDED_AGE):
                raise GuardError(f"the state of {name} is stale: {age:.2f} s old, and the arm could hit its link")

    def positions(self, names: Iterable[str], now: float) -> Array:
        positions = []
        for name in names:
            if name not in self._joints:
                raise LostTrackError(f"no joint state has named {name}")
            position, heard, _ = self._joints[name]
            if now - heard > self._limits.state_timeout:
                raise LostTrackError(f"the state of {name} is stale: {now - heard:.2f} s old")
            if not math.isfinite(position) or abs(position) > 1e6:
                raise LostTrackError(f"the state of {name} is not a finite position: {position}")
            positions.append(position)
        return np.array(positions)

    def oldest(self, names: Iterable[str]) -> Heard:
        """Of joints that have all been heard, the one with the earliest stamp, or else the earliest arrival."""
        return Heard(*min((self._joints[name] for name in names), key=lambda heard: (heard[2] or math.inf, heard[1])))

    def known(self, names: Iterable[str]) -> dict[str, float]:
        """The last usable positions of joints that matter only to collisions."""
        return {
            name: self._joints[name][0] for name in names if name in self._joints and abs(self._joints[name][0]) < 1e6
        }
