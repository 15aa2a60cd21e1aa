"""Reading the triangles of a part's model file, in the units and with the up axis that its format states.

A ValueError from this module continues the sentence "the mesh FILE ...".
"""

import io
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import trimesh

from temd3_ros.core.errors import require
from temd3_ros.core.spaces import Array
from temd3_ros.scene.shape import UP, Vector

MAX_MESH_BYTES = 64 << 20
_MAX_UNZIPPED_BYTES = 4 * MAX_MESH_BYTES
_IMPORT_TIMEOUT = 120  # s
_STL_HEADER_BYTES = 84
_STL_TRIANGLE_BYTES = 50


class MeshFormat(NamedTuple):
    """`read` returns (n, 3, 3) triangles: in metres if the format `states_units`, otherwise as the file has them."""

    read: Callable[[bytes, str], Array]
    states_units: bool = False
    up: Vector = UP


def read_triangles(content: bytes, suffix: str) -> Array:
    """Return the (n, 3, 3) triangles of a file whose lower-case `suffix` is one of MESH_FORMATS."""
    if content.startswith(b"version https://git-lfs"):
        raise ValueError("is a Git LFS pointer; fetch it with: git lfs pull")
    triangles = MESH_FORMATS[suffix].read(content, suffix)
    if len(triangles) < 4:
        raise ValueError("holds no solid; it may be empty, truncated or a point cloud")
    if not np.isfinite(triangles).all():
        raise ValueError("has coordinates that are not finite")
    return triangles


def _read_scene(content: bytes, suffix: str) -> Array:
    try:
        scene = trimesh.load_scene(io.BytesIO(content), suffix[1:], skip_materials=True, process=False)
        metres_per_unit = trimesh.units.unit_conversion(scene.units, "meters") if scene.units else 1.0
        return scene.triangles * metres_per_unit if scene.area else np.empty((0, 3, 3))
    except Exception as error:  # each format's parser raises its own types
        raise ValueError(f"cannot be read: {error}") from None


def _read_stl(content: bytes, suffix: str) -> Array:
    """Some exporters write a wrong triangle count into a binary STL, or append bytes to it."""
    is_binary = b"\0" in content[: 2 * _STL_HEADER_BYTES]
    if not is_binary or len(content) < _STL_HEADER_BYTES:
        return _read_scene(content, suffix)
    stated_count = int.from_bytes(content[80:_STL_HEADER_BYTES], "little")
    count, remainder = divmod(len(content) - _STL_HEADER_BYTES, _STL_TRIANGLE_BYTES)
    if remainder and stated_count > count:
        raise ValueError(f"is truncated: its header states {stated_count} triangles, and it holds {count}")
    if remainder and stated_count:
        count = stated_count
    body = content[_STL_HEADER_BYTES:][: count * _STL_TRIANGLE_BYTES]
    return _read_scene(bytes(80) + count.to_bytes(4, "little") + body, suffix)


def _read_3mf(content: bytes, suffix: str) -> Array:
    require("lxml", "A 3MF file", "lxml")
    try:
        unzipped_bytes = sum(entry.file_size for entry in zipfile.ZipFile(io.BytesIO(content)).infolist())
    except zipfile.BadZipFile:
        raise ValueError("is not a zip archive, as a 3MF file is; it may be truncated") from None
    if unzipped_bytes > _MAX_UNZIPPED_BYTES:
        raise ValueError(f"unzips to more than the limit of {_MAX_UNZIPPED_BYTES >> 20} MB")
    return _read_scene(content, suffix)


def _read_step(content: bytes, suffix: str) -> Array:
    require("cascadio", "A STEP file", "cascadio")
    return _read_scene(_run_importer(content, suffix), ".glb")


def _read_polygons(content: bytes, suffix: str) -> Array:
    return np.frombuffer(_run_importer(content, suffix)).reshape(-1, 3, 3)


def _run_importer(content: bytes, suffix: str) -> bytes:
    """Run mesh_importer.py in a child process: its C++ parsers print to stdout, and may crash on a damaged file."""
    with tempfile.TemporaryDirectory() as directory:
        input_path = Path(directory, f"input{suffix}")
        output_path = Path(directory, "output")
        input_path.write_bytes(content)
        command = [sys.executable, "-m", f"{__package__}.mesh_importer", str(input_path), str(output_path)]
        try:
            subprocess.run(command, capture_output=True, timeout=_IMPORT_TIMEOUT, check=True)
        except subprocess.TimeoutExpired:
            raise ValueError(f"could not be read in {_IMPORT_TIMEOUT} s; export it with less detail") from None
        except subprocess.CalledProcessError:
            raise ValueError(f"holds no solid in {suffix[1:].upper()} format; it may be empty or truncated") from None
        return output_path.read_bytes()


MESH_FORMATS = {
    ".stl": MeshFormat(_read_stl),
    ".obj": MeshFormat(_read_polygons),
    ".ply": MeshFormat(_read_polygons),
    ".step": MeshFormat(_read_step, states_units=True),
    ".stp": MeshFormat(_read_step, states_units=True),
    ".3mf": MeshFormat(_read_3mf, states_units=True),
    ".glb": MeshFormat(_read_scene, states_units=True, up=(0.0, 1.0, 0.0)),
}
