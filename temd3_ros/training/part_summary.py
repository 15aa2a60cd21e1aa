"""What a skill file's part was understood to be, as text and as a picture, for the user to check before training."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from temd3_ros.core.spaces import Array
from temd3_ros.core.storage import writing
from temd3_ros.scene.part import Part, Span
from temd3_ros.scene.shape import AXES, compute_axial_rotations, describe_direction, describe_size
from temd3_ros.tasks.skills.definition import Definition
from temd3_ros.tasks.skills.place import Place

PICTURE_FILE = "part.png"
_VIEWS = {"From above": (0, 1), "From the side": (0, 2), "From the end": (1, 2)}  # each view's two part axes
_FINGER_LENGTH = 0.04  # m, as drawn
_AXIS_COLOURS = {"x": "tab:red", "y": "tab:green", "z": "navy"}


def describe_part(definition: Definition) -> list[str]:
    """Return one line each for the size, mass, symmetry, resting face and grasp."""
    part = definition.part
    shape = part.shape
    size = describe_size(np.ptp(np.concatenate(_compute_solids(part)), axis=0))
    spread = f", ±{max(part.spread):.0%}" if any(part.spread) else ""
    x, y, z = np.round(1000 * _to_model_frame(part, np.array(part.centre_of_mass)), 1) + 0.0
    lines = {
        "Size": f"{size}{spread} (length, width, height); a {shape.kind.replace('_', ' ')}",
        "Mass": f"{_describe_mass(part.mass)}, centred at ({x:g}, {y:g}, {z:g}) mm in the model's frame",
        "Symmetry": _describe_symmetry(part),
    }
    if definition.skill != "insert":
        lines["Rests"] = _describe_resting_face(part)
    if definition.skill == "place":
        distance = math.dist(shape.grasp, part.centre_of_mass[:2])
        depth = part.height / 2 - Place(definition).grasp_height
        lines["Grasp"] = (
            f"across {1000 * shape.width:.1f} mm, {1000 * distance:.0f} mm from the centre of mass, "
            f"with the fingertips {1000 * depth:.0f} mm below the top"
        )
    return [f"{label + ':':10}{text}" for label, text in lines.items()]


def save_part_picture(definition: Definition, path: Path) -> None:
    """Draw three orthographic views of the collision geometry, with the fingers and the model's axes."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(11, 5), layout="constrained")
    figure.suptitle("\n".join(describe_part(definition)), x=0.02, ha="left", family="monospace", fontsize=9)
    for plot, (title, axes) in zip(figure.subplots(1, len(_VIEWS)), _VIEWS.items(), strict=True):
        _draw_view(plot, definition, list(axes))
        plot.set(title=title, xlabel="mm", aspect="equal", adjustable="datalim")
    handles, labels = figure.axes[-1].get_legend_handles_labels()
    legend = dict(zip(labels, handles, strict=True))
    figure.legend(legend.values(), legend.keys(), loc="outside lower center", ncols=len(legend))
    with writing(path):
        figure.savefig(path, dpi=100)


def _draw_view(plot: Any, definition: Definition, axes: list[int]) -> None:
    part = definition.part
    for finger in _compute_fingers(definition):
        _draw_convex(plot, 1000 * finger[:, axes], facecolor="0.6", alpha=0.5, zorder=2, label="fingers")
    for solid in _compute_solids(part):
        _draw_convex(plot, 1000 * solid[:, axes], facecolor="lightskyblue", edgecolor="steelblue", label="part")
    if axes[1] == 2 and definition.skill != "insert":
        plot.axhline(-1000 * part.height / 2, color="saddlebrown", label="table")
    centre = 1000 * np.array(part.centre_of_mass)[axes]
    for (name, colour), direction in zip(_AXIS_COLOURS.items(), part.origin.rotation, strict=True):
        end = centre + 400 * min(part.shape.size) * direction[axes]
        plot.plot(*np.transpose([centre, end]), color=colour, linewidth=2, zorder=3, label=f"model's +{name}")
    plot.plot(*centre, "ko", zorder=4, label="centre of mass")


def _draw_convex(plot: Any, points: Array, **style: Any) -> None:
    """Fill the convex hull of (n, 2) `points`, sampled every degree."""
    angles = np.radians(np.arange(360) + 0.5)
    plot.fill(*points[(points @ [np.cos(angles), np.sin(angles)]).argmax(axis=0)].T, **style)


def _compute_solids(part: Part) -> list[Array]:
    """Return the (n, 3) vertices of each convex solid, in the part frame."""
    shape = part.shape
    if shape.pieces:
        return [np.array(piece) for piece in shape.pieces]
    half = np.array(shape.size) / 2
    if shape.kind == "box":
        return [_compute_box_vertices(-half, half)]
    rim = compute_axial_rotations(0, axis=2 if shape.kind == "cylinder" else 0) @ (half * [1, 0, 1])
    return [np.concatenate([rim, -rim])]


def _compute_fingers(definition: Definition) -> list[Array]:
    if definition.skill != "place":
        return []
    shape = definition.part.shape
    width, thickness = definition.tooling.finger_size
    finger = _compute_box_vertices(
        np.array([-width / 2, shape.width / 2, 0]), np.array([width / 2, shape.width / 2 + thickness, _FINGER_LENGTH])
    )
    return [finger * [1, side, 1] + [*shape.grasp, Place(definition).grasp_height] for side in (1, -1)]


def _compute_box_vertices(low: Array, high: Array) -> Array:
    return np.where(list(np.ndindex(2, 2, 2)), high, low)


def _to_model_frame(part: Part, point: Array) -> Array:
    return part.origin.position + part.origin.rotation @ point


def _describe_mass(mass: Span) -> str:
    return f"{mass.low:.3g} to {mass.high:.3g} kg" if mass.spread else f"{mass.low:.3g} kg"


def _describe_symmetry(part: Part) -> str:
    shape = part.shape
    vertical = {0: "round", 1: "none"}.get(shape.symmetry) or f"the same every {360 / shape.symmetry:.4g}°"
    turns_over = shape.kind != "mesh" or shape.tilt_symmetries
    return f"{vertical} about the vertical" + ("; the same when turned over" if turns_over else "")


def _describe_resting_face(part: Part) -> str:
    up = np.array(part.shape.up)
    axis = np.array(max(AXES.values(), key=lambda axis: up @ axis))
    tilt = math.degrees(math.acos(min(up @ axis, 1)))
    levelling = f", tilted {tilt:.1f}° to lie level" if tilt >= 0.1 else ""
    return f"on its {describe_direction(-axis)} side, with {describe_direction(axis)} up{levelling}; `up` changes that"
