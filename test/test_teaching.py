"""A person at the controls: the guards on them, take-over, demonstrations, and episodes that set themselves up."""

import math
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest
from geometry_msgs.msg import Twist, TwistStamped
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.numpy import load_file
from scripted_operator import ScriptedOperator, joy
from sensor_msgs.msg import Joy
from std_msgs.msg import Float64MultiArray, String
from teaching_rig import TeachingRig

import temd3_ros
from temd3_ros.core.mode import CYCLE, Mode
from temd3_ros.core.requests import Code
from temd3_ros.core.resources import shipped
from temd3_ros.recording.demonstrations import Subject, read_demonstrations
from temd3_ros.tasks.skills.own_part import GOAL
from temd3_ros.tasks.task import Task
from temd3_ros.training.demos import demonstrations_for
from temd3_ros.training.first_learner import first_learner
from temd3_ros.training.planning import plan_run
from temd3_ros.training.sampler import knowledge_of

BRIEF = {"steps": 150, "warmup_steps": 50, "eval_episodes": 2, "test_episodes": 2, "transport": "direct"}
PLACE_BOX = shipped("config/skills", ".yaml")["place_box"]
TWIST = {"teleop": {"twist": "twist"}}
BENCH = "table: {centre: [0.47, 0, 0]}\nworkspace: {low: [0.25, -0.3, 0], high: [0.8, 0.3, 0.5]}\n"


def steering(**options):
    """Reach, with the button held and the stick at rest."""
    rig = TeachingRig("Reach", **options).start((0.1, 0.2, 0.2))
    rig.controls = joy
    return rig.run(0.6)


def answer(rig, action=None, seed=None):
    rig.reset(0, seed) if action is None else rig.step(0, np.array(action, float))
    return rig.receive()[0][1]


@pytest.fixture(scope="module")
def demos(tmp_path_factory):
    rig = TeachingRig()
    rig.controls = ScriptedOperator(rig, 0, demonstrates=True)
    assert all(rig.play(range(6)).successes)
    return rig.save_demonstrations(tmp_path_factory.mktemp("shown") / "demos")


def test_the_arm_moves_only_while_the_button_is_held_and_the_stick_is_pushed():
    rig = steering()
    rig.controls = lambda: joy((0, 1, 0, 0), held=False)
    assert not rig.run(1).has_commanded_motion()
    start, rig.controls = rig.sim.tool(), lambda: joy((0, 1, 0, 0))
    moved = rig.run(1).sim.tool() - start
    assert moved[1] > 0.05 and np.abs(moved[[0, 2]]).max() < 0.003
    for let_go in (joy(), joy((0, 1, 0, 0), held=False)):
        rig.controls = lambda: joy((0, -1, 0, 0))
        place, rig.controls = rig.run(0.5).sim.tool(), lambda message=let_go: message
        assert rig.run(1).at_rest() and math.dist(place, rig.sim.tool()) < 0.035 and rig.mode is Mode.RUNNING


@pytest.mark.parametrize(
    "message, cause",
    [
        (lambda rig: None, "has stopped"),
        (lambda rig: (*joy((0, 1, 0, 0)), 5.0), "has stopped"),  # one message, again and again
        (lambda rig: (*joy((0, 1, 0, 0)), rig.now - 1), "comes late"),
        (lambda rig: joy((0, math.nan, 0, 0)), "not finite"),
        (lambda rig: ([0.0, 1.0], joy()[1]), "has 2 axes"),
    ],
)
def test_the_arm_holds_if_the_steering_fails(message, cause):
    rig = steering()
    rig.controls = lambda: (*joy((0, 1, 0, 0)), rig.now)
    place, rig.controls = rig.run(0.5).sim.tool(), lambda: message(rig)
    assert rig.run(1.2).executor.outcome is Code.GUARD_TELEOP and cause in rig.reason
    assert rig.at_rest() and math.dist(place, rig.sim.tool()) < 0.08


@pytest.mark.parametrize("frame, cause", [(None, "twist has stopped"), ("tool0", "should be in 'panda_link0'")])
def test_a_twist_must_be_alive_and_in_the_base_frame(frame, cause):
    rig = TeachingRig("Reach", changes=TWIST).start((0.1, 0.2, 0.2))
    rig.controls = lambda: rig.person.hear_twist([0, 0.5, 0, 0]) or joy((1, 0, 0, 0))
    start = rig.sim.tool()
    assert np.abs(rig.run(1).sim.tool() - start).argmax() == 1
    rig.controls = lambda: (frame and rig.person.hear_twist([0, 0.5, 0, 0], frame)) or joy()
    assert rig.run(0.5).mode is Mode.HELD and cause in rig.reason


