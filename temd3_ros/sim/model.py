"""A MuJoCo model of any URDF arm, with position servos, a bench and a part."""

from typing import Any
from xml.etree import ElementTree

import mujoco
import numpy as np

from temd3_ros.core.errors import Temd3Error
from temd3_ros.scene.agreement import check_agreement
from temd3_ros.scene.joint_limits import stated_limit
from temd3_ros.scene.part import Part
from temd3_ros.scene.profile import Profile
from temd3_ros.scene.solids import absent_mesh
from temd3_ros.scene.urdf import Urdf
from temd3_ros.scene.world import Pose
from temd3_ros.sim.fixture import add_block, add_peg
from temd3_ros.sim.link_shapes import add_link_shapes, at_home
from temd3_ros.sim.part_model import PartModel, add_part
from temd3_ros.sim.staging import TABLE_COLOUR, add_goal, add_light
from temd3_ros.tasks.skills.insert import Insert
from temd3_ros.tasks.skills.skill import Skill

TIMESTEP = 0.002
_BANDWIDTH = 50.0  # rad/s, of every critically damped servo
_ARMATURE = 0.3  # kg m², for the rotors that a URDF leaves out
_FINGER_ARMATURE = 8.0  # kg; with the bandwidth, this makes a grip of 20 N for each millimetre
_STRONGEST = 1e4  # N m, where the URDF gives no effort
BENCH = "temd3_bench"
# Wood or plastic. At 1.0, a fingertip wedges a block and only an unbounded force moves it.
_TABLE_FRICTION = 0.5
_TABLE_HEIGHT = 0.75  # m
_FLOOR_COLOUR, _OBSTACLE_COLOUR = (0.3, 0.32, 0.35, 1), (0.85, 0.5, 0.2, 1)
# MuJoCo's own contacts are right for a part of this mass, in kg. These are their time constant and their softness.
_REFERENCE_MASS, _CONTACT_SECONDS, _SOFTNESS = 2.0, 0.02, np.array([0.1, 0.05])
_LEAST_INERTIA = 1e-4  # kg m²; a part with less would rattle in a tight grip, at this timestep


def build_scene(profile: Profile, urdf: Urdf, skill: Skill) -> Any:
    check_agreement(profile, urdf)
    part = skill.part
    if part is not None and (absent := absent_mesh(urdf, urdf.beyond(profile.joints[-1]))):
        raise Temd3Error(f"the hand cannot be simulated: {absent}. Install its package, and source that workspace")
    try:
        spec = mujoco.MjSpec.from_string(_loadable(profile, urdf))
        add_link_shapes(spec, profile, urdf)
        spec.option.timestep = TIMESTEP
        spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
        spec.option.cone, spec.option.impratio = mujoco.mjtCone.mjCONE_ELLIPTIC, 10  # a held block does not creep
        for body in spec.bodies[1:]:
            body.gravcomp = 1
        for joint in spec.joints:
            slides = joint.type == mujoco.mjtJoint.mjJNT_SLIDE
            joint.armature = _FINGER_ARMATURE if slides else _ARMATURE
            joint.actgravcomp = True  # so gravity uses up some of the effort limit
            spec.add_actuator(name=joint.name, target=joint.name, trntype=mujoco.mjtTrn.mjTRN_JOINT).set_to_position(1)
        _couple_fingers(spec, profile, urdf)
        _limit_grip(spec, profile, urdf)
        _add_bench(spec, profile, part, skill.planned)
        if isinstance(skill, Insert):
            add_peg(spec.body(profile.tool_frame), skill, _upright_tool(spec, profile, urdf))
            add_block(spec.body(BENCH), skill)
        model = spec.compile()
    except ValueError as error:
        raise Temd3Error(f"MuJoCo cannot simulate the URDF in {urdf.source}: {' '.join(str(error).split())}") from None
    _tune_servos(model, profile)
    return model


def _loadable(profile: Profile, urdf: Urdf) -> str:
    """Without shapes, and with a servo of its own for each mimic joint."""
    root = urdf.skeleton()
    for link in root.findall("link"):
        if (inertia := link.find("inertial/inertia")) is not None:
            _make_physical(inertia)
    for joint in root.findall("joint"):
        name, limit = joint.get("name", ""), joint.find("limit")
        if name not in urdf.moving:
            continue
        limit = ElementTree.SubElement(joint, "limit") if limit is None else limit
        limit.set("effort", str(stated_limit(urdf, name, "effort", profile.joint_limits) or _STRONGEST))
        if joint.get("type") == "continuous" or float(limit.get("lower", 0)) >= float(limit.get("upper", 0)):
            limit.attrib = {"effort": limit.attrib["effort"]}
    options = {"fusestatic": "false", "strippath": "false", "balanceinertia": "true", "discardvisual": "false"}
    ElementTree.SubElement(
        ElementTree.SubElement(root, "mujoco"), "compiler", options, boundmass="0.001", boundinertia="1e-7"
    )
    return ElementTree.tostring(root, "unicode")


def _make_physical(inertia: ElementTree.Element) -> None:
    """Nothing in ROS checks an inertia, so descriptions ship ones that no body can have."""
    keys = [["i" + "".join(sorted(row + column)) for column in "xyz"] for row in "xyz"]
    moments, axes = np.linalg.eigh([[float(inertia.get(key, 0)) for key in row] for row in keys])
    tensor = axes @ np.diag(np.maximum(moments, 1e-7)) @ axes.T
    inertia.attrib = {key: str(value) for key, value in zip(np.ravel(keys).tolist(), tensor.flat, strict=True)}


