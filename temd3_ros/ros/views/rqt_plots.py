"""rqt plugins that plot a whole run. They run in rqt's interpreter, so they import none of the pip dependencies.

rqt_plot drops a topic that it has not discovered at its start, and shows a window of fixed length. These plugins know
their message types, so they subscribe before the publishers exist.
"""

import math
import time
from collections import deque
from functools import partial
from typing import Any

# matplotlib uses the Qt binding that is already imported.
from python_qt_binding.QtCore import QTimer  # isort: skip
from python_qt_binding.QtWidgets import QVBoxLayout, QWidget  # isort: skip
from matplotlib.backends.backend_qtagg import FigureCanvasQTAgg, NavigationToolbar2QT
from matplotlib.figure import Figure
from rclpy.qos import DurabilityPolicy, QoSProfile
from rqt_gui_py.plugin import Plugin
from std_msgs.msg import Float64, Float64MultiArray

from temd3_ros.ros.views import plot_layout

_REDRAW_PERIOD_MS = 1000
_MAX_SAMPLES = 100_000  # for each curve: over an hour of motion
_MAX_GAP = 1.0  # s without a sample, over which no line is drawn


class _PlotGrid(Plugin):
    """Titled plots in two columns. rqt's ROS thread adds samples, and its GUI thread draws them."""

    def __init__(self, context: Any, title: str, plots: plot_layout.Plots, x_label: str) -> None:
        super().__init__(context)
        self._node = context.node
        self._subscriptions: list[Any] = []
        self._samples: dict[str, deque[tuple[float, float]]] = {
            name: deque(maxlen=_MAX_SAMPLES) for name in plot_layout.list_curves(plots)
        }
        self._is_outdated = False
        self._canvas = FigureCanvasQTAgg(Figure(constrained_layout=True))
        grid = self._canvas.figure.subplots(len(plots) // 2, 2, sharex=True)
        self._lines = {}
        for axes, (plot_title, names) in zip(grid.flat, plots.items(), strict=True):
            axes.set_title(plot_title)
            axes.grid(alpha=0.3)
            for name in names:
                dots = slice(None) if name.startswith("eval_") else slice(-1, None)  # or else only the latest sample
                (self._lines[name],) = axes.plot([], [], "o-", markersize=5, markevery=dots, label=name)
            if len(names) > 1:
                axes.legend(loc="best")
        for axes in grid[-1]:
            axes.set_xlabel(x_label)
        widget = QWidget(objectName="plots", windowTitle=title)
        layout = QVBoxLayout(widget)
        layout.addWidget(NavigationToolbar2QT(self._canvas, widget))
        layout.addWidget(self._canvas, stretch=1)
        context.add_widget(widget)
        self._timer = QTimer(widget, timeout=self._redraw)
        self._timer.start(_REDRAW_PERIOD_MS)

    def shutdown_plugin(self) -> None:
        self._timer.stop()
        for subscription in self._subscriptions:
            self._node.destroy_subscription(subscription)

    def _add_sample(self, name: str, x: float, y: float) -> None:
        self._samples[name].append((x, y))
        self._is_outdated = True

    def _redraw(self) -> None:
        if not self._is_outdated:
            return
        self._is_outdated = False
        for name, line in self._lines.items():
            if samples := self._samples[name].copy():
                line.set_data(*zip(*samples, strict=True))
        for axes in self._canvas.figure.axes:
            axes.relim()
            axes.autoscale_view()  # which leaves alone an axis that the user has zoomed
        self._canvas.draw_idle()


class TrainingPlots(_PlotGrid):
    """The rows of `learning_curves`, against the step count."""

    def __init__(self, context: Any) -> None:
        super().__init__(context, "Training: running means and evaluations", plot_layout.TRAINING_PLOTS, "steps")
        qos = QoSProfile(depth=plot_layout.LEARNING_CURVES_DEPTH, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        self._subscriptions.append(
            self._node.create_subscription(Float64MultiArray, plot_layout.LEARNING_CURVES_TOPIC, self._on_row, qos)
        )

    def _on_row(self, message: Float64MultiArray) -> None:
        row = {column.label: value for column, value in zip(message.layout.dim, message.data, strict=True)}
        for name in self._samples:
            if math.isfinite(row[name]):
                self._add_sample(name, row["steps"], row[name])


class DeploymentPlots(_PlotGrid):
    """The policy node's metrics, against the seconds since the plugin started."""

    def __init__(self, context: Any) -> None:
        super().__init__(context, "Deployment: while the arm is commanded", plot_layout.DEPLOYMENT_PLOTS, "seconds")
        self._start_time = time.monotonic()
        for name in self._samples:
            callback = partial(self._on_value, name)
            self._subscriptions.append(self._node.create_subscription(Float64, f"metrics/{name}", callback, 100))

    def _on_value(self, name: str, message: Float64) -> None:
        now = time.monotonic() - self._start_time
        if self._samples[name] and now - self._samples[name][-1][0] > _MAX_GAP:
            self._add_sample(name, now, math.nan)
        self._add_sample(name, now, message.data)
