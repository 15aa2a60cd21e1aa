"""Random sequences of restarts, latency and frozen sensors during `place` and `insert`, judged by the simulator."""

from dataclasses import replace

import numpy as np
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from rig import rig_for

from temd3_ros.core.mode import CYCLE
from temd3_ros.sim.camera import CAMERAS

FAULTS = ["restart", "latency", "frozen joints", "frozen fingers", "frozen camera", "frozen wrench", "zero wrench"]
FAULT_SECONDS = 1.2
LATENCIES = [0.0, 0.04, 0.12, 0.2, 0.4]


class FaultInjector:
    """Replaces one sensor's values by the last before the fault, under fresh stamps."""

    def __init__(self, rig):
        self.fault = None
        self._last_values = {}
        rig.report_joints = self._filter_joints
        take_wrenches = rig.sim.sensor.take
        rig.sim.sensor.take = lambda: [(stamp, self._filter_wrench(values)) for stamp, values in take_wrenches()]
        if rig.camera is not None:
            get_frames = rig.camera.frames
            rig.camera.frames = lambda now: [(self._filter("camera", pose), stamp) for pose, stamp in get_frames(now)]

    def _filter(self, sensor, value, key=None):
        if self.fault != f"frozen {sensor}" or (sensor, key) not in self._last_values:
            self._last_values[sensor, key] = value
        return self._last_values[sensor, key]

    def _filter_joints(self, names, positions):
        sensors = ["fingers" if "finger" in name else "joints" for name in names]
        return names, list(map(self._filter, sensors, positions, names))

    def _filter_wrench(self, values):
        return self._filter("wrench", values) * (self.fault != "zero wrench")


@settings(max_examples=16, phases=[Phase.explicit, Phase.generate])  # shrinking would take minutes
@given(
    st.sampled_from([("place_box", "panda"), ("insert_peg", "panda"), ("insert_peg", "ur5")]),
    st.sampled_from(["jazzy", "lyrical"]),
    st.booleans(),
    st.booleans(),
    st.integers(0, 1000),
    st.lists(st.tuples(st.sampled_from(FAULTS), st.integers(5, 200), st.booleans()), min_size=2, max_size=4),
)
def test_no_fault_sequence_breaks_a_limit_drops_the_part_or_gives_a_false_success(
    workcell, controller_version, reports, occlusion, seed, steps
):
    camera = replace(CAMERAS["ordinary"], occlusion=occlusion)
    rig = rig_for(*workcell, camera=camera, reports=reports, latency=0.04, controller_version=controller_version)
    injector, rng = FaultInjector(rig), np.random.default_rng(seed)
    goal = rig.trial.set_up(seed)
    commands = []
    advance = rig.sim.advance

    def advance_and_record(seconds):
        for _ in range(round(seconds / CYCLE)):
            advance(CYCLE)
            commands.append(rig.sim.arm.command.copy())

    rig.sim.advance = advance_and_record
    position, yaw = rig.skill.as_given(goal)

    def run_goal(seconds):
        deadline = rig.now + seconds
        rig.call(command="enable")
        rig.call(lambda: rig.now > deadline, position=position.tolist(), degrees=np.degrees(yaw))

    def check_result():
        if rig.result is not None and rig.result.success:
            assert rig.trial.meets(goal)[0] and not rig.sim.holds_part()

    rig.run(0.6)
    for fault, cycle_count, goes_home in steps:
        run_goal(cycle_count * CYCLE)
        check_result()
        if fault == "restart":
            rig.restart_node()
        elif fault == "latency":  # at rest, since a message in flight cannot be recalled
            rig.call(command="disable")
            rig.run(1).sim._latency = rng.choice(LATENCIES)
        else:
            was_open = rig.result is None
            injector.fault = fault
            rig.run(FAULT_SECONDS)
            injector.fault = None
            if was_open:
                check_result()
        if goes_home:
            rig.call(command="enable")
            rig.call(command="home")
    run_goal(30)
    check_result()
    extremes, limits = rig.run(1).sim.extremes, rig.arm.profile.limits
    assert extremes.drops == extremes.past_position_limit == extremes.rejected_messages == 0
    assert extremes.speed_ratio < 1.1 * limits.speed_share
    # Without controller_state, an aborted start-up probe steps the wrist by under 0.1 mrad, for one controller period.
    assert extremes.command_acceleration < 1.2 * limits.acceleration or not reports
    assert np.abs(np.diff(commands, 2, axis=0)).max() < 1.2 * limits.acceleration * CYCLE**2
    assert extremes.table_force < 60 and extremes.peg_force < limits.force
