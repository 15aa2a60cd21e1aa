"""The report on recordings: each request with its outcome, and plots of how it went."""

from base64 import b64encode
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from temd3_ros.core.errors import Temd3Error
from temd3_ros.core.spaces import Array
from temd3_ros.recording.bag import read_bag
from temd3_ros.report.figures import COLOURS, to_svg

MAX_PLOTTED = 20  # episodes
_POST_FAILURE_DURATION = 1.0  # seconds after a failure that its plots show
_MIN_AXIS_RANGE = 10  # of a plot, so that rounding errors do not fill it
_CURVES = {
    "goal_distance": ("Distance to the goal, mm", 1000),
    "fingers": ("Fingers, % open", 100),
    "tracking_error": ("Tracking error, mrad", 1000),
    "force": ("Force on the tool, or else the table, N", 1),
}
_PATHS = {"tool_pose": "tool", "object_pose": "part", "goal_pose": "goal"}


@dataclass
class Episode:
    """One request and its result. Times are in seconds."""

    number: int
    request: dict[str, Any]
    result: dict[str, Any]
    start_time: float
    end_time: float
    series: dict[str, Array]  # the whole recording's, as rows of a time and values
    picture: str = ""


def describe_recordings(directories: list[Path]) -> list[dict[str, Any]]:
    """Failures are plotted first, since not all episodes can be."""
    found = {directory: _read_episodes(directory) for directory in directories}
    recordings = {directory: episodes for directory, episodes in found.items() if episodes is not None}
    if directories and not recordings:
        raise Temd3Error(f"the recording {directories[0]} ends before its first complete message")
    everything = [
        episode for episodes in recordings.values() for episode in episodes if episode.end_time > episode.start_time
    ]
    for episode in sorted(
        everything, key=lambda episode: (episode.result["success"], episode.result["code"] == "replaced")
    )[:MAX_PLOTTED]:
        episode.picture = b64encode(to_svg(_plot_episode(episode))).decode()
    return [
        {
            "name": directory.name,
            "episodes": episodes,
            "codes": Counter(e.result["code"] for e in episodes).most_common(),
        }
        for directory, episodes in recordings.items()
    ]


def _read_episodes(directory: Path) -> list[Episode] | None:
    """Return None for a recording that has no complete message."""
    topics = read_bag(directory)
    if not any(topics.values()):
        return None
    topics["force"] = topics["force"] or topics["table_force"]
    series = {
        name: np.column_stack([[time for time, _ in rows], [value for _, value in rows]])
        for name in (*_CURVES, *_PATHS)
        if (rows := topics.get(name))
    }
    results = {result["id"]: (time, result) for time, result in topics["result"]}
    last = max(rows[-1][0] for rows in topics.values() if rows)
    unfinished = last, {"success": False, "code": "unfinished", "reason": "the recording ends before its result"}
    spans = [
        (request, *results.get(request["id"], unfinished)[::-1], start_time)
        for start_time, request in topics["request"]
        if request["command"] not in ("enable", "disable")
    ]
    for time, status in topics["status"]:  # a guard may also hold between requests
        if status["mode"] == "held" and not any(result["reason"] == status["reason"] for _, result, _, _ in spans):
            spans.append(({"command": "none"}, {"success": False, "code": "held"} | status, time, time - 5))
    ordered = enumerate(sorted(spans, key=lambda span: span[3]), 1)
    return [
        Episode(number, request, result, start_time, end_time, series)
        for number, (request, result, end_time, start_time) in ordered
    ]


def _plot_episode(episode: Episode) -> Figure:
    end = episode.end_time + _POST_FAILURE_DURATION * (not episode.result["success"])
    shown = {
        name: rows[(episode.start_time <= rows[:, 0]) & (rows[:, 0] <= end)] for name, rows in episode.series.items()
    }
    shown = {name: rows for name, rows in shown.items() if len(rows)}
    figure = Figure(figsize=(12, 4.4))
    figure.subplots_adjust(0.06, 0.11, 0.99, 0.93, 0.22, 0.5)
    above, side, *others = figure.subplots(2, 3).T.flat
    for (name, label), colour in zip(_PATHS.items(), COLOURS, strict=False):
        if (rows := shown.get(name)) is not None:
            above.plot(rows[:, 1], rows[:, 2], color=colour, marker="o", markevery=[-1], label=label)
            side.plot(rows[:, 0] - episode.start_time, 1000 * rows[:, 3], color=colour)
    above.set_aspect("equal", "datalim")
    if above.lines:
        above.legend(frameon=False, fontsize=8)
    titles = ["Path from above, x and y in m", "Height, mm", *(title for title, _ in _CURVES.values())]
    for axes, (name, (_, scale)) in zip(others, _CURVES.items(), strict=True):
        if (rows := shown.get(name)) is None:
            axes.text(0.5, 0.5, "not measured", ha="center", color="grey", transform=axes.transAxes)
        else:
            axes.plot(rows[:, 0] - episode.start_time, scale * rows[:, 1], color=COLOURS[-1])
            axes.set_ylim(0, 1.05 * max(scale * rows[:, 1].max(), _MIN_AXIS_RANGE))
    for axes, title in zip((above, side, *others), titles, strict=True):
        axes.set_title(title, loc="left", fontsize=10)
        axes.grid(alpha=0.25)
        axes.spines[["top", "right"]].set_visible(False)
        if axes is not above:
            axes.axvline(episode.end_time - episode.start_time, color="grey", linestyle="dotted")
            axes.set_xlim(0, 1.02 * (end - episode.start_time))
            axes.set_xlabel("seconds", labelpad=0, fontsize=8)
    return figure
