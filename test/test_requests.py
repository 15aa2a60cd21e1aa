"""Every request ends in one result, which names the right cause."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from rig import PARTS, acting, always, rig_for, shipped

from temd3_ros import Temd3Error
from temd3_ros.control.decider import Decider
from temd3_ros.control.desk import convert_to_goal
from temd3_ros.control.goals import attainable
from temd3_ros.core.requests import Code, Request, parse_request
from temd3_ros.core.resources import find_model
from temd3_ros.scene.part import Specimen
from temd3_ros.scene.world import Pose
from temd3_ros.sim.camera import CAMERAS
from temd3_ros.tasks.deployable import skill_for

PLACE_GOAL = {"skill": "place_box", "position": (0.55, -0.1, 0.0), "degrees": 40}


def create_rig(arm="panda", **options):
    rig = rig_for("place_box", arm, camera="ordinary", **options)
    rig.executor.add_skill(
        skill_for(str(find_model("push_box")), rig.arm.profile), Decider(acting(shipped("push_box")))
    )
    rig.run(0.6).send(Request(command="enable"))
    return rig


def call(rig, meanwhile=lambda: None, **values):
    rig.send(Request(**values))
    for _ in range(3000):
        if rig.result is not None:
            return rig.result
        meanwhile()
        rig.cycle()
    raise AssertionError("no result")


def test_a_result_gives_the_distance_angle_and_time_and_home_returns_on_arrival():
    rig = create_rig()
    result = call(rig, **PLACE_GOAL)
    assert result.success and result.distance < 0.01 and result.degrees < 10 and 3 < result.seconds < 12
    assert call(rig, **PLACE_GOAL).success  # the same goal again is a new request
    assert call(rig, command="home").success and np.abs(rig.sim.positions[:7] - rig.arm.home).max() < 0.01


def test_a_held_part_bars_other_skills_until_it_is_released():
    rig = create_rig()
    assert call(rig, **PLACE_GOAL | {"position": (0.5, 0.1, 0.04)}).success and rig.sim.holds_part()
    result = call(rig, **PLACE_GOAL | {"skill": "push_box"})
    assert result.code is Code.REFUSED and "hold a part" in result.reason and rig.run(1).sim.holds_part()
    assert call(rig, command="release").success and not rig.sim.holds_part()
    assert call(rig.run(1), **PLACE_GOAL | {"skill": "push_box"}).success


def test_two_skills_each_use_their_own_part():
    size = np.array([0.06, 0.03, 0.07])
    Path("block.yaml").write_text(f"skill: place\nobject: {{box: {size.tolist()}, mass: 0.1}}\narm: panda\n")
    rig = create_rig()
    skill = skill_for("block.yaml", rig.arm.profile)
    rig.executor.add_skill(skill, Decider(acting(shipped("place_box"))))
    assert call(rig, **PLACE_GOAL | {"position": (0.5, 0.1, 0.04)}).success and rig.sim.holds_part()
    result = call(rig, **PLACE_GOAL | {"skill": "block"})
    assert result.code is Code.REFUSED and "hold a part" in result.reason
    assert call(rig, **PLACE_GOAL).success and call(rig, command="home").success

    # The operator exchanges the part. As in the node, every part's pose filter receives each frame.
    rig.sim.part.become(Specimen(size / rig.skill.part.shape.size, 0.1, 0.5))
    rig.sim.part.put(rig.sim.data, Pose.upright(np.array([0.5, 0.1, size[2] / 2])))
    filters = [hand.camera.hear for hand in rig.executor.hands]
    for hand in rig.executor.hands:
        hand.camera.hear = lambda *frame: [on_frame(*frame) for on_frame in filters]
    assert call(rig.run(1), **PLACE_GOAL | {"skill": "block"}).success
    pose = rig.run(1).sim.part_pose()
    np.testing.assert_allclose(pose.position, [0.55, -0.1, size[2] / 2], atol=0.01)
    assert abs(np.degrees(pose.yaw) % 180 - 40) < 10 and not rig.sim.holds_part() and not rig.sim.extremes.drops


@pytest.mark.parametrize("request_id", ["disable", "enable", "run", "cancel"])
def test_disable_is_obeyed_whatever_its_id_was_used_for(request_id):
    rig = rig_for("Reach", "panda").run(0.6)
    for command in ("cancel", "disable", "enable", "run"):
        rig.send(Request(id=command, command=command, position=(0.5, -0.25, 0.3) if command == "run" else None))
    start_position = rig.run(0.2).sim.tool()
    result = rig.desk.submit(rig.now, Request(id=request_id, command="disable"))
    assert result.code is (Code.CANCELLED if request_id == "run" else Code.SUCCESS)
    assert not rig.mode.enabled and rig.result.code is Code.CANCELLED
    assert np.linalg.norm(rig.run(3).sim.tool() - start_position) < 0.1


@pytest.mark.parametrize("values", [{}, {"id": "\ud800"}, {"id": "x" * 65}, {"id": "a", "timeout": -1, "force": 1}])
def test_disable_is_valid_whatever_its_other_fields_hold(values):
    assert parse_request(values | {"command": "disable"}).command == "disable"


@pytest.mark.parametrize("key", ["id", "skill", "frame"])
def test_text_that_is_not_valid_unicode_is_refused(key):
    with pytest.raises(Temd3Error, match=f"{key} is"):
        parse_request({"id": "a", "command": "home", key: "\ud800"})


def test_an_id_is_answered_from_the_store_only_for_a_retransmission():
    rig = rig_for("Reach", "panda").run(0.6)
    first = Request(id="a", position=(0.5, -0.1, 0.3))
    other_body = Request(id="a", position=(0.5, 0.1, 0.3))
    call(rig, command="enable")
    rig.send(first)
    assert rig.desk.submit(rig.run(0.2).now, other_body).code is Code.REFUSED
    assert rig.desk.submit(rig.now, first) is None
    result = rig.until_done().result
    assert result.success and np.linalg.norm(rig.sim.tool() - first.position) < 0.01
    assert rig.desk.submit(rig.now, other_body).code is Code.REFUSED
    assert call(rig, command="home").success and rig.desk.submit(rig.now, first) is result
    sent_count = len(rig.run(11).sent)
    assert rig.desk.submit(rig.now, first).code is Code.REFUSED and len(rig.run(1).sent) == sent_count


def test_a_request_that_is_still_retransmitted_is_never_evicted():
    rig = rig_for("Reach", "panda").run(0.6)
    enable = Request(command="enable")
    rig.send(enable)
    for _ in range(1100):
        rig.send(Request(command="disable"))
        rig.desk.submit(rig.now, enable)
        assert not rig.mode.enabled
    assert len(rig.desk.results) == 1000


@pytest.mark.parametrize(
    "values, code, cause",
    [
        ({"skill": "plaec_box"}, Code.REFUSED, "Did you mean 'place_box'"),
        ({"skill": ""}, Code.REFUSED, "name the skill"),
        ({"position": (2, 0, 0)}, Code.UNREACHABLE, "outside the workspace"),
    ],
)
def test_a_refused_request_leaves_the_open_one_running(values, code, cause):
    rig, first = create_rig(), Request(**PLACE_GOAL)
    rig.send(first)
    result = call(rig.run(1), **PLACE_GOAL | values)
    assert result.code is code and cause in result.reason
    assert rig.until_done().desk.results[first.id].success


def hide_object(rig):
    rig.sees_object = False


def jam_wrist(rig):
    rig.sim.model.dof_armature[:7] = 1e9
    rig.sim.data.qvel[:7] = 0


def show_a_part_that_is_not_there(rig):
    rig.camera.faults = replace(rig.camera.faults, bias=(0, -0.2, 0))


INJECTED_FAULTS = [
    (hide_object, Code.OBJECT_LOST),
    (jam_wrist, Code.BLOCKED),
    (show_a_part_that_is_not_there, Code.MISSED_GRASP),
    (lambda rig: setattr(rig.sim.arm, "scaling", 0.0), Code.GUARD_SPEED_SCALING),
    (lambda rig: setattr(rig, "report_joints", lambda *_: ([], [])), Code.GUARD_JOINT_STATES),
    (lambda rig: rig.controller.hear_other_command(rig.now), Code.GUARD_OTHER_SOFTWARE),
    (lambda rig: setattr(rig.controller, "unheard", "/arm"), Code.GUARD_CONTROLLER),
    (lambda rig: setattr(rig, "grip", lambda _: None), Code.GUARD_GRIPPER),
    (lambda rig: setattr(rig, "clock_offset", 9.0), Code.GUARD_CLOCK),
    (lambda rig: setattr(rig.decider, "decide", always(*[np.nan] * 5)), Code.GUARD_POLICY),
    (lambda rig: setattr(rig.decider, "decide", always(0, 0, 0, 0, 1)), Code.TIMED_OUT),
    (lambda rig: rig.desk.submit(rig.now, Request(id=rig.request.id, command="cancel")), Code.CANCELLED),
    (lambda rig: rig.desk.submit(rig.now, Request(command="disable")), Code.CANCELLED),
    (lambda rig: rig.desk.submit(rig.now, Request(**PLACE_GOAL)), Code.REPLACED),
]


@pytest.mark.parametrize("fault, code", INJECTED_FAULTS, ids=[code.value for _, code in INJECTED_FAULTS])
def test_a_staged_failure_has_its_own_code(fault, code):
    rig = create_rig()
    rig.send(Request(**PLACE_GOAL))
    fault(rig.run(0.4))
    assert rig.until_done().result.code is code and not rig.result.success, rig.result


def test_a_request_waits_for_the_arm_to_settle_but_not_for_ever():
    rig = create_rig()
    assert call(rig, **PLACE_GOAL, timeout=1).code is Code.TIMED_OUT and call(rig, command="home").success
    rig.sees_object = False
    count = len(rig.run(1).sent)
    assert call(rig, **PLACE_GOAL).code is Code.OBJECT_LOST and len(rig.sent) == count
    rig.send(Request(**PLACE_GOAL))
    rig.desk.submit(rig.run(0.5).now, Request(command="disable"))
    rig.sees_object = True
    assert rig.run(3).result.code is Code.CANCELLED and len(rig.sent) == count


def test_a_timeout_stops_the_arm():
    rig = create_rig()
    assert call(rig, **PLACE_GOAL, timeout=0.5).code is Code.TIMED_OUT and rig.run(1.5).at_rest()


def test_a_place_that_the_hand_does_not_fit_is_unreachable():
    rig = create_rig(str(PARTS / "bin.yaml"))
    rig.sim.part.put(rig.sim.data, Pose.upright(np.array([0.55, -0.15, 0.02])))
    assert call(rig.run(0.6), **PLACE_GOAL | {"position": (0.5, 0.115, 0), "degrees": 0}).code is Code.UNREACHABLE


@pytest.mark.parametrize("seed", range(6))
def test_in_a_storm_each_request_gets_one_result_and_no_success_is_false(seed):
    rng, rig = np.random.default_rng(seed), create_rig(reports=bool(seed % 2))
    sent, results, healthy = {}, [], rig.report_joints

    def check(result):
        results.append(result)
        if result.success and (request := sent[result.id]).command == "run":
            rig.trial._skill = skill = rig.executor.skills[request.skill][0]
            assert rig.trial.meets(attainable(rig.executor.envelope, skill, *convert_to_goal(request)))[0], result

    rig.desk.on_result.append(check)
    for _ in range(16):
        fault = rng.choice(["none"] * 8 + ["blind", "silent", "lossy", "slider", "outliers", "shove"])
        command = str(rng.choice(["run"] * 8 + ["home", "release", "disable", "cancel"]))
        position = [*rng.uniform([0.4, -0.1], [0.6, 0.1]), rng.choice([0, 0, 0, 0.04, 2])]
        run = {
            "skill": rng.choice(["place_box", "place_box", "push_box"]),
            "position": position,
            "degrees": rng.uniform(-180, 180),
        }
        identity = {"id": rng.choice(list(sent))} if command == "cancel" and sent else {}
        for request in [
            *[Request(command="enable")] * (not rig.mode.enabled),
            Request(command=command, **run, **identity),
        ]:
            sent.setdefault(request.id, request)
            rig.send(request)
        rig.sees_object, rig.sim.arm.scaling = fault != "blind", 0.5 if fault == "slider" else 1.0
        rig.report_joints = (lambda *_: ([], [])) if fault == "silent" else healthy
        rig.camera.faults = replace(CAMERAS["ordinary"], outliers=0.2 * (fault == "outliers"))
        if fault == "shove" and not rig.sim.holds_part():
            rig.sim.data.qvel[-6:-4] = rng.uniform(-0.4, 0.4, 2)
        for _ in range(rng.choice([3, 30, 300, 300]) if fault in ("none", "outliers", "shove") else 20):
            rig.delivers = fault != "lossy" or rng.random() < 0.7
            # A late retransmission changes nothing. That of `disable` is obeyed, and has a test of its own.
            if rng.random() < 0.1 and (earlier := sent[rng.choice(list(sent))]).command != "disable":
                rig.desk.submit(rig.now, earlier)
            rig.cycle()
        rig.sees_object, rig.sim.arm.scaling, rig.report_joints, rig.delivers = True, 1.0, healthy, True
        rig.run(0.2)
    rig.until_done().run(3)
    # The node recovers, so `check` has at least one success to judge.
    rig.camera.faults = CAMERAS["ordinary"]
    for values in ({"command": "enable"}, {"command": "release"}, {"command": "home"}, PLACE_GOAL):
        if values is PLACE_GOAL:
            rig.sim.part.put(rig.sim.data, Pose.upright(np.array([0.5, 0.1, 0.02])))
        request = Request(**values)
        sent[request.id] = request
        assert call(rig.run(1), **dict(request)).success, rig.result
    assert Counter(result.id for result in results) == dict.fromkeys(sent, 1)
