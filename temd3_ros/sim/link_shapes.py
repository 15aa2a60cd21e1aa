"""A URDF's collision shapes in a MuJoCo model, which can collide only what is convex."""

from itertools import pairwise
from typing import Any

import mujoco
import numpy as np

from temd3_ros.core.spaces import Array
from temd3_ros.scene.profile import Profile
from temd3_ros.scene.shape import GRASP_DEPTH
from temd3_ros.scene.solids import Solid, hull, is_flat, is_table, slab, solids_of
from temd3_ros.scene.urdf import Urdf

_CUTS = GRASP_DEPTH * np.array([0.35, 0.7, 1.05, 1.5])  # m behind the tip
_HULL_CORNERS = 200
_DRAWN_CORNERS = 10_000  # a mesh with more is drawn as its hull


def add_link_shapes(spec: Any, profile: Profile, urdf: Urdf) -> None:
    """They meet the table and the part, but not each other."""
    data, hand = at_home(spec, profile, urdf), urdf.beyond(profile.joints[-1])
    tool, base = data.body(profile.tool_frame), data.body(profile.base_frame)
    pointing = _rotation(tool) @ profile.tool_direction
    tip = (tool.xpos + _rotation(tool) @ profile.tool_point) @ pointing + profile.tip_length
    for solid in solids_of(urdf):
        link, body = data.body(solid.link), spec.body(solid.link)
        corners = solid.corners @ _rotation(link).T + link.xpos
        if profile.gripper and solid.mesh and solid.link in hand and (corners @ pointing).max() > tip - GRASP_DEPTH:
            # One hull of a bent finger would fill the room between the fingers.
            pieces = _slices(solid, pointing @ _rotation(link), tip - link.xpos @ pointing)
            geoms = [_add_mesh(spec, body, piece) for piece in pieces]
        else:
            geoms = [_add_whole(spec, body, solid)]
        fixed = not set(urdf.path(solid.link)) & set(urdf.moving)
        doubles_table = fixed and is_table(corners[:, 2] - base.xpos[2], profile.table.centre[2])
        for geom in geoms:
            geom.contype, geom.conaffinity, geom.condim = int(not doubles_table), 0, 4


def at_home(spec: Any, profile: Profile, urdf: Urdf) -> Any:
    """With the fingers closed."""
    model = spec.copy().compile()
    data, gripper = mujoco.MjData(model), profile.gripper
    positions = profile.other_joints | dict(zip(profile.joints, profile.home, strict=True))
    positions |= {name: sign * gripper.closed for name, sign in gripper.signed.items()} if gripper else {}
    positions |= {
        name: gain * positions.get(source, 0) + shift for name, (source, gain, shift) in urdf.mimics().items()
    }
    for name, position in positions.items():
        data.joint(name).qpos = position
    mujoco.mj_kinematics(model, data)
    return data


def _slices(solid: Solid, direction: Array, tip: float) -> list[Array]:
    levels = [-10.0, *(tip - _CUTS[::-1]), 10.0]
    pieces = [slab(solid.edges, direction, low, high) for low, high in pairwise(levels)]
    return [np.array(hull(piece).points()) for piece in pieces if len(piece)]


def _add_whole(spec: Any, body: Any, solid: Solid) -> Any:
    mesh = solid.mesh
    if mesh is None:
        size = np.divide(solid.size, 2 if solid.kind == "box" else [1, 2][: len(solid.size)])
        kind = getattr(mujoco.mjtGeom, f"mjGEOM_{solid.kind.upper()}")
        geom = body.add_geom(type=kind, size=np.pad(size, (0, 3 - len(size))))
    elif len(mesh.vertices) <= _DRAWN_CORNERS and not is_flat(mesh.vertices):
        geom = _add_mesh(spec, body, mesh.vertices, mesh.faces)
    else:
        geom = _add_mesh(spec, body, np.array(mesh.hull.points()))
    geom.pos, geom.quat = solid.origin.position, np.roll(solid.origin.quaternion, 1)
    return geom


def _add_mesh(spec: Any, body: Any, corners: Array, faces: Array | None = None) -> Any:
    mesh = spec.add_mesh(name=f"temd3_link_{len(spec.meshes)}", uservert=corners.ravel(), maxhullvert=_HULL_CORNERS)
    mesh.inertia = mujoco.mjtMeshInertia.mjMESH_INERTIA_CONVEX
    if faces is not None:
        mesh.userface = faces.ravel()
    return body.add_geom(type=mujoco.mjtGeom.mjGEOM_MESH, meshname=mesh.name)


def _rotation(body: Any) -> Array:
    return body.xmat.reshape(3, 3)
