"""rviz and rqt, with the bundled layouts."""

import os
from pathlib import Path

import yaml

from temd3_ros.core.errors import Temd3Error
from temd3_ros.core.resources import share_directory
from temd3_ros.jobs.job import Job, Role
from temd3_ros.jobs.viewpoint import Viewpoint


def add_rviz(
    job: Job, urdf: str | None, viewpoint: Viewpoint, frame: str = "base_link", sim_time: bool = False
) -> None:
    """Give no `urdf` where the robot's own driver publishes its description and transforms."""
    _require("rviz:=true", "rviz2", *(["robot_state_publisher"] if urdf else []))
    if urdf:
        name = "robot_state_publisher"
        job.add(name, Role.VIEWER, {"robot_description": urdf, "use_sim_time": sim_time}, package=name)
    layout = yaml.safe_load((share_directory() / "config" / "temd3.rviz").read_text("utf-8"))
    manager = layout["Visualization Manager"]
    manager["Global Options"]["Fixed Frame"] = frame
    manager["Views"]["Current"] |= {
        "Focal Point": dict(zip("XYZ", viewpoint.focal_point.tolist(), strict=True)),
        "Distance": viewpoint.distance,
        "Yaw": viewpoint.yaw,
        "Pitch": viewpoint.pitch,
    }
    file = job.folder / "temd3.rviz"  # a copy, since rviz offers to save over the file that it has opened
    file.write_text(yaml.safe_dump(layout), "utf-8")
    job.add("rviz2", Role.VIEWER, {"use_sim_time": sim_time}, package="rviz2", arguments=["-d", str(file)])


def add_rqt(job: Job, perspective: str) -> None:
    _require("rqt:=true", "rqt_gui", "rqt_gui_py", "rqt_plot", "rqt_reconfigure", "rqt_runtime_monitor")
    # rqt caches its list of plugins, which may be older than this package's installation.
    arguments = ["--force-discover", "--perspective-file", str(share_directory() / "config" / perspective)]
    job.add(
        "rqt_gui", Role.VIEWER, package="rqt_gui", arguments=arguments, remappings=[("diagnostics", "/diagnostics")]
    )


def _require(option: str, *packages: str) -> None:
    prefixes = os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep)
    index = "share/ament_index/resource_index/packages"
    missing = [name for name in packages if not any(Path(prefix, index, name).exists() for prefix in prefixes)]
    if missing:
        distro = os.environ.get("ROS_DISTRO", "$ROS_DISTRO")
        debs = " ".join(f"ros-{distro}-{name.replace('_', '-')}" for name in missing)
        raise Temd3Error(f"{option} needs {', '.join(missing)}. Install with: sudo apt install {debs}")
