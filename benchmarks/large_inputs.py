"""Whole commands and calls on small inputs, and on ones that are at least ten times as large."""

import json
import math
import shutil
import signal
import subprocess
import time
from pathlib import Path

import numpy as np

from benchmarks.common import TEMD3, no_evaluation, run_folder, timed, train_words
from benchmarks.skills import use_rig

BENCH = {
    "extends": "panda",
    "table": {"centre": [0.47, 0, 0], "size": [0.9, 1.2]},
    "workspace": {"low": [0.22, -0.35, -0.02], "high": [0.8, 0.35, 0.55]},
}
BRIEF = no_evaluation(steps=50, transport="direct")


def large_inputs(options):
    """A mesh, obstacles, a recording, demonstrations and skills in a node: each small, and then large."""
    with run_folder() as out:
        out.mkdir()
        for case, sizes in ((mesh, (10_000, 100_000)), (obstacles, (5, 50)), (recording, (6, 60)), (skills, (1, 10))):
            for size in sizes:
                folder = out / f"{case.__name__}-{size}"
                folder.mkdir()
                seconds = ", ".join(f"{name} {value:.2f} s" for name, value in case(folder, size))
                print(f"{case.__name__}, {size:,}: {seconds}", flush=True)


def command(*words):
    return timed(*TEMD3, *words)[0]


def mesh(folder, faces):
    """A fluted knob, which is concave."""
    import trimesh

    knob = trimesh.creation.cylinder(0.025, 0.04, sections=faces // 4)
    knob.vertices[:, :2] *= 1 + 0.15 * np.cos(6 * np.arctan2(*knob.vertices[:, 1::-1].T))[:, None]
    knob.export(folder / "knob.stl")
    (folder / "knob.yaml").write_text("skill: place\nobject: {mesh: knob.stl}\narm: panda")
    yield "train one episode", command(*train_words(folder / "run", task=folder / "knob.yaml", **BRIEF))
    yield "deploy --sim one", command("deploy", folder / "run", "--sim", "--episodes", 1)


def obstacles(folder, count):
    """Posts round the back and the sides of the table."""
    angles = np.linspace(-1.9, 1.9, count)
    posts = [
        {"box": [0.02, 0.02, 0.15], "centre": [0.47 + 0.4 * math.cos(a), 0.5 * math.sin(a), 0.075]} for a in angles
    ]
    (profile := folder / "arm.yaml").write_text(json.dumps(BENCH | {"obstacles": posts}))
    yield "check", command("check", profile, "--episodes", 0)
    yield "deploy --sim ten", command("deploy", "place_box", "--sim", "--arm", profile)


def recording(folder, minutes):
    """Two demonstrations, over and over, with all that the node records in each cycle."""
    use_rig()
    from scripted_operator import ScriptedOperator
    from teaching_rig import TeachingRig

    from temd3_ros.core.requests import Request, Result
    from temd3_ros.recording.bag import write_bag
    from temd3_ros.recording.demonstrations import STEPS, SUBJECT, Subject, as_row

    rig = TeachingRig()
    rig.controls = ScriptedOperator(rig, 0, demonstrates=True)
    rig.play(range(2))
    joints, place, length = rig.arm.home.tolist(), [0.5, 0.0, 0.1, 0.0], math.ceil(rig.now)

    def entries():
        yield SUBJECT, 1.0, Subject.of("place_box", "panda", rig.arm.profile).model_dump_json()
        for start in range(2, 60 * minutes, length):
            request = Request(position=place[:3])
            yield "request", start, request.model_dump_json()
            yield from ((STEPS, start + 1e-6 * n, as_row(outcome)) for n, outcome in enumerate(rig.answers))
            yield from (
                ("cycle", start + n / 25, (joints, joints, place, place, place, 1.0, 0.5))
                for n in range(1, 25 * length)
            )
            yield "result", start + length - 0.01, Result(id=request.id, success=True, code="success").model_dump_json()

    began = time.perf_counter()
    write_bag(folder / "bag", {"joints": list(rig.arm.profile.joints), "frame": "base"}, entries())
    yield "write", time.perf_counter() - began
    yield "report", command("report", folder / "bag")
    yield "train one episode", command(*train_words(folder / "run", task="place_box", demos=folder / "bag", **BRIEF))


def skills(folder, count):
    from temd3_ros import Client
    from temd3_ros.core.resources import find_model

    models = [
        shutil.copy(find_model(("place_box", "push_box")[n % 2]), folder / f"s{n}.safetensors") for n in range(count)
    ]
    words = [*TEMD3, "deploy", *map(Path.as_posix, models), "--sim", "--episodes", "0", "--set", "quiet=true"]
    began, node = time.perf_counter(), subprocess.Popen(words)
    try:
        with Client("/temd3") as arm:
            arm.enable()
            yield "start to enabled", time.perf_counter() - began
            began = time.perf_counter()
            for _ in range(100):
                arm.enable()
            yield "100 calls", time.perf_counter() - began
    finally:
        node.send_signal(signal.SIGINT)
        node.wait()
