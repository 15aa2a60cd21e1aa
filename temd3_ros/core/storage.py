"""Atomic file writes, and safetensors files with a checksum, which run no code when opened."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from zlib import crc32

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from temd3_ros.core.errors import Temd3Error
from temd3_ros.core.spaces import Array

FORMAT = 4  # that this version writes; it reads every earlier one
_MAX_HEADER_BYTES = 1 << 20


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Convert an OSError, such as a full disk, into a Temd3Error that names `path`."""
    try:
        yield
    except OSError as error:
        raise Temd3Error(f"cannot write {path}: {error.strerror}") from None


def write_atomically(path: Path, content: bytes) -> None:
    """A crash or a full disk at any moment leaves the previous file as it was."""
    partial = path.with_name(f".{path.name}.partial")
    with writing(path):
        try:
            with partial.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


def write_arrays(
    path: Path,
    kind: str,
    arrays: Mapping[str, Array],
    info: Mapping[str, Any],
    record: Mapping[str, Any] | None = None,
) -> None:
    """`record` is metadata that is not needed to use the arrays, and is outside the checksum."""
    packed = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    text = json.dumps(info)
    header = {"kind": kind, "format": str(FORMAT), "info": text, "crc32": _compute_checksum(packed, text)}
    if record is not None:
        header["record"] = json.dumps(record)
    write_atomically(path, save(packed, header))


def read_info(path: Path, kind: str) -> Any:
    """Return the file's `info` without loading its arrays."""
    with _open_file(path, kind) as file:
        return json.loads(file.metadata()["info"])


def read_record(path: Path, kind: str) -> Any:
    with _open_file(path, kind) as file:
        return json.loads(file.metadata().get("record", "null"))


def read_arrays(path: Path, kind: str, max_bytes: int) -> dict[str, Array]:
    with _open_file(path, kind) as file:
        if path.stat().st_size > max_bytes + _MAX_HEADER_BYTES:
            raise Temd3Error(f"{path} is larger than a {kind} with its settings can be")
        arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if _compute_checksum(arrays, file.metadata()["info"]) != file.metadata()["crc32"]:
            raise ValueError("its checksum does not match")
    return arrays


def check_arrays(path: Path, arrays: Mapping[str, Array], shapes: Mapping[str, tuple[int, ...]]) -> None:
    for name, shape in shapes.items():
        if name not in arrays or arrays[name].shape != shape or not np.isfinite(arrays[name]).all():
            raise Temd3Error(f"{path} is damaged: {name} should hold {shape} finite numbers")


@contextmanager
def _open_file(path: Path, kind: str) -> Iterator[Any]:
    try:
        with path.open("rb") as raw:
            if int.from_bytes(raw.read(8), "little") > _MAX_HEADER_BYTES:
                raise ValueError("it does not start with a safetensors header")
        with safe_open(path, "numpy") as file:
            header = file.metadata() or {}
            if header.get("kind") != kind:
                raise Temd3Error(f"{path} is not a temd3_ros {kind}")
            if int(header["format"]) > FORMAT:
                raise Temd3Error(
                    f"{path} has format {header['format']}, and this version reads up to {FORMAT}; upgrade temd3_ros"
                )
            yield file
    except OSError as error:
        raise Temd3Error(f"cannot read {path}: {error.strerror or error}") from None
    except (SafetensorError, ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise Temd3Error(f"{path} is damaged or is not a temd3_ros {kind}: {error}") from None


def _compute_checksum(arrays: Mapping[str, Array], info: str) -> str:
    total = crc32(info.encode())
    for name in sorted(arrays):
        total = crc32(arrays[name].data, total)
    return str(total)
