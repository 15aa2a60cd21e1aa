"""The driver and the simulated arm joined directly, so that control is tested faster than real time."""

import os
import zlib
from collections import deque
from functools import cache
from pathlib import Path

import mujoco
import numpy as np

from temd3_ros import Policy
from temd3_ros.control.arm import Arm
from temd3_ros.control.decider import Decider
from temd3_ros.control.desk import Desk
from temd3_ros.control.executor import Executor
from temd3_ros.core.errors import Temd3Error
from temd3_ros.core.mode import CYCLE, Mode
from temd3_ros.core.requests import Request
from temd3_ros.core.resources import find_model
from temd3_ros.scene.profile import Profile, load_profile
from temd3_ros.scene.urdf import load_urdf
from temd3_ros.scene.world import Pose
from temd3_ros.sim.camera import CAMERAS
from temd3_ros.sim.model import BENCH
from temd3_ros.sim.servo_arm import ServoArm
from temd3_ros.sim.trial import Trial
from temd3_ros.tasks.deployable import skill_for
from temd3_ros.tasks.fetch import layout as at

PARTS = Path(__file__).parents[1] / "benchmarks" / "parts"
FETCH = {"Reach": "fetch_reach", "Push": "fetch_push", "PickAndPlace": "fetch_pick_and_place"}
cached_urdf = cache(load_urdf)


def profile_of(name, **changes):
    values = load_profile(name, simulated=True).model_dump()
    for key, value in changes.items():
        values[key] = (values[key] or {}) | value if isinstance(value, dict) else value
    return Profile.model_validate(values)


def arm_of(name, **changes):
    profile = profile_of(name, **changes)
    return Arm(profile, cached_urdf(profile.urdf))


def straight_to_goal(state):
    return np.append((state[at.GOAL] - state[at.GRIPPER]) / at.STRIDE, 0.0)


def always(*action):
    return lambda state: np.array(action, float)


def acting(policy):
    return lambda state: policy.decide(state[None]).action[0]


@cache
def shipped(skill):
    return Policy.load(FETCH.get(skill, skill))


def rig_for(skill, arm="fetch", kind=None, **options):
    """With the shipped policy."""
    policy = shipped(skill)
    skill = skill if skill in FETCH else str(find_model(skill))
    return (kind or Rig)(acting(policy), arm, skill, policy.info.settings.goal_radius or 0.05, **options)


def select_controller_version():
    """Split the tests between both behaviours by their ids. TEMD3_TEST_CONTROLLER selects one for all."""
    test_id = os.environ.get("PYTEST_CURRENT_TEST", "").rpartition("::")[2].rpartition(" ")[0]
    return os.environ.get("TEMD3_TEST_CONTROLLER") or ("jazzy", "lyrical")[zlib.crc32(test_id.encode()) % 2]


