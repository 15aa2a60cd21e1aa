"""Parts as CAD programs and scanners save them: their size, symmetry, resting face, grasp and centre of mass."""

import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
import shapely
import trimesh
from part_models import make_prism, write_binary_ply, write_obj, write_step
from rig import Rig
from trimesh.creation import box, cylinder, revolve
from trimesh.transformations import rotation_matrix

from temd3_ros.core.errors import Temd3Error
from temd3_ros.core.resources import find_model
from temd3_ros.core.storage import read_info
from temd3_ros.scene.mesh_file import read_triangles
from temd3_ros.scene.world import Pose, about_z, from_rpy
from temd3_ros.sim.hand_scene import HandScene
from temd3_ros.tasks.skills.definition import load_definition
from temd3_ros.tasks.task import Task
from temd3_ros.training.part_summary import describe_part, save_part_picture

SIZE = (0.06, 0.04, 0.03)
L_OUTLINE = np.array([(70, 0), (70, 20), (20, 20), (20, 60), (0, 60), (0, 0)]) / 1000


def load_skill(keys, skill="place"):
    Path("part.yaml").write_text(f"skill: {skill}\narm: panda\nobject: {{{keys}}}")
    return load_definition(Path("part.yaml").absolute())


def load_part(keys):
    return load_skill(keys).part


def assert_is_the_box(part):
    assert part.shape.size == pytest.approx(SIZE, abs=2e-5)
    assert part.shape.volume == pytest.approx(np.prod(SIZE), rel=1e-3)
    assert part.shape.symmetry == 2


def compute_seen_rotation(part, model_rotation):
    """Return the part frame's rotation, as the camera guard derives it from a reported rotation of the model."""
    return part.nearest(model_rotation @ part.origin.rotation, np.eye(3))


@pytest.mark.parametrize("name, write", [("l.obj", write_obj), ("l.ply", write_binary_ply)])
def test_concave_polygons_among_quads_keep_their_notch(name, write):
    write(name, *make_prism(L_OUTLINE, 0.02))
    shape = load_part(f"mesh: {name}").shape
    assert shapely.Polygon(shape.outline).area == pytest.approx(2200e-6, rel=0.002)
    assert sum(shapely.Polygon(section).area for section in shape.sections) == pytest.approx(2200e-6, rel=0.01)
    assert shape.width == pytest.approx(0.02, abs=1e-4)


def test_a_barrel_is_round_and_keeps_its_width():
    heights = np.linspace(0, 60, 9)
    profile = np.vstack([(0, 0), np.c_[20 + 6 * np.sin(heights * np.pi / 60), heights], (0, 60)])
    revolve(profile / 1000, sections=48).export("barrel.stl")
    shape = load_part("mesh: barrel.stl").shape
    assert shape.symmetry == 0
    assert shape.width == pytest.approx(0.052, rel=0.002)
    assert np.ptp(np.concatenate(shape.pieces), axis=0) == pytest.approx([0.052, 0.052, 0.06], rel=0.002)


def test_a_box_mesh_has_the_symmetries_of_the_same_box():
    box([0.09, 0.04, 0.04]).export("box.stl")
    parts = [load_part("mesh: box.stl"), load_part("box: [0.09, 0.04, 0.04]")]
    for angles in np.random.default_rng(0).uniform(-np.pi, np.pi, (20, 3)):
        np.testing.assert_allclose(*(compute_seen_rotation(part, from_rpy(angles)) for part in parts), atol=1e-4)
    unsymmetric = load_part("mesh: box.stl, symmetric: false")
    assert unsymmetric.shape.symmetry == 1
    assert compute_seen_rotation(unsymmetric, np.diag([1, -1, -1]))[2, 2] == pytest.approx(-1)


@pytest.mark.parametrize("keys", ["cylinder: {diameter: 0.04, height: 0.1}, up: y", "mesh: bottle.stl, up: y"])
def test_a_lying_round_part_is_upright_at_any_roll_and_heading(keys):
    revolve(np.array([(0, 0), (20, 0), (20, 80), (8, 90), (8, 100), (0, 100)]) / 1000).export("bottle.stl")
    part = load_part(keys)
    assert (part.height, part.shape.width) == pytest.approx((0.04, 0.04), abs=3e-4)
    for roll, heading in [(1.0, 0.3), (2.5, np.pi / 2), (-2.0, -np.pi / 2), (0.7, np.pi)]:
        reported = from_rpy(np.array([np.pi / 2, 0, heading])) @ about_z(roll)
        seen = compute_seen_rotation(part, reported)
        assert seen[2, 2] > 0.99
        assert abs(seen[:, 0] @ reported[:, 2]) > 0.999


def test_small_holes_debris_and_t_junctions_are_repaired():
    solid = box(SIZE)
    fine = solid.subdivide().subdivide()
    is_top = solid.face_normals[:, 2] > 0.5
    keeps = fine.face_normals[:, 2] < 0.5
    keeps[np.flatnonzero(keeps)[[3, 70]]] = False
    speck = box([0.001] * 3).apply_translation([0.05, 0, 0]).triangles
    triangles = np.concatenate([solid.triangles[is_top], fine.triangles[keeps], speck])
    trimesh.Trimesh(**trimesh.triangles.to_kwargs(triangles)).export("scan.stl")
    assert_is_the_box(load_part("mesh: scan.stl"))


