"""ROS parameters from a declaration of settings, with their help, ranges and checks."""

from collections.abc import Callable, Collection
from typing import Any, TypeVar

from pydantic.fields import FieldInfo
from rcl_interfaces.msg import FloatingPointRange, IntegerRange, ParameterDescriptor, SetParametersResult
from rclpy.node import Node
from rclpy.parameter import Parameter

from temd3_ros.core.errors import Temd3Error
from temd3_ros.core.validation import Declared, bounds, validate

Values = TypeVar("Values", bound=Declared)


def given_parameters(node: Node) -> dict[str, Any]:
    """Whatever the user passed, of any name and type, for our own checks to judge."""
    names = [name for name in node.get_parameters_by_prefix("") if not _belongs_to_ros(name)]
    given = {name: node.get_parameter(name).value for name in names}
    for name in names:
        node.undeclare_parameter(name)
    return given


def declare(
    node: Node, values: Values, live: Collection[str] = (), changed: Callable[[Values], None] = lambda _: None
) -> None:
    """Show `values` as parameters. Those named `live` can be set, and `changed` then gets them all."""
    for name, value in sorted(values, key=lambda item: item[0] not in live):  # viewers list them in this order
        if _belongs_to_ros(name):
            continue
        plain = "none" if value in (None, ()) else list(value) if isinstance(value, tuple) else value
        descriptor = _describe(type(values).model_fields[name], plain, name in live)
        node.declare_parameter(name, plain, descriptor, ignore_override=True)

    def on_set(parameters: list[Parameter]) -> SetParametersResult:
        nonlocal values
        try:
            changes = {parameter.name: parameter.value for parameter in parameters if parameter.name in live}
            proposed = validate(type(values), dict(values) | changes)
            changed(proposed)
            values = proposed
        except Temd3Error as error:
            return SetParametersResult(successful=False, reason=str(error))
        return SetParametersResult(successful=True)

    node.add_on_set_parameters_callback(on_set)


def _belongs_to_ros(name: str) -> bool:
    return name in ("use_sim_time", "start_type_description_service") or name.startswith("qos_overrides.")


def _describe(field: FieldInfo, value: Any, live: bool) -> ParameterDescriptor:
    descriptor = ParameterDescriptor(description=field.description or "", read_only=not live)
    low, high = bounds(field)
    if low is not None and high is not None:
        if isinstance(value, float):
            descriptor.floating_point_range = [FloatingPointRange(from_value=float(low), to_value=float(high))]
        elif isinstance(value, int) and high < 2**31:  # rqt_reconfigure stops listing at a wider range
            descriptor.integer_range = [IntegerRange(from_value=low, to_value=high, step=1)]
    return descriptor
