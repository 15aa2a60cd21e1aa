"""Coulomb friction between a simulated peg and the fingers that grip it.

The peg is a geom of the tool's link. Whenever the load on it exceeds what friction holds, the geom is moved by the
excess over the contact stiffness, which is the return mapping of an elastic-plastic element.
"""

from typing import Any

import mujoco
import numpy as np

from temd3_ros.core.spaces import Array
from temd3_ros.scene.profile import Gripper
from temd3_ros.scene.world import Pose, from_rpy
from temd3_ros.sim.fixture import BLOCK, PEG
from temd3_ros.tasks.skills.insert import Insert

_PAD_FRICTION = 0.8
_PAD_RADIUS = 0.007  # m: the effective lever of the friction torque
_STIFFNESS = 1e6  # N/m, above the contact's, so that each step slips by less than the penetration
_RELEASE_GAP = 0.002  # m beyond the peg's width, at which the fingers have let go


class PegGrip:
    """Slip is along the upright tool's x and z (m) and about its y (rad); the fingers constrain the rest."""

    def __init__(self, model: Any, skill: Insert, gripper: Gripper) -> None:
        self._model = model
        self._geom = model.geom(PEG)
        self._block = model.body(BLOCK).id
        self._gripper = gripper
        self._width = skill.peg.shape.width
        rotation = np.empty(9)
        mujoco.mju_quat2Mat(rotation, self._geom.quat)
        self._nominal = Pose(self._geom.pos.copy(), rotation.reshape(3, 3))
        self._pivot = np.array([0, 0, (skill.peg.height - skill.max_slip) / 2])  # in the peg's frame
        self._half_length = skill.peg.height / 2
        self._lever = skill.peg.height - skill.max_slip / 2
        max_force = 2 * _PAD_FRICTION * gripper.force
        self._max_load = np.array([max_force, max_force, max_force * _PAD_RADIUS])
        self._contact_type = int(self._geom.contype[0])
        self._geom.sameframe = mujoco.mjtSameFrame.mjSAMEFRAME_NONE
        model.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_MIDPHASE  # its bounding boxes would not follow the peg
        self.slip = np.zeros(3)  # x, z, pitch

    def reset(self) -> None:
        self._geom.contype, self._geom.rgba[3] = self._contact_type, 1
        self.displace(-self.slip)

    def displace(self, change: Array) -> None:
        self.slip = self.slip + change
        pose = self._nominal * self._get_slip_pose()
        self._geom.pos = pose.position
        mujoco.mju_mat2Quat(self._geom.quat, pose.rotation.ravel())

    def get_end_offset(self) -> Array:
        """Return the displacement of the peg's end by the slip, in the upright tool's frame."""
        end = Pose.upright(np.array([0, 0, -self._half_length]))
        return (self._get_slip_pose() * end).position - end.position

    def update(self, data: Any, finger_position: float) -> None:
        """Call after `mj_rnePostConstraint`. A released peg stays behind, so it leaves the simulation."""
        if self._gripper.compute_opening(finger_position) * self._gripper.gap > self._width + _RELEASE_GAP:
            self._geom.contype, self._geom.rgba[3] = 0, 0
            return
        torque, force = -data.cfrc_ext[self._block].reshape(2, 3)  # on the peg, about the tree's centre of mass
        if not data.ncon or not force.any():
            return
        geom = data.geom(self._geom.id)
        rotation = geom.xmat.reshape(3, 3)
        lever = data.subtree_com[self._model.body_rootid[self._block]] - geom.xpos - rotation @ self._pivot
        load = np.append((force @ rotation)[::2], (torque + np.cross(lever, force)) @ rotation[:, 1])
        excess = load - load.clip(-self._max_load, self._max_load)
        if excess.any():
            self.displace(excess / _STIFFNESS / [1, 1, self._lever**2])

    def _get_slip_pose(self) -> Pose:
        rotation = from_rpy(np.array([0, self.slip[2], 0]))
        return Pose(np.array([self.slip[0], 0, self.slip[1]]) + self._pivot - rotation @ self._pivot, rotation)
