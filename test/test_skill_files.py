"""Skill files: what they may say, what is refused, and the shapes that come of them."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import trimesh
from rig import PARTS

from temd3_ros.scene.world import Pose
from temd3_ros.sim.hand_scene import HandScene
from temd3_ros.tasks.skills.definition import load_definition

CLEAN = "skill: place\nobject: {box: [0.09, 0.04, 0.04], mass: 0.1}\narm: panda\n"


def defined(text, name="part.yaml"):
    Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return load_definition(Path(name).absolute())


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        "---\n# my part\nskill: 'place'\nobject:\n  box:\n  - 9e-2\n  - .04\n  - '0.04'\n  mass: 1e-1\narm: panda\n\n",
        CLEAN.replace("[0.09, 0.04, 0.04]", "'0.09, 0.04, 0.04'").replace("0.1}", "{low: 0.1, high: 0.1}}"),
        CLEAN.replace("place", "Place").replace("panda", "Panda"),
        CLEAN + "tolerance:\ncamera:\n",
    ],
)
def test_a_file_as_people_save_and_type_it_gives_the_same_skill(text):
    assert defined(text) == defined(CLEAN)


@pytest.mark.parametrize(
    "text, cause",
    [
        ("skill: place\nobject: {box: [0.1, 0.09, 0.04]}\narm: panda", "too wide for the gripper: 90 mm"),
        ("skill: place\nobject: {box: [0.05, {low: 0.04, high: 0.2}, 0.04], mass: 40}", "kilograms, not grams"),
        ("skill: place\nobject: {box: [0.05, 0.05, 0.05], mass: 3.5}\narm: panda", "`payload` is 3 kg"),
        ("skill: place\nobject: {box: [0.05, 0.05, 0.05], mass: 5}", "`force` of 40 N"),
        ("skill: place\nobject: {box: [90, 40, 40]}", "not millimetres"),
        ("skill: place\nobject: {cylinder: {diameter: 4, height: 6}}", "not millimetres"),
        ("skill: place\nobject: {box: [0.05, 0.05, 0.004]}", "too thin"),
        ("skill: place\nobject: {box: [0.05, 0.05, -0.05]}", "greater than 0"),
        ("skill: place\nobject: {box: [0.05, 0.05]}", "object.box"),
        ("skill: place\nobject: {mass: 0.1}", "give one of"),
        ("skill: place\nobject: {box: [0.05, 0.05, 0.05], mas: 1}", "Did you mean 'mass'"),
        ("skill: place\nobject: {box: [0.05, 0.05, 0.05]}\narm: ur5", "needs a gripper"),
        ("skill: place\nobject: {box: [0.05, 0.05, 0.05]}\narm: pand", "Did you mean 'panda'"),
        ("skill: place\nobject: {box: [0.05, 0.05, 0.05]}\ntolerance: {distance: 10}", "not millimetres"),
        ("skill: push\nobject: {box: [0.05, 0.05, 0.1]}", "too tall to push"),
        ("skill: throw\nobject: {box: [0.05, 0.05, 0.05]}", "'place', 'push' or 'insert'"),
        ("skill: place\nobject: {mesh: bracket.obj}", "add `scale: 0.001`"),
        ("skill: place\nobject: {mesh: absent.stl}", "cannot read"),
        ("skill: place\nobject: {mesh: cut.stl}", "cut.stl is truncated"),
        ("skill: place\nobject: {mesh: text.obj}", "holds no solid"),
        ("skill: place\nobject: {mesh: pointer.stl}", "Git LFS"),
        ("skill: place\nobject: {mesh: flat.stl}", "mm thick"),
        ("skill: place\nobject: {mesh: tilted.stl}", "would topple"),
        ("skill: place\nobject: {mesh: tube.stl}", "is not closed"),
        ("skill: place\nobject: {mesh: part.step}", "holds no solid in STEP format"),
        ("skill: place\nobject: {mesh: part.sldprt}", "STL, OBJ, PLY, STEP, 3MF or GLB"),
        ("skill: place\nobject: {box: [0.05, 0.003, 0.02]}", "too narrow for the gripper: 3 mm"),
        ("skill: place\nobject: {box: [0.05, 0.05, 0.05], up: w}", "one of x, y, z"),
        ("skill: place\nobject: {box: [0.05, 0.05, 0.05], up: [0, 1, 1]}", "the `up` of a box"),
        ("skill: place\nobject: {box: [0.05, 0.05, 0.05], centre_of_mass: [20, 0, 0]}", "outside the part"),
        ("skill: place\nobject: {mesh: bracket.obj, scale: 0.001, centre_of_mass: [20, 0, 0]}", "does not contain"),
        (
            "skill: place\nobject: {cylinder: {diameter: 0.04, height: 0.1}, up: x, centre_of_mass: [0, 0.01, 0]}",
            "would roll",
        ),
        ("skill: insert\nobject: {box: [0.02, 0.02, 0.06], up: y}", "has no `up`"),
    ],
)
def test_a_skill_that_cannot_work_is_refused_before_anything_trains(refused, text, cause):
    shutil.copy(PARTS / "bracket.obj", ".")
    box = trimesh.creation.box([0.05, 0.03, 0.04])
    Path("cut.stl").write_bytes(box.export(file_type="stl")[:300])
    tube = trimesh.creation.cylinder(0.02, 0.04)
    trimesh.Trimesh(tube.vertices, tube.faces[np.abs(tube.face_normals[:, 2]) < 0.5]).export("tube.stl")
    for name in ("text.obj", "part.step"):
        Path(name).write_text("<html>Not found</html>")
    Path("pointer.stl").write_text("version https://git-lfs.github.com/spec/v1\noid sha256:0\n")
    box.copy().apply_scale([1, 1, 1e-6]).export("flat.stl")
    box.apply_transform(trimesh.transformations.rotation_matrix(0.3, [1, 0, 0])).export("tilted.stl")
    Path("part.yaml").write_text(text)
    assert cause in refused("train", "--task", "part.yaml") and not Path("runs").exists()


@pytest.mark.parametrize(
    "solid, symmetry, width",
    [
        ("box: [0.04, 0.09, 0.03]", 2, 0.04),
        ("box: [0.04, 0.04, 0.03]", 4, 0.04),
        ("cylinder: {diameter: 0.05, height: 0.03}", 0, 0.05),
        ("mesh: nut.stl", 6, 0.05 * np.cos(np.pi / 6)),
        ("mesh: slab.ply", 2, 0.03),
    ],
)
def test_symmetry_and_the_grasp_follow_from_the_shape(solid, symmetry, width):
    trimesh.creation.cylinder(0.025, 0.02, sections=6).export("nut.stl")
    slab = trimesh.creation.box([0.03, 0.08, 0.02], trimesh.transformations.rotation_matrix(0.5, [0, 0, 1], [1, 0, 0]))
    slab.export("slab.ply")
    shape = defined(f"skill: place\nobject: {{{solid}}}").part.shape
    assert (shape.symmetry, shape.grasp) == (symmetry, (0, 0)) and shape.width == pytest.approx(width, abs=5e-4)


def test_a_concave_mesh_collides_as_its_shape_and_is_grasped_across_a_leg():
    definition = load_definition(PARTS / "bracket.yaml")
    part, scene = definition.part, HandScene(definition.part, definition.tooling, grasps=False)
    assert part.shape.symmetry == 1 and part.shape.width == pytest.approx(0.025, abs=1e-3)

    def shoved(x):
        """By a tip that comes in along the bracket's own y, to 15 mm inside its hull."""
        start = Pose.upright(np.zeros(3)) * part.origin
        scene.reset(scene.part.specimen, start, np.array([x, 0.1, 0.008, 0]), 0.004)
        scene.move(np.array([x, 0.032, 0.008, 0]))
        return np.linalg.norm(scene.part.pose(scene.data).position - start.position)

    assert shoved(0.04) < 5e-4 and shoved(0.012) > 0.01