def test_inverted_and_inconsistent_normals_are_repaired():
    solid = box(SIZE)
    faces = np.concatenate([solid.faces[:3], solid.faces[3:, ::-1]])
    trimesh.Trimesh(solid.vertices, faces).export("inverted.stl")
    assert_is_the_box(load_part("mesh: inverted.stl"))


def test_an_inverted_body_adds_its_volume_and_a_cavity_subtracts_its_own():
    cavity = box([0.01] * 3)
    boss = box([0.02] * 3).apply_translation([0, 0, 0.0251])
    cavity.invert()
    boss.invert()
    (box(SIZE) + cavity + boss).export("assembly.stl")
    assert load_part("mesh: assembly.stl").shape.volume == pytest.approx(np.prod(SIZE) - 0.01**3 + 0.02**3, rel=1e-3)


def test_a_tilted_scan_is_laid_on_its_face_and_keeps_its_frame():
    tilt = rotation_matrix(0.052, [0, 1, 0], [0.1, 0, 0])
    box(SIZE).apply_transform(tilt).export("tilted.stl")
    part = load_part("mesh: tilted.stl")
    assert_is_the_box(part)
    np.testing.assert_allclose(part.origin.position, tilt[:3, 3], atol=2e-5)
    np.testing.assert_allclose(part.origin.rotation[:, 2], tilt[:3, 2], atol=1e-5)


def test_a_part_that_would_topple_is_told_an_up_that_works():
    box(SIZE).apply_transform(rotation_matrix(0.6, [1, 0, 0])).export("leaning.stl")
    with pytest.raises(Temd3Error, match="would topple") as error:
        load_part("mesh: leaning.stl")
    assert_is_the_box(load_part(f"mesh: leaning.stl, {str(error.value).split('`')[-2]}"))


def test_engraving_does_not_add_pieces():
    cube = box([0.02] * 3)
    for angle in (0.6, -0.6):
        cube = cube.difference(
            box([0.013, 0.002, 0.002], rotation_matrix(angle, [0, 0, 1])).apply_translation([0, 0, 0.01])
        )
    cube.export("cube.stl")
    assert [len(piece) for piece in load_part("mesh: cube.stl").shape.pieces] == [8]


@pytest.mark.parametrize("count, trailer", [(0, b""), (5, b""), (99, b""), (12, b"\r\n"), (12, bytes(100))])
def test_a_binary_stl_with_a_wrong_count_or_trailing_bytes_is_read(count, trailer):
    content = box(SIZE).export(file_type="stl")
    Path("box.stl").write_bytes(b"solid".ljust(80) + count.to_bytes(4, "little") + content[84:] + trailer)
    assert_is_the_box(load_part("mesh: box.stl"))


def test_inches_are_advised_as_inches():
    box([2, 1.5, 1]).export("inches.stl")
    with pytest.raises(Temd3Error, match=r"m\. If it is in inches, add `scale: 0\.0254` \(50\.8 x 38\.1 x 25\.4 mm\)"):
        load_part("mesh: inches.stl")


def test_a_wide_oval_is_not_grasped_across_its_tip():
    cylinder(0.04, 0.02, sections=64).apply_scale([1.3, 1, 1]).export("oval.stl")
    assert load_part("mesh: oval.stl").shape.width > 0.075  # a chord near the tip would fit in 68 mm


@pytest.mark.parametrize("offset", [(0.1, 0, 0), (0.025, 0.025, 0)])
def test_two_parts_in_one_file_are_refused(offset):
    write_obj("l.obj", *make_prism(L_OUTLINE, 0.02))
    bracket = trimesh.Trimesh(**trimesh.triangles.to_kwargs(read_triangles(Path("l.obj").read_bytes(), ".obj")))
    (bracket + bracket.copy().apply_translation(offset)).export("plate.stl")
    with pytest.raises(Temd3Error, match="2 separate bodies"):
        load_part("mesh: plate.stl")


@pytest.mark.parametrize("unit, metres", [("millimetre", 0.001), ("inch", 0.0254)])
def test_a_step_file_has_the_units_that_it_states(unit, metres, capfd):
    outline = np.array([(0, 0), (1, 0), (1, 1), (0, 1)]) * SIZE[:2]
    write_step("box.STEP", *make_prism(outline / metres, SIZE[2] / metres), unit)
    assert_is_the_box(load_part("mesh: box.STEP"))
    assert not capfd.readouterr().out


@pytest.mark.parametrize("unit, metres", [("millimeter", 0.001), ("inch", 0.0254)])
def test_a_3mf_file_has_the_units_that_it_states(unit, metres):
    exported = zipfile.ZipFile(io.BytesIO(box(np.divide(SIZE, metres)).export(file_type="3mf")))
    with zipfile.ZipFile("box.3mf", "w") as archive:
        for name in exported.namelist():
            archive.writestr(name, exported.read(name).replace(b"millimeter", unit.encode()))
    assert_is_the_box(load_part("mesh: box.3mf"))
    with pytest.raises(Temd3Error, match="remove `scale`"):
        load_part("mesh: box.3mf, scale: 0.001")


