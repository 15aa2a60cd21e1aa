"""Writing a video. Import this before MuJoCo, which chooses how to draw as it loads."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from temd3_ros.core.errors import Temd3Error, require
from temd3_ros.core.storage import writing

FRAME = {"width": 480, "height": 368}  # multiples of 16, as video codecs want
_MAX_GIF_FRAMES = 2000  # a GIF is held in memory until it is written


def prepare_video(path: Path) -> None:
    if path.suffix.lower() not in (".gif", ".mp4"):
        raise Temd3Error(f"the video {path.name} should end in .gif or .mp4")
    require("imageio", "--video", "imageio")
    if path.suffix.lower() == ".mp4":
        require("imageio_ffmpeg", "An .mp4 video", "imageio-ffmpeg")
    if sys.platform == "linux":
        os.environ.setdefault("MUJOCO_GL", "glfw" if os.environ.get("DISPLAY") else "egl")


@contextmanager
def filming(path: Path, period: float, draw: Callable[[], Any]) -> Iterator[Callable[[], None]]:
    """Gives a function that adds a frame. The file appears only once it is whole."""
    import imageio.v2 as imageio

    writer: Any = None
    is_gif, frames = path.suffix.lower() == ".gif", 0
    pace: dict[str, Any] = {"duration": 1000 * period, "loop": 0} if is_gif else {"fps": 1 / period}

    def film() -> None:
        nonlocal frames
        frames += 1
        if is_gif and frames > _MAX_GIF_FRAMES:
            raise Temd3Error(f"a GIF is limited to {_MAX_GIF_FRAMES} frames; use .mp4, or fewer episodes")
        try:
            frame = draw()
        except Exception as error:  # each graphics backend fails in its own way
            raise Temd3Error(
                f"cannot draw the scene: {error}. Without a screen, MuJoCo needs EGL: "
                "sudo apt install libegl1 libgl1 libgl1-mesa-dri"
            ) from None
        writer.append_data(np.asarray(frame))

    with writing(path):
        partial = path.with_name(f".partial-{path.name}")
        partial.touch()
        try:
            with imageio.get_writer(partial, **pace) as writer:
                yield film
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
            writer = None  # left until the interpreter ends, it would close itself again, and print a traceback
