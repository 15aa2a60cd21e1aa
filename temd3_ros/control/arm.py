"""An arm's kinematics and limits, from its URDF. Positions are in the profile's base frame."""

import math
from xml.etree import ElementTree

import numpy as np
import pinocchio as pin

from temd3_ros.core.errors import Temd3Error
from temd3_ros.core.spaces import Array
from temd3_ros.scene.agreement import check_agreement
from temd3_ros.scene.joint_limits import apply_acceleration_limits, position_range, required_limit
from temd3_ros.scene.profile import Profile
from temd3_ros.scene.urdf import Urdf
from temd3_ros.scene.world import about_z

_DOWN = np.array([0.0, 0.0, -1.0])
_MAX_HOME_TILT = 0.15  # rad
_DAMPING = 1e-4 * np.eye(6)
_POSTURE_GAIN = 0.1
_REMEMBERED = 64
_IK_ITERATIONS = 4
_IK_TOLERANCE = 1e-4  # m and rad
_MAX_IK_STEP = 0.2  # rad an iteration, so that a solution stays on the arm's present branch
_LEVEL = 0.02  # rad


def build_model(urdf: Urdf) -> pin.Model:
    """Its joints and inertias. Every mimic joint is a joint of its own."""
    robot = urdf.skeleton()
    for joint in robot.findall("joint"):  # urdfdom insists on limits that a profile may supply
        limit = joint.find("limit")
        limit = ElementTree.SubElement(joint, "limit") if limit is None else limit
        limit.attrib |= {"effort": "1", "velocity": "1"}
    try:
        return pin.buildModelFromXML(ElementTree.tostring(robot, "unicode"))
    except (ValueError, RuntimeError) as error:
        raise Temd3Error(f"the URDF in {urdf.source} is not a valid robot: {error}") from None


def base_placement(model: pin.Model, urdf: Urdf, link: str) -> pin.SE3:
    """Of a base frame, which must stand still and upright. The URDF's root says which way is up."""
    base = model.frames[model.getFrameId(link, pin.BODY)]
    if base.parentJoint != 0:
        raise Temd3Error(f"base_frame {link} should be fixed to the URDF's root")
    if (tilt := math.acos(np.clip(base.placement.rotation[2, 2], -1, 1))) > _LEVEL:
        raise Temd3Error(
            f"base_frame {link} is tilted {math.degrees(tilt):.0f}° from {urdf.root_link}, and its z should point "
            f"up. Give `base_frame: {urdf.root_link}`, with the table and the workspace in that frame"
        )
    return base.placement.copy()