def test_a_glb_file_has_y_up_and_its_node_transforms():
    scene = trimesh.Scene()
    scene.add_geometry(box([1, 1, 1]), transform=np.diag([0.06, 0.03, 0.04, 1]))
    scene.export("box.glb")
    assert_is_the_box(load_part("mesh: box.glb"))


@pytest.mark.parametrize("up, axis", [("y", (0, 1, 0)), ("-X", (-1, 0, 0)), ("-z", (0, 0, -1))])
@pytest.mark.parametrize("solid", ["box: [0.06, 0.04, 0.03]", "mesh: box.stl"])
def test_up_and_the_centre_of_mass_are_in_the_model_frame(solid, up, axis):
    box(SIZE).export("box.stl")
    part = load_part(f"{solid}, up: {up}, centre_of_mass: [0.02, 0.01, -0.005]")
    assert part.height == pytest.approx(abs(np.dot(SIZE, axis)))
    np.testing.assert_allclose(part.origin.rotation[:, 2], axis, atol=1e-9)
    np.testing.assert_allclose(part.origin.rotation @ part.centre_of_mass, [0.02, 0.01, -0.005], atol=2e-5)


def test_the_grasp_follows_the_centre_of_mass_of_an_unsymmetric_part():
    box([0.12, 0.03, 0.03]).export("bar.stl")
    part = load_part("mesh: bar.stl, symmetric: false, centre_of_mass: [0.03, 0, 0]")
    np.testing.assert_allclose(part.origin.rotation[:, :2] @ part.shape.grasp, [0.03, 0, 0], atol=1e-3)


def test_a_flange_below_the_fingertips_is_not_grasped():
    flange = cylinder(0.05, 0.004).apply_translation([0, 0, -0.012])
    flange.union(cylinder(0.015, 0.028)).export("flange.stl")
    shape = load_part("mesh: flange.stl").shape
    assert shape.width == pytest.approx(0.03, abs=1e-4)
    assert np.abs(np.concatenate(shape.sections)).max() < 0.016


@pytest.mark.parametrize("offset", [-0.02, 0.0, 0.02])
def test_a_pushed_part_turns_about_its_simulated_centre_of_mass(offset):
    definition = load_skill("box: [0.09, 0.04, 0.03]", "push")
    scene = HandScene(definition.part, definition.tooling, grasps=False)
    specimen = scene.part.specimen._replace(mass_offset=(offset, 0.0))
    scene.reset(specimen, Pose.upright(np.array([0, 0, 0.015])), np.array([0, -0.03, 0.008, 0]), 0.008)
    scene.move(np.array([0, 0, 0.008, 0]))
    yaw = scene.part.pose(scene.data).yaw
    assert yaw * np.sign(offset) < -0.1 if offset else abs(yaw) < 0.05


def test_push_training_varies_the_centre_of_mass():
    task = Task("push_box")
    offsets = []
    for seed in range(100):
        task.reset(seed)
        offsets.append(task.core.model.body_ipos[task.core.episodes.scene.part.body].copy())
    assert np.min(offsets, axis=0)[0] < -0.02 and np.max(offsets, axis=0)[0] > 0.02
    assert (np.abs(offsets) < [0.045, 0.02, 1e-9]).all()


@pytest.mark.parametrize("model", ["place_box", "insert_peg"])
def test_a_stored_definition_serialises_as_it_was_stored(model):
    """`task_identity` is a checksum of that text."""
    path = find_model(model)
    assert json.loads(load_definition(path).model_dump_json())["part"] == read_info(path, "policy")["skill"]["part"]


def test_the_summary_shows_a_y_up_part_lying_down():
    cylinder(0.02, 0.1, sections=256).apply_transform(rotation_matrix(np.pi / 2, [1, 0, 0])).export("can.stl")
    lying = "\n".join(describe_part(load_skill("mesh: can.stl")))
    definition = load_skill("mesh: can.stl, up: y, mass: 0.2")
    standing = "\n".join(describe_part(definition))
    assert "100 x 40 x 40 mm" in lying and "with z up" in lying
    for text in ("40 x 40 x 100 mm", "0.2 kg", "round about the vertical", "on its -y side", "across 40.0 mm"):
        assert text in standing
    save_part_picture(definition, Path("part.png"))
    assert Path("part.png").read_bytes().startswith(b"\x89PNG")


def test_a_concave_part_rests_on_four_contacts_and_fingers_keep_their_torsional_friction():
    write_obj("l.obj", *make_prism(L_OUTLINE, 0.02))
    load_skill("mesh: l.obj")
    sim = Rig(arm="panda", skill=str(Path("part.yaml").absolute())).run(0.2).sim
    assert 3 <= sim.data.ncon <= 4
    assert set(sim.model.geom_condim[sim.part.geoms]) == {4}
