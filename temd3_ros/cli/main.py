"""The command line. Each command's module is imported only when it runs, so `--help` is instant."""

import argparse
import sys
from collections.abc import Sequence
from importlib import import_module

from temd3_ros import __version__
from temd3_ros.core.errors import Temd3Error
from temd3_ros.core.process import collect_less_often, let_blas_sleep

MODEL = "a policy file, a run directory, or a bundled name, such as place_box, push_box or fetch_reach"


def _parse_assignment(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"{text!r} should be KEY=VALUE")
    return key.strip().removesuffix(":"), value.strip()  # ROS users type KEY:=VALUE


def _add_settings_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--set", metavar="KEY=VALUE", type=_parse_assignment, action="extend", nargs="+", default=[],
        help="any other setting; `temd3 settings` lists them",
    )  # fmt: skip
    parser.add_argument("--params-file", metavar="FILE", help="settings in YAML, plain or as ROS parameters")


def _add_trial_options(parser: argparse.ArgumentParser, episodes: str, models: str | None = None) -> None:
    parser.add_argument("model", metavar="MODEL", nargs=models, help=MODEL)
    parser.add_argument("--episodes", metavar="N", help=episodes)
    parser.add_argument("--seed", metavar="N", help="the first episode's seed (default: 0)")
    parser.add_argument("--json", action="store_true", default=None, help="print the result as one JSON object")
    parser.add_argument("--render", action="store_true", default=None, help="watch in a MuJoCo window")


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("temd3", description="Learn an arm skill with TEMD3, and run it over ROS 2.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def add_command(name: str, summary: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")

    train = add_command("train", "train a policy")
    train.add_argument(
        "--task", metavar="FILE|ID", help="a skill file, a Gymnasium id, or module:Id (default: FetchReach-v4)"
    )
    train.add_argument("--preset", metavar="NAME", help="tuned (the default), paper, td3, ddpg, temd2 or md2")
    train.add_argument("--seed", metavar="N", help="default: 0")
    train.add_argument("--steps", metavar="N", help="the most steps to take (default: the preset's)")
    train.add_argument("--out", metavar="DIR", help="the run directory (default: a new one under runs/)")
    train.add_argument("--resume", action="store_true", default=None, help="continue the run in --out")
    train.add_argument("--transport", metavar="ros|direct|arm", help="default: ros")
    train.add_argument("--init", metavar="MODEL", help="a policy to fine-tune")
    _add_settings_options(train)

    evaluate = add_command("eval", "score a policy on its task")
    _add_trial_options(evaluate, "default: 100, or 5 with --video or --render")
    evaluate.add_argument("--task", metavar="ID", help="default: the policy's own; a module:Id must be named")
    evaluate.add_argument("--video", metavar="FILE", help="record a .gif or .mp4")

    deploy = add_command("deploy", "drive a simulated or real arm with a policy")
    _add_trial_options(deploy, "with --sim: how many to play (default: 10)", "+")
    deploy.add_argument("--sim", action="store_true", help="rehearse on a simulated arm")
    deploy.add_argument(
        "--arm", metavar="NAME|FILE", help="a profile; with --sim also fetch (the default), panda or ur5"
    )
    deploy.add_argument("--urdf", metavar="FILE", help="default: the profile's, or the robot_description topic")
    deploy.add_argument("--record", metavar="DIR", help="write a rosbag2 to this new directory")
    deploy.add_argument("--video", metavar="FILE", help="with --sim: film the episodes, as a .gif or .mp4")
    deploy.add_argument("--namespace", metavar="NS", help="of the policy node on a real arm")
    _add_settings_options(deploy)

    urdf = "a URDF or xacro file, and any of xacro's NAME:=VALUE"
    arm = add_command("arm", "write an arm's profile from its URDF")
    arm.add_argument("--urdf", metavar="FILE", nargs="+", help=f"{urdf} (default: a running driver's)")
    arm.add_argument("--table", metavar=("X", "Y", "Z"), nargs=3, required=True,
                     help="the middle of the table's top, in metres in the base frame")  # fmt: skip
    arm.add_argument("--table-size", metavar=("X", "Y"), nargs=2, help="default: 0.5 0.7")
    arm.add_argument("--out", metavar="PROFILE", required=True)
    arm.add_argument("--tool", metavar="LINK", help="the tool's link, where there are several arms")
    arm.add_argument("--base", metavar="LINK", help="the base frame (default: the arm's own, if that is upright)")
    arm.add_argument("--namespace", metavar="NS", help="of the running driver")
    arm.add_argument("--force", action="store_true", help="replace the profile if it exists")

    check = add_command("check", "check a profile and rehearse it, or check a running driver")
    check.add_argument("profile", metavar="PROFILE")
    check.add_argument("--urdf", metavar="FILE", nargs="+", help=f"{urdf} (default: the profile's)")
    check.add_argument("--model", action="append", help="to rehearse (default: fetch_reach, and place_box if it fits)")
    check.add_argument("--episodes", metavar="N", type=int, default=5, help="of each rehearsal (default: 5)")
    check.add_argument("--live", action="store_true", help="listen to the driver instead; nothing is sent to it")
    check.add_argument("--namespace", metavar="NS", help="of the driver")
    check.add_argument("--set", metavar="KEY=VALUE", type=_parse_assignment, action="extend", nargs="+", default=[],
                       help="the policy node's object_frame, object_class or object_topic")  # fmt: skip

    report = add_command("report", "draw training runs and recordings into one self-contained page")
    report.add_argument("runs", metavar="RUN", nargs="+", help="a run directory, a recording, or a directory of them")
    report.add_argument("--out", metavar="FILE", help="default: report.html in the one RUN, or here for several")

    export = add_command("export", "write a policy as an ONNX graph")
    export.add_argument("model", metavar="MODEL", help=MODEL)
    export.add_argument("--onnx", metavar="FILE", required=True)

    study = add_command("study", "run a grid of presets, settings and seeds, and report on it")
    study.add_argument("file", metavar="FILE", help="a study in YAML, or a bundled one: paper, push, replay")
    study.add_argument("--out", metavar="DIR", help="default: runs/ and the file's name; finished runs there are kept")
    study.add_argument("--workers", metavar="N", help="runs at once on this machine (default: one for each core)")
    study.add_argument("--ray", metavar="ADDRESS", help="run on this existing Ray cluster instead")
    study.add_argument("--set", metavar="KEY=VALUE", type=_parse_assignment, action="extend", nargs="+", default=[],
                       help="a setting for every run")  # fmt: skip

    settings = add_command("settings", "list every setting with its value and range")
    settings.add_argument("--task", metavar="FILE|ID", help="show the values that training this would use")
    settings.add_argument("--preset", metavar="NAME", help="default: tuned")
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    options = {key: value for key, value in vars(build_parser().parse_args(arguments)).items() if value is not None}
    collect_less_often()
    let_blas_sleep()
    try:
        import_module(f"temd3_ros.cli.{options.pop('command')}").run(options)
    except Temd3Error as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0
