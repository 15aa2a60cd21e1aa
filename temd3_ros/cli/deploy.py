"""`temd3 deploy`."""

import json
import tempfile
from pathlib import Path
from typing import Any

from temd3_ros.core.deploy_settings import model_names
from temd3_ros.core.errors import Temd3Error
from temd3_ros.jobs.deploy import deploy_job
from temd3_ros.jobs.supervisor import require_ros, run_job


def run(options: dict[str, Any]) -> None:
    simulated, as_json = options.pop("sim"), options.pop("json", False)
    namespace, params_file = options.pop("namespace", None), options.pop("params_file", None)
    options["model"] = [name for word in options["model"] for name in model_names(word)]
    choices = dict(options.pop("set")) | options
    if simulated and namespace is not None:
        raise Temd3Error("--namespace is for a real arm; a simulation always lives under /temd3")
    if not simulated and (as_json or choices.keys() & {"episodes", "seed", "render", "video"}):
        raise Temd3Error("--episodes, --seed, --json, --render and --video need --sim")
    require_ros()
    with tempfile.TemporaryDirectory() as directory:
        result = Path(directory, "result.json")
        # A simulation goes as fast as it can, unless someone is watching or is to give the goals.
        watched = "render" in options or options.get("episodes") == "0"
        defaults = {"episodes": 10, "real_time_factor": int(watched), "result_file": str(result), "quiet": as_json}
        job = deploy_job(choices, None if simulated else namespace or "/", params_file, defaults=defaults)
        if not run_job(job):
            raise KeyboardInterrupt
        if as_json and result.exists():
            print(json.dumps(json.loads(result.read_bytes())))