def test_an_axis_that_rests_at_its_end_moves_nothing():
    rig = TeachingRig("Reach")
    rig.controls = lambda: joy((0, 0, -1, 0))
    assert not rig.start().run(1).has_commanded_motion()


AXIS = st.floats() | st.sampled_from([-1.0, 0.0, 1.0])
MESSAGES = st.tuples(st.tuples(*[AXIS] * 4), st.sampled_from([True, True, True, False]), st.booleans())


@settings(max_examples=12)
@given(
    st.sampled_from(["Reach", "place_box", "insert_peg"]),
    st.lists(st.tuples(MESSAGES, st.integers(1, 60)), min_size=6, max_size=10),
)
def test_no_steering_takes_a_command_past_a_limit(skill, script):
    rig = TeachingRig(skill)
    goal, (low, high), arm = rig.trial.set_up(1), rig.executor.envelope.box, rig.arm
    for message, cycles in [(((0, 0, 0, 0), False, False), 110), *script]:
        rig.controls = lambda message=message: joy(*message)
        for _ in range(cycles):
            if rig.executor.attempt is None and rig.now > 1.5:
                rig.set_enabled(True)
                rig.send_goal(*goal)
            rig.cycle()
            command, tool = rig.sim.arm.command, arm.tool(rig.sim.arm.command)
            assert (arm.lower <= command).all() and (command <= arm.upper).all()
            assert (low <= tool).all() and (tool <= high).all() and tool[2] > rig.executor.envelope.floor - 1e-3
    worst = rig.sim.extremes
    assert worst.speed_ratio < 0.81 and worst.command_acceleration < 2.6 and worst.table_force < 40
    assert worst.drops == worst.rejected_messages == 0


def test_a_take_over_is_reported_as_the_action_taken_and_then_the_policy_has_the_arm_again():
    rig = TeachingRig(learner=True)
    up, first = [0, 0, 0.4, 0, 1], answer(rig, seed=0)
    assert not (own := answer(rig, up)).steered and np.allclose(own.action, up)
    rig.controls = lambda: joy((0.8, 0, 0, 0))
    taken = answer(rig, up)
    assert taken.steered and taken.action[2] == 0 and math.hypot(*taken.action[:2]) == pytest.approx(0.8)
    later = answer(rig, up)
    assert (later.state - taken.state)[0] == pytest.approx(0.8 * rig.skill.stride, abs=0.006)
    rig.controls = lambda: joy(held=False)
    assert not (back := answer(rig, up)).steered and np.allclose(back.action, up)
    assert np.allclose(back.state[GOAL], first.state[GOAL])


def test_a_step_that_is_overruled_is_stored_as_far_as_it_went():
    rig = TeachingRig(learner=True, speed=0.1)
    before = answer(rig, seed=0)
    rig.step(0, np.array([0, 0, 1.0, 0, 1]))
    rig.run(4 * CYCLE).controls = joy
    cut = rig.receive()[0][1]
    rise = rig.run(1).sim.tool()[2] - rig.arm.profile.tip_length - before.state[2]
    assert (
        not cut.steered
        and 0 < cut.action[2] < 0.8
        and cut.action[2] * rig.skill.stride == pytest.approx(rise, abs=0.002)
    )


def test_the_button_stops_a_planned_move_until_it_is_let_go():
    rig = TeachingRig()
    goal = rig.trial.set_up(0)
    rig.run(0.6).set_enabled(True)
    rig.send_goal(*goal)
    rig.run(0.3).controls = joy
    assert rig.run(2).at_rest() and "button" in rig.reason and not rig.answers
    rig.controls = lambda: joy(held=False)
    assert len(rig.run(3).answers) == 1


def test_an_evaluation_that_was_helped_has_failed():
    for seed, succeeds in ((0, True), (2**31, False)):
        rig = TeachingRig("Reach", learner=True)
        outcome = answer(rig, seed=seed)
        rig.controls = lambda rig=rig: joy([*(8 * (rig.executor.attempt.goal.position - rig.sim.tool())), 0])
        while math.dist(outcome.state[-6:-3], outcome.state[-3:]) > 0.04:
            outcome = answer(rig, [0, 0, 0, 0])
        assert outcome.success == succeeds