def test_a_detailed_mesh_keeps_its_size_its_hollows_and_its_symmetry():
    knob = trimesh.creation.cylinder(0.025, 0.04, sections=5000)
    knob.vertices[:, :2] *= 1 + 0.15 * np.cos(6 * np.arctan2(*knob.vertices[:, 1::-1].T))[:, None]
    knob.export("knob.stl")
    shape = defined("skill: place\nobject: {mesh: knob.stl}").part.shape
    radii = np.linalg.norm(shape.outline, axis=1)
    assert shape.symmetry == 6 and shape.size[2] == pytest.approx(0.04, abs=5e-4)
    assert radii.max() == pytest.approx(0.02875, abs=1e-3) and radii.min() < 0.024


def test_training_varies_the_part_around_what_the_file_says():
    part = defined("skill: place\nobject: {box: [0.03, {low: 0.06, high: 0.1}, 0.04], mass: 0.2}").part
    drawn = [part.draw(np.random.default_rng(seed), 0.05, 0.3) for seed in range(300)]
    sizes, masses = np.array([one.scale * part.shape.size for one in drawn]), [one.mass for one in drawn]
    np.testing.assert_allclose([sizes.min(0), sizes.max(0)], [[0.06, 0.0285, 0.038], [0.1, 0.0315, 0.042]], atol=1e-3)
    assert (min(masses), max(masses)) == pytest.approx((0.14, 0.26), abs=0.005)
