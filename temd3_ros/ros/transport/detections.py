"""Choosing the part among the detections of a vision_msgs/Detection3DArray."""

from collections.abc import Sequence
from typing import Any

from temd3_ros.core.errors import Temd3Error


def select_detection(detections: Sequence[Any], object_class: str) -> Any:
    """Return the one detection of `object_class`. Raise Temd3Error if there is none, or more than one.

    A detector of a single object, such as FoundationPose, names no class. Its detections then all count, unless
    one has `object_class` as its `id`.
    """
    classes = [_get_class(detection) for detection in detections]
    if any(classes):
        matches = [detection for detection, name in zip(detections, classes, strict=True) if name == object_class]
    else:
        matches = [detection for detection in detections if detection.id == object_class] or list(detections)
    if not matches:
        names = ", ".join(map(repr, sorted(set(classes))))
        raise Temd3Error(f"no detection has the class {object_class!r}, only {names}")
    if len(matches) > 1:
        kind = f"of class {object_class!r}" if any(classes) else "without a class_id"
        raise Temd3Error(f"{len(matches)} objects {kind} are in view, and either could be meant")
    return matches[0]


def get_detection_pose(detection: Any) -> Any:
    """Return the geometry_msgs/Pose of the best hypothesis, or `bbox.center` if the detector fills only that."""
    best = _get_best_result(detection)
    for pose in (*([] if best is None else [best.pose.pose]), detection.bbox.center):
        if pose.position.x or pose.position.y or pose.position.z:  # a field that was never filled is at the origin
            return pose
    raise Temd3Error("the detection has a position in neither `results[].pose` nor `bbox.center`")


def _get_best_result(detection: Any) -> Any:
    return max(detection.results, key=lambda result: result.hypothesis.score, default=None)


def _get_class(detection: Any) -> str:
    best = _get_best_result(detection)
    return "" if best is None else best.hypothesis.class_id
