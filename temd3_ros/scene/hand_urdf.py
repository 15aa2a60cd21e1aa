"""A URDF of a hand by itself, on three slides and a wrist. Its origin is at its tip."""

from temd3_ros.scene.profile import Tooling

JOINTS = ("hand_x", "hand_y", "hand_z", "hand_yaw")
FINGERS = ("left_finger", "right_finger")
FINGER_LENGTH = 0.045  # m
_INERTIAL = (
    '<inertial><mass value="0.1"/><inertia ixx="1e-4" iyy="1e-4" izz="1e-4" ixy="0" ixz="0" iyz="0"/></inertial>'
)


def hand_urdf(tooling: Tooling, grasps: bool) -> str:
    """With two fingers if it `grasps`, and otherwise a round tip."""
    parents = ("base_link", *JOINTS)
    parts = [_link(parents[index], JOINTS[index], axis) for index, axis in enumerate(("1 0 0", "0 1 0", "0 0 1"))]
    if not grasps:
        tip = _solid(f'<cylinder radius="{tooling.tip_radius}" length="0.1"/>', "0 0 0.05")
        parts.append(_link(JOINTS[2], JOINTS[3], "0 0 1", tip))
    else:
        (width, thickness), length = tooling.finger_size, FINGER_LENGTH
        palm = _solid(f'<box size="{width} {tooling.gap + 2 * thickness} 0.02"/>', f"0 0 {length + 0.01}")
        parts.append(_link(JOINTS[2], JOINTS[3], "0 0 1", palm))
        for name, side in zip(FINGERS, (1, -1), strict=True):
            finger = _solid(f'<box size="{width} {thickness} {length}"/>', f"0 {side * thickness / 2} {length / 2}")
            parts.append(_link(JOINTS[3], name, f"0 {side} 0", finger))
    return f'<robot name="hand"><link name="base_link"/>{"".join(parts)}</robot>'


def _link(parent: str, name: str, axis: str, solid: str = "") -> str:
    kind = "continuous" if name == JOINTS[3] else "prismatic"
    limit = "" if name == JOINTS[3] else '<limit lower="-2" upper="2" effort="1e6" velocity="1"/>'
    return (
        f'<link name="{name}">{_INERTIAL}{solid}</link><joint name="{name}" type="{kind}"><parent link="{parent}"/>'
        f'<child link="{name}"/><axis xyz="{axis}"/>{limit}</joint>'
    )


def _solid(geometry: str, centre: str) -> str:
    shape = f'<origin xyz="{centre}"/><geometry>{geometry}</geometry>'
    grey = '<material name="grey"><color rgba="0.6 0.6 0.6 1"/></material>'
    return f"<visual>{shape}{grey}</visual><collision>{shape}</collision>"
