"""Who has the arm's controller: taking it over from rest, streaming to it, and letting go of it."""

import numpy as np

from temd3_ros.control.arm import Arm
from temd3_ros.control.easing import Easing, stay
from temd3_ros.control.guards.controller import Controller, ScaledError
from temd3_ros.control.guards.envelope import Envelope
from temd3_ros.control.guards.following import NotFollowingError
from temd3_ros.control.guards.force import Force
from temd3_ros.control.guards.joint_states import GuardError, JointStates, LostTrackError
from temd3_ros.control.handshake import Handshake, StepCalibration
from temd3_ros.control.history import History
from temd3_ros.control.probe import Probe, ProbeResult, ReferenceProbe
from temd3_ros.control.stream import Stream
from temd3_ros.control.timing import ControllerTiming
from temd3_ros.core.mode import CYCLE
from temd3_ros.core.requests import Code
from temd3_ros.core.spaces import Array
from temd3_ros.core.trajectory import Trajectory

_AGREED = 0.01  # rad between the joint states and the controller's own measurement, at rest
_MEMORY = 2.0  # seconds for which joint states that do not change at all still vouch for the last command


class Helm:
    def __init__(self, arm: Arm, envelope: Envelope) -> None:
        self._arm = arm
        self._envelope = envelope
        limits = arm.profile.limits
        self.joints = JointStates(limits)
        self.controller = Controller(limits)
        self.force = None if arm.profile.wrench is None else Force(arm)
        self.readings = History(limits.max_latency)  # unwrapped
        self.stream: Stream | None = None  # it outlives its goal, for as long as the arm stays where it was left
        self._other_joints = [name for name in arm.model.names[1:] if name not in arm.profile.joints]
        self.timing: ControllerTiming | None = None  # as last measured
        self._probe: Probe | None = None
        self._calibration: StepCalibration | None = None
        self._easing: Easing | None = None
        self._last_word: Trajectory | None = None
        self._height = 0.0  # of the tool, as last commanded

    @property
    def idle(self) -> bool:
        """Nothing of this node's is playing, or is left to send."""
        waiting = self._probe or self._easing or self._last_word
        return not waiting and (self.stream is None or self.stream.finished)

    def measure(self, now: float) -> Array:
        arm, names = self._arm, self._arm.profile.joints
        joints = self.joints.positions(names, now)
        self.joints.positions(arm.carrying_joints, now)
        heard = self.joints.oldest(names)
        self.controller.clock.check_joints(heard, now)
        arm.place_other_joints(others := self.joints.known(self._other_joints))
        self._envelope.check_neighbours(others)
        if self.readings:  # a driver may wrap a continuous joint
            joints = joints - arm.whole_turns(joints, self.readings.latest)
        self.readings.add(heard.time, joints)
        return joints

    def watch(self, now: float, in_use: bool) -> None:
        """Each cycle. After a LostTrackError it has let go."""
        # With no goal the arm is anyone's. It is still watched, to know whether the last command can be built on.
        matters = in_use or not self.idle
        self.controller.update(now)
        try:
            self.measure(now)
        except LostTrackError as error:
            self._let_go(error)
            raise
        try:
            self._follow(now)
        except LostTrackError as error:
            self._let_go(error if matters else None)
            if matters:
                raise

    def take_over(self, now: float) -> None:
        """From rest, or from this node's own motion. From rest, `stream` is None until the probe has finished."""
        joints, last, state = self.measure(now), self.stream, self.controller.state
        self.controller.check_available(now)
        if self._probe is not None or (last is not None and not last.settled):
            return
        self.controller.check_idle(now)
        if not self.readings.still or self._easing is not None:
            raise GuardError("the arm is not at rest; something else may be moving it", Code.GUARD_OTHER_SOFTWARE)
        if self.force is not None:
            self.force.zero(now, joints, afresh=False)
        if state is not None:
            if np.abs(self._arm.difference(state.feedback, joints)).max() > _AGREED:
                raise GuardError("the joint states disagree with the controller; they may be frozen, or late")
            if np.abs(self._arm.difference(state.reference, joints)).max() > self._arm.profile.limits.tracking_error:
                raise GuardError(
                    "the arm is far from where its controller holds it; something may be in its way", Code.BLOCKED
                )
            self._start_probe(now, state.reference)
        elif last is not None and self._is_where_left(now, joints, last):
            self._start_probe(now, last.resting_reference)
        else:
            raw = self.joints.positions(self._arm.profile.joints, now)
            # A driver that wraps what it reports leaves its controller on the turn that was last commanded.
            turns = 0 if last is None else self._arm.whole_turns(last.resting_reference, raw)
            self._start_probe(now, raw + turns, is_reference_known=False)
        self.stream = None

    def feel(self, now: float, expects_contact: bool) -> Array | None:
        """Each cycle while the arm is in use: the wrench on the tool, if there is a sensor."""
        if self.force is None:
            return None
        joints, stream, descent = self.readings.latest, self.stream, 0.0
        latest, mean = self.force.measure(now, joints)
        if stream is not None:
            height, self._height = self._height, self._arm.place(stream.commanded)[0][2]
            descent = (height - self._height) / CYCLE
        self.force.check(latest[:3], joints, descent, expects_contact)
        return mean

    def back_off(self) -> None:
        """From what the tool has pressed against, along the way that it came."""
        if self.stream is not None and self.force is not None:
            self.stream.back_off(self.force.free)

    def brake(self) -> None:
        if self.stream is not None:
            self.stream.brake()
        if self._probe is not None:
            if self._probe.needs_cancel:
                self._last_word = stay(self._arm, self.readings.latest)
            self._probe = None
            self.stream = None  # the probe may have moved the reference

    def forget(self) -> None:
        """After the clock has jumped. Where the arm is along its last message is unknown, but that ends at rest."""
        self.brake()
        self.stream = self._easing = self._calibration = None
        self.joints.forget()
        self.controller.forget()
        self.readings.clear()
        if self.force is not None:
            self.force.forget()

    def command(self, now: float, speed: float) -> Trajectory | None:
        if self._last_word is not None:
            word, self._last_word = self._last_word, None
            return None if self.controller.in_other_hands(now) else word
        if self._easing is not None:
            eased = self._easing.command(now, self.readings)
            self._easing = None if self._easing.over else self._easing
            return eased
        if self._probe is not None:
            return self._probe.pop_message()
        return None if self.stream is None else self.stream.command(now, speed)

    def confirm_send(self, now: float) -> bool:
        """Call just before publishing the result of `command`. Return False if it would now arrive too late."""
        if self._probe is not None:
            self._probe.send_time = now
        elif self.stream is not None and now > self.stream.send_deadline:
            self.stream.withdraw()
            return False
        return True

    def _follow(self, now: float) -> None:
        if self.stream is None and self._probe is None:
            return
        self.controller.check_unshared(now)
        self.controller.check_available(now, allow_transient=True)
        if self._probe is None and self.stream is not None:
            self.stream.follow(now, self.readings)
            if self.stream.needs_probe and self.controller.is_scaling_steady(now):
                self._start_probe(now, self.stream.resting_reference)
        if self._probe is not None and (result := self._probe.update(now)) is not None:
            self._finish_probe(now, result)

    def _start_probe(self, now: float, reference: Array, is_reference_known: bool = True) -> None:
        arm, controller, calibration = self._arm, self.controller, self._calibration
        if controller.state is not None:
            self._probe = ReferenceProbe(now, arm.profile, controller, self.readings, self.timing)
            return
        if calibration is not None and controller.scaling_change_time > calibration.timing.probe_time:
            calibration = None  # speed scaling may have delayed the controller's clock
        skew = controller.clock.skew
        self._probe = Handshake(
            now, arm, self._envelope, self.readings, skew, reference, is_reference_known, calibration
        )

    def _finish_probe(self, now: float, result: ProbeResult) -> None:
        if isinstance(self._probe, Handshake):
            self._calibration = self._probe.calibration
        self._probe = None
        self.timing = result.timing
        self.controller.blends = result.timing.blends
        self.controller.check_available(
            now, allow_transient=result.timing.probe_time < self.controller.scaling_change_time
        )
        if self.stream is None:
            self.stream = Stream(self._arm, self._envelope, self.controller, now, result)
        else:
            self.stream.synchronize(now, result)

    def _is_where_left(self, now: float, joints: Array, last: Stream) -> bool:
        alive = now - max(self.readings.changed, last.end) < _MEMORY
        return alive and np.abs(joints - last.stop).max() < self.readings.still_tolerance + np.abs(last.sag).max() / 2

    def _let_go(self, error: LostTrackError | None) -> None:
        self.brake()
        stream, self.stream = self.stream, None
        if error is not None:
            self._calibration = None
        scaled = isinstance(error, ScaledError)
        if stream is not None and (isinstance(error, NotFollowingError) or (scaled and not stream.settled)):
            self._easing = Easing(self._arm, self.controller, stream.end, stream.stop, stream.sag, scaled)
