"""Reading a URDF as ROS does."""

import math
import re
from copy import deepcopy
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element
from xml.parsers import expat

from temd3_ros.core.errors import Temd3Error
from temd3_ros.core.resources import user_path
from temd3_ros.core.validation import read_bytes
from temd3_ros.scene.macros import expand, split_arguments
from temd3_ros.scene.packages import locate

MAX_URDF_BYTES = 8 << 20
MOVING = ("revolute", "continuous", "prismatic")
_UNACTUATED = ("floating", "planar")
_CDATA_OR_COMMENT = re.compile(rb"(<!\[CDATA\[.*?(?:]]>|\Z))|<!--.*?(?:-->|\Z)", re.DOTALL)
# By tag and attribute, the expected count of numbers.
_NUMBER_COUNTS = {
    "origin": {"xyz": 3, "rpy": 3},
    "axis": {"xyz": 3},
    "limit": dict.fromkeys(("lower", "upper", "velocity", "effort", "acceleration", "deceleration", "jerk"), 1),
    "safety_controller": {"soft_lower_limit": 1, "soft_upper_limit": 1},
    "mimic": {"multiplier": 1, "offset": 1},
    "mass": {"value": 1},
    "inertia": dict.fromkeys(("ixx", "iyy", "izz", "ixy", "ixz", "iyz"), 1),
    "box": {"size": 3},
    "cylinder": {"radius": 1, "length": 1},
    "capsule": {"radius": 1, "length": 1},
    "sphere": {"radius": 1},
    "mesh": {"scale": 3},
}


