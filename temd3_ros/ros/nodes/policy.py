"""The `policy` node: messages in, `Executor.tick`, trajectories out."""

import gc
import math
import time
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from threading import Event
from typing import Any

import numpy as np
import torch
from diagnostic_msgs.msg import DiagnosticStatus
from geometry_msgs.msg import PointStamped, PoseStamped
from sensor_msgs.msg import JointState
from std_msgs.msg import String
from std_srvs.srv import SetBool, Trigger

from temd3_ros.agent.policy import Policy
from temd3_ros.agent.policy_file import task_of
from temd3_ros.agent.success_rate import check_success_rate
from temd3_ros.control.arm import Arm
from temd3_ros.control.decider import Decider
from temd3_ros.control.desk import Desk, convert_to_goal
from temd3_ros.control.executor import Executor
from temd3_ros.control.exploration import size_noise
from temd3_ros.core.deploy_settings import PolicySettings
from temd3_ros.core.errors import Temd3Error
from temd3_ros.core.mode import CYCLE
from temd3_ros.core.requests import Code, CodedError, Request, Result, create_request_id
from temd3_ros.core.resources import skill_names, user_path
from temd3_ros.core.spaces import Array
from temd3_ros.core.validation import validate
from temd3_ros.jobs.job import SIMULATION_NAMESPACE
from temd3_ros.ros.nodes.base import LATCHED, MOMENT, SENSOR, BaseNode, Diagnostics
from temd3_ros.ros.nodes.parameters import declare, given_parameters
from temd3_ros.ros.nodes.teaching import Teaching
from temd3_ros.ros.transport.clock import NodeClock
from temd3_ros.ros.transport.controllers import Controllers
from temd3_ros.ros.transport.conversions import from_point, from_quaternion, seconds
from temd3_ros.ros.transport.cycles import CycleAnnouncer
from temd3_ros.ros.transport.frames import Frames
from temd3_ros.ros.transport.mock_hardware import MockHardwareMonitor
from temd3_ros.ros.transport.object_poses import ObjectPoses
from temd3_ros.ros.transport.request_topics import RequestTopics
from temd3_ros.ros.transport.wrench import WrenchTopic
from temd3_ros.ros.views.policy import PolicyView
from temd3_ros.ros.views.recording import Recording
from temd3_ros.scene.profile import Profile, load_profile
from temd3_ros.scene.shape import UP
from temd3_ros.scene.urdf import Urdf, load_urdf
from temd3_ros.scene.world import Goal
from temd3_ros.tasks.deployable import skill_for
from temd3_ros.tasks.skills.skill import Skill

_DESCRIPTION_TIMEOUT = 30.0
_STOP_TIMEOUT = 1.5
_MAX_BACKLOG = 30  # messages
_CLOCK_TIMEOUT = 2.0  # seconds of real time