@pytest.mark.parametrize("skill", ["place_box", "push_box", "insert_peg"])
def test_the_arm_sets_up_its_own_next_episodes(skill):
    rig, policy, goals = TeachingRig(skill, learner=True), temd3_ros.Policy.load(skill), set()
    for episode in range(4):
        outcome = answer(rig, seed=episode)
        assert not rig.executor.world.held and not outcome.success
        goals.add(tuple(outcome.state[GOAL][:2]))
        while not outcome.ended:
            outcome = answer(rig, policy.decide(outcome.state[None]).action[0])
    assert rig.goals_given == 1 and len(goals) > 2 and rig.sim.extremes.drops == 0


def test_without_auto_reset_each_episode_waits_for_a_goal():
    rig = TeachingRig("insert_peg", learner=True, auto_reset=False)
    outcome = answer(rig, seed=0)
    while not outcome.ended:
        outcome = answer(rig, outcome.state[2:4] / rig.skill.stride)
    assert rig.run(1).mode is Mode.EPISODE_OVER and rig.at_rest()


def test_demonstrations_teach_what_is_not_learnt_as_soon_without_them(demos):
    unaided = {"guided": 0, "easy_starts": 0, "steps": 3500, "eval_every": 3500, "stop_at": "none", "test_episodes": 20}
    rates = [
        temd3_ros.train("place_box", transport="direct", **unaided, **given)["success_rate"]
        for given in ({"demos": demos}, {})
    ]
    assert rates[0] >= 0.8 and rates[1] <= 0.2


def test_half_of_each_batch_is_a_persons_and_hindsight_stays_within_their_steps(demos):
    settings = plan_run({"task": "place_box", "demos": str(demos), "replay_size": 5000, "priority": 0.5})
    learner = first_learner(knowledge_of(Task("place_box"), settings), None)
    episode, shown = learner.demonstrations.read(np.arange(10)), len(learner.demonstrations)
    episode.steps_left[:], episode.action[:] = np.arange(10)[::-1], 0
    learner.store(episode, False)
    batch = next(learner._batches)[1]
    assert (batch.action.abs().sum(1) > 0).tolist() == [False] * 64 + [True] * 64
    learner.learn(2)
    learner.store(episode, False)
    learner.demonstrate(episode, np.array([0, 1, 1, 1, 0, 0, 1, 1, 0, 1], bool))
    assert learner.demonstrations.read(shown + np.arange(6)).steps_left.tolist() == [2, 1, 0, 1, 0, 0]


def test_a_checkpoint_keeps_the_demonstrations(demos):
    shutil.copytree(demos, "shown/first")
    shutil.copytree(demos, "shown/second")
    temd3_ros.train("place_box", out="whole", demos="shown", **BRIEF | {"steps": 300})
    temd3_ros.train("place_box", out="halves", demos="shown", **BRIEF)
    shutil.rmtree("shown")
    temd3_ros.train(out="halves", resume=True, steps=300)
    whole, halves = (load_file(f"{name}/checkpoint/state.safetensors") for name in ("whole", "halves"))
    assert np.array_equal(whole["actors"], halves["actors"])
    assert str(Path.cwd()).encode() not in Path("whole/policy.safetensors").read_bytes()


@pytest.mark.parametrize(
    "words, damage, cause",
    [
        (["--task", "push_box"], None, "another skill"),
        (["--task", "FetchPush-v4"], None, "it is of place_box, and not of FetchPush-v4"),
        (["--task", "place_box", "--set", "arm=fetch"], None, "of the arm panda"),
        (["--task", "Pendulum-v1"], None, "cannot drive an arm"),
        (["--task", "place_box"], lambda file: file.write_bytes(file.read_bytes()[9000:]), "mine is damaged"),
        (["--task", "place_box"], lambda file: shutil.rmtree(file.parent), "is not a directory"),
    ],
)
def test_a_recording_that_does_not_fit_is_refused_by_name(demos, refused, words, damage, cause):
    shutil.copytree(demos, "mine")
    if damage is not None:
        damage(next(Path("mine").glob("*.mcap")))
    assert cause in refused("train", *words, "--set", "demos=mine") and not Path("runs").exists()