class Urdf:
    """A validated URDF tree. Orientations are all `rpy`, and mesh URIs that resolve are absolute paths."""

    def __init__(self, content: str | bytes, source: str, directory: Path | None = None) -> None:
        """`source` names it in error messages. Relative mesh URIs are resolved against `directory`."""
        self.source, self.root = source, _parse_xml(content, source)
        if _has_macros(self.root):
            raise Temd3Error(f"{source} holds xacro that is not expanded; give the file, or the output of: xacro FILE")
        if self.root.tag != "robot":
            raise Temd3Error(f"{source} is not a URDF: it has <{self.root.tag}> where <robot> should be")
        self._convert_quaternions()
        self.root.attrib = {"name": self.root.get("name", "robot")}
        for mesh in self.root.iter("mesh"):
            if (path := locate(mesh.get("filename", ""), directory)) is not None:
                mesh.set("filename", str(path))
        self.links = {link.get("name", ""): link for link in self.root.findall("link")}
        self.joints = {joint.get("name", ""): joint for joint in self.root.findall("joint")}
        self._check_numbers()
        self._parent_joints = {self.child(name): name for name in self.joints}
        self._check_tree()
        self._drop_floating_links()

    @property
    def root_link(self) -> str:
        return next(link for link in self.links if link not in self._parent_joints)

    @property
    def moving(self) -> list[str]:
        return [name for name, joint in self.joints.items() if joint.get("type") in MOVING]

    def parent(self, joint: str) -> str:
        return self._get_joint_link(joint, "parent")

    def child(self, joint: str) -> str:
        return self._get_joint_link(joint, "child")

    def path(self, link: str) -> list[str]:
        """Return the joints from the root to `link`."""
        joints: list[str] = []
        while link in self._parent_joints and len(joints) <= len(self.joints):
            joints.insert(0, self._parent_joints[link])
            link = self.parent(joints[0])
        return joints

    def beyond(self, joint: str) -> list[str]:
        """Return the links that `joint` moves."""
        return [link for link in self.links if joint in self.path(link)]

    def slides(self, joint: str) -> bool:
        return self.joints[joint].get("type") == "prismatic"

    def mimics(self) -> dict[str, tuple[str, float, float]]:
        """Return for each mimic joint its ultimate source joint, multiplier and offset."""
        direct = {
            name: (mimic.get("joint", ""), float(mimic.get("multiplier", 1)), float(mimic.get("offset", 0)))
            for name in self.moving
            if (mimic := self.joints[name].find("mimic")) is not None
        }
        followers = {}
        for name, (source, gain, offset) in direct.items():
            for _ in direct:
                if source in direct:
                    source, gain, offset = (
                        direct[source][0],
                        gain * direct[source][1],
                        offset + gain * direct[source][2],
                    )
            followers[name] = source, gain, offset
        return followers

    def text(self) -> str:
        return ElementTree.tostring(self.root, "unicode")

    def text_for_viewers(self) -> str:
        """Return the XML with `file://` mesh URIs, the only form that rviz opens without a package index."""
        root = self.copy()
        for mesh in root.iter("mesh"):
            if (path := Path(mesh.get("filename", ""))).is_absolute():
                mesh.set("filename", path.as_uri())
        for limit in root.iterfind("joint/limit"):  # optional from URDF 1.2 on, but older parsers require them
            limit.attrib = {"effort": "0", "velocity": "0"} | limit.attrib
        return ElementTree.tostring(root, "unicode")

    def skeleton(self) -> Element:
        """Return the links and joints, without geometry, mimic tags or extensions."""
        robot = Element("robot", self.root.attrib)
        for element in (*self.links.values(), *self.joints.values()):
            kept = ("inertial", "parent", "child", "origin", "axis", "limit", "dynamics")
            ElementTree.SubElement(robot, element.tag, element.attrib).extend(
                deepcopy(part) for part in element if part.tag in kept
            )
        return robot

    def copy(self) -> Element:
        return deepcopy(self.root)

    def _get_joint_link(self, joint: str, end: str) -> str:
        element = self.joints[joint].find(end)
        return "" if element is None else element.get("link", "")

    def _convert_quaternions(self) -> None:
        """Replace each `quat_xyzw` (URDF 1.1) with the equivalent `rpy`."""
        is_supported = self.root.get("version", "1.0") != "1.0"
        for owner in (*self.root.findall("link"), *self.root.findall("joint")):
            for origin in owner.iterfind(".//origin[@quat_xyzw]"):
                text = origin.attrib.pop("quat_xyzw")
                location = f'in {self.source}, {owner.get("name")} has <origin quat_xyzw="{text:.80}">'
                if "rpy" in origin.attrib:
                    if is_supported:
                        raise Temd3Error(f"{location} and `rpy` too; give only one of them")
                    continue  # urdfdom uses `rpy` in URDF 1.0
                if not is_supported:
                    raise Temd3Error(f'{location}, which ROS ignores in URDF 1.0; add version="1.1" to <robot>')
                if not (_are_numbers(text, 4) and 0 < math.hypot(*map(float, text.split())) < math.inf):
                    raise Temd3Error(f"{location}, which should be 4 finite numbers, not all zero")
                origin.set("rpy", " ".join(map(repr, _convert_to_rpy(*map(float, text.split())))))

    def _check_numbers(self) -> None:
        for name, owner in (*self.links.items(), *self.joints.items()):
            for element in (element for part in owner if part.tag != "visual" for element in part.iter()):
                for key, count in _NUMBER_COUNTS.get(element.tag, {}).items():
                    if (text := element.get(key)) is not None and not _are_numbers(text, count):
                        expected = "a number" if count == 1 else f"{count} numbers"
                        attribute = f'<{element.tag} {key}="{text:.40}">'
                        raise Temd3Error(f"in {self.source}, {name} has {attribute}, which should be {expected}")

    def _check_tree(self) -> None:
        error = None
        for kind, unique in (("link", self.links), ("joint", self.joints)):
            names = [element.get("name", "") for element in self.root.findall(kind)]
            if len(names) > len(unique):
                error = f"it has two {kind}s named {max(names, key=names.count)}"
        for name in self.joints:
            if missing := [link for link in (self.parent(name), self.child(name)) if link not in self.links]:
                error = f"{name} joins the link {missing[0]!r}, which it does not have"
            elif self._parent_joints[self.child(name)] != name or len(self.path(self.child(name))) > len(self.joints):
                error = f"{name} closes a loop"
        if error is None and len(roots := [link for link in self.links if link not in self._parent_joints]) != 1:
            error = f"no joint connects {roots[0]} and {roots[1]}" if roots else "it has no links"
        if error is not None:
            raise Temd3Error(f"the URDF in {self.source} is not a valid robot: {error}")

    def _drop_floating_links(self) -> None:
        """Keep the connected component with the most actuated joints: no joint state covers a floating joint."""
        floating = {name for name, joint in self.joints.items() if joint.get("type") in _UNACTUATED}
        component = {link: [name for name in self.path(link) if name in floating] for link in self.links}
        joint_components = [component[self.child(name)] for name in self.moving]
        robot = max(joint_components, key=joint_components.count, default=[])
        for name in [name for name in self.joints if name in floating or component[self.child(name)] != robot]:
            del self._parent_joints[self.child(name)]
            self.root.remove(self.joints.pop(name))
        for link in [link for link in self.links if component[link] != robot]:
            self.root.remove(self.links.pop(link))


