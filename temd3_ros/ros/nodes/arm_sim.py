"""The `arm_sim` node: a simulated arm that looks, from outside, like one under ros2_control."""

import json
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from threading import Event
from typing import Any

import numpy as np
from builtin_interfaces.msg import Time
from geometry_msgs.msg import PoseStamped, WrenchStamped
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64, Header, String
from std_srvs.srv import Trigger
from trajectory_msgs.msg import JointTrajectory

from temd3_ros.core.deploy_settings import ArmSimSettings
from temd3_ros.core.errors import Temd3Error
from temd3_ros.core.mode import CYCLE
from temd3_ros.core.resources import user_path
from temd3_ros.core.storage import write_atomically
from temd3_ros.core.validation import validate
from temd3_ros.jobs.job import SIMULATION_NAMESPACE
from temd3_ros.ros.nodes.base import LATCHED, MOMENT, BaseNode
from temd3_ros.ros.nodes.parameters import declare, given_parameters
from temd3_ros.ros.transport.caller import Caller
from temd3_ros.ros.transport.controller_topics import ControllerReports
from temd3_ros.ros.transport.conversions import from_trajectory, to_pose, to_time, to_wrench
from temd3_ros.ros.transport.cycles import CycleListener
from temd3_ros.ros.views.simulator import SimulatorView
from temd3_ros.scene.profile import load_profile
from temd3_ros.scene.urdf import load_urdf
from temd3_ros.scene.world import Pose
from temd3_ros.sim.camera import CAMERAS
from temd3_ros.sim.controller import TrajectoryController
from temd3_ros.sim.film import filming
from temd3_ros.sim.portrait import Portrait
from temd3_ros.sim.servo_arm import ServoArm
from temd3_ros.sim.trial import Trial, describe_trial
from temd3_ros.sim.window import Window
from temd3_ros.tasks.deployable import skill_for
from temd3_ros.tasks.skills.insert import Insert
from temd3_ros.tasks.skills.own_part import OwnPartSkill

_CONNECT_SECONDS = 60.0
_FRAME_PERIOD = 2 * CYCLE
_STATE_PERIOD = CYCLE / 5


