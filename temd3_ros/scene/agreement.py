"""What a profile and a URDF must agree on, before a controller or a simulator is built from them."""

from temd3_ros.core.errors import Temd3Error, unknown
from temd3_ros.scene.joint_limits import position_range
from temd3_ros.scene.profile import Profile
from temd3_ros.scene.urdf import Urdf

_OVERTRAVEL = 0.1  # share of a finger's range by which its command may pass the end, to press


def check_agreement(profile: Profile, urdf: Urdf) -> None:
    fingers = profile.gripper.joints if profile.gripper else ()
    sensor = [profile.wrench.frame] if profile.wrench and profile.wrench.frame else []
    for kind, names, known in (
        ("joint", (*profile.joints, *profile.other_joints, *profile.joint_limits, *fingers), urdf.moving),
        ("link", (profile.base_frame, profile.tool_frame, *sensor), list(urdf.links)),
    ):
        for name in names:
            if name not in known:
                raise Temd3Error(f"the profile does not fit {urdf.source}: {unknown(kind, name, known)}")
    if profile.gripper is not None:
        check_mimics(urdf, profile.joints[-1])
        _check_strokes(profile, urdf)


def check_mimics(urdf: Urdf, wrist: str) -> None:
    mimics, hand = urdf.mimics(), urdf.beyond(wrist)
    for name, (source, _, _) in mimics.items():
        if urdf.child(name) in hand and (source in mimics or source not in urdf.moving):
            raise Temd3Error(f"in {urdf.source}, {name} mimics {source!r}, which is not a joint that moves by itself")


def _check_strokes(profile: Profile, urdf: Urdf) -> None:
    gripper = profile.gripper
    assert gripper is not None
    for name, sign in gripper.signed.items():
        low, high = position_range(urdf, name, profile.joint_limits)
        room = _OVERTRAVEL * (high - low)
        for key, position in (("open", gripper.open), ("closed", gripper.closed)):
            if low - room <= sign * position <= high + room:
                continue
            remedy = "Positions are in metres or radians"
            if name != gripper.joints[0] and low - room <= -sign * position <= high + room:
                signs = [-own if other == name else own for other, own in gripper.signed.items()]
                remedy = f"If it moves the opposite way, give the gripper `signs: {signs}`"
            raise Temd3Error(
                f"the gripper's `{key}` puts {name} at {sign * position:g}, but it goes from {low:g} to {high:g}. "
                f"{remedy}"
            )
