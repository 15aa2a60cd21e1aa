"""The child process of mesh_file.py: `python -m temd3_ros.scene.mesh_importer INPUT OUTPUT`."""

import sys
from pathlib import Path

_LINEAR_TOLERANCE = 0.02  # mm between a STEP surface and its triangles
_ANGULAR_TOLERANCE = 0.3  # rad


def convert_step(path: Path) -> bytes:
    """Tessellate a STEP file with Open CASCADE. Return a GLB file in metres, with the STEP file's axes."""
    import cascadio

    glb = cascadio.load(
        path.read_bytes(), tol_linear=_LINEAR_TOLERANCE, tol_angular=_ANGULAR_TOLERANCE, use_parallel=False
    )
    if not glb:
        raise ValueError(f"Open CASCADE cannot read {path}")
    return bytes(glb)


def triangulate_polygons(path: Path) -> bytes:
    """Return an OBJ or PLY file's (n, 3, 3) float64 triangles.

    Assimp triangulates concave polygons and reads binary PLY faces of mixed sizes; trimesh does neither.
    """
    import coal
    import numpy as np

    model = coal.MeshLoader(coal.NODE_TYPE.BV_AABB).load(str(path))
    faces = [(face[0], face[1], face[2]) for face in map(model.tri_indices, range(model.num_tris))]
    return bytes(np.array(model.vertices(), np.float64)[np.array(faces)].tobytes())


if __name__ == "__main__":
    input_path, output_path = map(Path, sys.argv[1:])
    convert = convert_step if input_path.suffix in (".step", ".stp") else triangulate_polygons
    output_path.write_bytes(convert(input_path))
