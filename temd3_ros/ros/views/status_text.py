"""The text under rviz's buttons: the policy node's mode, the last refusal, and the last attempt's result."""

from visualization_msgs.msg import Marker

from temd3_ros.control.executor import Executor
from temd3_ros.core.mode import Mode
from temd3_ros.core.requests import Code, Request, Result
from temd3_ros.jobs.viewpoint import compute_arm_viewpoint
from temd3_ros.ros.views import markers
from temd3_ros.ros.views.controls import PANEL_CENTRE, compute_panel_bottom


class StatusText:
    """`refusal` stays until the next request, so that a change of mode does not hide it."""

    def __init__(self, executor: Executor) -> None:
        self._executor = executor
        self._viewpoint = compute_arm_viewpoint(executor.arm.profile, (skill for skill, _ in executor.skills.values()))
        self._commands: dict[str, str] = {}  # by id, of the requests that have no result yet
        self._result: Result | None = None
        self.refusal = ""

    def on_request(self, request: Request) -> None:
        self._commands[request.id] = request.command
        self.refusal = ""

    def on_result(self, result: Result) -> None:
        command = self._commands.pop(result.id, None)
        if command is None:
            return
        if result.seconds or result.success:
            if command == "run":
                self._result = result
        elif result.code not in (Code.CANCELLED, Code.REPLACED):
            self.refusal = f"refused {'a goal' if command == 'run' else f'to {command}'}: {result.reason}"

    def draw(self) -> list[Marker]:
        mode = self._executor.mode
        mode_colour = markers.RED if mode is Mode.HELD else markers.GREEN if mode.enabled else markers.AMBER
        result_colour = markers.GREEN if self._result is not None and self._result.success else markers.AMBER
        paragraphs = [
            ("guards", f"{mode.value}: {self._executor.reason}", mode_colour),
            ("refusal", self.refusal, markers.RED),
            ("result", "" if self._result is None else _describe_result(self._result), result_colour),
        ]
        top = compute_panel_bottom(len(self._executor.skills))
        return markers.draw_paragraphs(paragraphs, self._viewpoint, PANEL_CENTRE, top)


def _describe_result(result: Result) -> str:
    lines = [f"last attempt: {result.code.value.replace('_', ' ')}, {result.seconds:.1f} s"]
    if result.distance is not None:
        angle = f" and {result.degrees:.1f} deg" if result.degrees else ""
        lines.append(f"{1000 * result.distance:.1f} mm{angle} from the goal")
    if not result.success:
        lines.append(result.reason)
    return "\n".join(lines)
