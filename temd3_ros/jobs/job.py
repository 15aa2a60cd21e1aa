"""The nodes of a job, and the locks and temporary files that it holds while they run."""

import json
import os
import socket
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from enum import Enum
from itertools import count
from pathlib import Path
from typing import Any

from temd3_ros.core.resources import share_directory

PACKAGE = "temd3_ros"
SIMULATION_NAMESPACE = "/temd3"
# The two names that ROS tools use absolutely, and that a real robot would otherwise hear.
SIMULATION_REMAPPINGS = (("/tf", "tf"), ("/tf_static", "tf_static"), ("/clock", "clock"))
_DDS_PROFILES = ("FASTDDS_DEFAULT_PROFILES_FILE", "FASTRTPS_DEFAULT_PROFILES_FILE")  # from Kilted on, and before


class Role(Enum):
    """How a node's exit affects its job."""

    MAIN = "its exit ends the job"
    NEEDED = "its exit fails the job"
    REPLACEABLE = "an error fails the job, but if it is killed another may replace it"
    VIEWER = "its exit has no effect"


@dataclass(frozen=True)
class NodeSpec:
    """How to start one node."""

    package: str
    executable: str
    namespace: str
    role: Role
    parameter_file: Path | None = None
    remappings: Sequence[tuple[str, str]] = ()
    arguments: Sequence[str] = ()

    def ends_job(self, exit_code: int) -> bool:
        return exit_code > 0 if self.role is Role.REPLACEABLE else self.role is not Role.VIEWER

    def fails_job(self, exit_code: int) -> bool:
        return self.ends_job(exit_code) and (exit_code != 0 or self.role is not Role.MAIN)


class Job(ExitStack):
    """Nodes to start together. Closing it releases their resources."""

    def __init__(self, namespace: str | None = None) -> None:
        """Without a namespace the job is a simulation, and takes the first free one under /temd3."""
        super().__init__()
        self.nodes: list[NodeSpec] = []
        self.simulated = namespace is None
        self.namespace = self._claim_namespace() if namespace is None else namespace
        self.environment = simulation_environment() if self.simulated else {}
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="temd3-")))

    def add(
        self,
        executable: str,
        role: Role,
        parameters: Mapping[str, Any] | None = None,
        *,
        package: str = PACKAGE,
        subspace: str = "",
        remappings: Sequence[tuple[str, str]] = (),
        arguments: Sequence[str] = (),
    ) -> None:
        file = None
        if parameters:
            # As quoted text, values reach the node exactly as they were typed.
            texts = {key: value if isinstance(value, bool) else str(value) for key, value in parameters.items()}
            file = self.folder / f"{len(self.nodes)}.yaml"
            file.write_text(json.dumps({"/**": {"ros__parameters": texts}}, ensure_ascii=False), "utf-8")
        namespace = f"{self.namespace}/{subspace}" if subspace else self.namespace
        remappings = [*remappings, *(SIMULATION_REMAPPINGS if self.simulated else ())]
        self.nodes.append(NodeSpec(package, executable, namespace, role, file, remappings, arguments))

    def _claim_namespace(self) -> str:
        for number in count(1):
            namespace = SIMULATION_NAMESPACE + (f"_{number}" if number > 1 else "")
            if (lock := claim(namespace)) is not None:
                self.enter_context(lock)
                break
        return namespace


def claim(name: str) -> socket.socket | None:
    """Lock a ROS name against this machine's other processes, or return None if one has it.

    An abstract socket leaves no file, and the kernel frees it however its process ends.
    """
    lock = socket.socket(socket.AF_UNIX)
    try:
        lock.bind(f"\0temd3:{os.environ.get('ROS_DOMAIN_ID') or 0}:{name[-80:]}")
    except OSError:
        lock.close()
        return None
    return lock


def simulation_environment() -> dict[str, str]:
    """Return variables that keep discovery local. An inherited SUBNET is ignored, since ROS's setup exports it."""
    own = next(filter(None, map(os.environ.get, _DDS_PROFILES)), None)
    name = _DDS_PROFILES[os.environ.get("ROS_DISTRO", "") < "kilted"]
    profile = {name: own or str(share_directory() / "config" / "fastdds.xml")}
    if os.environ.get("TEMD3_NETWORK") == "1":
        return profile
    humble = {"ROS_LOCALHOST_ONLY": "1"} if os.environ.get("ROS_DISTRO") == "humble" else {}
    return {"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST", "ROS_STATIC_PEERS": ""} | humble | profile


def bridge_subspace(number: int) -> str:
    """The first bridge shares the learner's namespace; each further one has its own below it."""
    return f"bridge_{number + 1}" if number else ""
