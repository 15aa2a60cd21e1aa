"""The parts of a profile that a bench may have beside its arm: a force sensor, and controls for a person."""

from typing import Annotated, Literal

from pydantic import Field, model_validator

from temd3_ros.core.validation import Count, Declared, Listed, Real

Offset = Annotated[Real, Field(ge=-0.5, le=0.5)]
Index = Annotated[Count, Field(ge=0, le=63)]


class Wrench(Declared):
    topic: str
    """A WrenchStamped topic with the force and torque on the tool. It turns the force guard on."""
    frame: str | None = None
    """The URDF link that they are given in, and about. With `none`: the message's own frame."""
    sign: Literal[1, -1] = 1
    """-1 if the driver reports what the tool exerts, as Franka's does."""
    tool_mass: Real = Field(0.0, ge=0, le=50)
    """Kilograms beyond the sensor whose weight the driver has not taken out."""
    tool_centre: Annotated[tuple[Offset, Offset, Offset], Listed] = (0.0, 0.0, 0.0)
    """Their centre of mass in the `tool_frame`, in metres."""
    stiffness: Real = Field(40.0, ge=1, le=1000)
    """Newtons for each millimetre that the tool is commanded into the table. It sets the speed of touching."""


class Teleop(Declared):
    joy: str = "joy"
    """The Joy topic that has the buttons."""
    twist: str | None = None
    """A Twist topic that steers in place of the Joy's axes, from -1 to 1 in the base frame."""
    stamped: bool = False
    """That topic is a TwistStamped."""
    button: Index = 4
    """Hold this one to steer."""
    grip_button: Index = 0
    """Press this one, while steering, to close or open the fingers."""
    axes: Annotated[tuple[Index, Index, Index, Index], Listed] = (1, 0, 4, 3)
    """The Joy's axes for x, y, z and the wrist."""
    timeout: Real = Field(0.25, gt=0, le=1)
    """Seconds without a message, while steering, before the arm holds."""

    @model_validator(mode="after")
    def _check_together(self) -> "Teleop":
        if self.button == self.grip_button:
            raise ValueError("`button` and `grip_button` should differ")
        if self.stamped and self.twist is None:
            raise ValueError("`stamped` is for a `twist` topic")
        return self
