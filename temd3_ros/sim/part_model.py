"""A part in a MuJoCo model, and changing it from one episode to the next."""

from typing import Any

import mujoco
import numpy as np

from temd3_ros.core.spaces import Array
from temd3_ros.scene.part import Part, Specimen
from temd3_ros.scene.shape import Shape
from temd3_ros.scene.world import Pose, about_z

BODY = "temd3_part"
SUPPORT_HULL = "temd3_part_hull"
PART_COLOUR = (0.1, 0.45, 0.85, 1)
_SCALED = ("geom_size", "geom_pos", "geom_rbound", "geom_aabb", "mesh_vert", "mesh_hulledge_vert")
# A contact takes its friction and stiffness from the geom of higher priority: support, then part, then robot (0).
_PART_PRIORITY = 1
_SUPPORT_PRIORITY = 2
_SIZE_AXES = {"box": [0, 1, 2], "cylinder": [0, 2, 2], "lying_cylinder": [1, 0, 0]}  # the part axis of each geom size
_VARIANCE_DIVISORS = {"cylinder": (16, 16, 12), "lying_cylinder": (12, 16, 16)}  # size² / variance along each axis


def add_part(spec: Any, part: Part) -> None:
    spec.option.disableflags |= mujoco.mjtDisableBit.mjDSBL_MIDPHASE  # its bounding boxes would not follow a new size
    body, shape = spec.worldbody.add_body(name=BODY), part.shape
    body.add_freejoint(name=BODY).damping = np.array([0.005 * part.mass.middle, 0, 0])
    half = np.array(shape.size) / 2
    if shape.kind == "box":
        body.add_geom(type=mujoco.mjtGeom.mjGEOM_BOX, size=half)
    elif shape.kind == "cylinder":
        body.add_geom(type=mujoco.mjtGeom.mjGEOM_CYLINDER, size=[half[0], half[2], 0])
    elif shape.kind == "lying_cylinder":
        body.add_geom(type=mujoco.mjtGeom.mjGEOM_CYLINDER, size=[half[1], half[0], 0], quat=[1, 0, 1, 0])
    for index, corners in enumerate(shape.pieces):
        spec.add_mesh(name=f"{BODY}_{index}", uservert=np.ravel(corners))
        body.add_geom(type=mujoco.mjtGeom.mjGEOM_MESH, meshname=f"{BODY}_{index}")
    for geom in body.geoms:
        geom.rgba = PART_COLOUR
        geom.priority = _PART_PRIORITY
        geom.contype, geom.conaffinity = 2, 1  # it meets the bench, and the robot
    if len(shape.pieces) > 1:
        _add_support_hull(spec, body, shape)
    body.explicitinertial = True
    body.mass = part.mass.middle
    body.inertia = part.mass.middle * _compute_unit_inertia(shape)
    # The compiler would freeze a centre of mass that coincides with the body's or a geom's frame.
    body.ipos = np.add(part.centre_of_mass, 0.001)


def _add_support_hull(spec: Any, body: Any, shape: Shape) -> None:
    """Make the bench collide with the part's convex hull, and only the robot with its pieces.

    MuJoCo pushes a sliding contact apart, with a force for each contact point. With four points per piece, a part that
    is still sliding when the second finger meets it would press on the table hard enough to trip the force guard.
    """
    for piece in body.geoms:
        piece.contype = 0
    spec.add_mesh(name=SUPPORT_HULL, uservert=np.concatenate(shape.pieces).ravel())
    hull = body.add_geom(type=mujoco.mjtGeom.mjGEOM_MESH, meshname=SUPPORT_HULL, contype=2, conaffinity=0)
    hull.rgba = (0, 0, 0, 0)


def _compute_unit_inertia(shape: Shape) -> Array:
    """Return the principal moments per kilogram, in m². A mesh has those of its bounding box."""
    variances = np.square(shape.size) / _VARIANCE_DIVISORS.get(shape.kind, 12)
    return variances.sum() - variances


