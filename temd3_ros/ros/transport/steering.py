"""A person's Joy, Twist or TwistStamped topics, into the guard on them."""

from geometry_msgs.msg import Twist, TwistStamped
from rclpy.node import Node
from sensor_msgs.msg import Joy

from temd3_ros.control.guards.teleop import Person
from temd3_ros.ros.nodes.base import SENSOR
from temd3_ros.ros.transport.conversions import seconds
from temd3_ros.scene.equipment import Teleop


def listen_to(node: Node, teleop: Teleop, person: Person) -> None:
    def on_joy(message: Joy) -> None:
        person.hear_joy(message.axes, message.buttons, seconds(message.header.stamp))

    def on_twist(twist: Twist, frame: str = "", stamp: float = 0.0) -> None:
        person.hear_twist([twist.linear.x, twist.linear.y, twist.linear.z, twist.angular.z], frame, stamp)

    def on_stamped(message: TwistStamped) -> None:
        on_twist(message.twist, message.header.frame_id, seconds(message.header.stamp))

    node.create_subscription(Joy, teleop.joy, on_joy, SENSOR)
    if teleop.twist is not None and teleop.stamped:
        node.create_subscription(TwistStamped, teleop.twist, on_stamped, SENSOR)
    elif teleop.twist is not None:
        node.create_subscription(Twist, teleop.twist, lambda twist: on_twist(twist), SENSOR)