class ArmSim(BaseNode):
    def __init__(self, stop: Event) -> None:
        super().__init__("arm_sim", stop, SIMULATION_NAMESPACE)
        self._settings = settings = validate(ArmSimSettings, given_parameters(self))
        declare(self, settings, live=["real_time_factor", "speed_scaling"], changed=self._apply)
        profile = load_profile(settings.arm, simulated=True)
        if (source := settings.urdf or profile.urdf) is None:
            raise Temd3Error("arm_sim needs a `urdf`, either as a parameter or in the profile")
        self._skill = skill = skill_for(settings.task, profile.in_simulation())
        skill.name = settings.skill
        urdf = load_urdf(source)
        from_desired = settings.start_state == "desired"
        self._arm = arm = ServoArm(profile, urdf, skill, settings.latency, from_desired, settings.sag)
        arm.arm.scaling = settings.speed_scaling
        own = settings.camera == "ordinary" and isinstance(skill, OwnPartSkill) and skill.definition.camera
        faults = (own.model_dump(exclude={"bias"}) if own else {}) | settings.camera_faults
        self._panel = Caller(self)
        areas = settings.start_area, settings.goal_area
        self._trial = Trial(arm, skill, self._panel, replace(CAMERAS[settings.camera], **faults), areas)
        self._trial.timeout = settings.episode_timeout
        self._view = SimulatorView(self, arm, skill, self._trial)
        if profile.obstacles or settings.start_area or isinstance(skill, Insert):  # no usual place may be free
            self._view.suggest_goal(self._trial.set_up(settings.seed))
        self._resets = 0
        self._caption = ""
        self._due = 0.0  # on the wall clock, of the next step
        self._cycles = CycleListener(self)

        self._clock_topic = self.create_publisher(Clock, "clock", 10)
        self._joint_states = self.create_publisher(JointState, "joint_states", 10)
        self._object_pose = self.create_publisher(PoseStamped, "object_pose", 10)
        self._wrench = None if arm.sensor is None else self.create_publisher(WrenchStamped, "wrench", 10)
        self._force = self.create_publisher(Float64, "metrics/table_force", 10)
        self._reports = ControllerReports(self, arm, "joint_trajectory")
        self.create_publisher(String, "robot_description", LATCHED).publish(String(data=urdf.text_for_viewers()))
        for topic, controller in (("joint_trajectory", arm.arm), ("gripper_trajectory", arm.gripper)):
            if controller is not None:
                controller.version = settings.controller
                self.create_subscription(JointTrajectory, topic, partial(self._on_trajectory, controller), 1)
        self.create_service(Trigger, "reset", self._on_reset)

    def run(self) -> None:
        arm, operator = self._arm, self._operate()
        with ExitStack() as stack:
            window = (
                stack.enter_context(
                    Window(
                        arm.model,
                        arm.data,
                        (arm.base * Pose.upright(np.add(arm.profile.table.centre, [0, 0, 0.15]))).position,
                    )
                )
                if self._settings.render
                else None
            )
            film, filmed = self._open_video(stack), 0.0
            for _ in operator:
                if film is not None and self._caption and arm.time >= filmed + _FRAME_PERIOD - 1e-6:
                    film()
                    filmed = arm.time
                if self.stop.is_set() or (window is not None and not window.refresh()):
                    break
                self._step()
        if self._trial.successes and self._settings.result_file is not None:
            write_atomically(user_path(self._settings.result_file), json.dumps(self._trial.summary()).encode())

    def _open_video(self, stack: ExitStack) -> Callable[[], None] | None:
        if self._settings.video is None:
            return None
        portrait = stack.enter_context(closing(Portrait(self._arm)))

        def draw() -> Any:
            result = self._panel.result
            outcome = result.code.value.replace("_", " ") if result and result.seconds and self._trial.playing else ""
            return portrait.draw(f"{self._caption}: {outcome}" if outcome else self._caption)

        return stack.enter_context(filming(user_path(self._settings.video), _FRAME_PERIOD, draw))

    def _operate(self) -> Iterator[None]:
        settings, trial = self._settings, self._trial
        deadline = time.monotonic() + _CONNECT_SECONDS
        while settings.episodes == 0 or not self._panel.connected:
            if settings.episodes and time.monotonic() > deadline:
                raise Temd3Error(f"no policy node answered in {self.get_namespace()} for {_CONNECT_SECONDS:g} s")
            yield
        for episode in range(settings.episodes):
            for _ in trial.play(settings.seed + episode):
                self._caption = f"episode {episode + 1} (seed {settings.seed + episode})" * trial.playing
                yield
            verdict = (
                "success"
                if trial.successes[-1]
                else "{code} ({cause}; --seed {seed} repeats it)".format(**trial.failures[-1])
            )
            self._say(f"episode {episode + 1}: {verdict}, {1000 * trial.distances[-1]:.0f} mm from the goal")
        self._caption = ""
        yield from trial.disable()
        self._say(describe_trial(trial.summary()))

    def _step(self) -> None:
        """Publish the state, wait as long as the pace demands, and simulate on."""
        arm, factor, began = self._arm, self._settings.real_time_factor, time.monotonic()
        period = _STATE_PERIOD if factor else CYCLE
        self._publish()
        self._panel.repeat()
        if factor:
            self._due = max(self._due + period / factor, began - MOMENT)
            self.spin(0)
            while (left := self._due - time.monotonic()) > 0 and not self.stop.is_set():
                self.spin(min(left, MOMENT))
        else:
            while self._cycles.latest <= arm.time - CYCLE + 1e-6 and not self.stop.is_set():
                self.spin()
                if time.monotonic() - began > 2 * MOMENT:  # the policy node may have missed it, or not be up yet
                    if not self._panel.connected:
                        break
                    began = time.monotonic()
                    self._panel.repeat()
                    self._publish()
        worst, arm.extremes.table_force = arm.extremes.table_force, 0.0
        arm.advance(period)
        self._force.publish(Float64(data=arm.extremes.table_force))
        arm.extremes.table_force = max(arm.extremes.table_force, worst)
        while arm.rejections:
            self.get_logger().error(f"rejected a trajectory: {arm.rejections.pop(0)}")

    def _publish(self) -> None:
        arm, stamp = self._arm, to_time(self._arm.time)
        self._publish_joints(stamp)
        self._reports.publish()
        if arm.sensor is not None and self._wrench is not None:
            for time_taken, values in arm.sensor.take():
                self._wrench.publish(to_wrench(values, arm.sensor.frame, time_taken))
        for pose, seen in self._trial.camera.frames(arm.time) if self._trial.camera else ():
            header = Header(stamp=to_time(seen), frame_id=arm.profile.base_frame)
            self._object_pose.publish(PoseStamped(header=header, pose=to_pose(pose)))
        self._clock_topic.publish(Clock(clock=stamp))  # last, since it is what starts a control cycle
        self._view.publish()

    def _publish_joints(self, stamp: Time) -> None:
        arm = self._arm
        state = JointState(name=arm.names, position=arm.positions.tolist(), velocity=arm.velocities.tolist())
        state.header.stamp = stamp
        self._joint_states.publish(state)

    def _say(self, message: str) -> None:
        if not self._settings.quiet:
            print(message, flush=True)

    def _apply(self, settings: ArmSimSettings) -> None:
        self._settings = settings
        self._arm.arm.scaling = settings.speed_scaling

    def _on_trajectory(self, controller: TrajectoryController, message: JointTrajectory) -> None:
        self._arm.send(controller, from_trajectory(message))

    def _on_reset(self, _: Trigger.Request, response: Trigger.Response) -> Any:
        goal = self._trial.set_up(self._settings.seed + self._resets)
        self._view.suggest_goal(goal)
        position, yaw = self._skill.as_given(goal)
        angle = "" if yaw is None else f", at {np.degrees(yaw):.0f}°"
        self._resets += 1
        response.success, response.message = (
            True,
            f"the task's goal for this scene is {position.round(3).tolist()}{angle}",
        )
        return response


NODE = ArmSim