class PolicyNode(BaseNode):
    """Connects the executor to the arm's driver, the object's pose source and the request transports."""

    def __init__(self, stop: Event) -> None:
        super().__init__("policy", stop)
        given = given_parameters(self)
        settings = validate(PolicySettings, given)
        if settings.simulated:
            if not self.path.startswith(SIMULATION_NAMESPACE):
                raise Temd3Error(f"a simulated policy node belongs under {SIMULATION_NAMESPACE}, not at {self.path}")
            settings = validate(PolicySettings, {"speed": 1.0} | given)
        self._settings = settings
        self._time = NodeClock(self)
        profile = load_profile(settings.arm, settings.simulated)
        profile = profile.in_simulation() if settings.simulated else profile
        torch.set_num_threads(1)
        skills = [self._load_skill(name, path, profile) for name, path in skill_names(settings.model or ()).items()]
        self._teaching = None if skills else Teaching(self, settings, profile)
        diagnostics = Diagnostics(self)
        source = settings.urdf or profile.urdf
        arm = Arm(profile, load_urdf(source) if source else self._wait_for_description(diagnostics))

        if self._teaching is not None:
            skills = [(self._teaching.skill, self._teaching.link.decider)]
        self.control = Executor(arm, *skills[0], settings.speed)
        for other in skills[1:]:
            self.control.add_skill(*other)
        self._desk = Desk(self.control, self._resolve_goal)
        self._controllers = Controllers(self, self.control, self._time)
        force, sensor = self.control.helm.force, profile.wrench
        self._wrench = WrenchTopic(self, sensor.topic, force, self._time) if force and sensor else None
        self._view = PolicyView(self, diagnostics, self.control, settings.quiet)
        self._view.accept_commands(self._desk, self._submit)
        if self.control.envelope.unchecked:
            self.get_logger().warning(f"collisions are not checked: {self.control.envelope.unchecked}")
        self._apply_settings(settings)
        declare(self, settings, live=["speed", "explore"], changed=self._apply_settings)

        self._frames = Frames(self, profile.base_frame)
        for topic in profile.joint_state_topics:
            self.create_subscription(JointState, topic, self._on_joint_state, SENSOR)
        self._mock_monitor = None if settings.simulated else MockHardwareMonitor(self, profile, arm.urdf)
        self._poses = [
            ObjectPoses(self, self._frames, self._time, hand.camera, self._view.refused, settings.pose_source)
            for hand in self.control.hands
        ]
        self._transports: list[Any] = [RequestTopics(self, self._desk, self._submit)]
        if find_spec("temd3_interfaces") is not None:
            from temd3_ros.ros.transport.request_action import RequestAction

            self._transports.append(RequestAction(self, self._desk, self._submit))
        directory = None if settings.record is None else user_path(settings.record)
        self.recording = Recording(self, self.control, self._desk, self._now, directory, settings.quiet)
        self._controllers.on_command = partial(self.recording.add, "joint_trajectory")
        if self._teaching is not None:
            self._teaching.begin(self.control, self.recording.add)
        self.create_subscription(PointStamped, "goal", self._on_goal, 1)
        self.create_subscription(PoseStamped, "target_pose", self._on_target_pose, 1)
        self.create_service(SetBool, "enable", self._on_enable)
        self.create_service(Trigger, "home", partial(self._handle_service, "home"))
        self.create_service(Trigger, "release", partial(self._handle_service, "release"))
        self._cycles = CycleAnnouncer(self) if settings.simulated else None
        self._next_tick_time = -np.inf
        self._tick_time = -np.inf
        self._tick_wall_time = time.monotonic()

    def run(self) -> None:
        gc.freeze()  # a full collection of torch's objects would take several cycles
        try:
            while not self.stop.is_set() and self.recording.error is None:
                self._spin_and_tick()
        finally:
            self.control.disable(self.recording.error or "shutting down")
            self.tick(self._now())
            deadline = time.monotonic() + _STOP_TIMEOUT
            self.spin(0)  # so that an action's caller gets its result
            while not self.control.helm.idle and time.monotonic() < deadline:
                self._spin_and_tick()

    def tick(self, now: float) -> None:
        """Run one control cycle."""
        self._tick_time = now
        self._tick_wall_time = time.monotonic()
        if step := self._time.step():
            self.control.clock_jumped(step)
        self._update_subscriptions()
        if self._mock_monitor is not None and (error := self._mock_monitor.poll()):
            self.control.hold(error, Code.GUARD_JOINT_STATES)
        for poses in self._poses:
            poses.retry()
        self._controllers.send(self.control.tick(now), now)
        if self._teaching is not None:
            self._teaching.practice.follow(now)
        self._desk.update(now)
        for transport in self._transports:
            transport.update(now)
        self._view.publish()
        self.recording.sample()

    def close(self) -> None:
        self.recording.close()
        super().close()
        if self.recording.error is not None:
            raise Temd3Error(self.recording.error)

    def _spin_and_tick(self) -> None:
        self.spin(MOMENT if self._time.simulated else min(max(self._next_tick_time - self._now(), 0.0), CYCLE))
        if self._now() > self._next_tick_time + CYCLE:
            for _ in range(_MAX_BACKLOG):  # after a stall, process queued messages before judging staleness
                self.spin(0)
        now = self._now()
        timeout = _CLOCK_TIMEOUT + self._is_waiting_for_learner() * self._settings.learner_timeout
        if not self._tick_time <= now < self._next_tick_time - 1e-6:
            # Ticks stay on the time grid of the trajectories' knots.
            lateness = now - self._next_tick_time + 1e-6
            if 0 <= lateness < 1:
                self._next_tick_time += (lateness // CYCLE + 1) * CYCLE
            else:
                self._next_tick_time = now + CYCLE
            self.tick(now)
        elif time.monotonic() - self._tick_wall_time > timeout:
            if self._is_waiting_for_learner():
                self.control.hold("the learner has gone silent", Code.GUARD_POLICY)
            self.control.hold("the simulated clock has stopped", Code.GUARD_CLOCK)
            self.tick(now)
        if self._cycles is not None and not self._is_waiting_for_learner():
            self._cycles.announce(self._tick_time)

    def _update_subscriptions(self) -> None:
        self._controllers.listen()
        if self._wrench is not None:
            self._wrench.listen()

    def _is_waiting_for_learner(self) -> bool:
        return self._teaching is not None and self._teaching.link.waiting

    def _now(self) -> float:
        return self._time.now()

    def _load_skill(self, name: str, path: Path, profile: Profile) -> tuple[Skill, Decider]:
        policy = Policy.load(path)
        if not self._settings.simulated:
            check_success_rate(path, self._settings.min_success_rate)
        skill = skill_for(task_of(path, policy.info), profile, policy.info.settings.goal_radius)
        skill.name = name

        def decide(state: Array) -> Array:
            self._view.decision, self._view.state = policy.decide(state[None]), state
            return self._view.decision.action[0]

        policy.decide(np.ones((1, skill.spaces.state_size)))  # warm-up: the first call is slow
        return skill, Decider(decide, self._settings.max_decisions)

    def _apply_settings(self, settings: PolicySettings) -> None:
        for skill, decider in self.control.skills.values():
            if not settings.explore:
                decider.noise = None
            elif decider.noise is None:
                size = size_noise(self.control.arm, skill)
                decider.noise = size.noise(skill.spaces.action_size, np.random.default_rng(settings.noise_seed))
                self.get_logger().info(f"exploring with OU noise along x, y and z of {size}")
        self.control.speed = settings.speed

    def _wait_for_description(self, diagnostics: Diagnostics) -> Urdf:
        messages: list[String] = []
        subscription = self.create_subscription(String, "robot_description", messages.append, LATCHED)
        message, deadline = f"waiting for a URDF on {subscription.topic_name}", time.monotonic() + _DESCRIPTION_TIMEOUT
        self.get_logger().info(message)
        while not messages:
            if self.stop.is_set():
                raise KeyboardInterrupt
            if time.monotonic() > deadline:
                raise Temd3Error(f"no URDF came on {subscription.topic_name}; start the arm's driver, or give `urdf`")
            diagnostics.report(DiagnosticStatus.WARN, message, {})
            self.spin()
        return Urdf(messages[0].data, subscription.topic_name)

    def _on_joint_state(self, message: JointState) -> None:
        stamp = seconds(message.header.stamp)
        self.control.helm.joints.hear(message.name, message.position, self._time.arrival(stamp, self._now()), stamp)

    def _on_goal(self, message: PointStamped) -> None:
        self._submit_goal(message.header.frame_id, from_point(message.point), None)

    def _on_target_pose(self, message: PoseStamped) -> None:
        pose = message.pose
        self._submit_goal(message.header.frame_id, from_point(pose.position), from_quaternion(pose.orientation))

    def _submit_goal(self, frame: str, position: Array, quaternion: Array | None) -> None:
        try:
            part = next(iter(self.control.skills.values()))[0].part  # these topics go to the first skill
            up = UP if part is None else part.shape.up
            position, yaw = self._frames.transform_goal(frame, position, quaternion, up)
            degrees = None if yaw is None else math.degrees(yaw)
            # Not validated, so that the executor names what is wrong with it.
            self._submit(Request.model_construct(position=tuple(position.tolist()), degrees=degrees), unattended=True)
        except Temd3Error as error:
            self._view.refused("a goal", error)
            self._desk.refuse(create_request_id(), error)

    def _resolve_goal(self, request: Request) -> Goal:
        position, yaw = goal = convert_to_goal(request)
        quaternion = None if yaw is None else np.array([0, 0, math.sin(yaw / 2), math.cos(yaw / 2)])
        return self._frames.transform_goal(request.frame, position, quaternion) if request.frame else goal

    def _on_enable(self, request: SetBool.Request, response: SetBool.Response) -> Any:
        return self._handle_service("enable" if request.data else "disable", request, response)

    def _handle_service(self, command: Any, _: Any, response: Any) -> Any:
        """Respond as soon as the request has started."""
        result = self._submit(Request(command=command), unattended=True)
        response.success = result is None or result.success
        response.message = self.control.mode.value if result is None or result.success else result.reason
        return response

    def _submit(self, request: Request, unattended: bool = False) -> Result | None:
        previous_id = self._desk.active_id
        was_idle = self.control.helm.idle
        stored_result = self._desk.results.get(request.id)
        if request.id != previous_id and request.command != "disable":
            self._update_subscriptions()
        if request.command == "enable" and self._mock_monitor is not None and (error := self._mock_monitor.poll()):
            result: Result | None = self._desk.refuse(request.id, CodedError(error, Code.GUARD_JOINT_STATES))
        else:
            result = self._desk.submit(self._now(), request, unattended)
        if result is not None and result is not stored_result and not result.success and request.command != "cancel":
            self._view.refused("a goal" if request.command == "run" else f"to {request.command}", result.reason)
        if self._desk.active_id not in (previous_id, None) and was_idle and not self._time.simulated:
            self._next_tick_time = self._now()  # a motion from rest need not wait for the next cycle
        if self._teaching is not None:
            self._teaching.practice.follow(self._now())
        return result


NODE = PolicyNode
