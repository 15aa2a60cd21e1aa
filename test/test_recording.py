"""Recordings whose writer is killed, or whose disk fills."""

import resource
import signal
import time
from pathlib import Path

import pytest

from temd3_ros.cli.main import main
from temd3_ros.recording import writer
from temd3_ros.recording.bag import read_topics, write_bag
from temd3_ros.recording.recorder import Recorder

ENTRIES = [("table_force", 1 + index / 25, index + 0.1) for index in range(100)]


def read_forces(directory):
    return [force for _, force in read_topics(Path(directory), ["table_force"])["table_force"]]


@pytest.mark.parametrize("padding", [b"", bytes(4096)], ids=["truncated", "zero-filled"])
def test_a_bag_that_ends_anywhere_gives_exactly_its_complete_messages(padding):
    write_bag(Path("bag"), {}, ENTRIES)
    Path("bag/metadata.yaml").unlink()
    expected = read_forces("bag")
    assert expected == [force for _, _, force in ENTRIES]
    content = Path("bag/bag.mcap").read_bytes()
    counts = []
    for size in range(8, len(content), 7):
        Path("bag/bag.mcap").write_bytes(content[:size] + padding)
        forces = read_forces("bag")
        assert forces == expected[: len(forces)]
        counts.append(len(forces))
    assert counts == sorted(counts) and set(counts) == set(range(101))


def test_what_was_added_a_second_ago_is_already_in_the_file():
    def generate_entries():
        yield from ENTRIES
        assert len(read_forces("bag")) >= len(ENTRIES) - 25

    write_bag(Path("bag"), {}, generate_entries())


def test_recording_into_the_working_directory_does_not_replace_it():
    write_bag(Path(), {}, ENTRIES)
    assert len(read_forces("recording")) == len(ENTRIES)


def test_a_full_disk_is_reported_at_once_and_keeps_what_was_written():
    recorder = Recorder(Path("bag"), {})
    resource.prlimit(recorder._writer.pid, resource.RLIMIT_FSIZE, (3000, 3000))
    for entry in ENTRIES:
        recorder.add(*entry)
    deadline = time.monotonic() + 60
    while recorder.error is None:
        assert time.monotonic() < deadline
        recorder.flush(force=True)
        time.sleep(0.02)
    assert recorder.error == "File too large" and 25 < len(read_forces("bag")) < 100


def test_a_failure_that_cannot_be_saved_does_not_stop_later_ones(monkeypatch, capsys):
    monkeypatch.setenv("ROS_LOG_DIR", "my logs")
    Path("my logs").touch()

    def generate_entries():
        yield from [("failure", 1.0, None), *ENTRIES]
        Path("my logs").unlink()
        yield "failure", 5.0, None

    writer.record_failures({"quiet": False}, generate_entries())
    [bag] = writer.get_failures_directory().iterdir()
    output = capsys.readouterr().err
    assert "Cannot save" in output and f"temd3 report '{bag}'" in output


def test_a_killed_writer_ends_the_command_with_an_error_and_a_readable_recording(temd3):
    run = temd3("deploy", "fetch_reach", "--sim", "--episodes", 1000, "--record", "bag")
    run.wait_until(lambda: any(b'"distance":0.' in file.read_bytes() for file in Path().glob("bag/*.mcap")))
    run.child("recording.writer").send_signal(signal.SIGKILL)
    assert run.finish(30) == 1 and "error: cannot record in" in run.output
    assert main(["report", "bag"]) == 0 and '"code">success<' in Path("bag/report.html").read_text()
