"""The end effector's collision geometry, at any position of the finger joints."""

import math

import numpy as np
import pinocchio as pin

from temd3_ros.core.spaces import Array
from temd3_ros.scene.solids import Solid, slab, solids_of
from temd3_ros.scene.urdf import Urdf

FingerPositions = dict[str, float]  # by name, of the non-mimic joints


class EndEffectorGeometry:
    """The links distal to the joint `wrist`. Points are (n, 3) arrays in metres, in the link `frame`."""

    def __init__(self, urdf: Urdf, model: pin.Model, wrist: str, frame: str) -> None:
        self.urdf, self.wrist, self.frame = urdf, wrist, frame
        self._model, self._data, self._mimics = model, model.createData(), urdf.mimics()
        links = urdf.beyond(wrist)
        self.solids = [solid for solid in solids_of(urdf) if solid.link in links]
        self.moving = [
            solid for solid in self.solids if self._get_frame(solid.link).parentJoint != model.getJointId(wrist)
        ]

    def compute_link_pose(self, link: str, fingers: FingerPositions) -> pin.SE3:
        model, positions = self._model, np.zeros(self._model.nv)
        followers = {
            name: gain * fingers.get(source, 0) + shift for name, (source, gain, shift) in self._mimics.items()
        }
        for name, position in (fingers | followers).items():
            positions[model.joints[model.getJointId(name)].idx_v] = position
        pin.framesForwardKinematics(model, self._data, pin.integrate(model, pin.neutral(model), positions))
        frame, target = (self._data.oMf[model.getFrameId(name, pin.BODY)] for name in (self.frame, link))
        return frame.actInv(target)

    def axis(self, joint: str) -> Array:
        element = self.urdf.joints[joint].find("axis")
        axis = np.array(("1 0 0" if element is None else element.get("xyz", "1 0 0")).split(), float)
        return self.compute_link_pose(self.urdf.child(joint), {}).rotation @ axis / np.linalg.norm(axis)

    def corners(self, solids: list[Solid], fingers: FingerPositions) -> Array:
        poses = [self.compute_link_pose(solid.link, fingers) for solid in solids]
        rows = [solid.corners @ pose.rotation.T + pose.translation for solid, pose in zip(solids, poses, strict=True)]
        return np.concatenate([np.empty((0, 3)), *rows])

    def compute_section(
        self, solids: list[Solid], fingers: FingerPositions, axis: Array, low: float, high: float = math.inf
    ) -> Array:
        """Return the surface points whose coordinate along `axis` is between `low` and `high`."""
        rows = [np.empty((0, 3))]
        for solid in solids:
            pose = self.compute_link_pose(solid.link, fingers)
            direction, shift = axis @ pose.rotation, axis @ pose.translation
            if (solid.corners @ direction).max() + shift >= low:
                rows.append(
                    slab(solid.edges, direction, low - shift, high - shift) @ pose.rotation.T + pose.translation
                )
        return np.concatenate(rows)

    def _get_frame(self, link: str) -> pin.Frame:
        return self._model.frames[self._model.getFrameId(link, pin.BODY)]