class Rig:
    """`reports` says whether the node hears the controller's own state, as it does where control_msgs is installed."""

    def __init__(
        self,
        decide=straight_to_goal,
        arm="fetch",
        skill="Reach",
        radius=0.05,
        speed=1.0,
        changes=None,
        reports=True,
        camera="ideal",
        areas=(None, None),
        controller_version=None,
        **sim,
    ):
        profile = profile_of(arm, **(changes or {}))
        self.arm = Arm(self.route(profile), cached_urdf(profile.urdf))
        self.skill = skill_for(f"Fetch{skill}-v4" if skill in FETCH else skill, self.arm.profile, radius)
        self.sim = ServoArm(self.arm.profile, self.arm.urdf, self.skill, **sim)
        for controller in filter(None, (self.sim.arm, self.sim.gripper)):
            controller.version = controller_version or select_controller_version()
        self.trial = Trial(self.sim, self.skill, self, CAMERAS.get(camera, camera), areas)
        self.camera = self.trial.camera
        self.decider = self.make_decider(decide)
        self.executor = Executor(self.arm, self.skill, self.decider, speed)
        self.desk = Desk(self.executor)
        self.controller = self.executor.helm.controller
        self.controller.reports = self.reports = reports
        self.sent, self.grips = [], []
        self.report_joints = lambda names, positions: (names, positions)
        self.sees_object = self.senses_force = self.delivers = True
        self.clock_offset = 0.0  # of the node's clock from the controller's
        self.joint_delay, self.restamps, self._joint_queue = 0.0, False, deque()

    def make_decider(self, decide):
        return Decider(decide)

    def after_tick(self):
        pass

    def route(self, profile):
        return profile.in_simulation()

    @property
    def now(self):
        return self.sim.time + self.clock_offset

    @property
    def mode(self):
        return self.executor.mode

    @property
    def reason(self):
        return self.executor.reason

    @property
    def decisions(self):
        return self.executor.decisions

    @property
    def result(self):
        return self.desk.results.get(self.request.id)

    def send(self, request):
        self.request = request
        self.desk.submit(self.now, request)

    def call(self, stop_condition=lambda: False, **fields):
        """Send a request, and return its result; None if `stop_condition` is met first."""
        self.send(Request(**fields, timeout=120))
        while self.result is None and not stop_condition():
            self.cycle()
        return self.result

    def restart_node(self, skill=None, speed=None):
        """Kill the node, let the arm come to rest, and start a new one, which is disabled."""
        self.sim.advance(1)
        self.executor = Executor(self.arm, skill or self.skill, self.decider, speed or self.executor.speed)
        self.desk = Desk(self.executor)
        self.controller = self.executor.helm.controller
        self.controller.reports = self.reports
        return self.run(0.6)

    def set_enabled(self, enabled):
        self.executor.enable(self.now) if enabled else self.executor.disable()

    def send_goal(self, position, yaw=None):
        try:
            self.executor.set_goal(self.now, position, yaw)
        except Temd3Error as error:
            self.executor.reason = str(error)

    def cycle(self):
        self.listen()
        commands = self.executor.tick(self.now)
        self.after_tick()
        self.desk.update(self.now)
        if commands.arm is not None:
            self.sent.append(commands.arm)
            if self.delivers:
                self.sim.send(self.sim.arm, commands.arm)
        if commands.gripper is not None:
            self.grips.append(commands.gripper)
            if self.delivers:
                self.grip(commands.gripper)
        self.sim.advance(CYCLE)

    def grip(self, grip):
        self.sim.send(self.sim.gripper, grip.trajectory(self.arm.profile.gripper.joints))

    def listen(self):
        sim, queue = self.sim, self._joint_queue
        queue.append((sim.time, self.report_joints(list(sim.names), sim.positions.tolist())))
        while queue and queue[0][0] + self.joint_delay <= sim.time + 1e-9:
            stamp, state = queue.popleft()
            self.executor.helm.joints.hear(*state, self.now, sim.time if self.restamps else stamp)
        if self.reports and (state := sim.controller_state()) is not None and state.stamp:
            self.controller.hear_state(state, state.stamp + self.clock_offset)
        for stamp, values in sim.sensor.take() if sim.sensor else ():
            if self.senses_force:
                self.executor.helm.force.hear(values, sim.sensor.frame, self.now, stamp)
        self.controller.slider = sim.arm.scaling  # UR's own topic needs no control_msgs
        for pose, stamp in self.camera.frames(sim.time) if self.camera else ():
            if self.sees_object and self.executor.hand is not None:
                self.executor.hand.camera.hear(pose.position, pose.quaternion, stamp + self.clock_offset)

    def run(self, seconds):
        for _ in range(round(seconds / CYCLE)):
            self.cycle()
        return self

    def until_done(self):
        deadline = self.sim.time + 120
        while self.mode in (Mode.RUNNING, Mode.HOMING):
            assert self.sim.time < deadline
            self.cycle()
        return self

    def start(self, offset=(0.1, 0.1, 0.1)):
        """Enable, and give a goal this far from the tool."""
        self.run(0.4)
        self.executor.enable(self.now)
        self.goal = self.sim.achieved() + offset
        self.executor.set_goal(self.now, self.goal)
        return self

    def raise_table(self, height):
        """Above where the profile has it."""
        self.sim.model.body(BENCH).pos[2] += height
        reset, up = self.sim.reset, Pose.upright(np.array([0, 0, height]))
        self.sim.reset = lambda start=None, **others: reset(start and up * start, **others)
        mujoco.mj_forward(self.sim.model, self.sim.data)
        return self

    def stiffen(self, factor):
        """The arm's servos, which stay critically damped."""
        model = self.sim.model
        joints = [self.sim.names.index(name) for name in self.arm.profile.joints]
        model.actuator_gainprm[joints, 0] *= factor
        model.actuator_biasprm[joints, 1:3] *= factor, factor**0.5
        return self

    def has_commanded_motion(self):
        """The latency probe, which moves the reference by under 1 µrad, is no motion."""
        return any(np.abs(point.positions - self.arm.home).max() > 1e-6 for sent in self.sent for point in sent.points)

    def at_rest(self):
        return np.abs(self.sim.velocities).max() < 1e-3

    def play(self, seeds):
        for seed in seeds:
            for _ in self.trial.play(seed):
                self.cycle()
        return self.trial
