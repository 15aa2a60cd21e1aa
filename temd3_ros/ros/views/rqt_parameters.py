"""An rqt plugin with rqt_reconfigure's editors, for only those parameters that can be changed while a node runs."""

from functools import partial
from typing import Any

from python_qt_binding.QtCore import QTimer
from python_qt_binding.QtWidgets import QFormLayout, QGroupBox, QLabel, QVBoxLayout, QWidget
from rclpy.parameter import Parameter
from rqt_gui_py.plugin import Plugin
from rqt_reconfigure.param_api import AsyncServiceCallFailed, create_param_client
from rqt_reconfigure.param_editors import EDITOR_TYPES

_NODE_NAMES = ("learner", "policy", "arm_sim")
_DISCOVERY_PERIOD_MS = 1000


class LiveParameters(Plugin):
    """Shows each node of rqt's own namespace once it answers, however late it starts."""

    def __init__(self, context: Any) -> None:
        super().__init__(context)
        self._node = context.node
        self._clients: dict[str, Any] = {}  # by node name
        self._editors: dict[str, dict[str, Any]] = {}  # by node name, then parameter name
        widget = QWidget(objectName="parameters", windowTitle="Parameters that can be changed")
        self._layout = QVBoxLayout(widget)
        self._layout.addStretch()
        context.add_widget(widget)
        self._timer = QTimer(widget, timeout=self._add_new_nodes)
        self._timer.start(_DISCOVERY_PERIOD_MS)

    def shutdown_plugin(self) -> None:
        self._timer.stop()
        for client in self._clients.values():
            client.close()

    def _add_new_nodes(self) -> None:
        for name, namespace in self._node.get_node_names_and_namespaces():
            path = f"{namespace.rstrip('/')}/{name}"
            if name in _NODE_NAMES and namespace == self._node.get_namespace() and path not in self._editors:
                self._add_node(path)

    def _add_node(self, path: str) -> None:
        if path not in self._clients:
            self._clients[path] = create_param_client(self._node, path, partial(self._on_parameter_event, path))
        client = self._clients[path]
        try:
            descriptors = client.describe_parameters(client.list_parameters())
            # ROS's own parameters have no description.
            live = [descriptor for descriptor in descriptors if descriptor.description and not descriptor.read_only]
            parameters = client.get_parameters([descriptor.name for descriptor in live])
        except AsyncServiceCallFailed:  # the node is still starting; the timer tries again
            return
        if not live:
            return
        group = QGroupBox(path)
        form = QFormLayout(group)
        editors = {}
        for parameter, descriptor in zip(parameters, live, strict=True):
            editors[parameter.name] = EDITOR_TYPES[parameter.type_](client, parameter, descriptor)
            editors[parameter.name].display(form)
            form.addRow(QLabel(descriptor.description, wordWrap=True))
        self._editors[path] = editors
        self._layout.insertWidget(self._layout.count() - 1, group)

    def _on_parameter_event(self, path: str, _new: Any, changed: list[Parameter], _deleted: Any) -> None:
        editors = self._editors.get(path, {})
        for parameter in changed:
            if parameter.name in editors:
                editors[parameter.name].update_local(parameter.value)
