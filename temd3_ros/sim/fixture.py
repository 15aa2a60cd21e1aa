"""A peg that is fixed to a tool, and a block with its hole, in a MuJoCo model. Neither has a chamfer."""

import math
from typing import Any

import mujoco
import numpy as np

from temd3_ros.core.spaces import Array
from temd3_ros.scene.world import Pose, about_z
from temd3_ros.sim.part_model import PART_COLOUR
from temd3_ros.tasks.skills.insert import FLOOR, Insert

BLOCK = "temd3_block"
PEG = "temd3_peg"
_WALL = 0.02  # m
_SIDES = 24  # of a round hole
_COLOUR = (0.55, 0.55, 0.6, 1)
_PEG_BIT = 4  # of the contact masks: the peg meets the block and the bench, and not the fingers that hold it
# About 500 N/mm, as of a peg in metal fingers. Any stiffer, and a sliding contact chatters at this timestep.
_STIFF = {"solref": [0.008, 1], "solimp": [0.8, 0.8, 0.001, 0.5, 2], "priority": 2, "condim": 3}


def add_peg(body: Any, skill: Insert, tool: Pose) -> None:
    """`tool` is the upright tool point's pose in the body's frame."""
    (x, y, length), shape = skill.peg.shape.size, skill.peg.shape.kind
    centre = tool * Pose.upright(np.array([0, 0, length / 2 - skill.reach]))
    body.add_geom(
        name=PEG,
        type=mujoco.mjtGeom.mjGEOM_BOX if shape == "box" else mujoco.mjtGeom.mjGEOM_CYLINDER,
        size=[x / 2, y / 2, length / 2] if shape == "box" else [x / 2, length / 2, 0],
        pos=centre.position,
        quat=np.roll(centre.quaternion, 1),
        rgba=PART_COLOUR,
        density=0,
        contype=_PEG_BIT,
        conaffinity=0,
        friction=[skill.peg.friction.middle, 0, 0],
        **_STIFF,
    )


def add_block(parent: Any, skill: Insert) -> None:
    """Its origin is the middle of the hole's mouth."""
    block, depth = parent.add_body(name=BLOCK), skill.hole.depth
    half = skill.half_size + skill.hole.clearance
    boxes = [([0, 0, -depth - FLOOR / 2], [*(half + _WALL), FLOOR / 2], 0.0)]
    for index in range(count := _SIDES if skill.is_round else 4):
        angle, (inward, along) = 2 * math.pi * index / count, half[:: -1 if index % 2 else 1]
        along = (inward + _WALL) * math.tan(math.pi / count) if skill.is_round else along + _WALL * (index % 2)
        boxes.append((about_z(angle) @ [inward + _WALL / 2, 0, -depth / 2], [_WALL / 2, along, depth / 2], angle))
    for centre, size, angle in boxes:
        geom = block.add_geom(type=mujoco.mjtGeom.mjGEOM_BOX, pos=centre, size=size, rgba=_COLOUR)
        geom.quat, geom.contype, geom.conaffinity = [math.cos(angle / 2), 0, 0, math.sin(angle / 2)], 0, _PEG_BIT | 1


def put_block(model: Any, mouth: Pose) -> None:
    block = model.body(BLOCK)
    block.pos, block.quat = mouth.position, np.roll(mouth.quaternion, 1)


def block_force(model: Any, data: Any) -> Array:
    """After `mj_rnePostConstraint`."""
    return data.cfrc_ext[model.body(BLOCK).id, 3:]
