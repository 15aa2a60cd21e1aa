"""Fetch's URDF, built from the installed MuJoCo model: its licence forbids shipping one."""

from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

import mujoco
import numpy as np

from temd3_ros.core.errors import Temd3Error
from temd3_ros.core.spaces import Array

PREFIX = "robot0:"
_FINGER_MASS = 0.08  # kg; the benchmark's fingers weigh 4 kg each, to suit its weld

# The real robot's top speed and effort, which the benchmark's model leaves out.
JOINT_LIMITS = {
    "torso_lift_joint": (0.1, 450.0),
    "head_pan_joint": (1.57, 0.32),
    "head_tilt_joint": (1.57, 0.68),
    "shoulder_pan_joint": (1.256, 33.82),
    "shoulder_lift_joint": (1.454, 131.76),
    "upperarm_roll_joint": (1.571, 76.94),
    "elbow_flex_joint": (1.521, 66.18),
    "forearm_roll_joint": (1.571, 29.35),
    "wrist_flex_joint": (2.268, 25.7),
    "wrist_roll_joint": (2.268, 7.36),
    "r_gripper_finger_joint": (0.05, 60.0),
    "l_gripper_finger_joint": (0.05, 60.0),
}


@cache
def fetch_urdf() -> str:
    """Rooted at base_link, with a `grip` frame at the point that the tasks observe."""
    package = find_spec("gymnasium_robotics")
    if package is None or package.origin is None:
        raise Temd3Error("Fetch's model comes with Gymnasium-Robotics: pip install gymnasium-robotics==1.4.2")
    assets = Path(package.origin).parent / "envs" / "assets"
    spec = mujoco.MjSpec.from_file(str(assets / "fetch" / "reach.xml"))
    model = spec.compile()
    meshes = {model.mesh(mesh.name).id: (assets / "stls" / "fetch" / mesh.file).as_uri() for mesh in spec.meshes}
    robot = Element("robot", name="fetch")
    base = model.body(f"{PREFIX}base_link")
    for body in map(model.body, range(model.nbody)):
        if body.rootid[0] != base.id or body.geomnum[0] == 0:  # those without geometry are cameras
            continue
        _add_link(robot, model, body, meshes)
        if body.id != base.id:
            _add_joint(robot, model, body)
    SubElement(robot, "link", name="grip")
    _connect(robot, "grip_joint", "fixed", "gripper_link", "grip", model.site(f"{PREFIX}grip"))
    ElementTree.indent(robot)
    return ElementTree.tostring(robot, "unicode")


def _add_link(robot: Element, model: Any, body: Any, meshes: dict[int, str]) -> None:
    name = body.name.removeprefix(PREFIX)
    link = SubElement(robot, "link", name=name)
    mass, moments = body.mass[0], np.maximum(body.inertia, 1e-6)
    if "finger" in name:
        mass, moments = _FINGER_MASS, np.full(3, 4e-5)
    inertia = _matrix(body.iquat) @ np.diag(moments) @ _matrix(body.iquat).T
    inertial = SubElement(link, "inertial")
    SubElement(inertial, "origin", xyz=_text(body.ipos))
    SubElement(inertial, "mass", value=_text([mass]))
    entries = {
        f"i{'xyz'[row]}{'xyz'[column]}": _text([inertia[row, column]])
        for row, column in zip(*np.triu_indices(3), strict=True)
    }
    SubElement(inertial, "inertia", entries)
    geom = model.geom(body.geomadr[0])
    for role in ("visual", "collision"):
        shape = SubElement(link, role)
        if geom.type[0] == mujoco.mjtGeom.mjGEOM_MESH:  # the files are in their links' frames
            SubElement(SubElement(shape, "geometry"), "mesh", filename=meshes[geom.dataid[0]])
        else:
            SubElement(shape, "origin", xyz=_text(geom.pos))
            SubElement(SubElement(shape, "geometry"), "box", size=_text(2 * geom.size))
        if role == "visual":
            SubElement(SubElement(shape, "material", name=name), "color", rgba=_text(geom.rgba))


def _add_joint(robot: Element, model: Any, body: Any) -> None:
    child, parent = body.name.removeprefix(PREFIX), model.body(body.parentid[0]).name.removeprefix(PREFIX)
    if body.jntnum[0] == 0:
        _connect(robot, f"{child}_joint", "fixed", parent, child, body)
        return
    joint = model.joint(body.jntadr[0])
    name = joint.name.removeprefix(PREFIX)
    slides = joint.type[0] == mujoco.mjtJoint.mjJNT_SLIDE
    kind = "prismatic" if slides else "revolute" if joint.limited[0] else "continuous"
    element = _connect(robot, name, kind, parent, child, body)
    SubElement(element, "axis", xyz=_text(joint.axis))
    speed, effort = JOINT_LIMITS[name]
    limit = SubElement(element, "limit", velocity=str(speed), effort=str(effort))
    if joint.limited[0]:
        # The benchmark's torso rests below its own lower limit; the real one goes down to 0.
        lower, upper = joint.range - joint.qpos0
        limit.attrib |= {"lower": _text([min(lower, 0)]), "upper": _text([upper])}


def _connect(robot: Element, name: str, kind: str, parent: str, child: str, frame: Any) -> Element:
    joint = SubElement(robot, "joint", name=name, type=kind)
    SubElement(joint, "parent", link=parent)
    SubElement(joint, "child", link=child)
    turn = _matrix(frame.quat)
    angles = [np.arctan2(turn[2, 1], turn[2, 2]), -np.arcsin(turn[2, 0]), np.arctan2(turn[1, 0], turn[0, 0])]
    SubElement(joint, "origin", xyz=_text(frame.pos), rpy=_text(angles))
    return joint


def _matrix(quaternion: Array) -> Array:
    matrix = np.empty(9)
    mujoco.mju_quat2Mat(matrix, quaternion)
    return matrix.reshape(3, 3)


def _text(values: Any) -> str:
    return " ".join(f"{value:.8g}" for value in values)