def _get_hull_block_rows(model: Any, mesh_id: int) -> range:
    """Return the rows of `mesh_hulledge_vert` that belong to a mesh. A mesh with few vertices has none."""
    if (first_vertex := model.mesh_hullvertadr[mesh_id]) < 0:
        return range(0)
    vertex_count = model.mesh_graph[model.mesh_graphadr[mesh_id]]
    return range(model.mesh_hullblk[first_vertex, 0], model.mesh_hullblk[first_vertex + vertex_count - 1, 1])


class PartModel:
    """`supports` are the geoms that it slides on."""

    def __init__(self, model: Any, part: Part, supports: Any) -> None:
        self._model, self._part, self._supports = model, part, supports
        self.body = model.body(BODY).id
        self.geoms = np.flatnonzero(model.geom_bodyid == self.body)
        self._touchable_geoms = self.geoms[model.geom_conaffinity[self.geoms] > 0]
        model.geom_priority[supports] = _SUPPORT_PRIORITY
        model.geom_condim[self.geoms] = model.geom_condim.max()  # keeps the torsional friction of an arm's fingers
        meshes = model.geom_dataid[self.geoms] if part.shape.pieces else []
        corners = [row for mesh in meshes for row in model.mesh_vertadr[mesh] + np.arange(model.mesh_vertnum[mesh])]
        rows = {"mesh_vert": corners}
        if hasattr(model, "mesh_hulledge_vert"):  # from 4.2, collision detection reads this copy of the vertices
            rows["mesh_hulledge_vert"] = [row for mesh in meshes for row in _get_hull_block_rows(model, mesh)]
        self._rows = {name: rows.get(name, self.geoms) for name in _SCALED if hasattr(model, name)}
        self._nominal = {name: getattr(model, name)[rows] for name, rows in self._rows.items()}
        self._inertia = model.body_inertia[self.body] / model.body_mass[self.body]
        self._scratch = mujoco.MjData(model)
        self.become(Specimen(np.ones(3), part.mass.middle, part.friction.middle))

    def become(self, specimen: Specimen) -> None:
        model, scale = self._model, specimen.scale
        self.specimen, self.height = specimen, self._part.height * scale[2]
        for name, rows in self._rows.items():
            getattr(model, name)[rows] = self._nominal[name] * scale.max()
        if axes := _SIZE_AXES.get(self._part.shape.kind):
            model.geom_size[self.geoms] = self._nominal["geom_size"] * scale[axes]
        model.body_ipos[self.body] = scale * self._part.centre_of_mass + [*specimen.mass_offset, 0]
        model.body_mass[self.body] = specimen.mass
        model.body_inertia[self.body] = self._inertia * specimen.mass * scale.mean() ** 2
        model.geom_friction[self._supports, 0] = specimen.friction
        mujoco.mj_setConst(model, self._scratch)

    def put(self, data: Any, pose: Pose) -> None:
        """`pose` is in the world's frame."""
        joint = data.joint(BODY)
        joint.qpos[:3], joint.qvel[:] = pose.position, 0
        mujoco.mju_mat2Quat(joint.qpos[3:], pose.rotation.ravel())

    def distance(self, data: Any, geom: int) -> float:
        return min(mujoco.mj_geomDistance(self._model, data, geom, own, 0.05, None) for own in self._touchable_geoms)

    def pose(self, data: Any) -> Pose:
        """Return the world pose. A part that has rolled into an equivalent orientation is reported upright."""
        coordinates = data.joint(BODY).qpos
        pose = Pose(coordinates[:3].copy(), np.empty((3, 3)))
        mujoco.mju_quat2Mat(pose.rotation.ravel(), coordinates[3:])
        if self._part.shape.tilt_symmetries:
            return Pose(pose.position, self._part.nearest(pose.rotation, about_z(pose.yaw)))
        return pose
