"""OU noise that an arm of this inertia, with these limits, can really follow."""

from dataclasses import dataclass

import numpy as np

from temd3_ros.control.arm import Arm
from temd3_ros.core.errors import Temd3Error
from temd3_ros.core.noise import OUNoise
from temd3_ros.core.spaces import Array
from temd3_ros.scene.joint_limits import required_limit
from temd3_ros.tasks.skills.skill import Skill

_MIN_TIME = 0.25
_OTHER_DEVIATION = 0.3  # of the wrist and the fingers


@dataclass(frozen=True)
class NoiseSize:
    """Along x, y and z."""

    deviation: Array  # in actions
    correlation_time: Array  # seconds

    def noise(self, size: int, rng: np.random.Generator) -> OUNoise:
        """For actions whose first values move the tool."""
        deviation, time = (
            np.append(self.deviation, [_OTHER_DEVIATION] * 2),
            np.append(self.correlation_time, [_MIN_TIME] * 2),
        )
        return OUNoise(deviation[:size], time[:size], rng)

    def __str__(self) -> str:
        theta = 1 / self.correlation_time
        values = (self.deviation, self.correlation_time, theta, self.deviation * np.sqrt(2 * theta))
        return "deviation {}, correlation time {} s: θ {} /s, σ {}".format(*(v.round(3).tolist() for v in values))


def size_noise(arm: Arm, skill: Skill) -> NoiseSize:
    """Keep the tool's top speed and its top acceleration, at home, three deviations away."""
    period, full_speed = skill.period, skill.stride / skill.period  # m/s for an action of 1
    joint_rates = np.linalg.pinv(arm.jacobian(arm.home))[:, :3]  # for a unit of tool motion along each axis
    mass, gravity = arm.dynamics(arm.home)
    if np.diag(mass).min() <= 0:
        weightless = arm.profile.joints[np.diag(mass).argmin()]
        raise Temd3Error(f"the URDF gives the links after {weightless} no inertia, so noise cannot be sized for them")
    efforts = [required_limit(arm.urdf, name, "effort", arm.profile.joint_limits) for name in arm.profile.joints]
    spare_torque = np.array(efforts) - np.abs(gravity)
    if spare_torque.min() <= 0:
        raise Temd3Error(
            f"by the URDF, {arm.profile.joints[spare_torque.argmin()]} cannot hold the arm against gravity"
        )
    speed = np.minimum(1 / (np.abs(joint_rates) / arm.top_speed[:, None]).max(axis=0), full_speed)
    by_torque = 1 / (np.abs(mass @ joint_rates) / spare_torque[:, None]).max(axis=0)
    # A URDF leaves out the rotors' inertia, so the profile's limit bounds the acceleration too.
    acceleration = np.minimum(by_torque, arm.profile.limits.acceleration / np.abs(joint_rates).max(axis=0))
    reversion = np.minimum((acceleration * period / speed) ** 2 / 2, 0.5)  # 1 - ρ, over one step
    return NoiseSize(speed / 3 / full_speed, np.maximum(-period / np.log1p(-reversion), _MIN_TIME))