class Arm:
    """`joints` arguments hold the profile's joints, in its order, in radians or metres."""

    def __init__(self, profile: Profile, urdf: Urdf, rotation: Array | None = None) -> None:
        """Given the upright tool's `rotation`, `home` may be any pose, from which to search for a real one."""
        check_agreement(profile, urdf)
        profile = apply_acceleration_limits(profile, urdf)
        self.profile, self.urdf = profile, urdf
        self.model = model = build_model(urdf)
        self.tool_frame = self._add_tool_frame()
        self.data = model.createData()
        self.base = base_placement(model, urdf, profile.base_frame)

        chain = [model.names[index] for index in model.supports[model.frames[self.tool_frame].parentJoint]][1:]
        if stray := [name for name in profile.joints if name not in chain]:
            raise Temd3Error(f"joint {stray[0]} does not move the tool_frame {profile.tool_frame}")
        self.carrying_joints = [name for name in chain if name not in profile.joints]  # a torso, say
        self.obstacle_joints = _find_obstacle_joints(profile, urdf)
        self.neighbour_joints = [name for name in self.obstacle_joints if name not in profile.other_joints]
        driven = [model.joints[model.getJointId(name)] for name in profile.joints]
        self._columns = np.array([joint.idx_v for joint in driven])
        self._slots = np.array([joint.idx_q for joint in driven])
        self.continuous = np.array([joint.nq == 2 for joint in driven])
        self._turn = 2 * np.pi * self.continuous
        self._last_condition = (b"", 0.0)
        self._angle_slots = self._slots[self.continuous].tolist()
        self._configuration, self._positions = pin.neutral(model), np.zeros(model.nv)
        self._mimics = urdf.mimics()
        self._indices = {name: (j.nq, j.idx_q, j.idx_v) for name, j in zip(model.names, model.joints, strict=True)}
        self._placed: dict[str, float] = {}
        self._places: dict[bytes, tuple[Array, float]] = {}  # a cycle asks for the same few again and again
        self.place_other_joints(profile.other_joints)

        given, margin = profile.joint_limits, profile.limits.joint_margin
        lower, upper = np.transpose([position_range(urdf, name, given) for name in profile.joints])
        self.lower, self.upper = lower + margin, upper - margin
        self.top_speed = np.array([required_limit(urdf, name, "velocity", given) for name in profile.joints])
        self.home = np.array(profile.home)
        if (outside := (self.home < self.lower) | (self.home > self.upper)).any():
            units = ". Angles are in radians, not degrees" if np.abs(self.home).max() > 2 * np.pi else ""
            raise Temd3Error(
                f"`home` puts {profile.joints[outside.argmax()]} past its limit or its joint_margin{units}"
            )
        self.rotation = self._upright_rotation() if rotation is None else rotation
        self._pointing = profile.tool_direction
        self._wrist_share = float(self.jacobian(self.home)[5, -1])
        if len(driven) < 6 and rotation is None:
            self._check_freedom()

    def place_other_joints(self, positions: dict[str, float]) -> None:
        """Set the joints that are measured but not commanded."""
        for name, position in positions.items():
            if self._placed.get(name) == position:
                continue
            self._placed[name], (size, slot, column) = position, self._indices[name]
            self._positions[column] = position
            self._configuration[slot] = position if size == 1 else math.cos(position)
            if size == 2:
                self._configuration[slot + 1] = math.sin(position)
            if name in self.carrying_joints:
                self._places.clear()
            followers = self._mimics.items()
            self.place_other_joints(
                {key: gain * position + offset for key, (source, gain, offset) in followers if source == name}
            )

    def all_joints(self, joints: Array) -> Array:
        """With those that are not commanded, on the last axis and in the model's order."""
        everything = np.empty((*joints.shape[:-1], self.model.nv))
        everything[:], everything[..., self._columns] = self._positions, joints
        return everything

    def configuration(self, joints: Array) -> Array:
        """Pinocchio's own vector, in which a continuous joint is a cosine and a sine."""
        self._configuration[self._slots] = joints
        for slot in self._angle_slots:
            angle = self._configuration[slot]
            self._configuration[slot], self._configuration[slot + 1] = math.cos(angle), math.sin(angle)
        return self._configuration

    def pose(self, joints: Array) -> pin.SE3:
        pin.forwardKinematics(self.model, self.data, self.configuration(joints))
        return self.base.actInv(pin.updateFramePlacement(self.model, self.data, self.tool_frame))

    def link_pose(self, link: str, joints: Array) -> pin.SE3:
        pin.forwardKinematics(self.model, self.data, self.configuration(joints))
        return self.base.actInv(pin.updateFramePlacement(self.model, self.data, self.model.getFrameId(link, pin.BODY)))

    def tool(self, joints: Array) -> Array:
        return self.pose(joints).translation.copy()

    def tilt(self, joints: Array) -> float:
        """Radians by which the tool does not point straight down."""
        return math.acos(min(max(-self.pose(joints).rotation[2] @ self._pointing, -1), 1))

    def place(self, joints: Array) -> tuple[Array, float]:
        """The tool point, and the tool's yaw from how it lies at home."""
        if (place := self._places.get(key := joints.tobytes())) is None:
            if len(self._places) > _REMEMBERED:
                self._places.clear()
            pose = self.pose(joints)
            x, y = pose.rotation[:2].dot(self.rotation[0]).tolist()
            place = self._places[key] = pose.translation.copy(), math.atan2(y, x)
            place[0].flags.writeable = False
        return place

    def turned(self, joints: Array, turn: float) -> Array:
        """With the last joint alone giving the tool this much more yaw, as far as that joint can."""
        return np.append(joints[:-1], joints[-1] + turn * self._wrist_share)

    def jacobian(self, joints: Array) -> Array:
        """(6, joints): the tool point's linear, then angular, velocity."""
        full = pin.computeFrameJacobian(
            self.model, self.data, self.configuration(joints), self.tool_frame, pin.LOCAL_WORLD_ALIGNED
        )
        return (self.base.rotation.T @ full[:, self._columns].reshape(2, 3, -1)).reshape(6, -1)

    def condition(self, joints: Array) -> float:
        """The Jacobian's condition number, which grows without bound towards a singularity."""
        if joints.tobytes() != self._last_condition[0]:
            jacobian = self.jacobian(joints)
            squares = np.linalg.eigvalsh(jacobian @ jacobian.T)[-min(jacobian.shape) :]
            self._last_condition = joints.tobytes(), math.sqrt(squares[-1] / max(squares[0], 1e-12))
        return self._last_condition[1]

    def solve(self, position: Array, joints: Array, yaw: float = 0.0) -> Array:
        """Solve IK from `joints` for a TCP at `position`, with the tool upright and at `yaw`."""
        return self.solve_pose(position, about_z(yaw) @ self.rotation, joints, is_wrist_free=yaw == 0)

    def solve_pose(self, position: Array, rotation: Array, joints: Array, is_wrist_free: bool = False) -> Array:
        """Solve IK by damped least squares from `joints`, for a TCP pose in the base frame."""
        for iteration in range(_IK_ITERATIONS):
            pose = self.pose(joints)
            error = np.concatenate([position - pose.translation, pin.log3(rotation @ pose.rotation.T)])
            if error @ error < _IK_TOLERANCE**2:
                break
            jacobian = self.jacobian(joints)
            # A spare joint drifts back towards home, in step with the motion that was asked for.
            pull = _POSTURE_GAIN * min(math.hypot(*error[:3]) / 0.03, 1) if iteration == 0 else 0.0
            posture = pull * self.difference(self.home, joints)
            posture[-1] *= is_wrist_free  # but not a wrist that is meant to be turned
            step = _least_squares(jacobian, error, posture)
            if (stopped := (joints + step < self.lower) | (joints + step > self.upper)).any():
                # The other joints do what they can without those at their limits.
                allowed = step.clip(np.minimum(self.lower - joints, 0), np.maximum(self.upper - joints, 0))
                rest = _least_squares(jacobian * ~stopped, error - jacobian @ (allowed * stopped), posture * ~stopped)
                step = np.where(stopped, allowed, rest)
            joints = joints + step / max(np.abs(step).max() / _MAX_IK_STEP, 1)
        return joints

    def difference(self, to: Array, start: Array) -> Array:
        """`to - start`, the short way round for continuous joints."""
        return to - start - self.whole_turns(to, start)

    def whole_turns(self, to: Array, start: Array) -> Array:
        return self._turn * np.rint((to - start) / (2 * np.pi)) if self._angle_slots else self._turn

    def dynamics(self, joints: Array) -> tuple[Array, Array]:
        """The mass matrix, and the torques that hold the arm against gravity."""
        configuration = self.configuration(joints)
        upper = np.triu(pin.crba(self.model, self.data, configuration))
        mass = (upper + np.triu(upper, 1).T)[np.ix_(self._columns, self._columns)]
        return mass, pin.computeGeneralizedGravity(self.model, self.data, configuration)[self._columns]

    def slide_direction(self, name: str) -> Array | None:
        """Which way a finger slides at the home pose; None for one that turns."""
        if not self.urdf.slides(name):
            return None
        jacobian = pin.computeJointJacobians(self.model, self.data, self.configuration(self.home))
        return self.base.rotation.T @ jacobian[:3, self.model.joints[self.model.getJointId(name)].idx_v]

    def _add_tool_frame(self) -> int:
        profile = self.profile
        link = self.model.frames[self.model.getFrameId(profile.tool_frame, pin.BODY)]
        placement = link.placement * pin.SE3(np.eye(3), profile.tool_point)
        return int(self.model.addFrame(pin.Frame("temd3_tool_point", link.parentJoint, placement, pin.OP_FRAME)))

    def _check_freedom(self) -> None:
        """Five joints are enough if they can move and turn the tool without tilting it."""
        jacobian, wanted = self.jacobian(self.home), np.eye(6)[:, [0, 1, 2, 5]]
        if np.abs(jacobian @ np.linalg.pinv(jacobian) @ wanted - wanted).max() > 0.1:
            raise Temd3Error("these five joints cannot keep the tool pointing down while they move it and turn it")

    def _upright_rotation(self) -> Array:
        """The tool's orientation at home, turned the least that points it straight down."""
        rotation = self.pose(self.home).rotation.copy()
        pointing = rotation @ self.profile.tool_direction
        if (tilt := np.arccos(np.clip(pointing @ _DOWN, -1, 1))) > _MAX_HOME_TILT:
            raise Temd3Error(
                f"at `home` the tool's {self.profile.tool_axis} axis should point down, but it is "
                f"{np.degrees(tilt):.0f}° off; check `home` and `tool_axis`"
            )
        return pin.Quaternion.FromTwoVectors(pointing, _DOWN).matrix() @ rotation


def _find_obstacle_joints(profile: Profile, urdf: Urdf) -> list[str]:
    """Return the uncommanded joints that move a link that the arm could hit, such as a second arm's or a head's."""
    placed, hand = {*profile.joints, *urdf.mimics()}, urdf.beyond(profile.joints[-1])

    def matters(joint: str) -> bool:
        links = urdf.beyond(joint)
        is_wheel = len(links) == 1 and urdf.joints[joint].get("type") == "continuous"
        return not is_wheel and any(urdf.links[link].find("collision") is not None for link in links)

    return [name for name in urdf.moving if name not in placed and urdf.child(name) not in hand and matters(name)]


def _least_squares(jacobian: Array, error: Array, posture: Array) -> Array:
    gram = jacobian @ jacobian.T + _DAMPING
    return posture + jacobian.T @ np.linalg.solve(gram, error - jacobian @ posture)