def test_an_unfinished_demonstration_gives_its_complete_steps(demos):
    def read_lengths(directory):
        return [
            len(episode) for episode in demonstrations_for(plan_run({"task": "place_box", "demos": str(directory)}))
        ]

    content = next(demos.glob("*.mcap")).read_bytes()
    for name, size in (("killed", len(content) // 2), ("empty", 0)):
        Path("mine", name).mkdir(parents=True)
        Path("mine", name, f"{name}.mcap").write_bytes(content[:size])
    with pytest.raises(temd3_ros.Temd3Error, match="holds no step"):
        read_lengths("mine/empty")
    lengths = read_lengths("mine")
    expected = read_lengths(demos)
    assert 0 < sum(lengths) < sum(expected) and lengths[:-1] == expected[: len(lengths) - 1]


def test_demonstrating_needs_a_recording_and_controls(refused):
    Path("mine.yaml").write_text(f"extends: panda\n{BENCH}")
    assert "--record" in refused("deploy", PLACE_BOX, "--sim")
    assert "`teleop`" in refused("deploy", PLACE_BOX, "--arm", "mine.yaml", "--record", "demos")


@pytest.mark.parametrize(
    "teleop, kind", [("{}", Joy), ("{twist: a}", Twist), ("{twist: a, stamped: true}", TwistStamped)]
)
def test_each_kind_of_message_records_a_demonstration_through_the_nodes(temd3, probe, teleop, kind):
    Path("mine.yaml").write_text(
        f"extends: panda\n{BENCH}teleop: {teleop.replace('}', ', timeout: 1}').replace('{,', '{')}\n"
        "limits: {state_timeout: 1}"  # this runs in real time, on a machine that may be busy
    )
    run = temd3("deploy", "FetchReach-v4", "--sim", "--arm", "mine.yaml", "--episodes", 1, "--record", "demos")
    buttons, twist = probe.publisher(Joy, "/temd3/joy"), Twist()
    twists = kind is not Joy and probe.publisher(kind, "/temd3/twist")
    twist.linear.y = 0.5

    def send(wish):
        axes, pressed = joy((0, wish * (kind is Joy), 0, 0), held=bool(wish))
        buttons.publish(Joy(axes=axes, buttons=pressed))
        if twists:
            twists.publish(twist if kind is Twist else TwistStamped(twist=twist))

    feedback = probe.listen(String, "/temd3/feedback")  # five a second, while the episode runs
    probe.until(lambda: len(feedback) > 5, meanwhile=lambda: send(0.0))
    probe.until(lambda: len(feedback) > 15, meanwhile=lambda: send(0.5))
    run.signal(signal.SIGINT).finish()
    rig = TeachingRig("Reach")
    (episode,) = read_demonstrations(
        Path("demos"), Subject.of("FetchReach-v4", "panda", rig.arm.profile), rig.skill.spaces
    )
    assert len(episode) > 3 and np.allclose(episode.action[1, :3], [0, 0.5, 0])
    assert episode.states[-1, 1, 1] - episode.states[0, 0, 1] > 0.04


def test_a_take_over_reaches_the_learners_checkpoint_through_the_nodes(temd3, probe):
    Path("mine.yaml").write_text(f"extends: panda\n{BENCH}teleop: {{timeout: 1}}")
    answers = probe.listen(Float64MultiArray, "/temd3/observation")
    choices = ["arm=mine.yaml", "warmup_steps=20", "eval_episodes=1", "test_episodes=1", "real_time_factor=8"]
    run = temd3(
        "train", "--transport", "arm", "--init", "fetch_reach", "--steps", 150, "--out", "run", "--set", *choices
    )
    controls = probe.publisher(Joy, "/temd3/joy")

    def send(wish, held):
        axes, buttons = joy(wish, held)
        controls.publish(Joy(axes=axes, buttons=buttons))

    probe.until(lambda: len(answers) > 10, meanwhile=lambda: send((0, 0, 0, 0), False))
    probe.until(lambda: sum(message.data[-1] for message in answers) > 3, meanwhile=lambda: send((0, 0.2, 0, 0), True))
    probe.until(lambda: run.popen.poll() is not None, 120, meanwhile=lambda: send((0, 0, 0, 0), False))
    assert run.finish() == 0 and answers[-1].layout.dim[-1].label == "steered"
    tables = [load_file(file)["table"] for file in Path("run/checkpoint").glob("demonstrations-*")]
    assert tables and np.allclose(tables[0][0, -7:-4], [0, 0.2, 0])
    state = load_file("run/checkpoint/state.safetensors")
    assert state["critic_steps"] > 2 * 150  # it went on learning while the arm moved
