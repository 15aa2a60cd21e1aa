"""Small descriptions of arms, with the quirks of vendors' own."""

from pathlib import Path

import numpy as np

from temd3_ros.cli.main import main

FINGER, PALM = '<box size="0.02 0.01 0.07"/>', '<box size="0.05 0.11 0.02"/>'
ROD = '<cylinder radius="0.025" length="0.24"/>'
TURNS = 'lower="-3" upper="3" effort="80" velocity="2"'
MIMIC = '<mimic joint="left"/>'
INERTIAL = '<inertial><mass value="0.3"/><inertia ixx="1e-3" iyy="1e-3" izz="1e-3" ixy="0" ixz="0" iyz="0"/></inertial>'
PROFILE = """urdf: toy.urdf
joints: [pan, lift, elbow, twist, flex, roll]
home: [0, 0.65, 1.8, 0, 0.6916, 0]
tool_frame: palm
tool_offset: 0.11
tip_length: 0.01
gripper: {joints: [left], open: 0.04, gap: 0.08, finger_size: [0.02, 0.01], topic: fingers/joint_trajectory}
table: {centre: [0.42, 0, 0]}
workspace: {low: [0.25, -0.25, 0], high: [0.62, 0.25, 0.3]}
"""


def link(name, shape="", at="0 0 0"):
    collision = shape and f'<collision><origin xyz="{at}"/><geometry>{shape}</geometry></collision>'
    return f'<link name="{name}">{INERTIAL}{collision}</link>'


def joint(name, parent, child, at="0 0 0", axis="0 0 1", kind="revolute", limit=TURNS, more="", rpy="0 0 0"):
    return (
        f'<joint name="{name}" type="{kind}"><parent link="{parent}"/><child link="{child}"/>'
        f'<origin xyz="{at}" rpy="{rpy}"/><axis xyz="{axis}"/><limit {limit}/>{more}</joint>'
    )


def sliding(opposite=False):
    stroke = 'lower="{}" upper="{}" effort="70" velocity="0.1"'.format
    right = ("0 1 0", "prismatic", stroke(-0.04, 0)) if opposite else ("0 -1 0", "prismatic", stroke(0, 0.04), MIMIC)
    return (
        link("left_pad", FINGER, "0 0.005 0.035")
        + link("right_pad", FINGER, "0 -0.005 0.035")
        + joint("left", "palm", "left_pad", "0 0 0.05", "0 1 0", "prismatic", stroke(0, 0.04))
        + joint("right", "palm", "right_pad", "0 0 0.05", *right)
    )


def turning():
    """A parallelogram on each side, far too strong, and open at 0."""
    limit, text = 'lower="0" upper="0.8" effort="1000" velocity="1"', ""
    for name, side in (("left", 1), ("right", -1)):
        knuckle = f"0 {side * 0.055 * np.sin(0.8)} {0.055 * np.cos(0.8)}"
        text += link(f"{name}_knuckle") + link(f"{name}_pad", '<box size="0.02 0.01 0.04"/>', f"0 {side * 0.005} 0.02")
        text += joint(name, "palm", f"{name}_knuckle", "0 0 0.04", f"{side} 0 0", limit=limit, more=MIMIC * (side < 0))
        text += joint(f"{name}_tip", f"{name}_knuckle", f"{name}_pad", knuckle, f"{-side} 0 0", limit=limit, more=MIMIC)
    return text


def one_jaw():
    return (
        link("fixed_pad", FINGER, "0 -0.035 0.085")
        + link("pad", FINGER, "0 -0.025 0.035")
        + joint("mount", "palm", "fixed_pad", kind="fixed")
        + joint(
            "jaw", "palm", "pad", "0 0 0.05", "0 1 0", "prismatic", 'lower="0" upper="0.07" effort="70" velocity="1"'
        )
    )


def arm(hand=None, five=False):
    return (
        link("turret")
        + link("upper", ROD, "0 0 0.18")
        + link("fore", ROD, "0 0 0.18")
        + link("cuff")
        + link("wrist")
        + link("palm", PALM, "0 0 0.04")
        + joint("pan", "base_link", "turret", "0 0 0.33", more="<!--pan-->")
        + joint("lift", "turret", "upper", axis="0 1 0")
        + joint("elbow", "upper", "fore", "0 0 0.36", "0 1 0")
        + joint("twist", "fore", "cuff", "0 0 0.36", kind="fixed" if five else "revolute")
        + joint("flex", "cuff", "wrist", axis="0 1 0")
        + joint("roll", "wrist", "palm", "0 0 0.04")
        + (sliding() if hand is None else hand)
    )


def robot(more="", **options):
    return f'<robot name="toy">{link("base_link")}{arm(**options)}{more}</robot>'


def second_arm():
    text = arm().replace('name="', 'name="b_').replace('link="', 'link="b_').replace('joint="', 'joint="b_')
    return link("b_base_link") + joint("b_mount", "base_link", "b_base_link", "0 1.2 0", kind="fixed") + text


def box_mesh(path, size=(0.02, 0.01, 0.07), unit=1.0):
    """In the format that its name asks for. Returns a URDF's tag for it."""
    import trimesh

    path = Path(path)
    path.parent.mkdir(exist_ok=True, parents=True)
    cube = trimesh.creation.box()
    corners, faces = cube.vertices * size / unit, cube.faces
    if path.suffix != ".dae":
        trimesh.Trimesh(corners, faces, process=False).export(path)
        return f'<mesh filename="{path}"/>'
    axes = "".join(f'<param name="{axis}" type="float"/>' for axis in "XYZ")
    path.write_text(
        f'<COLLADA version="1.4.1"><asset><unit name="u" meter="{unit}"/><up_axis>Z_UP</up_axis></asset>'
        '<library_geometries><geometry id="box"><mesh><source id="xyz"><float_array id="all" count="24">'
        f'{" ".join(map(str, corners.flat))}</float_array><technique_common><accessor source="#all" count="8" '
        f'stride="3">{axes}</accessor></technique_common></source><vertices id="corners"><input semantic="POSITION" '
        'source="#xyz"/></vertices><triangles count="12"><input semantic="VERTEX" source="#corners" offset="0"/>'
        f"<p>{' '.join(map(str, faces.flat))}</p></triangles></mesh></geometry></library_geometries>"
        '<library_visual_scenes><visual_scene id="scene"><node><instance_geometry url="#box"/></node></visual_scene>'
        '</library_visual_scenes><scene><instance_visual_scene url="#scene"/></scene></COLLADA>'
    )
    return f'<mesh filename="{path}"/>'


def by_hand(urdf, more="", name="toy"):
    """A profile as a person wrote it, with `more` replacing its lines. Returns its path."""
    keys = {line.partition(":")[0] for line in more.splitlines()}
    lines = [line for line in PROFILE.splitlines() if line.partition(":")[0] not in keys]
    Path(f"{name}.urdf").write_text(urdf)
    Path(f"{name}.yaml").write_text("\n".join([*lines, more]).replace("toy.urdf", f"{name}.urdf"))
    return f"{name}.yaml"


def by_command(urdf, *words, table=(0.42, 0, 0)):
    Path("toy.urdf").write_text(urdf)
    assert main(["arm", "--urdf", "toy.urdf", "--table", *map(str, table), "--out", "toy.yaml", *words]) == 0
    return "toy.yaml"
