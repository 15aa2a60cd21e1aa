"""One run of a study, in a local process or on a Ray worker."""

import io
import os
import tarfile
import tempfile
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from temd3_ros.api import train
from temd3_ros.core.errors import Temd3Error
from temd3_ros.training.run_folder import RunFolder


def train_cell(choices: dict[str, Any], out: Path) -> str | None:
    """Start or resume the run in `out`. Return the error message if it failed."""
    try:
        with Path(os.devnull).open("w", encoding="utf-8") as null_output, redirect_stdout(null_output):
            train(**choices, out=out, resume=RunFolder(out).contains_run())
    except Temd3Error as error:
        return str(error)
    except KeyboardInterrupt:
        return "stopped by a signal"
    except Exception as error:  # the user's own task may raise anything
        return repr(error)
    return None


def train_cell_from_archive(choices: dict[str, Any], archive: bytes) -> tuple[str | None, bytes]:
    """Run `train_cell` without a shared file system: the run directory is passed and returned as an archive."""
    with tempfile.TemporaryDirectory() as directory:
        unpack_directory(archive, Path(directory))
        return train_cell(choices, Path(directory)), pack_directory(Path(directory))


def pack_directory(directory: Path) -> bytes:
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w") as archive:
        # The summary marks a run as finished, so it must be the last file to arrive.
        for path in sorted(directory.glob("*"), key=lambda path: path == RunFolder(directory).summary_file):
            archive.add(path, path.name)
    return content.getvalue()


def unpack_directory(content: bytes, directory: Path) -> None:
    with tarfile.open(fileobj=io.BytesIO(content)) as archive:
        archive.extractall(directory, filter="data")
