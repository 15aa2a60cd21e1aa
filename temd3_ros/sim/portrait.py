"""A picture of the simulated arm at work, with a caption."""

from typing import Any

import mujoco
import numpy as np

from temd3_ros.sim.film import FRAME
from temd3_ros.sim.servo_arm import ServoArm
from temd3_ros.sim.window import AIM

_ARM, _FINGERS = (0.85, 0.85, 0.88, 1), (0.2, 0.2, 0.2, 1)


class Portrait:
    def __init__(self, arm: ServoArm) -> None:
        self._arm, self._renderer, self._camera = arm, None, mujoco.MjvCamera()
        model, gripper = arm.model, arm.profile.gripper
        robot = model.geom_contype == 1
        fingers = [model.joint(name).bodyid[0] for name in (gripper.joints if gripper else ())]
        model.geom_rgba[robot] = _ARM
        model.geom_rgba[robot & np.isin(model.body_parentid[model.geom_bodyid], model.body_parentid[fingers])] = (
            _FINGERS
        )
        look_at = arm.base.position + arm.base.rotation @ np.add(arm.profile.table.centre, [0, 0, 0.08])
        for name, value in (AIM | {"lookat": look_at, "distance": 1.05, "azimuth": 160.0, "elevation": -32.0}).items():
            setattr(self._camera, name, value)

    def draw(self, caption: str) -> Any:
        from PIL import Image, ImageDraw

        renderer = self._renderer = self._renderer or mujoco.Renderer(self._arm.model, **FRAME)
        renderer.update_scene(self._arm.data, self._camera)
        image = Image.fromarray(renderer.render())
        ImageDraw.Draw(image).text((10, 8), caption, "white", font_size=17, stroke_width=2, stroke_fill="black")
        return image

    def close(self) -> None:
        if self._renderer is not None:
            self._renderer.close()
