"""A skill file as users write it, and the definition that it becomes, which needs no other file."""

import json
from pathlib import Path
from typing import Annotated, Any, Literal
from zlib import crc32

from pydantic import BeforeValidator, Field, model_validator

from temd3_ros.core.errors import Temd3Error
from temd3_ros.core.resources import find_file, shipped
from temd3_ros.core.storage import read_info
from temd3_ros.core.validation import Declared, Real, read_bytes, read_yaml, validate
from temd3_ros.scene.part import Part
from temd3_ros.scene.profile import ARMS, Tooling, load_profile
from temd3_ros.scene.shape import GRASP_DEPTH, MAX_LENGTH, UP, FingerLimits
from temd3_ros.tasks.skills.part_file import PartFile, build_part, resolve_beside

EXAMPLES = "config/skills"
FINGER_ROOM = 0.012  # m by which the open fingers must be further apart than the part is wide
MIN_OPENING = 0.05  # fraction of the stroke; control/gripper.py takes 0.04 for closed on nothing


class Tolerance(Declared):
    distance: Real | None = Field(None, ge=0.002)
    """Metres within which a goal is met. With `none`: 0.01 to place, 0.015 to push, and 0.002 to insert."""
    degrees: Real | None = Field(None, ge=1, le=180)
    """And its angle. With `none`: 10 to place, and 15 to push."""

    @model_validator(mode="after")
    def _check_units(self) -> "Tolerance":
        if (self.distance or 0) > 0.1:
            raise ValueError(f"a `distance` of {self.distance:g} m is too much. It is in metres, not millimetres")
        return self


class CameraError(Declared):
    noise: Real = Field(0.002, ge=0, le=0.02)
    """Metres of deviation in each frame."""
    bias: Real = Field(0.001, ge=0, le=0.02)
    """The most metres of an error that lasts a whole episode of training."""
    delay: Real = Field(0.15, ge=0, le=2)
    """Seconds from a frame's stamp to its arrival, in a rehearsal."""
    rate: Real = Field(15.0, gt=0, le=1000)
    """Frames a second, in a rehearsal."""


class Hole(Declared):
    clearance: Real = Field(0.0005, gt=0)
    """For `insert`: metres between the peg and each side of the hole."""
    depth: Real = Field(0.03, ge=0.005)
    """Metres that the peg goes in."""
    misplaced: Real = Field(0.003, ge=0)
    """The most metres by which the hole lies to one side of its goal. Its height may be out by half of that."""
    stickout: Real | None = Field(None, gt=0)
    """Metres from the tool's tip to the peg's end. With `none`: the peg's length, less 0.015 that fingers hold."""

    @model_validator(mode="after")
    def _check_units(self) -> "Hole":
        for key, most in (("clearance", 0.01), ("depth", 0.2), ("misplaced", 0.01), ("stickout", MAX_LENGTH)):
            if (getattr(self, key) or 0) > most:
                raise ValueError(f"`{key}` should be at most {most:g} m. It is in metres, not millimetres")
        return self


class _Common(Declared):
    skill: Annotated[Literal["place", "push", "insert"], BeforeValidator(lambda name: str(name).lower())]
    """What to do with the part."""
    arm: str = "fetch"
    """A shipped profile's name, or a profile beside the skill file."""
    tolerance: Tolerance = Tolerance()
    camera: CameraError = CameraError()
    hole: Hole | None = None

    @model_validator(mode="before")
    @classmethod
    def _skip_empty_sections(cls, values: Any) -> Any:
        """As when all under a key is commented out."""
        return (
            {key: value for key, value in values.items() if value is not None} if isinstance(values, dict) else values
        )


class SkillFile(_Common):
    object: PartFile

    @model_validator(mode="after")
    def _check_peg(self) -> "SkillFile":
        if self.hole is not None and self.skill != "insert":
            raise ValueError(f"a `hole` is for `insert`, and not for `{self.skill}`")
        if self.object.mesh is not None and self.skill == "insert":
            raise ValueError("a peg is a `box` or a `cylinder`, and not a `mesh`")
        if self.skill == "insert" and self.object.up not in (None, UP):
            raise ValueError("a peg is held along its z axis, so it has no `up`")
        if self.skill == "insert" and any(size.spread for size in self.object.sizes):
            raise ValueError("a peg's sizes are single numbers, since its `clearance` is")
        return self


class Definition(_Common):
    name: str
    part: Part
    tooling: Tooling  # of the arm that it is trained for

    def portable(self) -> "Definition":
        """Naming none of this machine's folders."""
        return self.model_copy(update={"arm": Path(self.arm).name})

    def differences(self, other: "Definition") -> list[str]:
        return [key for key, value in self if key not in ("name", "arm") and value != getattr(other, key)]


def skill_source(task: str) -> Path | None:
    """The skill file, stored definition or policy that a task names; None for a Gymnasium id."""
    if task in shipped(EXAMPLES, ".yaml") or task.lower().endswith((".yaml", ".yml", ".json", ".safetensors")):
        return find_file("skill file", task, EXAMPLES, ".yaml")
    return None


def task_name(task: str) -> str:
    """What to call a task in messages and records."""
    return load_definition(source).name if (source := skill_source(task)) else task


def task_identity(task: str) -> str:
    """The same for all that name one task."""
    if (source := skill_source(task)) is None:
        return task
    return f"skill-{crc32(load_definition(source).model_dump_json(exclude={'name', 'arm'}).encode())}"


def load_definition(path: Path) -> Definition:
    if path.suffix == ".safetensors":
        return validate(Definition, read_info(path, "policy").get("skill"), path)
    if path.suffix.lower() != ".json":
        return _define(validate(SkillFile, read_yaml(path), path), path)
    try:
        return validate(Definition, json.loads(read_bytes(path)), path)
    except ValueError as error:
        raise Temd3Error(f"{path} is damaged: {error}") from None


def _define(file: SkillFile, path: Path) -> Definition:
    arm = file.arm
    if arm.lower() in shipped(ARMS, ".yaml"):
        arm = arm.lower()
    elif not arm.isidentifier():
        arm = str(resolve_beside(path, arm))
    tooling = load_profile(arm, simulated=True).tooling
    if file.skill == "place":
        limits = FingerLimits(GRASP_DEPTH, MIN_OPENING * tooling.gap, tooling.gap - FINGER_ROOM, tooling.finger_size[0])
    else:
        limits = FingerLimits(MAX_LENGTH, 0.0, MAX_LENGTH, tooling.finger_size[0])
    part = build_part(file.object, path, limits)
    common = {key: getattr(file, key) for key in _Common.model_fields} | {"arm": arm}
    common["hole"] = (file.hole or Hole()) if file.skill == "insert" else None
    return Definition(**common, name=path.stem, part=part, tooling=tooling)