def _linkage(profile: Profile, urdf: Urdf) -> dict[str, tuple[str, float, float]]:
    """For each joint that follows another: that one, a multiplier and an offset."""
    signs = profile.gripper.signed if profile.gripper else {}
    followers = {name: (next(iter(signs)), float(sign), 0.0) for name, sign in list(signs.items())[1:]}
    return followers | {name: mimic for name, mimic in urdf.mimics().items() if mimic[0] in urdf.moving}


def _couple_fingers(spec: Any, profile: Profile, urdf: Urdf) -> None:
    """A gripper's linkage keeps what it holds in the middle; two separate servos would let it drift."""
    for name, (source, gain, offset) in _linkage(profile, urdf).items():
        link = spec.add_equality(
            type=mujoco.mjtEq.mjEQ_JOINT, objtype=mujoco.mjtObj.mjOBJ_JOINT, name1=name, name2=source
        )
        link.data[:5] = offset, gain, 0, 0, 0
        if not urdf.slides(name):  # the grip's whole force passes through these, at a fingertip's lever
            link.solref[0], link.solimp[:2] = 2.5 * TIMESTEP, 0.99


def _add_bench(spec: Any, profile: Profile, part: Part | None, with_angle: bool) -> None:
    """The table, the obstacles and the floor are one body."""
    bench = spec.body(profile.base_frame).add_body(name=BENCH)
    floor = np.subtract(profile.table.centre, [0, 0, _TABLE_HEIGHT])
    boxes = [(*profile.table.slab, TABLE_COLOUR), (floor, np.array([6, 6, 0.1]), _FLOOR_COLOUR)]
    boxes += [(np.array(each.centre), np.array(each.box), _OBSTACLE_COLOUR) for each in profile.obstacles]
    for centre, size, colour in boxes:
        box = bench.add_geom(type=mujoco.mjtGeom.mjGEOM_BOX, pos=centre, size=size / 2, rgba=colour)
        box.friction[0], box.priority, box.contype, box.conaffinity = _TABLE_FRICTION, 1, 0, 7
    bench.geoms[1].conaffinity = 2  # a robot may stand on the floor
    add_light(spec)
    if part is not None:
        add_part(spec, part)
    add_goal(spec, part if with_angle else None)


def _upright_tool(spec: Any, profile: Profile, urdf: Urdf) -> Pose:
    """The tool point in the tool's link, with the base frame's axes as they lie when the tool points down at home."""
    data = at_home(spec, profile, urdf)
    tool, base = (data.body(name).xmat.reshape(3, 3) for name in (profile.tool_frame, profile.base_frame))
    up = -profile.tool_direction
    left = np.cross(up, base[:, 0] @ tool)
    left /= np.linalg.norm(left)
    return Pose(profile.tool_point, np.column_stack([np.cross(left, up), left, up]))


def stiffen(model: Any, part: PartModel) -> None:
    """MuJoCo's contacts are as soft as a body is light, so fingers would sink into a light part."""
    lightness = min(part.specimen.mass / _REFERENCE_MASS, 1)
    quicker = max(lightness**0.5, 2.5 * TIMESTEP / _CONTACT_SECONDS)
    model.geom_solref[part.geoms, 0] = _CONTACT_SECONDS * quicker
    model.geom_solimp[part.geoms, :2] = 1 - _SOFTNESS * lightness / quicker**2
    model.dof_armature[-3:] = _LEAST_INERTIA


def _limit_grip(spec: Any, profile: Profile, urdf: Urdf) -> None:
    """Each fingertip presses with the profile's `force`, however strong the URDF says that its joints are."""
    if (gripper := profile.gripper) is None:
        return
    linked = {name: gain for name, (source, gain, _) in urdf.mimics().items() if source in gripper.joints}
    gains = dict.fromkeys(gripper.joints, 1.0) | linked
    # The work that closes the gap is shared among all the joints that move with it.
    effort = gripper.force * gripper.gap / abs(gripper.open - gripper.closed) / sum(map(abs, gains.values()))
    lever = gripper.gap / 2 / abs(gripper.open - gripper.closed)  # m of each finger's travel for a radian
    for name in gains:
        joint = spec.joint(name)
        joint.actfrclimited, joint.actfrcrange = mujoco.mjtLimited.mjLIMITED_TRUE, [-effort, effort]
        if not urdf.slides(name):  # as heavy at the tips as two that slide, and as free
            joint.armature = 2 * _FINGER_ARMATURE * lever**2 / sum(gain**2 for gain in gains.values())
            joint.frictionloss, joint.damping = 0, np.zeros(3)


def _tune_servos(model: Any, profile: Profile) -> None:
    data = mujoco.MjData(model)
    for name, position in (profile.other_joints | dict(zip(profile.joints, profile.home, strict=True))).items():
        data.joint(name).qpos = position
    mujoco.mj_forward(model, data)
    for index in range(model.nu):
        unit, column = np.zeros(model.nv), np.zeros(model.nv)
        dof = model.jnt_dofadr[model.actuator_trnid[index, 0]]
        unit[dof] = 1
        mujoco.mj_mulM(model, data, column, unit)
        stiffness, damping = column[dof] * _BANDWIDTH**2, 2 * column[dof] * _BANDWIDTH
        model.actuator_gainprm[index, 0] = stiffness
        model.actuator_biasprm[index, 1:3] = -stiffness, -damping
