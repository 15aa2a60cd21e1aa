"""Collisions of the arm and what it carries: with itself, the table and the obstacles, by the URDF's own shapes."""

import math
from itertools import combinations, product
from typing import Any

import coal
import numpy as np
import pinocchio as pin

from temd3_ros.control.arm import Arm
from temd3_ros.control.payload import Payload
from temd3_ros.core.spaces import Array
from temd3_ros.scene.solids import Solid, absent_mesh, is_table, solids_of

_SINKING = 0.002  # m by which a part that rests on an obstacle may seem to be in it
_FINEST = 0.002  # m between checked poses, where the margin is smaller than that
_SAMPLES, _OFTEN = 16, 0.25  # poses, and the share of them in which links that are close by design are close


def missing_geometry(arm: Arm) -> str | None:
    """Why collisions cannot be checked, if they cannot."""
    if arm.urdf.root.find("link/collision") is None:
        return "the URDF has no collision geometry"
    return absent_mesh(arm.urdf)


class Collisions:
    """Each pair of shapes remembers how far apart it last was, and is looked at again only once the joints between
    the two have moved far enough to have used that up.
    """

    def __init__(self, arm: Arm) -> None:
        self._arm = arm
        model, limits = arm.model, arm.profile.limits
        self._margin = limits.collision_margin
        solids = solids_of(arm.urdf)
        self._shapes = shapes = pin.GeometryModel()
        for solid in solids:
            link = model.frames[model.getFrameId(solid.link, pin.BODY)]
            place = link.placement * pin.SE3(solid.origin.rotation, solid.origin.position)
            shapes.addGeometryObject(pin.GeometryObject(solid.link, link.parentJoint, place, _geometry(solid)))
        driven = {model.getJointId(name) for name in arm.profile.joints}
        # A shape's place in the arm: how many commanded joints lie between it and the base.
        depths = [len(driven.intersection(model.supports[shape.parentJoint])) for shape in shapes.geometryObjects]
        # A bench in the URDF is guarded as the table is.
        tables = [link for link, solid in enumerate(solids) if self._is_table(solid)]
        links = [link for link in range(shapes.ngeoms) if link not in tables]
        hand = [link for link in links if depths[link] == len(driven)]
        pairs = [pair for pair in combinations(links, 2) if abs(depths[pair[0]] - depths[pair[1]]) >= 2]
        own_pairs = len(pairs)
        # The hand works at the table; the clearance of its tip guards that pair.
        tables.append(self._add_box("table", *arm.profile.table.slab))
        pairs += [(link, table) for link in links for table in tables if 2 <= depths[link] < len(driven)]
        self._part = self._add_box("the part", np.zeros(3), np.ones(3), model.frames[arm.tool_frame].parentJoint)
        for number, obstacle in enumerate(arm.profile.obstacles, 1):
            # The hand works above an obstacle as above the table, and the part rests on it. For them its top is lower.
            moving = [link for link in links if 0 < depths[link] < len(driven)]
            for group, gap in ((moving, self._margin), (hand, limits.table_clearance), ([self._part], -_SINKING)):
                centre = np.subtract(obstacle.centre, [0, 0, max(self._margin - gap, 0)])
                box = self._add_box(f"obstacle {number}", centre, np.array(obstacle.box))
                pairs += [(link, box) for link in group]
        for pair in pairs:
            shapes.addCollisionPair(pin.CollisionPair(*pair))
        self._pairs, self._data = np.array(pairs, int).reshape(-1, 2), shapes.createData()
        self._carried = self._pairs[:, 0] == self._part
        self._find_levers()
        self._seen_at = np.tile(arm.all_joints(arm.home), (len(pairs), 1))
        self._room = np.where(self._carried, np.inf, -1.0)  # m beyond the margin
        self._margins = np.full(len(pairs), self._margin)
        self._measure(np.flatnonzero(~self._carried), arm.home)
        self._allow_for_design(np.flatnonzero(self._room[:own_pairs] < self._margin))
        # Of the links that no pair keeps from the table, one that is in it at home.
        unpaired = (link for link in links if depths[link] in (1, len(driven)))
        self.in_table = next((solids[link].link for link in unpaired if self._sinks(link, tables[-1])), None)
        corners = np.concatenate([np.zeros((1, 3)), *(self._get_corners_from_tool(link) for link in hand)])
        self.hand_radius = float(np.linalg.norm(corners[:, :2], axis=1).max())
        self.hand_height = float(corners[:, 2].max())

    def attach(self, payload: Payload | None) -> None:
        self._room[self._carried] = np.inf if payload is None else -1.0
        if payload is None or not self._carried.any():
            return
        arm, shape, box = self._arm, self._shapes.geometryObjects[self._part], payload.pose
        shape.geometry.halfSide = payload.size / 2
        upright = pin.SE3(arm.rotation.T @ box.rotation, arm.rotation.T @ box.position)
        shape.placement = arm.model.frames[arm.tool_frame].placement * upright
        self._find_levers()

    def along(self, path: Array) -> str | None:
        """The first two things that come within the margin, on straight lines through these poses.

        No point of the arm moves further than the margin from one checked pose to the next, so nothing can
        touch between them.
        """
        joints = self._arm.all_joints(path)
        doubtful = self._used_up(slice(None), joints)
        self._measure(doubtful, path[len(path) // 2])
        doubtful = doubtful[self._used_up(doubtful, joints)]
        if not len(doubtful):
            return None
        travel = np.append(0, (np.abs(joints[1:] - joints[:-1]) @ self._levers[doubtful].T).max(axis=1).cumsum())
        marks = np.linspace(0, travel[-1], math.ceil(travel[-1] / max(self._margins[doubtful].min(), _FINEST)) + 1)
        poses = np.array([np.interp(marks, travel, joint) for joint in path.T]).T
        for pose, everything in zip(poses, self._arm.all_joints(poses), strict=True):
            pairs = doubtful[self._used_up(doubtful, everything[None])]
            self._measure(pairs, pose)
            if len(pairs) and self._room[pairs].min() < 0:
                names = (
                    self._shapes.geometryObjects[int(i)].name for i in self._pairs[pairs[self._room[pairs].argmin()]]
                )
                return " and ".join(names)
        return None

    def _used_up(self, pairs: Array | slice, joints: Array) -> Array:
        """Which of these pairs may be within the margin, anywhere in the range of these rows of joints."""
        seen_at = self._seen_at[pairs]
        furthest = np.maximum(joints.max(axis=0) - seen_at, seen_at - joints.min(axis=0))
        return np.flatnonzero((furthest * self._levers[pairs]).sum(axis=1) > self._room[pairs])

    def _place_shapes(self, joints: Array) -> None:
        arm = self._arm
        pin.updateGeometryPlacements(arm.model, arm.data, self._shapes, self._data, arm.configuration(joints))

    def _measure(self, pairs: Array, joints: Array) -> None:
        if not len(pairs):
            return
        arm, shapes, data = self._arm, self._shapes, self._data
        self._place_shapes(joints)
        distances = [pin.computeDistance(shapes, data, pair).min_distance for pair in pairs.tolist()]
        self._room[pairs] = distances - self._margins[pairs]
        self._seen_at[pairs] = arm.all_joints(joints)

    def _allow_for_design(self, near: Array) -> None:
        """Links that are close at home and in many other poses, like the parts of a wrist, are so by design.

        Others that are close at home keep half of the room that they have there.
        """
        arm, at_home = self._arm, self._room[near] + self._margin
        low, high = np.maximum(arm.lower, arm.home - np.pi / 2), np.minimum(arm.upper, arm.home + np.pi / 2)
        as_close = np.zeros(len(near))
        for joints in np.random.default_rng(0).uniform(low, high, (_SAMPLES, len(low))):
            self._measure(near, joints)
            as_close += (self._room[near] < 0) / _SAMPLES
        self._margins[near] = np.where(at_home > 0, at_home / 2, self._margin)
        self._measure(near, arm.home)
        self._room[near[(at_home < self._margin) & (as_close >= _OFTEN)]] = np.inf

    def _is_table(self, solid: Solid) -> bool:
        arm = self._arm
        link = arm.model.frames[arm.model.getFrameId(solid.link, pin.BODY)]
        place = arm.base.actInv(link.placement)
        heights = solid.corners @ place.rotation[2] + place.translation[2]
        return link.parentJoint == 0 and is_table(heights, arm.profile.table.centre[2])

    def _sinks(self, link: int, table: int) -> bool:
        shapes, data = self._shapes, self._data
        self._place_shapes(self._arm.home)
        placed = [
            item
            for index in (link, table)
            for item in (
                shapes.geometryObjects[index].geometry,
                coal.Transform3s(data.oMg[index].rotation, data.oMg[index].translation),
            )
        ]
        return bool(coal.distance(*placed, coal.DistanceRequest(), coal.DistanceResult()) < -_SINKING)

    def _add_box(self, name: str, centre: Array, size: Array, joint: int = 0) -> int:
        place = self._arm.base * pin.SE3(np.eye(3), centre)
        return int(self._shapes.addGeometryObject(pin.GeometryObject(name, joint, place, coal.Box(*size))))

    def _find_levers(self) -> None:
        """For each pair and joint: the most that the two can near each other for one radian or metre of it."""
        levers = np.array([_levers(self._arm.model, shape) for shape in self._shapes.geometryObjects])
        first, second = levers[self._pairs.T]
        self._levers = np.where(
            (first > 0) & (second > 0), 0, first + second
        )  # a joint that moves both changes nothing

    def _get_corners_from_tool(self, link: int) -> Array:
        """Return the corners of a link's bounding box relative to the TCP at `home`, shape (8, 3)."""
        arm, shape = self._arm, self._shapes.geometryObjects[link]
        self._place_shapes(arm.home)
        box, place = shape.geometry.aabb_local, arm.base.actInv(self._data.oMg[link])
        corners = np.array([place.act(np.array(corner)) for corner in product(*zip(box.min_, box.max_, strict=True))])
        return corners - arm.tool(arm.home)


def _geometry(solid: Solid) -> Any:
    if solid.mesh is not None:
        return solid.mesh.hull  # which is quicker than the mesh, and errs on the safe side
    return getattr(coal, solid.kind.title())(*solid.size)


def _levers(model: pin.Model, shape: pin.GeometryObject) -> Array:
    """For each joint, the furthest that any point of a shape moves for one radian or metre of it, at any pose."""
    levers = np.zeros(model.nv)
    shape.geometry.computeLocalAABB()
    reach = np.linalg.norm(shape.placement.act(shape.geometry.aabb_center)) + shape.geometry.aabb_radius
    for index in list(model.supports[shape.parentJoint])[:0:-1]:
        joint = model.joints[index]
        slides = joint.shortname().startswith("JointModelP")
        levers[joint.idx_v] = 1.0 if slides else reach
        stroke = np.abs([model.lowerPositionLimit[joint.idx_q], model.upperPositionLimit[joint.idx_q]]).max()
        reach += np.linalg.norm(model.jointPlacements[index].translation) + (stroke if slides else 0)
    return levers