def load_urdf(source: str) -> Urdf:
    """Load a file, a `package://` URI, XML text or `fetch`. NAME:=VALUE arguments may follow a xacro file."""
    if source.lstrip("\ufeff \t\r\n").startswith("<"):
        return Urdf(source.lstrip("\ufeff"), "the urdf parameter")
    if source == "fetch":
        from temd3_ros.scene.fetch_urdf import fetch_urdf  # the one arm that needs MuJoCo

        return Urdf(fetch_urdf(), "Fetch's model")
    address, arguments = split_arguments(source)
    path = locate(address) if "://" in address else user_path(address)
    if path is None:
        wheel = "example-robot-data" in address
        remedy = "Install it with: pip install example-robot-data" if wheel else "Is its workspace sourced?"
        raise Temd3Error(f"cannot find the URDF {address}. {remedy}")
    content: str | bytes = read_bytes(path, MAX_URDF_BYTES)
    if _has_macros(_parse_xml(content, str(path))):
        content = expand(path, {name: value for name, _, value in (word.partition(":=") for word in arguments)})
    elif arguments:
        raise Temd3Error(f"{path} is not a xacro file, so it cannot take {arguments[0]}")
    return Urdf(content, str(path), path.parent)


def _parse_xml(content: str | bytes, source: str) -> Element:
    """Ignore namespaces and the content of comments, as urdfdom does: vendors' files are often not strict XML."""
    builder = ElementTree.TreeBuilder()
    parser = expat.ParserCreate("utf-8" if isinstance(content, str) else None)
    encoded = content.encode(errors="replace") if isinstance(content, str) else content
    # A comment's newlines are kept, for the line numbers in error messages.
    encoded = _CDATA_OR_COMMENT.sub(lambda match: match[1] or b"\n" * match[0].count(b"\n"), encoded)
    parser.StartElementHandler, parser.EndElementHandler = builder.start, builder.end
    parser.CharacterDataHandler = builder.data
    try:
        parser.Parse(encoded.lstrip(), True)
    except (expat.ExpatError, ValueError, LookupError) as error:
        raise Temd3Error(f"the URDF in {source} does not parse: {error}") from None
    return builder.close()


def _convert_to_rpy(x: float, y: float, z: float, w: float) -> tuple[float, float, float]:
    """Return roll, pitch and yaw (rad) of a quaternion of any norm. Half angles keep it exact at gimbal lock."""
    half_sum = math.atan2(z + x, w - y)
    half_difference = math.atan2(z - x, w + y)
    pitch = 2 * math.atan2(math.hypot(w + y, z - x), math.hypot(w - y, z + x)) - math.pi / 2
    return half_sum - half_difference, pitch, half_sum + half_difference


def _has_macros(root: Element) -> bool:
    return any(element.tag.startswith("xacro:") for element in root.iter()) or any(
        "$(find " in mesh.get("filename", "") for mesh in root.iterfind("link/collision/geometry/mesh")
    )


def _are_numbers(text: str, count: int) -> bool:
    try:
        return sum(not math.isnan(float(word)) for word in text.split()) == count == len(text.split())
    except ValueError:
        return False
