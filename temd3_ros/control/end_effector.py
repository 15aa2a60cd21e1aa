"""The state of the arm's end effector: its fingers, the parts that they handle, and what they hold or may hold."""

from temd3_ros.control.gripper import BareTool, Fingers
from temd3_ros.control.guards.envelope import Envelope
from temd3_ros.control.guards.finger_states import FingerStateMonitor
from temd3_ros.control.guards.joint_states import GuardError, JointStates
from temd3_ros.control.hand import Hand
from temd3_ros.control.payload import Payload, PayloadEstimator, matches_gap
from temd3_ros.core.errors import Temd3Error
from temd3_ros.core.spaces import Array
from temd3_ros.scene.world import Pose
from temd3_ros.tasks.skills.insert import Insert
from temd3_ros.tasks.skills.skill import Skill


class EndEffector:
    """One pair of fingers, shared by a `Hand` for each distinct part of the loaded skills."""

    def __init__(self, envelope: Envelope, joints: JointStates) -> None:
        self._envelope = envelope
        self._arm = envelope.arm
        self._gripper = gripper = self._arm.profile.gripper
        timeout = self._arm.profile.limits.state_timeout
        self._finger_states = None if gripper is None else FingerStateMonitor(joints, gripper, timeout)
        self._payloads = PayloadEstimator(self._arm.profile)
        self.hands: list[Hand] = []
        self.hand: Hand | None = None  # that of the part that was last worked on

    def add_skill(self, skill: Skill) -> None:
        gripper, part = self._gripper, skill.part
        if isinstance(skill, Insert):
            self._payloads.add_peg(skill)
            part = skill.peg if gripper is not None and (gripper.topic or gripper.action) else None
        elif part is not None:
            self._payloads.add_part(part)
        if part is not None and all(hand.part != part for hand in self.hands):
            shared = None if self.hand is None else self.hand.fingers
            fingers = shared or (BareTool() if gripper is None else Fingers(self._arm))
            self.hands.append(Hand(self._envelope, part, skill.planned, fingers))
            self.hand = self.hands[0]
        if (hand := self.get_hand(skill)) is not None:
            hand.tolerance = min(hand.tolerance, skill.distance)

    def get_hand(self, skill: Skill) -> Hand | None:
        return next((hand for hand in self.hands if hand.part == skill.part), None)

    def get_payload(self) -> Payload | None:
        """Return what the tool holds, or else what it may hold."""
        hand, states = self.hand, self._finger_states
        if hand is not None and states is not None and hand.fingers.commanded:
            return hand.payload
        return self._payloads.estimate(None if states is None else states.position)

    def update(self, now: float, joints: Array) -> bool:
        """Measure the fingers, or raise GuardError. Return True if other software has just moved them."""
        hand, states = self.hand, self._finger_states
        if states is None:
            return False
        position = states.get_position(now, is_moving=hand is not None and hand.fingers.moving)
        if hand is None:
            return False
        was_commanded = hand.fingers.commanded
        hand.fingers.measure(now, position, states.report_period)
        hand.follow(now, *self._arm.place(joints))
        return was_commanded and not hand.fingers.commanded

    def check_ready(self, now: float, joints: Array, skill: Skill, last_skill: Skill) -> None:
        """Raise Temd3Error unless the fingers hold what `skill` needs. A grasp of its own part is taken over."""
        hand = self.get_hand(skill)
        if self.hand is None or self._gripper is None or not (isinstance(skill, Insert) or hand or self.hand.held):
            return
        self.update(now, joints)
        fingers = self.hand.fingers
        gap = fingers.opening * self._gripper.gap
        if not fingers.is_measured:
            raise GuardError(
                f"no joint state has named {self._gripper.joints[0]}. If its driver reports only moving fingers, "
                "call release"
            )
        if isinstance(skill, Insert):
            if not matches_gap(skill.peg, gap):
                raise Temd3Error(f"the fingers are {1000 * gap:.0f} mm apart, so they do not hold {skill.name}'s peg")
            return
        if hand is not None and skill.grasps and fingers.unexplained:
            hand.account_for_fingers(now, Pose.upright(*self._arm.place(joints)))
            self.hand = hand
        is_closing = fingers.closed and fingers.moving and last_skill.grasps
        if (self.hand.held or is_closing or fingers.unexplained) and not (hand is self.hand and skill.grasps):
            raise Temd3Error(f"the fingers hold a part, and {skill.name} needs them free; set it down first")
