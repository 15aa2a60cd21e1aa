"""`temd3 export`."""

from typing import Any

from temd3_ros.agent.policy_file import read_policy_info
from temd3_ros.core.errors import Temd3Error, require
from temd3_ros.core.process import collect_at_exit
from temd3_ros.core.resources import find_model, user_path
from temd3_ros.core.storage import write_atomically


def run(options: dict[str, Any]) -> None:
    source, target = find_model(options["model"]), user_path(options["onnx"])
    if target.suffix == ".safetensors" or target == source:
        raise Temd3Error(f"{target.name} would replace a policy file; name the graph something.onnx")
    inputs = ", ".join(read_policy_info(source).spaces.parts)
    require("onnxscript", "Exporting", "onnx onnxscript")
    collect_at_exit()  # the exporter loads Triton, if it is there, which lists all that is left uncollected

    from temd3_ros.agent.export import to_onnx  # after the quick checks: torch takes seconds to load
    from temd3_ros.agent.policy import Policy

    write_atomically(target, to_onnx(Policy.load(source)))
    print(f"Wrote {target}: from {inputs} to action.")
